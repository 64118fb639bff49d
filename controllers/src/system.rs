//! Gives a system job one task on each node that matches it, and none elsewhere.

use std::collections::BTreeMap;

use omega_cell::{Cell, Fit, Job, JobId, NodeId, Spec, TaskId};
use omega_proto::{internal::operation::Kind, v1::EndCause};

use crate::decision::Decision;

/// Answers whether the task should run. If it should not, takes it off its node.
pub(crate) fn is_wanted(cell: &Cell, job: &Job, task: TaskId, decision: &mut Decision) -> bool {
    let wanted = cell.node(NodeId(task.index)).is_some_and(|node| Fit::belongs(cell, job, node));
    if !wanted {
        if cell.in_demand(task) {
            decision.push(Kind::Withdraw(task.attempt(0).into()));
        }
        decision.stop(job, cell.live_attempts(task), EndCause::Cancelled);
    }
    wanted
}

fn matches(cell: &Cell, job: &Job, node: NodeId) -> bool {
    cell.node(node).is_some_and(|node| Fit::check_match(job.spec(), node).is_ok())
}

/// A node that was too small for the last release too does not hold an update up.
fn counts(cell: &Cell, job: &Job, node: NodeId) -> bool {
    let Some(node) = cell.node(node).filter(|_| matches(cell, job, node)) else { return false };
    let holds = |spec: &Spec| Fit::check_empty(spec, node).is_ok();
    let last_release = || {
        let good = job.status().rolled_out_version;
        cell.versions(job.id()).rfind(|spec| match good {
            0 => spec.task_version() != job.spec().task_version(),
            _ => spec.task_version() == good,
        })
    };
    holds(job.spec()) || last_release().is_none_or(holds)
}

/// How many nodes count for each system job, so that a rollout does not count them at every step.
#[derive(Default)]
pub(crate) struct Sizes(BTreeMap<JobId, u32>);

impl Sizes {
    pub(crate) fn of(&mut self, cell: &Cell, job: &Job) -> u32 {
        let count = || cell.nodes().filter(|node| counts(cell, job, node.id())).count() as u32;
        *self.0.entry(job.id()).or_insert_with(count)
    }

    /// For a job that has ended or has a new spec.
    pub(crate) fn forget(&mut self, job: JobId) {
        self.0.remove(&job);
    }

    pub(crate) fn note_node(&mut self, old: &Cell, new: &Cell, node: NodeId) {
        for (job, size) in self.0.iter_mut().filter_map(|(&id, size)| Some((new.job(id)?, size))) {
            let [was, is] = [old, new].map(|cell| u32::from(counts(cell, job, node)));
            *size = (*size + is).saturating_sub(was);
        }
    }
}
