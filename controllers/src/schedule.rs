//! Starts a run at each time of a job's schedule. Of the times that were missed, only the latest counts.

use omega_cell::{Job, spec::Schedule};
use omega_proto::internal::{RunSchedule, operation::Kind};

use crate::decision::Decision;

pub(crate) fn decide(job: &Job, schedule: &Schedule, now_ms: u64, decision: &mut Decision) {
    let next =
        schedule.next_after(job.status().scheduled_through_ms).filter(|_| !job.status().held);
    if let Some(next_ms) = next.filter(|&next_ms| decision.is_due(next_ms, now_ms)) {
        let at_ms =
            schedule.latest_until(now_ms).map_or(next_ms, |latest_ms| latest_ms.max(next_ms));
        decision.push(Kind::RunSchedule(RunSchedule {
            job_id: job.id().0,
            spec_version: job.spec().version(),
            at_ms,
        }));
    }
}
