// Builds elements. A string is always text, and no markup is ever parsed.

const SHAPES = new Set(["svg", "circle", "line", "polyline", "rect", "text"]);
const SERIES = 7;

export function el(tag, attributes = {}, ...children) {
  const element = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

/** Changes only what differs, so that the focus, a selection and scrolling outlast an update. */
export function show(parent, ...children) {
  const wanted = present(children).map((it) => (it instanceof Node ? it : new Text(it)));
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Text || !old.cloneNode().isEqualNode(node.cloneNode())) old.replaceWith(node);
    else show(old, [...node.childNodes]);
  });
}

export function card(title, ...children) {
  return el("section", {}, title && el("h2", {}, title), children);
}

export function table(headings, rows, none) {
  if (rows.length === 0) return el("p", { class: "dim" }, none);
  const head = el(
    "tr",
    {},
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el("td", {}, cell)),
    ),
  );
  return el("table", {}, el("thead", {}, head), el("tbody", {}, body));
}

export function word(state) {
  return el("span", { class: state }, state);
}

export function key(colour, name) {
  return el("span", {}, el("span", { class: `swatch ${colour}` }), name);
}

const seen = ["service", "batch", "mapreduce"];

/** The class that colours a scheduler, the same on every page. */
export function colourOf(scheduler) {
  if (!seen.includes(scheduler)) seen.push(scheduler);
  return `series-${seen.indexOf(scheduler) % SERIES}`;
}

export const count = (number) => number.toLocaleString("en");
export const percent = (share) => (share == null ? "" : `${Math.round(100 * share)}%`);

export function age(sinceMs, untilMs) {
  if (!sinceMs) return "";
  const seconds = Math.max(0, ((untilMs ?? Date.now()) - sinceMs) / 1000);
  const units = [
    ["d", 86_400],
    ["h", 3600],
    ["m", 60],
  ];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** Buttons that step through the pages of a list. */
export class Pager {
  #tokens = [""];
  #next = null;
  #buttons = [el("button", { type: "button" }, "Previous"), el("button", { type: "button" }, "Next")];
  element = el("span", { hidden: "" }, this.#buttons[0], " ", this.#buttons[1]);

  constructor(refresh) {
    this.#buttons[0].onclick = () => (this.#tokens.length > 1 && this.#tokens.pop(), refresh());
    this.#buttons[1].onclick = () => (this.#next && this.#tokens.push(this.#next), (this.#next = null), refresh());
  }

  get parameters() {
    return { page_size: 100, page_token: this.#tokens.at(-1) };
  }

  reset() {
    this.#tokens = [""];
  }

  note(page) {
    this.#next = page.next_page_token;
    this.#buttons[0].disabled = this.#tokens.length === 1;
    this.#buttons[1].disabled = !this.#next;
    this.element.hidden = this.#buttons.every((button) => button.disabled);
  }
}
