//! A member's record of what came of recent transactions. It is no part of the cell: each member
//! makes its own as it applies commits, so a new leader already has one.

use std::{collections::VecDeque, sync::Arc};

use omega_cell::{Cell, Job, JobId, Revision};
use omega_proto::v1::{
    Activity, CommitRequest, CommitResponse, JobRef, SchedulerTally, TransactionResult,
};
use parking_lot::Mutex;
use prost::Message;

use super::History;
use crate::limits::{CONFLICT_LOG_BYTES, CONFLICT_SLICE_BYTES, CONFLICT_SLICE_MS};

/// Clones share the record. A reader holds the lock only to copy pointers to the slices.
#[derive(Clone)]
pub(crate) struct ConflictLog(Arc<Mutex<Slices>>);

struct Slices {
    /// Nothing after this time is missing.
    from_ms: u64,
    /// Oldest first.
    slices: VecDeque<Arc<Slice>>,
    /// The weight of all but the last.
    closed_bytes: usize,
}

/// What happened in a second or less.
#[derive(Clone, Default)]
pub(crate) struct Slice {
    pub(crate) from_ms: u64,
    pub(crate) to_ms: u64,
    pub(crate) tallies: Vec<SchedulerTally>,
    pub(crate) losses: Vec<Loss>,
    bytes: usize,
}

/// A transaction that had a conflict.
#[derive(Clone)]
pub(crate) struct Loss {
    pub(crate) revision: Revision,
    pub(crate) time_ms: u64,
    pub(crate) loser: String,
    pub(crate) job: Option<JobRef>,
    pub(crate) snapshot_age_ms: u64,
    /// Its [`TransactionResult`]. Encoded, that is one allocation and a third of the size.
    pub(crate) result: Vec<u8>,
}

impl ConflictLog {
    pub(super) fn new(from_ms: u64) -> Self {
        Self(Arc::new(Mutex::new(Slices { from_ms, slices: VecDeque::new(), closed_bytes: 0 })))
    }

    /// `cell` is the state after the commit, and `history` leads up to the state before it.
    pub(super) fn note_commit(
        &self,
        (request, response): (&CommitRequest, &CommitResponse),
        cell: &Cell,
        history: &History,
    ) {
        let Some(session) = &request.session else { return };
        let (mut log, time_ms) = (self.0.lock(), cell.time_ms());
        let slice = log.slice_at(time_ms);
        for (transaction, result) in request.transactions.iter().zip(&response.results) {
            let (tally, job) =
                (slice.tally(&session.scheduler), cell.job(JobId(transaction.job_id)));
            tally.claims_accepted += u64::from(result.accepted);
            tally.claims_refused += transaction.claims.len() as u64 - u64::from(result.accepted);
            tally.rescues += result.rescues.len() as u64;
            if let Some(job) = job.filter(|job| ends_first_wait(cell, job, result)) {
                tally.jobs_placed += 1;
                tally.wait_ms += time_ms.saturating_sub(job.status().submitted_at_ms);
            }
            if result.refusals.is_empty() {
                tally.commits += 1;
            } else if result.refusals.iter().any(|refusal| refusal.invalid) {
                tally.invalid += 1;
            } else {
                tally.conflicts += 1;
                let missed = history.after(transaction.snapshot_revision.max(history.oldest()));
                let first_missed = missed.and_then(|mut steps| steps.next());
                slice.add_loss(Loss {
                    revision: response.revision,
                    time_ms,
                    loser: session.scheduler.clone(),
                    job: job.map(job_ref),
                    snapshot_age_ms: first_missed
                        .map_or(0, |it| time_ms.saturating_sub(it.time_ms)),
                    result: result.encode_to_vec(),
                });
            }
        }
    }

    /// Heartbeats stay out of the log, so only the leader hears this.
    pub(crate) fn note_activity(&self, scheduler: &str, activity: Activity, now_ms: u64) {
        add_activity(self.0.lock().slice_at(now_ms).tally(scheduler), activity);
    }

    /// The slices that reach a time or lie after it, oldest first, and from when they miss nothing.
    pub(crate) fn since(&self, from_ms: u64) -> (u64, Vec<Arc<Slice>>) {
        let log = self.0.lock();
        let first = log.slices.partition_point(|slice| slice.to_ms < from_ms);
        let from_ms = log.slices.get(first).map_or(from_ms, |slice| slice.from_ms.min(from_ms));
        (from_ms.max(log.from_ms), log.slices.range(first..).cloned().collect())
    }
}

