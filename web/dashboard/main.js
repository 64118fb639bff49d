// Picks the page from the address, and keeps it up to date.

import { Refusal, get, hasToken, signIn } from "./api.js";
import { el, show } from "./dom.js";
import { job } from "./job.js";
import { jobs } from "./jobs.js";
import { members } from "./members.js";
import { nodes } from "./nodes.js";
import { noteQueues, schedulers } from "./schedulers.js";

const EVERY_MS = 1000;
// A page takes its root, a way to ask for an update, and the rest of the address. It gives a function
// that updates it from the cell's status.
const PAGES = new Map(Object.entries({ nodes, jobs, job, schedulers, members }));

const [main, form, problems, health] = ["main", "#sign-in", "#problems", "#health"].map((it) =>
  document.querySelector(it),
);
let update;
let wake = () => {};
let isStale = false;

function refresh() {
  isStale = true;
  wake();
}

function open() {
  if (location.hash.startsWith("#token=")) {
    signIn(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/nodes");
  }
  const [, asked, ...rest] = location.hash.split("/");
  const name = PAGES.has(asked) ? asked : "nodes";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#/${name}`) ? "page" : null;
  }
  main.replaceChildren();
  update = PAGES.get(name)(main, refresh, ...rest);
  refresh();
}

async function step() {
  let [said, isSignedIn] = [[], hasToken()];
  try {
    if (isSignedIn) {
      const status = await get("/v1/status");
      said = status.problems;
      show(
        health,
        el("span", { class: status.healthy ? "good" : "bad" }, status.healthy ? "Healthy" : "Needs attention"),
      );
      noteQueues(status);
      main.hidden = false;
      await update(status);
    }
  } catch (error) {
    isSignedIn = error.reason !== "unauthenticated";
    said = [error instanceof Refusal ? error.message : `This page is out of date: ${error.message}`];
    if (!(error instanceof Refusal) || error.reason === "no_leader" || !isSignedIn) show(health);
  }
  [form.hidden, main.hidden] = [isSignedIn, !isSignedIn];
  show(
    problems,
    said.map((problem) => el("p", {}, problem)),
  );
}

form.onsubmit = (event) => {
  event.preventDefault();
  signIn(form.token.value);
  form.reset();
  refresh();
};

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("omega-theme") ?? "";
document.querySelector("#theme").onclick = () => {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("omega-theme", (dataset.theme = isDark ? "light" : "dark"));
  refresh();
};
addEventListener("hashchange", () => (open(), main.focus()));
addEventListener("resize", refresh);
open();

for (;;) {
  isStale = false;
  const began = performance.now();
  if (!document.hidden) await step();
  // A cell that is slow to answer is asked less often.
  const pause = Math.max(EVERY_MS, 4 * (performance.now() - began));
  if (!isStale) await new Promise((resolve) => setTimeout((wake = resolve), Math.min(pause, 10 * EVERY_MS)));
}
