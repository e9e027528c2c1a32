/** One of the parts that Python packed into the page, or null where it has none of that name. */
async function unpack(name) {
  const holder = document.getElementById(`part-${name}`);
  if (!holder) return null;
  const bytes = Uint8Array.from(atob(holder.textContent), (character) => character.charCodeAt(0));
  return new Response(
    new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

async function taskAt(place) {
  const task = await unpack(`task-${place}`);
  const rows = new Map(task.components.map((row) => [row.component, row]));
  return { ...task, place, rows, byIndex: new Map(task.inputs.map((row) => [row.index, row])) };
}

function navigation(task, view) {
  const tabs = { overview: "Overview", inputs: `${capital(run.noun)}s`, components: "Components" };
  const menu =
    run.tasks.length > 1 &&
    select("Task", run.tasks, task.place, (place) => (location.hash = address({ place }, view)));
  return [
    Object.entries(tabs).map(([key, text]) =>
      h("a", { href: address(task, key), "aria-current": key === view && "page" }, text),
    ),
    h("label", { class: "note text" }, "Task ", menu || h("b", {}, run.tasks[0])),
  ];
}

/** Shows what the address names: #TASK/overview, #TASK/inputs[/INDEX] or #TASK/components[/NAME]. */
async function route(event) {
  const { hash } = location;
  const [first, second, item] = hash.slice(1).split("/");
  const place = /^\d+$/.test(first) && first < run.tasks.length ? Number(first) : 0;
  const view = second === "inputs" || second === "components" ? second : "overview";
  const task = await (tasks[place] ??= taskAt(place));
  const site = task.components.find((row) => encodeURIComponent(row.component) === item)?.component;
  const content = await { overview, inputs: inputView, components: componentView }[view](
    task,
    view === "inputs" ? item : site,
  );
  if (hash !== location.hash) return;

  const choosingTask = document.activeElement.matches("nav select");
  show(document.querySelector("nav"), navigation(task, view));
  const main = show(document.querySelector("main"), content);
  if (!event) return;
  (choosingTask ? document.querySelector("nav select") : main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

const run = await unpack("run");
const tasks = [];
show(document.getElementById("headline"), run.headline.join(" · "));
show(
  document.querySelector("footer"),
  h("details", {}, h("summary", {}, "Settings and versions"), facts(run.settings)),
);
addEventListener("hashchange", route);
await route();
