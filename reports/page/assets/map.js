const MOST_LABELLED_COLUMNS = 20;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** `paint(row)` gives a cell's signed `strength` out of 1, its `text` and its `title`. */
function heatmap(task, grid, paint) {
  const dense = grid.columns.length > MOST_LABELLED_COLUMNS;
  function cell(site) {
    if (!task.rows.has(site)) return h("td");
    const { strength, text, title } = paint(task.rows.get(site));
    const size = Math.abs(strength);
    const attributes = {
      class: [strength < 0 && "negative", size > 0.68 && "strong"].filter(Boolean).join(" "),
      style: `--strength: ${100 * size}%`,
      title: `${site}: ${title}`,
      "aria-label": `${site}: ${title}`,
      tabindex: -1,
    };
    return h("td", {}, componentLink(task, site, text, attributes));
  }

  const labels = Math.max(grid.row_title.length, ...grid.rows.map(([label]) => label.length));
  const heads = grid.columns.map((label, place) =>
    h("th", { scope: "col" }, dense && place % 4 && label !== "MLP" ? "" : label),
  );
  const body = h(
    "tbody",
    { onkeydown: moveInMap },
    grid.rows.map(([label, sites]) =>
      h("tr", {}, h("th", { scope: "row" }, label), sites.map(cell)),
    ),
  );
  body.querySelector("a")?.setAttribute("tabindex", 0);
  return h(
    "table",
    {
      class: dense ? "map dense" : "map",
      style: `max-width: calc(${labels + 2}ch + ${90 * heads.length}px)`,
    },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        h("th", { style: `width: ${Math.min(labels + 1.5, 26)}ch` }, grid.row_title),
        heads,
      ),
    ),
    body,
    grid.column_title && h("caption", {}, grid.column_title),
  );
}

/** A map is one stop for the Tab key, and the arrows move within it, over any empty cells. */
function moveInMap(event) {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const [down, right] = ARROWS[event.key];
  const { rows } = event.currentTarget;
  let cell = event.target.parentElement;
  do cell = rows[cell.parentElement.sectionRowIndex + down]?.cells[cell.cellIndex + right];
  while (cell && !cell.querySelector("a"));
  if (!cell) return;
  event.target.tabIndex = -1;
  cell.firstChild.tabIndex = 0;
  cell.firstChild.focus();
}

const ramp = (kind, low, high, ...more) =>
  h(
    "div",
    { class: "legend" },
    h("span", {}, low),
    h("span", { class: kind }),
    h("span", {}, high),
    more,
  );

function shareMap(task, grid, share) {
  const meaning = run.shares[share][1];
  const paint = (row) => ({
    strength: row[share],
    text: row[share] ? row.percent[share].replace("%", "") : "",
    title: `${meaning} on ${row.percent[share]}`,
  });
  const caption = h(
    "figcaption",
    {},
    capital(meaning),
    h("span", { class: "note" }, ` % of explained ${run.noun}s`),
  );
  return [caption, heatmap(task, grid, paint), ramp("ramp", "0%", "100%")];
}

function patchingMap(task, grid) {
  const limit = task.effect_limit;
  const paint = ({ effect, effect_exact }) => ({
    strength: Math.max(-1, Math.min(1, effect / limit)),
    text: Math.abs(effect) >= limit / 20 ? fixed(effect, limit < 1 ? 2 : 1) : "",
    title:
      effect == null
        ? "no effect stored"
        : `mean effect ${fixed(effect, 3)}${effect_exact < 1 ? ", with estimates" : ""}`,
  });
  const estimated = grid.rows.some(([, sites]) =>
    sites.some((site) => (task.rows.get(site)?.effect_exact ?? 1) < 1),
  );
  const caption = h(
    "figcaption",
    {},
    "Plain patching",
    h("span", { class: "note" }, " mean fall in the margin when ablated alone"),
  );
  const key = ramp(
    "ramp signed",
    `≤ ${fixed(-limit, 1)}`,
    `≥ ${fixed(limit, 1)}`,
    estimated && h("span", {}, "Small effects may be estimates."),
  );
  return [caption, heatmap(task, grid, paint), key];
}

function mapSection(task) {
  const [shares, patching] = [h("figure", { id: "shares" }), h("figure", { id: "patching" })];
  const chosen = (task.map ??= { share: "cause", grid: 0 });
  function draw(change) {
    Object.assign(chosen, change);
    show(shares, shareMap(task, task.grids[chosen.grid], chosen.share));
    show(patching, patchingMap(task, task.grids[chosen.grid]));
  }
  draw({});
  const roles = choice(
    "role",
    Object.entries(run.shares).map(([key, [name]]) => [key, name]),
    chosen.share,
    (share) => draw({ share }),
  );
  const menu =
    task.grids.length > 1 &&
    select(
      "Map",
      task.grids.map((grid) => grid.title),
      chosen.grid,
      (grid) => draw({ grid }),
    );
  return h(
    "section",
    { id: "map" },
    h("div", { class: "row" }, h("h2", {}, "How often each component is a cause"), menu, roles),
    h("div", { class: "columns" }, shares, patching),
  );
}
