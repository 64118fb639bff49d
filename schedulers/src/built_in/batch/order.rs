//! The order of one namespace's jobs: the least work first, until a job has waited too long.

use std::collections::BTreeSet;

use omega_cell::{Cell, Job, JobId};

use super::{fair_share::FairShare, soonest::is_plannable};
use crate::Round;

/// The place of a job that no other may overtake. Among these the oldest goes first.
pub(super) const FIRST: u64 = 0;

/// What a task with no time limit is taken to last.
const UNLIMITED_MS: u64 = 24 * 3600 * 1000;

/// A job is late once it has waited this many mean run times. Less is closer to the order of
/// submission, and more lets large jobs wait longer for the sake of small ones.
const PATIENCE: f64 = 6.0;

/// About how many of the latest jobs make the mean run time.
const REMEMBERED_JOBS: u32 = 1000;

#[derive(Default)]
pub(super) struct Order {
    mean_run_ms: f64,
    ended_jobs: u32,
    /// Jobs submitted before this are late. It never goes back, so they stay late.
    late_before_ms: u64,
    /// The jobs that one reservation would not see through. They go first once they are late.
    unprotected: BTreeSet<JobId>,
}

impl Order {
    /// Tells the round the place of each job that is new, has changed or has become late.
    pub(super) fn follow(&mut self, round: &mut Round, shares: &FairShare) {
        let (old, new) = (round.previous(), round.snapshot());
        let changed: Vec<_> = round.changed_jobs().collect();
        for job in changed.iter().filter_map(|&id| new.job(id)) {
            let has_ended = !job.is_active() && old.job(job.id()).is_none_or(Job::is_active);
            if has_ended && job.spec().scheduler() == round.scheduler() {
                self.learn_from(job);
            }
        }
        let patience_ms = (PATIENCE * self.mean_run_ms) as u64;
        self.late_before_ms = self.late_before_ms.max(round.now_ms().saturating_sub(patience_ms));

        for id in changed.into_iter().chain(new.changed_reservations(old)) {
            self.file(id, new, round, shares);
        }
        while let Some(&id) = self.unprotected.first()
            && new.job(id).is_none_or(|job| self.is_late(job))
        {
            self.file(id, new, round, shares);
        }
    }

    pub(super) fn is_late(&self, job: &Job) -> bool {
        job.status().submitted_at_ms < self.late_before_ms
    }

    fn file(&mut self, id: JobId, cell: &Cell, round: &mut Round, shares: &FairShare) {
        self.unprotected.remove(&id);
        let Some(job) = cell.job(id).filter(|_| round.owns(id)) else { return };
        let is_protected = is_plannable(job.spec()) && job.counts().demand <= job.tasks_at_once();
        if cell.reservation(id).is_some() || (!is_protected && self.is_late(job)) {
            return round.set_order(id, FIRST);
        }
        round.set_order(id, by_work(job, shares));
        self.unprotected.extend((!is_protected).then_some(id));
    }

    fn learn_from(&mut self, job: &Job) {
        let status = job.status();
        if status.started_at_ms > 0 {
            let run_ms = status.ended_at_ms.saturating_sub(status.started_at_ms) as f64;
            self.ended_jobs = (self.ended_jobs + 1).min(REMEMBERED_JOBS);
            self.mean_run_ms += (run_ms - self.mean_run_ms) / f64::from(self.ended_jobs);
        }
    }
}

/// A job's place by the work that it asks for: waiting tasks × dominant share × time limit.
pub(super) fn by_work(job: &Job, shares: &FairShare) -> u64 {
    let limit_ms = Some(job.spec().declared().time_limit_ms).filter(|&limit| limit > 0);
    let share = shares.dominant(job.spec().needs()).max(1);
    let work =
        f64::from(job.counts().demand) * share as f64 * limit_ms.unwrap_or(UNLIMITED_MS) as f64;
    // The bits of positive floats are in the order of their values.
    work.max(1.0).to_bits()
}
