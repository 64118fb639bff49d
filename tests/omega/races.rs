//! Eight schedulers race over gRPC for the last slots of a cell.

use std::sync::{Arc, Barrier};

use omega_cell::{Cell, Node};
use omega_proto::v1::{CommitMode, ConflictMode};
use omega_schedulers::{Draft, Options, Round, Scheduler};
use tokio_util::sync::CancellationToken;

use crate::harness::{Auditor, Sandbox, runtime};

const RACERS: usize = 8;

/// Takes the first nodes that fit. Its first draft is held back until every racer has made its
/// own, so all of them claim the same slots.
struct Racer {
    starting_line: Option<Arc<Barrier>>,
}

impl Scheduler for Racer {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            for node in round.snapshot().nodes().map(Node::id) {
                while draft.next_task(job.id()).is_some_and(|task| draft.claim(task, node).is_ok())
                {
                }
            }
            if let Some(line) = self.starting_line.take() {
                line.wait();
            }
        }
    }
}

#[test]
fn racers_fill_a_cell_and_never_overfill_a_node() {
    race(ConflictMode::Fit, CommitMode::Incremental);
}

#[test]
fn racers_fill_a_cell_when_any_placement_on_a_node_is_a_conflict() {
    race(ConflictMode::Node, CommitMode::Incremental);
}

#[test]
fn racers_fill_a_cell_with_strict_and_atomic_transactions() {
    race(ConflictMode::Strict, CommitMode::Atomic);
}

fn race(conflict_mode: ConflictMode, commit_mode: CommitMode) {
    let cell = Sandbox::new();
    cell.up(0, 1);
    let mut auditor = Auditor::start(cell.client());
    for node in 1..=10 {
        cell.add_node(&format!("node-{node}"), "cpu=4,memory=8Gi");
    }
    cell.apply("{job: filler, tasks: 30, max_per_node: 3, resources: {cpu: 1}, command: 'true'}");
    auditor.until("each node has one slot left", |cell| placed(cell) == 30);

    let (line, stop) = (Arc::new(Barrier::new(RACERS)), CancellationToken::new());
    let _stop_racers = stop.clone().drop_guard();
    for name in (1..=RACERS).map(|number| format!("racer-{number}")) {
        let task = "resources: {cpu: 1}, command: 'true'";
        cell.apply(&format!("{{job: {name}, scheduler: {name}, tasks: 3, {task}}}"));
        let mut options = Options::new(name);
        options.settings.conflict_mode = conflict_mode;
        options.settings.commit_mode = commit_mode;
        let racer = Racer { starting_line: Some(line.clone()) };
        let stopped = stop.clone().cancelled_owned();
        runtime().spawn(omega_schedulers::run(racer, cell.client(), options, stopped));
    }
    auditor.until("24 tasks have raced for the 10 slots", |cell| placed(cell) == 40);
    cell.add_node("spare", "cpu=14,memory=8Gi");
    let end = auditor.until("the losers have taken the new room", |cell| placed(cell) == 54);

    assert!(end.schedulers().any(|scheduler| scheduler.conflicts > 0));
    assert!(end.schedulers().all(|scheduler| scheduler.invalid == 0));
    assert!(end.jobs().all(|job| job.counts().demand == 0));
    for cell in auditor.finish() {
        for node in cell.nodes() {
            let tasks = cell.attempts_on(node.id()).count() as u64;
            assert!(tasks * 1000 <= node.capacity().cpu_millis, "at {}", cell.revision());
        }
    }
}

fn placed(cell: &Cell) -> u32 {
    cell.jobs().map(|job| job.counts().live).sum()
}
