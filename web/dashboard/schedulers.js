// Each scheduler's queue, busyness and conflicts, and who loses to whom.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { card, colourOf, count, el, key, percent, show, table } from "./dom.js";

const MINUTES = 5;
const PERIODS = 30;
const NOBODY = "no one";
// The store keeps no history of queues, so the page keeps what it has seen.
let queues = [];

export function noteQueues({ schedulers }) {
  const ms = Date.now();
  queues = queues.filter((sample) => sample.ms > ms - MINUTES * 60_000);
  queues.push({ ms, tasks: new Map(schedulers.map((it) => [it.name, it.unplaced_tasks])) });
}

export function schedulers(root) {
  const body = el("div");
  root.append(el("h1", {}, `Schedulers, over the last ${MINUTES} minutes`), body);

  return async ({ schedulers }) => {
    const record = await get("/v1/conflicts", { since: `${MINUTES}m`, periods: PERIODS });
    const names = schedulers.map(({ name }) => name);
    const series = (points) => new Map(names.map((name) => [name, points(name).filter(([, value]) => value != null)]));
    const recorded = (field) =>
      series((name) => record.periods.map((it) => [it.ended_at_ms, it.schedulers[name]?.[field]]));
    const waiting = series((name) => queues.map(({ ms, tasks }) => [ms, tasks.get(name)]));
    const window = { fromMs: record.started_at_ms, toMs: record.ended_at_ms };
    const plot = (title, series, axes) => card(title, chart(title, series, { ...window, spell: count, ...axes }));
    const row = (it) => {
      const recent = record.schedulers[it.name] ?? {};
      const counts = [
        it.instances.length,
        it.unplaced_jobs,
        it.unplaced_tasks,
        it.placed_tasks,
        recent.transactions ?? 0,
      ];
      return [
        key(colourOf(it.name), it.name),
        ...counts.map(count),
        percent(recent.busyness),
        recent.conflict_fraction?.toFixed(3),
      ];
    };
    const headings = [
      "Name",
      "Instances",
      "Jobs waiting",
      "Tasks waiting",
      "Tasks placed",
      "Transactions",
      "Busy",
      "Conflict fraction",
    ];
    show(
      body,
      card(null, table(headings, schedulers.map(row), "No schedulers.")),
      el(
        "div",
        { class: "cards charts" },
        plot("Tasks waiting", waiting, { fromMs: queues[0].ms, toMs: queues.at(-1).ms, least: 2 }),
        plot("Busyness", recorded("busyness"), { least: 0.02, spell: percent }),
        plot("Conflict fraction", recorded("conflict_fraction"), { least: 0.02 }),
      ),
      card("Who loses to whom, in refused claims", matrix(record.rivalries)),
    );
  };
}

function matrix(rivalries) {
  const lost = rivalries.map((it) => ({ ...it, winner: it.winner ?? NOBODY }));
  const [losers, winners] = ["loser", "winner"].map((side) => [...new Set(lost.map((it) => it[side]))].sort());
  const most = Math.max(...lost.map((it) => it.refusals));
  const cell = (loser, winner) => {
    const refusals = lost.find((it) => it.loser === loser && it.winner === winner)?.refusals;
    return refusals
      ? key(`load-${Math.floor((4 * refusals) / most)}`, count(refusals))
      : el("span", { class: "dim" }, "0");
  };
  const rows = losers.map((loser) => [el("strong", {}, loser), ...winners.map((winner) => cell(loser, winner))]);
  return table(["Loser", ...winners.map((winner) => `to ${winner}`)], rows, "No scheduler has lost a race.");
}
