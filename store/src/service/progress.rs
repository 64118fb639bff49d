//! A job as users see it.

use omega_cell::{Attempt, Cell, Fit, Job, JobId};
use omega_proto::v1::{self, StageProgress};

use super::reasons;

/// A run, which may have been cleaned up.
pub(super) fn show_run(cell: &Cell, run: v1::JobName) -> v1::Job {
    cell.job(JobId(run.job_id)).map(|job| show_job(cell, job)).unwrap_or_else(|| v1::Job {
        id: run.job_id,
        name: run.name,
        namespace: run.namespace,
        state: run.cleaned_up.unwrap_or_default().state,
        reason: "its details have been cleaned up".into(),
        ..Default::default()
    })
}

pub(super) fn show_job(cell: &Cell, job: &Job) -> v1::Job {
    let status = job.status();
    let stages: Vec<_> =
        (0..status.stages.len().max(1) as u32).map(|stage| progress(cell, job, stage)).collect();
    let schedule = job.spec().schedule().filter(|_| job.is_active() && !status.held);
    let healthy = is_healthy(cell, job, &stages[0]);
    v1::Job {
        id: status.id,
        name: job.name().into(),
        namespace: job.namespace().into(),
        state: status.state,
        reason: reasons::of_job(cell, job, &stages[0], healthy),
        spec: Some(job.spec().declared().clone()),
        spec_version: status.spec_version,
        revision: status.revision,
        stages,
        healthy: healthy || schedule.is_some(),
        held: status.held,
        next_run_at_ms: schedule
            .and_then(|times| times.next_after(status.scheduled_through_ms))
            .unwrap_or(0),
        submitted_at_ms: status.submitted_at_ms,
        started_at_ms: status.started_at_ms,
        ended_at_ms: status.ended_at_ms,
        failed_rollout: status.failed_rollout.clone(),
    }
}

/// The number of tasks in a stage. The first stage has its tasks before it opens.
pub(super) fn stage_size(job: &Job, stage: u32) -> u32 {
    let spec = job.spec().declared();
    let declared = if spec.schedule.is_some() { 0 } else { spec.tasks.unwrap_or(1) };
    job.status().stages.get(stage as usize).map_or(declared, |stage| stage.tasks)
}

fn progress(cell: &Cell, job: &Job, stage: u32) -> StageProgress {
    let (spec, counts) = (job.spec(), job.counts_of(stage));
    let tasks = match spec.is_system() {
        true => cell.nodes().filter(|node| Fit::belongs(cell, job, node)).count() as u32,
        false => stage_size(job, stage),
    };
    let unfinished = tasks.saturating_sub(counts.succeeded + counts.failed);
    let active = if job.is_active() { unfinished } else { 0 };
    // While a service shrinks, more tasks run than it has.
    let running = counts.running.saturating_sub(running_twice(cell, job)).min(active);
    StageProgress {
        name: spec.stage_name(stage).into(),
        tasks,
        pending: active - running,
        running,
        succeeded: counts.succeeded,
        failed: counts.failed,
        cancelled: unfinished - active,
        ready: counts.ready.min(running),
        unplaced: counts.demand.min(active - running),
        up_to_date: cell.up_to_date(job).min(running),
    }
}

/// The tasks that have a running successor beside their outgoing attempt.
fn running_twice(cell: &Cell, job: &Job) -> u32 {
    let runs_twice = |outgoing: &&Attempt| {
        let attempts = cell.live_attempts(outgoing.id().task);
        attempts.filter(|attempt| attempt.started_at_ms().is_some()).count() > 1
    };
    cell.select(job.id(), |it| it.outgoing).filter(runs_twice).count() as u32
}

/// A task that is being moved off a node stays healthy, though it has a second attempt.
fn is_healthy(cell: &Cell, job: &Job, progress: &StageProgress) -> bool {
    let (spec, counts) = (job.spec(), job.counts());
    !spec.is_finite()
        && job.is_active()
        && job.open_stage().is_some_and(|(_, stage)| stage.spec_version == spec.version())
        && job.rollout().is_none()
        && (progress.up_to_date, counts.ready) == (progress.tasks, progress.tasks)
        && counts.live + counts.demand <= progress.tasks + cell.count(job.id(), |it| it.outgoing)
}
