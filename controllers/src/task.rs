//! Decides what follows a task's attempt: another, after a back-off, or failure for good.

use omega_cell::{Cell, Job, TaskId};
use omega_proto::{internal::operation::Kind, v1::EndCause};

use crate::{blame, decision::Decision, rollout, system};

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
    let setback = cell.setback(task);
    if setback.is_some_and(|setback| rollout::fails_by(cell, job, setback, decision)) {
        return;
    }
    if !cell.is_idle(task) {
        return enforce_time_limit(cell, job, task, now_ms, decision);
    }
    // After a rollback or an uncordon its surge is about to be ended, and a successor would be in vain.
    if cell.live_attempts(task).any(|outgoing| !cell.must_go(outgoing)) {
        decision.look_again(now_ms);
        return;
    }
    if let Some(setback) = setback {
        if blame::is_in_doubt(cell, job, setback, now_ms, decision) {
            return;
        }
        if setback.is_final(spec) {
            return decision.push(Kind::FailTask(setback.last.into()));
        }
    }
    if cell.restart_at_ms(task).is_none_or(|at_ms| decision.is_due(at_ms, now_ms))
        && decision.is_past(cell.task_fence(job, task), now_ms)
    {
        decision.push(Kind::Demand(setback.map_or(task.attempt(0), |setback| setback.last).into()));
    }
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
