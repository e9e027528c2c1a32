async function inputView(task, index) {
  const place = task.inputs.findIndex((row) => String(row.index) === index);
  if (place < 0) return inputsView(task);
  const step = (by, text) =>
    task.inputs[place + by] && inputLink(task, task.inputs[place + by].index, text);
  const heading = h(
    "div",
    { class: "row" },
    h("h2", {}, `${capital(run.noun)} ${index}`),
    step(-1, "← Previous"),
    step(1, "Next →"),
  );
  const { text } = task.inputs[place];
  const input = await unpack(`input-${task.place}-${index}`);
  if (!input)
    return h(
      "section",
      {},
      heading,
      h("p", { class: "text" }, text),
      warning(
        `This view has the details of only some ${run.noun}s. The run's report.html has them all.`,
      ),
    );

  const covariates = input.covariates.map(([name, value]) => `${name}: ${value}`).join(" · ");
  return [
    h(
      "section",
      {},
      heading,
      input.tokens.length ? tokenStrip(input.tokens) : plainText(input, text),
      facts(input.facts),
      covariates && note(covariates),
      input.warnings.map(warning),
    ),
    input.causes.length > 0 && causesAndRoutes(task, input),
    h(
      "div",
      { class: "columns" },
      pitfalls(task, input),
      input.circuit && circuitSection(task, input),
    ),
    input.candidates.length > 0 && candidateSection(task, input),
  ];
}

const plainText = (input, text) => [
  h("pre", { class: "text" }, input.prompt ?? text),
  input.counterfactual != null && [
    note("Counterfactual:"),
    h("pre", { class: "text" }, input.counterfactual),
  ],
];

function tokenStrip(tokens) {
  const token = ([text, other, names], place) =>
    h(
      "span",
      { class: other == null ? "token" : "token changed" },
      h("small", {}, place, names && h("b", {}, ` ${names}`)),
      h("code", { class: "text" }, text),
      other != null &&
        h(
          "code",
          { class: "text other" },
          h("span", { class: "unseen" }, "in the counterfactual: "),
          other,
        ),
    );
  const changed = tokens.some(([, other]) => other != null);
  return [
    h("div", { class: "tokens" }, tokens.map(token)),
    changed && note("Under a token is the one that the counterfactual has in its place."),
  ];
}

const variableLink = (task, input, name, attributes) =>
  componentLink(task, input.sites[name], name, attributes);
const variableLinks = (task, input, names, between) =>
  joined(
    names.map((name) => variableLink(task, input, name)),
    between,
  );

function causesAndRoutes(task, input) {
  const list = h("ol", { class: "causes" });
  const graph = h("div");
  const drawn = input.edges.length > 0;
  const all = h("input", { type: "checkbox" });
  function choose(item, cause) {
    for (const each of list.children) {
      each.classList.toggle("chosen", each === item);
      each.querySelector("button").setAttribute("aria-pressed", each === item);
    }
    all.onchange = () =>
      show(graph, routeGraph(task, input, cause, all.checked ? Infinity : input.most_edges));
    all.onchange();
  }

  const lowest = Math.min(...input.causes.map((cause) => cause.margin));
  const along = (margin) => (margin - lowest) / (input.margin - lowest);
  function draw(cause, rank) {
    const onclick = () => {
      choose(item, cause);
      graph.scrollIntoView({ block: "nearest" });
    };
    const fall = track(
      ["span", along(cause.margin), 1],
      ["threshold", along(input.threshold)],
      ["dot start", 1],
      ["dot", along(cause.margin)],
    );
    const item = h(
      "li",
      {},
      h(
        "div",
        { class: "row note" },
        h(
          "span",
          { class: "kind" },
          `${rank + 1}. `,
          swatch(cause.kind),
          run.verdicts[cause.kind][0],
        ),
        fall,
        `clears the threshold by ${cause.clears < 0.01 ? cause.clears.toPrecision(1) : fixed(cause.clears)}`,
        drawn && h("button", { "aria-pressed": "false", onclick }, "Routes"),
      ),
      causeText(task, input, cause),
    );
    return item;
  }

  const more = paged(list, input.causes, draw, 10);
  if (drawn) choose(list.firstChild, input.causes[0]);
  const order =
    "In score order, but with those that have a marginal member or one in layer 0 last.";
  const causes = section(
    `Causes (${count(input.causes.length)})`,
    note(
      input.prompt == null ? "In score order." : order,
      " The margin falls from ○ to ●, past the threshold.",
    ),
    list,
    more,
  );
  const option =
    input.edges.length > input.most_edges &&
    h("label", { class: "note" }, all, ` all ${count(input.edges.length)} active edges`);
  const routes = h(
    "section",
    { class: "pinned" },
    h("div", { class: "row" }, h("h2", {}, "Routes"), option),
    graph,
  );
  return h("div", { class: "split" }, causes, drawn && routes);
}

