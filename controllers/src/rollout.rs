//! Judges a rollout: complete, going on, or failed. All that it goes by is in the cell.

use omega_cell::{Cell, Fit, Job, Setback};
use omega_proto::{
    internal::{FailRollout, RolledOut, RolloutProgress, operation::Kind},
    v1::RolloutStatus,
};

use crate::decision::Decision;

/// Several times a scheduler's lease. A scheduler that takes longer is not going to place the task.
const MOST_EXCUSED_MS: u64 = 30_000;

/// Answers false if the rollout ends with this decision, which changes what the job's attempts should do.
pub(crate) fn goes_on(
    cell: &Cell,
    job: &Job,
    tasks: u32,
    now_ms: u64,
    decision: &mut Decision,
) -> bool {
    let Some(rollout) = job.rollout() else { return true };
    let (job_id, task_version, healthy) = (job.id().0, rollout.task_version, cell.up_to_date(job));
    if healthy >= tasks && cell.count(job.id(), |it| it.task_version != task_version) == 0 {
        decision.push(Kind::RolledOut(RolledOut { job_id, task_version }));
        return false;
    }
    if rollout.failed || is_barred(job) {
        return true;
    }
    let next_look_ms = rollout.watched_at_ms.saturating_add(job.spec().watch_interval_ms());
    let deadline_ms = job.spec().pace().progress_deadline_ms;
    if healthy <= rollout.healthy && rollout.stalled_ms >= deadline_ms {
        let why = cell.trouble(job).map(|why| format!(": {why}")).unwrap_or_default();
        let seconds = deadline_ms as f64 / 1000.0;
        fail(job, format!("no further task became healthy for {seconds} s{why}"), decision);
        return false;
    }
    let is_look_due = healthy <= rollout.healthy && decision.is_due(next_look_ms, now_ms);
    if is_look_due && awaits_scheduler(cell, job, rollout, now_ms) {
        // The cell does not count the time before a look that comes late.
        decision.look_again(now_ms);
    } else if healthy > rollout.healthy || is_look_due {
        decision.push(Kind::RolloutProgress(RolloutProgress { job_id, task_version, healthy }));
    }
    true
}

/// Whether a task only waits to be placed. That is no fault of the release: the job's instance of its
/// scheduler may have died with the leader.
fn awaits_scheduler(cell: &Cell, job: &Job, rollout: &RolloutStatus, now_ms: u64) -> bool {
    let excused_ms =
        now_ms.saturating_sub(rollout.progressed_at_ms).saturating_sub(rollout.stalled_ms);
    excused_ms < MOST_EXCUSED_MS && job.counts().demand > 0 && Fit::has_room(cell, job, None)
}

/// Whether the job can place nothing, so that neither time nor attempts are taken from it.
pub(crate) fn is_barred(job: &Job) -> bool {
    job.status().held || job.status().fenced
}

/// Fails an update whose task has failed too often, and answers whether it did. A first release has
/// only its deadline: it often waits for something else to come up, and nothing is lost by trying.
pub(crate) fn fails_by(cell: &Cell, job: &Job, setback: &Setback, decision: &mut Decision) -> bool {
    let is_judged = job.rollout().is_some_and(|rollout| {
        !rollout.failed && rollout.spec_version == setback.rollout && rollout.spec_version > 1
    });
    let (most, task) = (job.spec().pace().max_failures(), setback.last.task);
    let fails = is_judged && most > 0 && setback.false_starts >= most;
    if fails {
        let times = if most == 1 { "once".into() } else { format!("{most} times") };
        let why = cell.task_trouble(task);
        fail(
            job,
            format!("task {} failed {times} without becoming healthy: {why}", task.index),
            decision,
        );
    }
    fails
}

fn fail(job: &Job, reason: String, decision: &mut Decision) {
    let (job_id, spec_version) = (job.id().0, job.spec().version());
    decision.push(Kind::FailRollout(FailRollout { job_id, spec_version, reason }));
}
