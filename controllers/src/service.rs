//! Keeps a service or a system job at its size and on its current spec.

use omega_cell::{Attempt, Cell, Job};
use omega_proto::{
    internal::{RolledOut, SetStage, operation::Kind},
    v1::{EndCause, Phase},
};

use crate::decision::Decision;

/// A rollout has at most one task in this many down at a time, and always at least one.
const ROLLOUT_FRACTION: u32 = 4;

pub(crate) fn decide(cell: &Cell, job: &Job, decision: &mut Decision) {
    let (spec, tasks) = (job.spec(), job.spec().declared().tasks());
    if job.open_stage().is_none_or(|(_, stage)| stage.spec_version < spec.version()) {
        return decision.push(Kind::SetStage(SetStage {
            job_id: job.id().0,
            spec_version: spec.version(),
            stage: 0,
            tasks,
        }));
    }
    if !spec.is_system() {
        decision.stop(job, cell.attempts_from(job.id().task(0, tasks)), EndCause::Cancelled);
    }
    if decision.operations.is_empty() && job.status().rolled_out_version < spec.task_version() {
        roll_out(cell, job, decision);
    }
}

/// Stops old attempts; their tasks then come back into demand at the current version. A release
/// that never becomes ready therefore stops after its first few tasks.
fn roll_out(cell: &Cell, job: &Job, decision: &mut Decision) {
    let (task_version, counts) = (job.spec().task_version(), job.counts());
    let is_old =
        |attempt: &&Attempt| attempt.is_live() && attempt.spec().task_version() < task_version;
    let (serving, unready): (Vec<_>, Vec<_>) = cell
        .attempts_of(job.id())
        .filter(is_old)
        .partition(|attempt| attempt.phase() == Phase::Ready);
    if serving.is_empty() && unready.is_empty() {
        return decision.push(Kind::RolledOut(RolledOut { job_id: job.id().0, task_version }));
    }
    let tasks = match job.spec().declared().tasks {
        Some(tasks) => tasks,
        None => counts.live + counts.demand + cell.awaiting_restart(job).count() as u32,
    };
    let spare =
        (tasks / ROLLOUT_FRACTION).max(1).saturating_sub(tasks.saturating_sub(counts.ready));
    decision.stop(
        job,
        unready.into_iter().chain(serving.into_iter().take(spare as usize)),
        EndCause::Replaced,
    );
}
