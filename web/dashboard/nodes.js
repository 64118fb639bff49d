// The map of the nodes, on a canvas so that its cost stays small at any size.

import { get } from "./api.js";
import { card, colourOf, count, el, key, percent, show } from "./dom.js";

const [LARGEST, SMALLEST, TALLEST] = [64, 4, 520];
const LOADS = ["to 20%", "to 40%", "to 60%", "to 80%", "over 80%"];

export function nodes(root, refresh) {
  const [totals, legend] = [el("div", { class: "cards" }), el("div", { class: "legend" })];
  const mode = el("select", { id: "colour" }, el("option", {}, "scheduler"), el("option", {}, "load"));
  const search = el("input", { type: "search", id: "find" });
  const canvas = el("canvas", {
    tabindex: 0,
    height: 1,
    role: "application",
    "aria-label": "Nodes. The arrow keys choose one.",
  });
  const detail = el("p", { id: "node", "aria-live": "polite" }, "Reading the nodes…");
  const controls = el(
    "div",
    { class: "controls" },
    el("label", {}, "Colour by ", mode),
    el("label", {}, "Find ", search),
  );
  root.append(el("h1", {}, "Nodes"), totals, card(null, controls, legend, canvas, detail));
  let [all, revision, chosen, grid] = [[], null, null, { size: 1, columns: 1 }];

  function draw() {
    grid = layOut(all.length, canvas.clientWidth);
    paint(canvas, grid, all, mode.value === "load" ? byLoad : byScheduler, chosen);
    const node = all.find((node) => node.name === chosen);
    show(detail, node ? describe(node) : el("span", { class: "dim" }, "Point at a node, or use the arrow keys."));
  }

  function choose(node) {
    if (!node || node.name === chosen) return;
    chosen = node.name;
    draw();
  }

  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const column = Math.floor(offsetX / grid.size);
    if (column < grid.columns) choose(all[Math.floor(offsetY / grid.size) * grid.columns + column]);
  };
  canvas.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -grid.columns, ArrowDown: grid.columns }[event.key];
    if (!move) return;
    event.preventDefault();
    const at = all.findIndex((node) => node.name === chosen);
    choose(all[at < 0 ? 0 : at + move]);
  };
  search.oninput = () =>
    choose(all.find((it) => it.name === search.value) ?? all.find((it) => it.name.includes(search.value)));
  mode.onchange = refresh;

  return async (status) => {
    show(totals, figures(status));
    if (status.revision !== revision) {
      const found = await get("/dashboard/nodes");
      all = found.map(([name, standing, percents, tasks]) => ({
        name,
        standing,
        percents,
        tasks: Object.entries(tasks),
      }));
      revision = status.revision;
    }
    const colours =
      mode.value === "load"
        ? LOADS.map((load, at) => key(`load-${at}`, load))
        : status.schedulers.map(({ name }) => key(colourOf(name), name));
    show(legend, colours, key("empty", "empty"), key("dim", "out of service"), key("bad", "lost"));
    draw();
  };
}

function figures({ nodes, jobs, schedulers }) {
  const sum = (field) => schedulers.reduce((total, scheduler) => total + scheduler[field], 0);
  const reserved = (field) => nodes.capacity[field] > 0 && percent(nodes.reserved[field] / nodes.capacity[field]);
  const all = [
    ["Nodes ready", count(nodes.ready)],
    ["Jobs running", count(jobs.running)],
    ["Tasks placed", count(sum("placed_tasks"))],
    ["Tasks waiting", count(sum("unplaced_tasks"))],
    ["CPU reserved", reserved("cpu_millis")],
    ["Memory reserved", reserved("memory_bytes")],
    ["GPU reserved", reserved("gpu_millis")],
  ];
  const figure = ([name, value]) =>
    value && card(null, el("span", { class: "dim" }, name), el("span", { class: "figure" }, value));
  return all.map(figure);
}

function layOut(nodes, width) {
  const columnsAt = (size) => Math.max(1, Math.floor(width / size));
  const heightAt = (size) => Math.ceil(nodes / columnsAt(size)) * size;
  let size = LARGEST;
  while (size > SMALLEST && heightAt(size) > TALLEST) size -= 1;
  return { size, columns: columnsAt(size), width, height: heightAt(size) };
}

// Each gives a node's bands, as `[colour, weight]`.
const byScheduler = (node) => node.tasks.map(([scheduler, tasks]) => [colourOf(scheduler), tasks]);

function byLoad(node) {
  const step = Math.ceil(Math.max(...node.percents) / 20) - 1;
  return node.tasks.length ? [[`load-${Math.min(LOADS.length - 1, Math.max(0, step))}`, 1]] : [];
}

function paint(canvas, { size, columns, width, height }, nodes, bandsOf, chosen) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, Math.max(1, height) * devicePixelRatio];
  const [pen, inkOf] = [canvas.getContext("2d"), inks(canvas.parentNode)];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const side = size - Math.ceil(size / 12);
  const place = (at) => [(at % columns) * size, Math.floor(at / columns) * size];
  nodes.forEach((node, at) => {
    const bands = node.standing === "ready" ? bandsOf(node) : [[node.standing === "lost" ? "bad" : "dim", 1]];
    const total = bands.reduce((sum, [, weight]) => sum + weight, 0) || 1;
    let [x, y] = place(at);
    for (const [colour, weight] of bands.length ? bands : [["empty", 1]]) {
      pen.fillStyle = inkOf(colour);
      pen.fillRect(x, y, side, (side * weight) / total);
      y += (side * weight) / total;
    }
  });
  const at = nodes.findIndex((node) => node.name === chosen);
  [pen.strokeStyle, pen.lineWidth] = [inkOf("ink"), 2];
  if (at >= 0) pen.strokeRect(...place(at), side, side);
}

/** Finds the colour that the style sheet gives a class, in the present theme. */
function inks(parent) {
  const known = new Map();
  return (name) => {
    if (!known.has(name)) {
      const probe = parent.appendChild(el("span", { class: name }));
      known.set(name, getComputedStyle(probe).color);
      probe.remove();
    }
    return known.get(name);
  };
}

function describe({ name, standing, percents, tasks }) {
  const loads = ["CPU", "memory", "GPU"].map((resource, at) => percents[at] !== null && `${resource} ${percents[at]}%`);
  const placed = tasks.map(([scheduler, tasks]) => `${count(tasks)} from ${scheduler}`).join(", ") || "none";
  return [el("strong", {}, name), ` is ${standing}. Reserved: ${loads.filter(Boolean).join(", ")}. Tasks: ${placed}.`];
}
