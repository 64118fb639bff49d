//! What a controller answers.

use omega_cell::{Attempt, Fence, Job, limits::MAX_BATCH};
use omega_proto::{
    internal::{EndJob, Operation, Stop, operation::Kind},
    v1::{EndCause, State},
};

/// Room that a successor would fit can go to another job, or a drain can begin again, which changes
/// nothing about the job that waits.
const LOOK_AGAIN_MS: u64 = 1000;

/// Operations to propose, and when to look at the object again even if it has not changed.
#[derive(Default)]
pub(crate) struct Decision {
    pub(crate) operations: Vec<Operation>,
    pub(crate) wake_at_ms: Option<u64>,
}

impl Decision {
    pub(crate) fn push(&mut self, kind: Kind) {
        self.operations.push(Operation { kind: Some(kind) });
    }

    /// Whether a time has come. If it has not, the object gets another look then.
    pub(crate) fn is_due(&mut self, at_ms: u64, now_ms: u64) -> bool {
        if now_ms < at_ms {
            self.wake_at_ms = Some(self.wake_at_ms.map_or(at_ms, |earlier| earlier.min(at_ms)));
        }
        now_ms >= at_ms
    }

    /// Asks for another look soon, when what the object waits for would not bring one.
    pub(crate) fn look_again(&mut self, now_ms: u64) {
        self.is_due(now_ms.saturating_add(LOOK_AGAIN_MS), now_ms);
    }

    /// Whether a fence is down. A report changes the cell, which brings another look.
    pub(crate) fn is_past(&mut self, fence: Fence, now_ms: u64) -> bool {
        matches!(fence, Fence::Until(at_ms) if self.is_due(at_ms, now_ms))
    }

    /// Stops one batch of the live ones. That changes the job, which brings on the next batch.
    pub(crate) fn stop<'a>(
        &mut self,
        job: &Job,
        attempts: impl Iterator<Item = &'a Attempt>,
        cause: EndCause,
    ) {
        for attempt in attempts.filter(|attempt| attempt.is_live()).take(MAX_BATCH) {
            let attempt = Some(attempt.id().into());
            self.push(Kind::Stop(Stop {
                attempt,
                cause: cause.into(),
                spec_version: job.spec().version(),
            }));
        }
    }

    pub(crate) fn end(&mut self, job: &Job, state: State, reason: String) {
        let (job_id, spec_version) = (job.id().0, job.spec().version());
        self.push(Kind::EndJob(EndJob { job_id, spec_version, state: state.into(), reason }));
    }
}
