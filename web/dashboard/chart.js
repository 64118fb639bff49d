// Draws each scheduler's values over time.

import { colourOf, el } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [380, 170, 46, 8, 8, 22];

/** `series` maps a scheduler to its points, as `[time, value]`. The axis reaches at least `least`. */
export function chart(label, series, { fromMs, toMs, least, spell }) {
  const highest = Math.max(least, ...[...series.values()].flat().map(([, value]) => value));
  const decade = 10 ** Math.floor(Math.log10(highest));
  const top = [1, 2, 4, 6, 10].map((step) => step * decade).find((step) => step >= highest);
  const x = (ms) => LEFT + (WIDTH - LEFT - RIGHT) * Math.max(0, (ms - fromMs) / Math.max(1, toMs - fromMs));
  const y = (value) => HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * value) / top;
  const rule = (value) => [
    el("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
    el("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, spell(value)),
  ];
  const time = (ms, anchor) =>
    el("text", { x: x(ms), y: HEIGHT - 5, "text-anchor": anchor }, new Date(ms).toLocaleTimeString("en-GB"));
  const line = ([name, points]) => {
    const [places, colour] = [points.map(([ms, value]) => [x(ms), y(value)]), colourOf(name)];
    const [cx, cy] = places.at(-1);
    return [el("polyline", { class: colour, points: places.join(" ") }), el("circle", { class: colour, cx, cy, r: 3 })];
  };
  const drawn = [...series].filter(([, points]) => points.length > 0);
  const latest = drawn.map(([name, points]) => `${name} ${spell(points.at(-1)[1])}`);
  const attributes = { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" };
  attributes["aria-label"] = `${label}. Latest: ${latest.join(", ")}`;
  return el("svg", attributes, [0, top / 2, top].map(rule), time(fromMs, "start"), time(toMs, "end"), drawn.map(line));
}
