// One job: its progress, why it waits, its versions, its tasks and the log of one.

import { get, getAll, getLines } from "./api.js";
import { Pager, age, card, count, el, show, table, word } from "./dom.js";
import { isEndless, progress } from "./jobs.js";

const LOG_LINES = 200;
const STATES = ["", "pending", "running", "succeeded", "failed", "cancelled"];

export function job(root, refresh, namespace, name) {
  const [path, pager] = [`/v1/jobs/${encodeURIComponent(name)}`, new Pager(refresh)];
  const [overview, tasks, log] = [el("div"), el("div"), el("div", { tabindex: -1 })];
  const state = el(
    "select",
    {},
    STATES.map((value) => el("option", { value }, value || "any")),
  );
  const controls = el("div", { class: "controls" }, el("label", {}, "State ", state), pager.element);
  root.append(
    el("h1", {}, namespace === "default" ? name : `${name} in ${namespace}`),
    overview,
    log,
    card("Tasks", controls, tasks),
  );
  let chosen = null;
  state.onchange = () => (pager.reset(), refresh());
  tasks.onclick = ({ target }) => {
    if (!target.dataset.index) return;
    chosen = { ...target.dataset };
    log.focus();
    refresh();
  };

  return async () => {
    const job = await get(path, { namespace });
    const isActive = job.state === "pending" || job.state === "running";
    const waits =
      isActive && !job.schedule && (job.state === "pending" || job.stages.some((stage) => stage.unplaced > 0));
    const [page, why, versions] = await Promise.all([
      job.spec && get(`${path}/tasks`, { namespace, ...(state.value && { state: state.value }), ...pager.parameters }),
      waits && get(`${path}/explanation`, { namespace }),
      isEndless(job) && getAll(`${path}/versions`, "versions", { namespace }),
    ]);
    show(overview, summary(job), why && explanation(why), versions && rollout(job, versions));
    if (!page) return;
    pager.note(page);
    show(tasks, table(["Task", "Attempt", "Node", "State", "Time", "Reason"], page.tasks.map(taskRow), "No tasks."));

    const started = page.tasks.filter((task) => task.attempt > 0);
    const telling = started.find((task) => task.state === "failed") ?? started[0];
    const task = chosen ?? (telling && { stage: telling.stage, index: telling.index });
    show(log, task && logCard(task, await getLines(`${path}/logs`, { namespace, ...task, tail: LOG_LINES })));
  };
}

const title = ({ stage, index }) => (stage === "main" ? `${index}` : `${stage}/${index}`);

function summary(job) {
  const labels = Object.entries(job.labels ?? {})
    .map((pair) => pair.join("="))
    .join(", ");
  const row = [word(job.state), job.id, job.type, job.scheduler, job.priority, age(job.submitted_at_ms), labels];
  return card(
    null,
    table(["State", "Id", "Type", "Scheduler", "Priority", "Age", "Labels"], [row]),
    !job.schedule &&
      el(
        "div",
        { class: "legend" },
        job.stages.map((stage) => el("span", {}, progress(job, stage))),
      ),
    job.reason && el("p", {}, job.reason),
  );
}

function explanation(why) {
  const answers = why.nodes.map((answer) => [count(answer.nodes), answer.description]);
  return card(
    "Why it waits",
    el("p", {}, why.summary),
    why.scheduler_reason &&
      why.scheduler_reason !== why.summary &&
      el("p", {}, `Its scheduler says: ${why.scheduler_reason}`),
    why.expected_start_at_ms &&
      el("p", {}, `It expects to start at ${new Date(why.expected_start_at_ms).toLocaleString()}.`),
    table(["Nodes", "Answer to one more task"], answers, ""),
  );
}

function rollout(job, versions) {
  const note = ({ spec_version, cause }) =>
    spec_version === job.failed_rollout?.spec_version
      ? el("span", { class: "bad" }, `failed: ${job.failed_rollout.reason}`)
      : cause;
  const row = (it) => [
    it.spec_version,
    age(it.created_at_ms),
    it.actor,
    it.attempts,
    it.changed_fields.join(", "),
    note(it),
  ];
  const stage = job.stages.at(-1);
  return card(
    "Rollout",
    stage &&
      el(
        "p",
        {},
        `${count(stage.up_to_date)} of ${count(stage.tasks)} tasks are healthy at version ${job.spec_version}.`,
      ),
    table(["Version", "Age", "By", "Running", "Changes", "Cause"], versions.map(row).reverse(), ""),
  );
}

function taskRow(task) {
  const opens = { "data-stage": task.stage, "data-index": task.index, "aria-label": `Log of task ${title(task)}` };
  return [
    task.attempt > 0 ? el("button", opens, title(task)) : title(task),
    task.attempt || "",
    task.node,
    word(task.healthy ? "healthy" : task.state),
    age(task.started_at_ms, task.ended_at_ms),
    task.reason,
  ];
}

function logCard(task, pieces) {
  const text = pieces.map((piece) => piece.output + (piece.unavailable ?? "")).join("");
  return card(`End of the log of task ${title(task)}`, el("pre", { tabindex: 0 }, text || "It is empty."));
}
