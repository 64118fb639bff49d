//! The record of a rollout, from its start to its completion or failure, and the surges by which it
//! replaces attempts. The controllers set the pace.

use omega_proto::{
    internal::{FailRollout, RolledOut, RolloutProgress, Surge},
    v1::{EndCause, FailedRollout, JobStatus, Phase, RolloutStatus},
};

use super::Edit;
use crate::{
    Attempt, AttemptId, Job, Spec,
    limits::MAX_RESULT_BYTES,
    ranges::{Kind, Set},
};

/// Controllers that are this late for a look at a rollout were not there: the cell had no leader or
/// was paused, or the job was held.
const ABSENT_AFTER_MS: u64 = 1000;

impl Edit<'_> {
    pub(super) fn new_rollout(&self, spec: &Spec) -> Option<RolloutStatus> {
        (!spec.is_finite()).then(|| RolloutStatus {
            task_version: spec.task_version(),
            spec_version: spec.version(),
            progressed_at_ms: self.now_ms,
            watched_at_ms: self.now_ms,
            ..Default::default()
        })
    }

    /// Brings a job's rollout into line with a new version.
    pub(super) fn redirect_rollout(&self, status: &mut JobStatus, old: &Spec, new: &Spec) {
        let kept =
            |tasks: &u32| self.cell.versions(new.job()).any(|it| it.task_version() == *tasks);
        status.failed_versions.retain(kept);
        // Another pace may be just what a failed rollout lacked.
        let retries = old.pace() != new.pace() && status.rollout.is_some_and(|it| it.failed);
        if old.task_version() != new.task_version() || retries {
            let rollback = old.task_version() == new.task_version()
                && status.rollout.is_some_and(|it| it.rollback);
            status.rollout = self.new_rollout(new).map(|it| RolloutStatus { rollback, ..it });
            status.failed_rollout = None;
        } else if let Some(rollout) = &mut status.rollout
            && old.declared().tasks != new.declared().tasks
        {
            // The most that were healthy may now be out of reach.
            progress(rollout, 0, self.now_ms);
        }
    }

    fn rolling(&self, job: u64) -> Option<(Job, RolloutStatus)> {
        self.active(job).and_then(|job| Some((job.clone(), *job.rollout()?)))
    }

    pub(super) fn note_progress(&mut self, noted: &RolloutProgress) -> Option<()> {
        let (job, mut rollout) =
            self.rolling(noted.job_id).filter(|(_, it)| it.task_version == noted.task_version)?;
        let healthy = noted.healthy.min(self.cell.up_to_date(&job));
        if healthy > rollout.healthy {
            progress(&mut rollout, healthy, self.now_ms);
        } else {
            let gap_ms = self.now_ms.saturating_sub(rollout.watched_at_ms);
            if gap_ms.checked_sub(job.spec.watch_interval_ms())? <= ABSENT_AFTER_MS {
                rollout.stalled_ms = rollout.stalled_ms.saturating_add(gap_ms);
            }
            rollout.watched_at_ms = self.now_ms;
        }
        self.update_job(job.id(), |status| status.rollout = Some(rollout));
        Some(())
    }

    pub(super) fn complete_rollout(&mut self, done: &RolledOut) -> Option<()> {
        let tasks = done.task_version;
        let (job, rollout) = self.rolling(done.job_id).filter(|(job, rollout)| {
            rollout.task_version == tasks
                && self.cell.up_to_date(job) >= job.spec.declared().tasks()
                && self.cell.count(job.id(), |it| it.task_version != tasks) == 0
        })?;
        self.update_job(job.id(), |status| {
            (status.rollout, status.rolled_out_version) = (None, tasks);
            status.failed_versions.retain(|&failed| failed != tasks);
            status.failed_rollout.take_if(|failed| failed.rolled_back_to == 0);
        });
        self.job_event("rolled-out", &job.spec, format!("version {}", rollout.spec_version));
        Some(())
    }

    pub(super) fn fail_rollout(&mut self, failure: &FailRollout) -> Option<()> {
        let (job, rollout) = self.rolling(failure.job_id).filter(|(job, rollout)| {
            job.spec.version() == failure.spec_version && !rollout.failed
        })?;
        let (id, version) = (job.id(), job.spec.version());
        let reason = &failure.reason[..failure.reason.floor_char_boundary(MAX_RESULT_BYTES)];
        self.job_event("rollout-failed", &job.spec, format!("version {version}: {reason}"));
        let mut failed = match job.status.failed_rollout.clone() {
            Some(first) => FailedRollout {
                reason: format!("{}; the rollback is stuck too: {reason}", first.reason),
                ..first
            },
            None => {
                FailedRollout { spec_version: version, reason: reason.into(), rolled_back_to: 0 }
            }
        };
        let undone = self.undo(&job, &mut failed);
        self.update_job(id, |status| {
            if !undone {
                status.rollout = Some(RolloutStatus { failed: true, ..rollout });
            }
            let tasks = rollout.task_version;
            if tasks != status.rolled_out_version && !status.failed_versions.contains(&tasks) {
                status.failed_versions.push(tasks);
            }
            status.failed_rollout = Some(failed);
        });
        Some(())
    }

    /// Answers whether it rolled back. A rollback has no way back itself, so this cannot loop.
    fn undo(&mut self, job: &Job, failed: &mut FailedRollout) -> bool {
        let wanted = job.has_way_back() && job.spec.pace().auto_rollback();
        let is_good = |spec: &&Spec| wanted && spec.task_version() == job.status.rolled_out_version;
        let Some(good) = self.cell.versions(job.id()).rfind(is_good).map(Spec::version) else {
            return false;
        };
        let cause = format!(
            "rolled back to version {good}, because version {} failed",
            failed.spec_version
        );
        match self.roll_back(job, good, cause) {
            Ok(_) => failed.rolled_back_to = good,
            Err(error) => failed.reason += &format!("; it cannot be undone: {}", error.message),
        }
        failed.rolled_back_to > 0
    }

    pub(super) fn surge(&mut self, surge: &Surge) -> Option<()> {
        let id = AttemptId::from(surge.attempt?);
        let job =
            self.active(id.task.job.0).filter(|job| job.spec.version() == surge.spec_version)?;
        let tasks = job.open_stage()?.1.tasks;
        let attempt =
            self.cell.attempt(id).filter(|it| it.phase == Phase::Ready && !it.outgoing)?;
        let may = id.task.index < tasks
            && self.cell.count(job.id(), |it| it.outgoing) < job.spec.max_surge(tasks)
            && self.cell.live_attempts(id.task).count() == 1
            && self.cell.must_go(attempt);
        self.put_attempt(may.then(|| Attempt { outgoing: true, ..attempt.clone() })?);
        let demand = Set::of(id.task, Kind::Demand(surge.spec_version));
        self.add_tasks(demand, id.task.index..id.task.index + 1);
        Some(())
    }

    pub(super) fn end_surge(&mut self, id: AttemptId) -> Option<()> {
        let stop_first = self.active(id.task.job.0)?.spec.is_stop_first();
        let may_stay =
            |it: &&Attempt| it.is_live() && it.outgoing && (stop_first || !self.cell.must_go(it));
        let attempt = self.cell.attempt(id).filter(may_stay)?.clone();
        let successor = self.cell.live_attempts(id.task).map(Attempt::id).find(|&it| it != id);
        if let Some(successor) = successor {
            self.stop(
                successor,
                EndCause::Replaced,
                "the attempt that it was to replace stays".into(),
            );
        }
        self.withdraw(id.task);
        self.put_attempt(Attempt { outgoing: false, ..attempt });
        Some(())
    }

    /// An attempt has become healthy. The one that it replaces leaves the endpoints in the same revision.
    pub(super) fn take_over(&mut self, successor: &Attempt) {
        let old = self.cell.live_attempts(successor.id.task).find(|it| it.outgoing).cloned();
        let Some(old) = old.filter(|old| old.id != successor.id) else { return };
        // A rollback can come between the placing of a successor and its report.
        if old.is_healthy() && self.cell.must_go(successor) && self.end_surge(old.id).is_some() {
            return;
        }
        let drained = self.cell.index.draining.contains(&old.node);
        self.stop(
            old.id,
            if drained { EndCause::Drained } else { EndCause::Replaced },
            String::new(),
        );
    }
}

fn progress(rollout: &mut RolloutStatus, healthy: u32, now_ms: u64) {
    (rollout.healthy, rollout.stalled_ms) = (healthy, 0);
    (rollout.progressed_at_ms, rollout.watched_at_ms) = (now_ms, now_ms);
}
