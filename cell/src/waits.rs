//! What a task waits for before its next attempt: a back-off, or the certain end of earlier attempts.

use std::sync::Arc;

use omega_proto::v1::EndCause;

use crate::{Cell, Job, JobId, Spec, TaskId, limits::STOP_FIRST_MARGIN_MS, state::full_name};

/// The wait after a first failure. It doubles with each one that follows soon.
const FIRST_BACK_OFF_MS: u64 = 250;
const LONGEST_BACK_OFF_MS: u64 = 60_000;

/// What keeps a stop-first task from starting. The later is the stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fence {
    /// An attempt that the cell cannot see may run until this time, which may have passed.
    Until(u64),
    /// An attempt's agent has yet to report its end.
    Report,
}

impl Fence {
    /// Whether it no longer stands.
    pub fn is_down(self, now_ms: u64) -> bool {
        self <= Self::Until(now_ms)
    }
}

impl Spec {
    /// How long after it has lost its lease a stop-first attempt has surely ended.
    pub(crate) fn dying_ms(&self) -> u64 {
        let grace_ms = self.declared().task.as_ref().map_or(0, |task| task.stop_grace_ms());
        grace_ms.saturating_add(STOP_FIRST_MARGIN_MS)
    }
}

#[doc(hidden)]
impl Cell {
    /// When an idle task of an active job may be put in demand again, if it waits for a time: the
    /// end of its back-off, or of the wait for a stop-first attempt that was given up. It may have passed.
    pub fn restart_at_ms(&self, task: TaskId) -> Option<u64> {
        let job = self.job(task.job).filter(|job| job.is_active())?;
        let setback = self.setback(task).filter(|_| self.is_idle(task))?;
        // A service's new release deserves a try at once, however the old one fared.
        let released_since = !job.spec.is_finite()
            && (self.attempt(setback.last))
                .is_some_and(|last| last.spec.task_version() != job.spec.task_version());
        // A node that cannot start tasks would otherwise be offered them in a tight loop.
        let backs_off = setback.is_failure() || setback.cause == EndCause::NodeFault;
        let back_off = (backs_off && !released_since).then(|| {
            let factor = 2u64.saturating_pow(setback.recent_failures.saturating_sub(1));
            let wait_ms = FIRST_BACK_OFF_MS.saturating_mul(factor).min(LONGEST_BACK_OFF_MS);
            setback.ended_at_ms.saturating_add(wait_ms)
        });
        let given_up = Some(setback.given_up_until_ms)
            .filter(|&at_ms| job.spec.is_stop_first() && at_ms > setback.ended_at_ms);
        back_off.max(given_up)
    }

    /// What a task's own earlier attempts make it wait for.
    pub fn task_fence(&self, job: &Job, task: TaskId) -> Fence {
        if !job.spec.is_stop_first() {
            Fence::Until(0)
        } else if self.unended_from(task).next().is_some_and(|attempt| attempt.id.task == task) {
            Fence::Report
        } else {
            Fence::Until(self.setback(task).map_or(0, |setback| setback.given_up_until_ms))
        }
    }

    /// What a whole job must wait for: the earlier runs of its name, and after a restore the
    /// attempts that were not in the backup.
    pub fn run_fence(&self, job: &Job) -> Fence {
        let spec = job.spec();
        if !spec.is_stop_first() {
            return Fence::Until(0);
        }
        let delay_ms = spec.declared().task.as_ref().map_or(0, |task| task.stop_delay_ms());
        let restore = match self.info.old_leases_end_at_ms {
            0 => 0,
            at_ms => at_ms.saturating_add(delay_ms).saturating_add(spec.dying_ms()),
        };
        let name = Arc::<str>::from(full_name(spec.namespace(), spec.name()));
        let runs = self.index.ended_runs.range((name.clone(), JobId(0))..(name, job.id()));
        let fence = |run: &Job| match run.occupies_nodes() {
            true => Fence::Report,
            false => Fence::Until(run.status.given_up_until_ms),
        };
        runs.filter_map(|&(_, id)| self.job(id)).map(fence).fold(Fence::Until(restore), Fence::max)
    }
}
