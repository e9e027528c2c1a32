/** A column has a `title`, a `value` to sort by, and optionally a `cell`, a `style` and a `hint`. */
function table(columns, rows, first) {
  const body = h("tbody");
  const more = h("div");
  const line = (row) =>
    h(
      "tr",
      {},
      columns.map((column) => h("td", { class: column.style }, (column.cell ?? column.value)(row))),
    );
  const fill = (ordered) =>
    show(more, paged(body, ordered, line, Math.max(first, body.children.length)));
  const headers = columns.map((column, place) =>
    h(
      "th",
      { scope: "col", class: column.style, title: column.hint },
      h("button", { onclick: () => sort(place) }, column.title),
    ),
  );

  function sort(place) {
    const falling = headers[place].getAttribute("aria-sort") !== "descending";
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[place].setAttribute("aria-sort", falling ? "descending" : "ascending");
    const { value } = columns[place];
    const rising = (a, b) =>
      typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
    const order = (a, b) =>
      a == null || b == null ? (a == null) - (b == null) : falling ? rising(b, a) : rising(a, b);
    fill(rows.toSorted((a, b) => order(value(a), value(b))));
  }

  fill(rows);
  return h(
    "div",
    {},
    h(
      "div",
      { class: "scroll" },
      h("table", { class: "data" }, h("thead", {}, h("tr", {}, headers)), body),
    ),
    more,
  );
}

const numeric = (title, value, hint, digits = 2) => ({
  title,
  value,
  hint,
  style: "number",
  cell: (row) => fixed(value(row), digits),
});
const reading = (row) => [row.reading, row.mostly_masked && [" ", tag("mostly masked")]];
const interval = (row) => `${row.percent.cause_low} to ${row.percent.cause_high}`;

function componentTable(task, rows, first) {
  const shares = Object.entries(run.shares)
    .slice(1)
    .map(([key, [title, hint]]) => ({
      title,
      hint,
      style: "number",
      value: (row) => row[key],
      cell: (row) => (row[key] ? row.percent[key] : h("span", { class: "zero" }, "·")),
    }));
  const cause = {
    title: "part of a cause, with 95% interval",
    style: "tight",
    value: (row) => row.cause,
    cell: (row) => [
      h("b", { class: "share" }, row.percent.cause),
      track(["span", row.cause_low, row.cause_high], ["dot", row.cause]),
      h("span", { class: "zero" }, interval(row)),
    ],
  };
  const columns = [
    {
      title: "component",
      value: (row) => row.component,
      cell: (row) => componentLink(task, row.component),
    },
    cause,
    ...shares,
    numeric("resp.", (row) => row.responsibility, "mean responsibility"),
    numeric("relevance", (row) => row.relevance, "mean relevance"),
    numeric("patching", (row) => row.effect, "mean fall in the margin when it alone is ablated"),
    { title: "reading", style: "tight", value: (row) => row.reading, cell: reading },
    { title: "contribution", style: "tight", value: (row) => row.pattern },
  ];
  return table(columns, rows, first);
}

function inputTable(task, rows, first, ...columns) {
  const text = {
    title: run.noun,
    style: "wide text",
    value: (row) => row.text,
    cell: (row) => inputLink(task, row.index, row.text.trim() ? row.text : "(empty)"),
  };
  const index = { title: "#", style: "number zero", value: (row) => row.index };
  return table([index, text, numeric("margin", (row) => row.margin), ...columns], rows, first);
}

/** A heading, and a table of the rows whose `text` has what is typed beside it. */
function searchable(title, rows, text, draw) {
  const results = h("div", {}, draw(rows));
  const oninput = ({ target }) => {
    const found = rows.filter((row) =>
      text(row).toLowerCase().includes(target.value.trim().toLowerCase()),
    );
    show(results, found.length ? draw(found) : note("Nothing matches."));
  };
  const box = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter ${title.toLowerCase()}`,
    oninput,
  });
  return h("section", {}, h("div", { class: "row" }, h("h2", {}, title), box), results);
}

function inputsView(task) {
  if (!task.inputs.length)
    return section(`${capital(run.noun)}s`, note("The run has not reached this task."));
  const columns = [
    { title: "causes", style: "number", value: (row) => row.causes },
    { title: "status", style: "tight", value: (row) => row.status },
  ];
  const text = (row) => `${row.text} ${row.status}`;
  return searchable(`${capital(run.noun)}s`, task.inputs, text, (rows) =>
    inputTable(task, rows, 50, ...columns),
  );
}

function componentsView(task) {
  if (!task.components.length) return section("Components", note(`No ${run.noun} is explained.`));
  const text = (row) => `${row.component} ${row.reading} ${row.pattern}`;
  return searchable("Components", task.components, text, (rows) => componentTable(task, rows, 50));
}
