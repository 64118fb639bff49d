// The list of jobs.

import { get } from "./api.js";
import { Pager, age, card, count, el, show, table, word } from "./dom.js";

export function jobs(root, refresh) {
  const [pager, list] = [new Pager(refresh), el("div")];
  const namespace = el("input", { placeholder: "all" });
  const selector = el("input", { placeholder: "team=ml" });
  const filters = [el("label", {}, "Namespace ", namespace), el("label", {}, "Labels ", selector)];
  root.append(el("h1", {}, "Jobs"), card(null, el("div", { class: "controls" }, filters, pager.element), list));
  let filter = { all_namespaces: true };
  namespace.onchange = selector.onchange = () => {
    filter = { namespace: namespace.value, all_namespaces: !namespace.value, selector: selector.value };
    pager.reset();
    refresh();
  };

  return async () => {
    const page = await get("/v1/jobs", { ...filter, ...pager.parameters });
    pager.note(page);
    const row = (job) => [
      el("a", { href: `#/job/${job.namespace}/${job.name}` }, job.name),
      job.namespace,
      job.type,
      word(job.state),
      age(job.submitted_at_ms),
      job.stages.length > 0 && !job.schedule && progress(job, job.stages.at(-1)),
      job.reason,
    ];
    show(
      list,
      table(["Name", "Namespace", "Type", "State", "Age", "Progress", "Reason"], page.jobs.map(row), "No jobs."),
    );
  };
}

export function isEndless(job) {
  return job.type === "service" || job.type === "system";
}

export function progress(job, stage) {
  const [done, verb] = isEndless(job) ? [stage.ready, "ready"] : [stage.succeeded, "done"];
  const parts = [
    ["good", done],
    ["running", stage.running - (isEndless(job) ? done : 0)],
    ["bad", stage.failed],
  ];
  let x = 0;
  const band = ([colour, width]) =>
    el("rect", { class: colour, x: (x += width) - width, width: Math.max(0, width), height: 1 });
  const shape = {
    class: "bar",
    viewBox: `0 0 ${stage.tasks || 1} 1`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  const words = `${count(done)}/${count(stage.tasks)} ${stage.name === "main" ? verb : stage.name}`;
  return [
    el("svg", shape, parts.map(band)),
    words,
    stage.failed > 0 && el("span", { class: "bad" }, `, ${count(stage.failed)} failed`),
  ];
}
