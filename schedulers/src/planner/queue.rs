//! An instance's jobs that are of interest, and which of them gets the next look.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use omega_cell::{Cell, Job, JobId};

use super::{
    interest::Interest,
    line::{Line, Rank},
    news::{News, Topic},
    parking::Parking,
};
use crate::{
    Draft,
    limits::{FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS},
};

#[derive(Default)]
pub(crate) struct Queue {
    pub(super) interest: Interest,
    entries: BTreeMap<JobId, Entry>,
    due: Line,
    parking: Parking,
    timers: BTreeSet<(u64, JobId)>,
    /// When the scheduler wants a round, even with no job to hand out.
    pub(crate) alarm_ms: Option<u64>,
    pub(crate) reasons: imbl::OrdMap<JobId, String>,
}

#[derive(Default)]
struct Entry {
    state: State,
    priority: u32,
    order: u64,
    namespace: String,
    timer_ms: Option<u64>,
    /// Invalid claims and panics in a row.
    faults: u32,
}

impl Entry {
    fn rank(&self, job: JobId) -> Rank {
        (Reverse(self.priority), self.order, job)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Due,
    /// In a round, or with claims that the mirror has yet to show.
    Busy,
    Parked,
    /// Only its timer brings it back.
    BackingOff,
}

impl Queue {
    /// Hears that a job of ours is of interest, and is new or has changed.
    pub(super) fn want(&mut self, job: &Job) {
        let new = || Entry { namespace: job.namespace().into(), ..Entry::default() };
        self.entries.entry(job.id()).or_insert_with(new);
        self.reprioritise(job.id(), job.spec().priority());
        self.wake(job.id());
    }

    /// Hears that a job is of no interest or is not ours. A busy one stays until it is released.
    pub(super) fn forget(&mut self, job: JobId) {
        if self.entries.get(&job).is_some_and(|entry| entry.state != State::Busy) {
            self.remove(job);
        }
    }

    pub(crate) fn contains(&self, job: JobId) -> bool {
        self.entries.contains_key(&job)
    }

    pub(super) fn jobs(&self) -> Vec<JobId> {
        self.entries.keys().copied().collect()
    }

    /// Takes a busy job back. `current` is the job, if it is still ours and of interest.
    pub(super) fn release(&mut self, id: JobId, current: Option<&Job>) {
        let Some(job) = current else { return self.remove(id) };
        if self.entries.get(&id).is_some_and(|entry| entry.state == State::Busy) {
            self.enter(id, State::Due, None);
        }
        self.want(job);
    }

    pub(super) fn park(&mut self, cell: &Cell, job: &Job, retry_at_ms: Option<u64>) {
        self.enter(job.id(), State::Parked, retry_at_ms);
        let order = self.entries.get(&job.id()).map_or(0, |entry| entry.order);
        self.parking.park(cell, job, order);
    }

    pub(super) fn back_off(&mut self, job: JobId, now_ms: u64, reason: String) {
        let Some(entry) = self.entries.get_mut(&job) else { return };
        let wait_ms = back_off_ms(entry.faults);
        entry.faults += 1;
        self.enter(job, State::BackingOff, Some(now_ms + wait_ms));
        self.reasons.insert(job, reason);
    }

    pub(super) fn pardon(&mut self, job: JobId) {
        self.entries.entry(job).and_modify(|entry| entry.faults = 0);
    }

    pub(super) fn ring_timers(&mut self, now_ms: u64) {
        while let Some(&(_, job)) = self.timers.first().filter(|timer| timer.0 <= now_ms) {
            self.enter(job, State::Due, None);
        }
    }

    pub(super) fn next_timer_ms(&self) -> Option<u64> {
        self.timers.first().map(|&(at_ms, _)| at_ms).into_iter().chain(self.alarm_ms).min()
    }

    /// Wakes the parked jobs whose rules name a job.
    pub(super) fn wake_related(&mut self, job: &Job) {
        if !self.parking.is_empty() {
            self.wake_followers(&Topic::tasks_of(job.spec()));
        }
    }

