//! A job as users see it.

use omega_cell::{Cell, Fit, Job, JobId};
use omega_proto::v1::{self, Obstacle, StageProgress};

use super::tasks::describe_ending;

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
    let healthy = is_healthy(job, &stages[0]);
    v1::Job {
        id: status.id,
        name: job.name().into(),
        namespace: job.namespace().into(),
        state: status.state,
        reason: if healthy { String::new() } else { reason(cell, job) },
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
        true => cell.nodes().filter(|node| Fit::check_match(spec, node).is_ok()).count() as u32,
        false => stage_size(job, stage),
    };
    let unfinished = tasks.saturating_sub(counts.succeeded + counts.failed);
    let active = if job.is_active() { unfinished } else { 0 };
    // While a service shrinks, more tasks run than it has.
    let running = counts.running.min(active);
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
    }
}

fn is_healthy(job: &Job, progress: &StageProgress) -> bool {
    let (spec, counts) = (job.spec(), job.counts());
    !spec.is_finite()
        && job.is_active()
        && job.open_stage().is_some_and(|(_, stage)| stage.spec_version == spec.version())
        && job.status().rolled_out_version == spec.task_version()
        && (counts.live, counts.ready, counts.demand) == (progress.tasks, progress.tasks, 0)
}

fn reason(cell: &Cell, job: &Job) -> String {
    if !job.is_active() {
        return job.status().reason.clone();
    }
    match cell.obstacle(job) {
        Some((Obstacle::BackOff, summary)) => {
            let failed = cell.awaiting_restart(job).find(|setback| setback.is_failure());
            let ending = failed.and_then(|setback| cell.attempt(setback.last)?.ending());
            ending
                .map_or(summary.clone(), |ending| format!("{summary}: {}", describe_ending(ending)))
        }
        Some((Obstacle::None, summary)) if job.spec().declared().schedule.is_some() => summary,
        Some((Obstacle::None, _))
            if job.status().rolled_out_version < job.spec().task_version()
                && !job.spec().is_finite() =>
        {
            format!("rolling out version {}", job.spec().version())
        }
        Some((Obstacle::None | Obstacle::Parallelism, _)) => String::new(),
        Some((_, summary)) => summary,
        None => format!("{} waiting for a node", job.counts().demand),
    }
}
