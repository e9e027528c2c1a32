const NODE_HEIGHT = 20;

function edgePath([x1, y1], [x2, y2]) {
  const [from, to] = [y1 - NODE_HEIGHT / 2, y2 + NODE_HEIGHT / 2];
  if (y1 === y2) return `M${x1},${from} C${x1},${from - 16} ${x2},${from - 16} ${x2},${from}`;
  // A long upright edge bows out, or it would seem to pass through the nodes between its ends.
  const rise = from - to;
  const bow =
    Math.abs(x1 - x2) < 40 && rise > 2 * NODE_HEIGHT
      ? (x1 > 150 ? -1 : 1) * Math.min(36 + rise / 6, 90)
      : 0;
  return `M${x1},${from} C${x1 + bow},${from - rise / 2} ${x2 + bow},${to + rise / 2} ${x2},${to}`;
}

/** The `most` strongest active edges of one input, with the routes of `cause` on top. */
function routeGraph(task, input, cause, most) {
  const { width, height, boxes, layers } = input.layout;
  const { paths } = cause;
  const steps = new Set(
    paths.flatMap((path) => path.slice(1).map((target, place) => `${path[place]}\n${target}`)),
  );
  const strongest = Math.abs(input.edges[0][2]);
  const [routes, others] = [svg("g"), svg("g")];
  const shown = new Set(cause.variables.filter((name) => Object.hasOwn(boxes, name)));
  for (const [rank, [source, target, carried]] of input.edges.entries()) {
    const onRoute = steps.has(`${source}\n${target}`);
    if (!onRoute && rank >= most) continue;
    shown.add(source).add(target);
    const attributes = {
      class: `edge ${onRoute ? "route" : ""} ${carried < 0 ? "negative" : ""}`,
      d: edgePath(boxes[source], boxes[target]),
      "stroke-width": (onRoute ? 1.5 : 0.3) + 3.5 * Math.sqrt(Math.abs(carried) / strongest),
    };
    (onRoute ? routes : others).append(
      svg("path", attributes, svg("title", {}, `${source} → ${target}: ${fixed(carried)}`)),
    );
  }

  const nodes = Object.entries(boxes).map(([name, [x, y, across]]) => {
    if (!shown.has(name)) return null;
    const site = input.sites[name];
    const known = task.rows.has(site);
    const part = cause.variables.includes(name)
      ? "chosen"
      : paths.some((path) => path.includes(name))
        ? "step"
        : "";
    return svg(
      known ? "a" : "g",
      {
        class: `node ${input.roles[name]} ${part}`,
        href: known && address(task, "components", site),
      },
      known && svg("title", {}, `${name}: ${run.verdicts[input.roles[name]][1]}`),
      svg("rect", {
        x: x - across / 2,
        y: y - NODE_HEIGHT / 2,
        width: across,
        height: NODE_HEIGHT,
        rx: 4,
      }),
      svg("text", { x, y }, name),
    );
  });
  const labels = layers.map(([layer, y]) =>
    svg("text", { x: 14, y: y + 4, "text-anchor": "end" }, layer),
  );
  const style = `max-width: ${width}px; min-width: ${0.62 * width}px`;
  const drawing = svg(
    "svg",
    {
      class: "graph",
      viewBox: `0 0 ${width} ${height}`,
      style,
      role: "group",
      "aria-label": "Routes to the output",
    },
    labels,
    others,
    routes,
    nodes,
  );
  const told = paths.map((path) => path.join(" → ")).join("; ");
  return [
    note(h("b", {}, cause.variables.join(" + ")), `: ${told || "no active route"}.`),
    h("div", { class: "scroll" }, drawing),
    legend(
      Object.keys(run.verdicts).filter(
        (key) => key !== "none" && [...shown].some((name) => input.roles[name] === key),
      ),
    ),
    note(
      most < input.edges.length ? `Behind the routes are the ${most} strongest active edges. ` : "",
      "An edge is thicker the more relevance it carries. ",
      drawing.querySelector(".negative") && "A dashed one carries negative relevance. ",
      Object.entries(run.hidden).map(([name, rule]) => `${name} is ${rule}. `),
    ),
  ];
}
