//! Stories about the SDK and the built-in schedulers, told through the public test kit.

mod batch;
mod draws;
mod fair_share;
mod large;
mod mapreduce;
mod order;
mod packing;
mod parking;
mod planner;
mod preemption;
mod races;
mod reservations;
mod service;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use omega_schedulers::{BUILT_IN, Draft, Policy, Round, Scheduler, kit::TestCell};

/// A cell with one instance of each built-in scheduler.
fn cell() -> TestCell {
    let mut cell = TestCell::new();
    BUILT_IN.into_iter().for_each(|name| _ = cell.start_built_in(name));
    cell
}

/// How many of a job's tasks each value of a label has, or each node if the label is empty.
fn counts(cell: &TestCell, job: &str, label: &str) -> Vec<usize> {
    let mut counts = BTreeMap::new();
    for name in cell.nodes_of(job) {
        let value = cell.cell().node_named(&name).and_then(|node| node.labels().get(label));
        *counts.entry(value.cloned().unwrap_or(name)).or_default() += 1;
    }
    counts.into_values().collect()
}

/// A scheduler that is one closure.
struct Script<F>(F);

fn script<F: FnMut(&mut Round, &mut Draft) + Send + 'static>(schedule: F) -> Script<F> {
    Script(schedule)
}

impl<F: FnMut(&mut Round, &mut Draft) + Send + 'static> Scheduler for Script<F> {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        self.0(round, draft);
    }
}

/// Packs, and notes the name of each job that it is handed.
#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Vec<String>>>);

impl Witness {
    /// The jobs since it was last asked.
    fn saw(&self) -> Vec<String> {
        self.0.lock().map(|mut names| std::mem::take(&mut *names)).unwrap_or_default()
    }
}

impl Scheduler for Witness {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            self.0.lock().into_iter().for_each(|mut names| names.push(job.name().into()));
            draft.place(&job, Policy::pack(draft.cell(), &job));
        }
    }
}