    /// Wakes the parked jobs that the changes from an old snapshot to the draft's could help.
    pub(super) fn notice(&mut self, old: &Cell, draft: &mut Draft) {
        if self.parking.is_empty() {
            return;
        }
        let (room, cell) = draft.room();
        let news = News::between(old, cell);
        news.topics.iter().for_each(|topic| self.wake_followers(topic));
        news.jobs.iter().for_each(|job| self.wake(job.id()));
        self.parking.stir(&news, room, cell);
    }

    /// The priority of the first job that may be worth a look.
    pub(crate) fn next_priority(&self) -> Option<u32> {
        self.first(0, None).map(|(Reverse(priority), ..)| priority)
    }

    /// A parked job that moves gets another look.
    pub(crate) fn set_order(&mut self, job: JobId, order: u64) {
        let Some(entry) = self.entries.get_mut(&job).filter(|it| it.order != order) else { return };
        self.due.remove(&entry.rank(job));
        entry.order = order;
        self.wake(job);
    }

    /// Takes a parked job out of turn, unless it may have room and so has a place in line.
    pub(crate) fn recall(&mut self, job: JobId) -> bool {
        let is_at_rest = self.parking.is_at_rest(job);
        if is_at_rest {
            self.enter(job, State::Busy, None);
        }
        is_at_rest
    }

    /// Hands out the next job, of any namespace or of one, which is busy from then on.
    pub(crate) fn pop(
        &mut self,
        draft: &mut Draft,
        lowest_priority: u32,
        namespace: Option<&str>,
    ) -> Option<Job> {
        let (room, cell) = draft.room();
        loop {
            let rank @ (.., id) = self.first(lowest_priority, namespace)?;
            match cell.job(id).filter(|job| self.interest.covers(job)) {
                None => self.remove(id),
                Some(job) if self.due.contains(&rank) || self.parking.test(id, room, cell) => {
                    self.enter(id, State::Busy, None);
                    return Some(job.clone());
                }
                Some(_) => {}
            }
        }
    }

    fn first(&self, lowest_priority: u32, namespace: Option<&str>) -> Option<Rank> {
        let first =
            self.due.first(namespace).into_iter().chain(self.parking.first(namespace)).min();
        first.filter(|&(Reverse(priority), ..)| priority >= lowest_priority)
    }

    fn wake_followers(&mut self, topic: &Topic) {
        let followers: Vec<_> = self.parking.followers(topic).collect();
        followers.into_iter().for_each(|job| self.wake(job));
    }

    fn wake(&mut self, job: JobId) {
        if self.entries.get(&job).is_some_and(|it| matches!(it.state, State::Due | State::Parked)) {
            self.enter(job, State::Due, None);
        }
    }

    fn reprioritise(&mut self, job: JobId, priority: u32) {
        let Some(entry) = self.entries.get_mut(&job) else { return };
        self.due.remove(&entry.rank(job));
        entry.priority = priority;
    }

    fn remove(&mut self, job: JobId) {
        self.enter(job, State::Busy, None);
        self.entries.remove(&job);
        self.reasons.remove(&job);
    }

    fn enter(&mut self, job: JobId, state: State, timer_ms: Option<u64>) {
        let Some(entry) = self.entries.get_mut(&job) else { return };
        let rank = entry.rank(job);
        match std::mem::replace(&mut entry.state, state) {
            State::Due => self.due.remove(&rank),
            State::Parked => self.parking.remove(job),
            State::Busy | State::BackingOff => {}
        }
        if let Some(old_ms) = std::mem::replace(&mut entry.timer_ms, timer_ms) {
            self.timers.remove(&(old_ms, job));
        }
        self.timers.extend(timer_ms.map(|at_ms| (at_ms, job)));
        if state == State::Due {
            self.due.insert(rank, &entry.namespace);
        }
    }
}

/// The wait after a fault, given how many came right before it.
pub(super) fn back_off_ms(faults: u32) -> u64 {
    FIRST_BACK_OFF_MS.saturating_mul(2u64.saturating_pow(faults)).min(LONGEST_BACK_OFF_MS)
}
