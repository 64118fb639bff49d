//! The commits that an instance has planned and its mirror does not show yet.

use std::collections::VecDeque;

use omega_cell::{Cell, JobId, Revision, Trial};
use omega_proto::v1::{Claim, CommitMode, CommitResponse, Transaction};

use crate::{
    Settings,
    limits::{UNANSWERED_COMMITS, UNSEEN_COMMITS},
};

/// Oldest first.
#[derive(Default)]
pub(super) struct Commits(VecDeque<Commit>);

pub(super) struct Commit {
    pub(super) transactions: Vec<Transaction>,
    pub(super) response: Option<CommitResponse>,
    /// The priority below which jobs wait until this has been seen.
    floor: u32,
    /// Its lowest priority. Jobs above it wait too: they might choose one of its tasks as a victim,
    /// and nobody knows yet where that will land.
    ceiling: u32,
}

impl Commits {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn push(&mut self, cell: &Cell, transactions: Vec<Transaction>, floor: u32) {
        let lowest_priority = |transaction: &Transaction| {
            let lowered = transaction.claims.iter().filter_map(|claim| claim.priority).min();
            lowered.or(cell.job(JobId(transaction.job_id)).map(|job| job.spec().priority()))
        };
        let ceiling = transactions.iter().filter_map(lowest_priority).min().unwrap_or(u32::MAX);
        self.0.push_back(Commit { transactions, response: None, floor, ceiling });
    }

    pub(super) fn answer(&mut self, response: &CommitResponse) {
        if let Some(commit) = self.0.iter_mut().find(|commit| commit.response.is_none()) {
            commit.response = Some(response.clone());
        }
    }

    /// Takes the oldest commit, if a mirror at this revision shows it.
    pub(super) fn pop_seen(&mut self, revision: Revision) -> Option<Commit> {
        self.0.pop_front_if(|it| it.response.as_ref().is_some_and(|it| it.revision <= revision))
    }

    /// In `node` and `strict` mode, a round on an older snapshot would lose to our own commit.
    pub(super) fn allow_another(&self, settings: &Settings) -> bool {
        let unanswered = self.0.iter().filter(|commit| commit.response.is_none()).count();
        let has_space = unanswered < UNANSWERED_COMMITS && self.0.len() < UNSEEN_COMMITS;
        self.is_empty() || (settings.plans_ahead() && has_space)
    }

    pub(super) fn floor(&self) -> u32 {
        self.0.iter().map(|commit| commit.floor).max().unwrap_or(0)
    }

    pub(super) fn ceiling(&self) -> u32 {
        self.0.iter().map(|commit| commit.ceiling).min().unwrap_or(u32::MAX)
    }

    /// A snapshot as the store would leave it after the transactions that it does not have yet.
    pub(super) fn replay_on(&self, cell: &Cell, now_ms: u64) -> Cell {
        let mut trial = Trial::new(cell.clone());
        trial.advance_to(now_ms);
        for transaction in self.0.iter().flat_map(|commit| &commit.transactions) {
            let job = JobId(transaction.job_id);
            let is_atomic = transaction.commit_mode() == CommitMode::Atomic
                || cell.job(job).is_some_and(|job| job.spec().is_gang());
            let before = is_atomic.then(|| trial.clone());
            let claims = transaction.claims.iter();
            let unseen = claims.filter(|claim| is_unseen(cell, job, claim));
            let refused = unseen.filter(|claim| trial.claim(job, claim).is_err()).count();
            if transaction.release {
                trial.release(job);
            }
            let reserved = transaction.reserve.as_ref().map_or(Ok(()), |it| trial.reserve(job, it));
            if let Some(before) = before.filter(|_| refused > 0 || reserved.is_err()) {
                trial = before;
            }
        }
        trial.cell().clone()
    }
}

fn is_unseen(cell: &Cell, job: JobId, claim: &Claim) -> bool {
    let task = job.task(claim.stage, claim.index);
    if claim.backup { cell.live_attempts(task).count() == 1 } else { cell.in_demand(task) }
}
