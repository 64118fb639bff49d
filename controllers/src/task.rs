//! Decides what follows a task's attempt: another, after a back-off, or failure for good.

use omega_cell::{Cell, Job, Setback, TaskId};
use omega_proto::{internal::operation::Kind, v1::EndCause};

use crate::{blame, decision::Decision, system};

/// The wait after a first failure. It doubles with each one that follows soon.
const FIRST_BACK_OFF_MS: u64 = 250;
const LONGEST_BACK_OFF_MS: u64 = 60_000;

pub(crate) fn decide(cell: &Cell, job: &Job, task: TaskId, now_ms: u64, decision: &mut Decision) {
    let Some((stage, status)) = job.open_stage().filter(|_| job.is_active()) else { return };
    let spec = job.spec();
    let wanted = if spec.is_system() {
        system::is_wanted(cell, job, task, decision)
    } else {
        task.index < status.tasks
    };
    if !wanted || task.stage != stage {
        return;
    }
    if !cell.is_idle(task) {
        return enforce_time_limit(cell, job, task, now_ms, decision);
    }
    let Some(setback) = cell.setback(task) else {
        return decision.push(Kind::Demand(task.attempt(0).into()));
    };
    if blame::is_in_doubt(cell, job, setback, now_ms, decision) {
        return;
    }
    // A service's new release deserves a try at once, however the old one fared.
    let released_since = !spec.is_finite()
        && cell
            .attempt(setback.last)
            .is_some_and(|last| last.spec().task_version() < spec.task_version());
    // A node that cannot start tasks would otherwise be offered them in a tight loop.
    let backs_off = setback.is_failure() || setback.cause == EndCause::NodeFault;
    if spec.is_finite() && setback.is_failure() && setback.failures > spec.declared().retries {
        decision.push(Kind::FailTask(setback.last.into()));
    } else if !backs_off || released_since || decision.is_due(restart_at_ms(setback), now_ms) {
        decision.push(Kind::Demand(setback.last.into()));
    }
}

fn restart_at_ms(setback: &Setback) -> u64 {
    let factor = 2u64.saturating_pow(setback.recent_failures.saturating_sub(1));
    let wait_ms = FIRST_BACK_OFF_MS.saturating_mul(factor).min(LONGEST_BACK_OFF_MS);
    setback.ended_at_ms.saturating_add(wait_ms)
}

fn enforce_time_limit(cell: &Cell, job: &Job, task: TaskId, now_ms: u64, decision: &mut Decision) {
    let limit_ms = job.spec().declared().time_limit_ms;
    for attempt in cell.live_attempts(task).filter(|_| limit_ms > 0) {
        if attempt
            .started_at_ms()
            .is_some_and(|at_ms| decision.is_due(at_ms.saturating_add(limit_ms), now_ms))
        {
            decision.stop(job, [attempt].into_iter(), EndCause::TimeLimit);
        }
    }
}
