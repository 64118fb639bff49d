//! Keeps the record of the past within bounds.

use omega_cell::{Cell, Job, limits::MAX_BATCH};
use omega_proto::internal::operation::Kind;

use crate::decision::Decision;

/// Purging is costly, so one step purges only this many jobs.
const JOBS_PER_STEP: usize = 64;
/// Attempts are folded once they pass their bound by one part in this many. Waiting for some to
/// gather spares the log a write for each attempt that ends.
const FOLD_SLACK_FRACTION: usize = 50;

/// How much of the past a cell keeps.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// The details of this many attempts that succeeded, and of as many that did not. Older ones
    /// fold into ranges and counts.
    pub attempts: usize,
    /// This many jobs that have ended.
    pub jobs: usize,
    /// No job for longer than this after its end.
    pub job_age_ms: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { attempts: 50_000, jobs: 20_000, job_age_ms: 7 * 24 * 3600 * 1000 }
    }
}

pub(crate) fn decide(cell: &Cell, retention: &Retention, now_ms: u64, decision: &mut Decision) {
    for succeeded in [true, false] {
        let attempts = cell.ended_attempts(succeeded);
        let excess = attempts.len().saturating_sub(retention.attempts);
        if excess > retention.attempts / FOLD_SLACK_FRACTION {
            attempts
                .take(excess.min(MAX_BATCH))
                .for_each(|id| decision.push(Kind::Fold(id.into())));
        }
    }

    let jobs = cell.ended_jobs();
    let excess = jobs.len().saturating_sub(retention.jobs);
    for (at, (ended_at_ms, id)) in jobs.enumerate().take(JOBS_PER_STEP) {
        if at >= excess
            && !decision.is_due(ended_at_ms.saturating_add(retention.job_age_ms), now_ms)
        {
            return;
        }
        let Some(job) = cell.job(id).filter(|job| can_purge(cell, job, now_ms, decision)) else {
            continue;
        };
        decision.push(Kind::Purge(id.0));
        // A large job takes a step to itself, which bounds the size of a revision.
        if job.status().stages.iter().any(|stage| stage.tasks as usize > MAX_BATCH / JOBS_PER_STEP)
        {
            return;
        }
    }
}

/// A job that has ended is kept while its tasks may still run, and until those that wait for it have
/// seen how it ended.
pub(crate) fn can_purge(cell: &Cell, job: &Job, now_ms: u64, decision: &mut Decision) -> bool {
    !job.occupies_nodes()
        && cell.dependents(job.id()).next().is_none()
        && decision.is_due(job.status().given_up_until_ms, now_ms)
}