function causeText(task, input, cause) {
  const style = (name) =>
    cause.marginal.includes(name)
      ? "member slight"
      : cause.variables.includes(name)
        ? "member"
        : null;
  const link = (word) =>
    Object.hasOwn(input.sites, word) &&
    task.rows.has(input.sites[word]) &&
    variableLink(task, input, word, { class: style(word) });
  const shares = cause.contributions.map(
    (share, place) => `${cause.variables[place]} ${fixed(share)}`,
  );
  const details = [
    cause.score != null && `score ${fixed(cause.score)}`,
    cause.routes != null && `routes ${cause.routes}`,
    shares.length > 1 && `contributions ${shares.join(", ")}`,
    `minimality ${cause.minimality}`,
    cause.ac2b && `AC2(b) ${cause.ac2b}`,
    cause.beyond && "larger than the bound",
  ];
  return [h("p", {}, linked(cause.sentence, link)), note(details.filter(Boolean).join(" · "))];
}

function listSection(title, explanation, items, draw) {
  const list = h("ul", { class: "findings" });
  return section(
    title,
    note(explanation),
    list,
    paged(list, items, (item) => h("li", {}, draw(item)), 6),
  );
}

function pitfalls(task, input) {
  const names = (variables, between) => variableLinks(task, input, variables, between);
  const redundant = (kind, title, explanation) => {
    const found = input.redundancies.filter((each) => each.kind === kind);
    const draw = ({ operative, backups }) => [
      names(operative, " or "),
      backups.length > 0 && [", backed up by ", names(backups, ", ")],
    ];
    return (
      found.length > 0 && listSection(`${title} (${count(found.length)})`, explanation, found, draw)
    );
  };
  return [
    redundant(
      "overdetermination",
      "Overdetermination",
      "Any one of a set keeps the outcome, so ablating one at a time misses them all.",
    ),
    redundant(
      "preemption",
      "Preemption",
      "The first did the work, and its backups take over when it is ablated.",
    ),
    input.chains.length > 0 &&
      listSection(
        `Non-transitive chains (${count(input.chains.length)})`,
        "The first causes the second, and the second the outcome, yet the first is part of no cause of the outcome.",
        input.chains,
        ({ source, mediator }) => [names([source, mediator], " → "), " → outcome"],
      ),
    input.too_close.length > 0 &&
      listSection(
        "Too close to call",
        "These came within rounding of the threshold, and count neither way.",
        input.too_close,
        (variables) => names(variables, " + "),
      ),
  ];
}

function circuitSection(task, input) {
  const { sentence, outside } = input.circuit;
  const explanation = outside.length ? `${sentence} These causes reach outside it:` : sentence;
  return listSection("Circuit test", explanation, outside, (variables) =>
    variableLinks(task, input, variables, " + "),
  );
}

function candidateSection(task, input) {
  const columns = [
    {
      title: "candidate",
      value: (row) => row.variables.join(),
      cell: (row) =>
        joined(
          row.variables.map((name) =>
            componentLink(task, name, input.false.includes(name) ? `~${name}` : name),
          ),
          " + ",
        ),
    },
    { title: "actual cause", value: (row) => (row.is_cause ? "yes" : "no") },
    numeric("score", (row) => row.score, null, 3),
    numeric("spread", (row) => row.spread, "standard deviation over simulated subjects", 3),
    numeric("relevance", (row) => row.relevance, null, 3),
    numeric("routes", (row) => row.routes, null, 0),
  ];
  return section(
    "Candidates",
    note("What one might cite, whether or not it is an actual cause. ~ marks a value of 0."),
    table(columns, input.candidates, 20),
  );
}