impl Slices {
    /// The slice to write to. Opening a new one makes room by dropping the oldest.
    fn slice_at(&mut self, time_ms: u64) -> &mut Slice {
        let last = self.slices.back();
        let time_ms = last.map_or(time_ms, |last| last.to_ms.max(time_ms));
        let is_open = |last: &&Arc<Slice>| {
            time_ms - last.from_ms < CONFLICT_SLICE_MS && last.bytes < CONFLICT_SLICE_BYTES
        };
        if last.filter(is_open).is_none() {
            self.closed_bytes += last.map_or(0, |last| last.bytes);
            while self.closed_bytes > CONFLICT_LOG_BYTES
                && let Some(oldest) = self.slices.pop_front()
            {
                self.closed_bytes -= oldest.bytes;
                self.from_ms = oldest.to_ms;
            }
            let bytes = size_of::<Slice>();
            self.slices.push_back(Arc::new(Slice { from_ms: time_ms, bytes, ..Slice::default() }));
        }
        let last = self.slices.len() - 1;
        let slice = Arc::make_mut(&mut self.slices[last]);
        slice.to_ms = time_ms;
        slice
    }
}

impl Slice {
    fn tally(&mut self, scheduler: &str) -> &mut SchedulerTally {
        let found = self.tallies.binary_search_by(|tally| tally.scheduler.as_str().cmp(scheduler));
        let at = found.unwrap_or_else(|at| {
            self.bytes += size_of::<SchedulerTally>() + scheduler.len();
            let tally = SchedulerTally { scheduler: scheduler.into(), ..Default::default() };
            self.tallies.insert(at, tally);
            at
        });
        &mut self.tallies[at]
    }

    fn add_loss(&mut self, loss: Loss) {
        let job_bytes = loss.job.as_ref().map_or(0, JobRef::encoded_len);
        self.bytes += size_of::<Loss>() + loss.loser.len() + job_bytes + loss.result.len();
        self.losses.push(loss);
    }
}

/// A scheduler may say anything of itself, so the sums saturate.
pub(crate) fn add_activity(tally: &mut SchedulerTally, more: Activity) {
    let sum = tally.activity.get_or_insert_default();
    sum.busy_us = sum.busy_us.saturating_add(more.busy_us);
    sum.elapsed_us = sum.elapsed_us.saturating_add(more.elapsed_us);
}

/// Whether a transaction placed the last of the tasks that a job had when it was submitted. Tasks
/// that come with a retry, an update, a later stage or a new node have not waited since then.
fn ends_first_wait(cell: &Cell, job: &Job, result: &TransactionResult) -> bool {
    let (spec, counts) = (job.spec(), job.counts());
    let is_as_submitted = spec.version() == 1 && job.status().stages.len() == 1;
    let has_new_node = spec.is_system() && counts.live > result.accepted;
    result.accepted > 0
        && counts.demand == 0
        && is_as_submitted
        && !has_new_node
        && cell.setbacks_of(job.id()).next().is_none()
}

fn job_ref(job: &Job) -> JobRef {
    JobRef { namespace: job.namespace().into(), name: job.name().into(), id: job.id().0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_record_forgets_its_oldest_part_and_says_so() {
        let log = ConflictLog::new(0);
        for time_ms in 1..=400 {
            log.0.lock().slice_at(time_ms).add_loss(Loss {
                revision: time_ms,
                time_ms,
                loser: "batch".into(),
                job: None,
                snapshot_age_ms: 0,
                result: vec![0; CONFLICT_LOG_BYTES / 100],
            });
        }
        let (from_ms, slices) = log.since(0);
        let kept: Vec<_> = slices.iter().flat_map(|it| &it.losses).map(|it| it.time_ms).collect();
        assert!((95..105).contains(&kept.len()), "{} are kept", kept.len());
        assert_eq!(kept, Vec::from_iter(from_ms + 1..=400));
    }

    #[test]
    fn a_window_is_widened_to_whole_slices() {
        let log = ConflictLog::new(500);
        for time_ms in [1000, 1900, 2000, 2900, 9000] {
            log.note_activity("batch", Activity::default(), time_ms);
        }
        let window = |from_ms| (log.since(from_ms).0, log.since(from_ms).1.len());
        assert_eq!([0, 2500, 5000, 9500].map(window), [(500, 3), (2000, 2), (5000, 1), (9500, 0)]);
    }
}
