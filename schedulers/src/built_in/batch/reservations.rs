//! Gives an instance's one reservation to the first job that is due one, and keeps it up.

use std::{
    cmp::{Ordering, Reverse},
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use omega_cell::{Cell, Job, JobId, limits::MAX_RESERVATION_MS};
use omega_jobfile::parse::duration;
use omega_proto::v1::Reservation;

use super::{
    fair_share::{FairShare, may_start},
    lines::Lines,
    order::{FIRST, Order, by_work},
    shapes::Shapes,
    soonest::{Opening, is_plannable, opening},
};
use crate::{Draft, Round};

/// How long a job waits for a reservation, unless its parameter `reserve_after` says otherwise.
const RESERVE_AFTER: Duration = Duration::from_secs(60);

/// How long a new reservation lasts beyond its start. It is renewed when half of this is left.
const TERM_MS: u64 = 300_000;

/// A renewal is for as long as it has stood, up to this: each one wakes the jobs that it keeps out.
const LONGEST_TERM_MS: u64 = MAX_RESERVATION_MS / 2;

/// The least time between two comparisons of a reservation with the best that could be had.
const REVIEW_MS: u64 = 5000;

/// The most. With no job to place, the pause doubles for as long as the reservation stays the best.
const LONGEST_REVIEW_MS: u64 = 600_000;

/// How long a job that could get no reservation stands aside.
const RETRY_MS: u64 = 30_000;

/// Searches for an opening in one round. Each may look at twice as many nodes as a gang has tasks.
const ROUND_SEARCHES: usize = 4;

#[derive(Default)]
pub(super) struct Reservations {
    /// The jobs that have been left waiting. Each is either in `alarms` or `overdue`.
    watched: BTreeMap<JobId, Watch>,
    alarms: BTreeSet<(u64, JobId)>,
    overdue: Lines,
    /// The overdue jobs that stand in line by their work, since they are not yet late.
    not_late: BTreeSet<JobId>,
    review_at_ms: u64,
    /// When the reservation was granted or last moved.
    moved_at_ms: u64,
    searches_left: usize,
}

#[derive(Default)]
struct Watch {
    due_ms: u64,
    /// Its place in `overdue`.
    place: u64,
    /// Whether the last search for it failed, so that the next is no reason to unseat a peer.
    was_refused: bool,
    /// Whether the last search found that no wait would make room for it.
    cannot_fit: bool,
}

impl Reservations {
    pub(super) fn follow(&mut self, round: &Round, order: &Order) {
        self.searches_left = ROUND_SEARCHES;
        for was in round.changed_jobs().filter_map(|id| round.previous().job(id)) {
            let is_same = |is: &Job| is.wants_room() && is.spec().version() == was.spec().version();
            if !round.snapshot().job(was.id()).is_some_and(is_same) {
                self.forget(was);
            }
        }
        while let Some(&(_, id)) = self.alarms.first().filter(|it| it.0 <= round.now_ms()) {
            self.alarms.pop_first();
            round.snapshot().job(id).into_iter().for_each(|job| self.line_up(job));
        }
        while let Some(job) = self.not_late.first().and_then(|&id| round.snapshot().job(id))
            && order.is_late(job)
        {
            self.leave_line(job);
            self.watched.entry(job.id()).or_default().place = FIRST;
            self.line_up(job);
        }
    }

    /// Hears that a job has had its turn and has tasks left.
    pub(super) fn note_waiting(
        &mut self,
        job: &Job,
        round: &Round,
        draft: &mut Draft,
        order: &Order,
        shares: &FairShare,
    ) {
        let parameter = job.spec().parameter("reserve_after");
        let Ok(wait) = parameter.map_or(Ok(RESERVE_AFTER), duration) else {
            let reason = "it gets no reservation: reserve_after must be a duration such as 10m";
            return draft.wait(job.id(), reason);
        };
        let due_ms = job
            .status()
            .submitted_at_ms
            .saturating_add(wait.as_millis().try_into().unwrap_or(u64::MAX));
        if is_plannable(job.spec()) && !self.watched.contains_key(&job.id()) {
            let is_late = parameter.is_some() || order.is_late(job);
            let place = if is_late { FIRST } else { by_work(job, shares) };
            self.watched.insert(job.id(), Watch { place, ..Watch::default() });
            self.watch(job, due_ms, round.now_ms());
        }
        // Otherwise a namespace with small tasks would keep more than its share for all that time.
        let hurries = parameter.is_none()
            && !job.spec().is_gang()
            && self.alarms.contains(&(due_ms, job.id()));
        if hurries && shares.is_behind(draft.cell(), job) {
            self.alarms.remove(&(due_ms, job.id()));
            self.watch(job, round.now_ms(), round.now_ms());
        }
        self.explain(job, draft);
    }

    /// Reviews, grants and releases reservations.
    pub(super) fn tend(
        &mut self,
        round: &mut Round,
        draft: &mut Draft,
        fair_share: &FairShare,
        shapes: &Shapes,
    ) {
        let mut holder = self.review(round, draft);
        while self.searches_left > 0
            && let Some(job) = self.first_overdue(draft.cell(), holder.as_ref(), fair_share)
        {
            let is_large = job.spec().is_gang() || shapes.has_smaller_than(job.spec().needs());
            // Any task that ends makes room for a small job, unless later ones keep reserving it.
            let is_shut_out =
                holder.is_some() && self.place(&job) == FIRST && job.counts().live == 0;
            let is_futile = self.watched.get(&job.id()).is_some_and(|watch| watch.was_refused)
                && holder.as_ref().is_some_and(|it| it.spec().priority() == job.spec().priority());
            if !round.owns(job.id()) {
                self.forget(&job);
            } else if !(is_large || is_shut_out) || is_futile || !may_start(draft.cell(), &job) {
                self.stand_aside(&job, round.now_ms());
            } else if draft.has_room_for(job.id())
                || !round.recall(draft, job.id())
                || holder.take().is_some_and(|outranked| !release(&outranked, round, draft))
            {
                break;
            } else {
                holder = self.grant(job, round.now_ms(), draft);
            }
        }
    }

    /// Asks for a round when a job is next due a reservation, or one is to be reviewed or renewed.
    pub(super) fn set_alarm(&self, round: &mut Round, draft: &Draft) {
        let now_ms = round.now_ms();
        if let Some(held) = draft.cell().reservations().find(|it| round.owns(JobId(it.job_id))) {
            let pause_ms = now_ms.saturating_sub(self.moved_at_ms).min(LONGEST_REVIEW_MS);
            let renewal_ms = held.expires_at_ms.saturating_sub(TERM_MS / 2);
            round.wake_at(renewal_ms.min(now_ms + pause_ms).max(now_ms + REVIEW_MS));
        } else if !self.overdue.is_empty() {
            round.wake_at(now_ms + REVIEW_MS);
        }
        self.alarms.first().into_iter().for_each(|&(at_ms, _)| round.wake_at(at_ms));
    }

    /// Answers with the job that keeps its reservation. An instance can inherit more than one.
    fn review(&mut self, round: &mut Round, draft: &mut Draft) -> Option<Job> {
        let (cell, now_ms) = (draft.cell(), round.now_ms());
        let ids = cell.reservations().map(|it| JobId(it.job_id)).filter(|&id| round.owns(id));
        let mut holders: Vec<_> = ids.filter_map(|id| cell.job(id).cloned()).collect();
        holders.sort_by_key(|job| (job.spec().priority(), Reverse(job.id())));
        let job = holders.pop()?;
        holders.iter().for_each(|other| _ = release(other, round, draft));
        if now_ms < self.review_at_ms || !round.recall(draft, job.id()) {
            return Some(job);
        }

        self.review_at_ms = now_ms + REVIEW_MS;
        let held = draft.cell().reservation(job.id())?;
        let (starts_at_ms, is_expiring) =
            (held.starts_at_ms, held.expires_at_ms <= now_ms + TERM_MS / 2);
        let best = may_start(draft.cell(), &job).then(|| opening(draft, &job, now_ms)).flatten();
        let Some(best) = best else {
            release(&job, round, draft);
            return None;
        };
        if best.starts_at_ms < starts_at_ms {
            self.moved_at_ms = now_ms;
        }
        if is_expiring || best.starts_at_ms < starts_at_ms {
            let term_ms = now_ms.saturating_sub(self.moved_at_ms).clamp(TERM_MS, LONGEST_TERM_MS);
            reserve(&job, best, term_ms, draft);
        }
        self.explain(&job, draft);
        Some(job)
    }

    /// By priority, then share, then place. It must have a higher priority than a job that has the
    /// reservation, or stand ahead of it in the same line.
    fn first_overdue(&self, cell: &Cell, holder: Option<&Job>, shares: &FairShare) -> Option<Job> {
        let turn = |job: &Job| (self.place(job), job.id());
        let outranks =
            |job: &Job, holder: &Job| match job.spec().priority().cmp(&holder.spec().priority()) {
                Ordering::Equal => {
                    job.namespace() == holder.namespace() && turn(job) < turn(holder)
                }
                by_priority => by_priority.is_gt(),
            };
        let heads = self.overdue.heads().filter_map(|id| cell.job(id));
        let heads = heads.filter(|job| holder.is_none_or(|holder| outranks(job, holder)));
        let mut heads: Vec<_> = heads.collect();
        heads.sort_by_cached_key(|job| {
            let priority = job.spec().priority();
            (Reverse(priority), shares.share(cell, priority, job.namespace()), job.id())
        });
        heads.into_iter().find(|job| !shares.is_ahead(cell, job)).cloned()
    }

    /// Answers with the job, if it has got a reservation.
    fn grant(&mut self, job: Job, now_ms: u64, draft: &mut Draft) -> Option<Job> {
        self.searches_left -= 1;
        (self.moved_at_ms, self.review_at_ms) = (now_ms, now_ms + REVIEW_MS);
        let best = opening(draft, &job, now_ms);
        let cannot_fit = best.is_none() && job.counts().live == 0;
        let is_granted = best.is_some_and(|best| reserve(&job, best, TERM_MS, draft));
        if !is_granted {
            self.stand_aside(&job, now_ms);
        }
        self.watched.entry(job.id()).and_modify(|watch| {
            (watch.cannot_fit, watch.was_refused) = (cannot_fit, !is_granted);
        });
        self.explain(&job, draft);
        is_granted.then_some(job)
    }

    fn explain(&self, job: &Job, draft: &mut Draft) {
        if let Some(held) = draft.cell().reservation(job.id()) {
            let reason = match held.rooms.len() {
                1 => "room is reserved for it on 1 node".into(),
                nodes => format!("room is reserved for it on {nodes} nodes"),
            };
            draft.wait(job.id(), reason);
        } else if self.watched.get(&job.id()).is_some_and(|watch| watch.cannot_fit) {
            let reason = match draft.cell().reservations().len() {
                0 => "it gets no reservation: it would not fit even if all finite jobs ended",
                _ => "it gets no reservation: too little room is left that is not reserved",
            };
            draft.wait(job.id(), reason);
        }
    }

    fn watch(&mut self, job: &Job, due_ms: u64, now_ms: u64) {
        self.watched.entry(job.id()).or_default().due_ms = due_ms;
        if due_ms <= now_ms {
            self.line_up(job);
        } else {
            self.alarms.insert((due_ms, job.id()));
        }
    }

    fn stand_aside(&mut self, job: &Job, now_ms: u64) {
        self.leave_line(job);
        self.watch(job, now_ms + RETRY_MS, now_ms);
    }

    /// Hears that a job waits no more.
    pub(super) fn forget(&mut self, job: &Job) {
        if let Some(watch) = self.watched.get(&job.id()) {
            self.alarms.remove(&(watch.due_ms, job.id()));
            self.leave_line(job);
            self.watched.remove(&job.id());
        }
    }

    fn place(&self, job: &Job) -> u64 {
        self.watched.get(&job.id()).map_or(FIRST, |watch| watch.place)
    }

    fn line_up(&mut self, job: &Job) {
        let place = self.place(job);
        self.overdue.insert(job, place);
        self.not_late.extend((place != FIRST).then_some(job.id()));
    }

    fn leave_line(&mut self, job: &Job) {
        self.overdue.remove(job, self.place(job));
        self.not_late.remove(&job.id());
    }
}

fn reserve(
    job: &Job,
    Opening { rooms, starts_at_ms }: Opening,
    term_ms: u64,
    draft: &mut Draft,
) -> bool {
    let expires_at_ms = starts_at_ms.saturating_add(term_ms);
    draft
        .reserve(job.id(), Reservation { job_id: job.id().0, rooms, starts_at_ms, expires_at_ms })
        .is_ok()
}

fn release(job: &Job, round: &mut Round, draft: &mut Draft) -> bool {
    round.recall(draft, job.id()) && draft.release(job.id()).is_ok()
}
