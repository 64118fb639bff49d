//! How long the tasks of each job's open stage take, kept up to date from the attempts that change.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use omega_cell::{Attempt, AttemptId, Cell, Job, JobId};

use crate::Round;

/// The durations that are kept for one stage: the latest.
const DURATIONS: usize = 128;

#[derive(Default)]
pub(super) struct Timings(BTreeMap<JobId, Timing>);

#[derive(Default)]
pub(super) struct Timing {
    stage: u32,
    durations_ms: VecDeque<u64>,
    /// By when they started.
    running: BTreeSet<(u64, AttemptId)>,
}

impl Timings {
    /// Takes in what has changed since the round before.
    pub(super) fn follow(&mut self, round: &Round) {
        if self.0.is_empty() {
            return;
        }
        let (old, new) = (round.previous(), round.snapshot());
        for id in round.changed_jobs() {
            let stage = new.job(id).filter(|job| job.is_active()).map(open_stage);
            if self.0.get(&id).map(|timing| timing.stage) != stage {
                self.0.remove(&id);
            }
        }
        for id in new.changed_attempts(old) {
            let timing = self.0.get_mut(&id.task.job);
            if let Some(timing) = timing.filter(|timing| timing.stage == id.task.stage) {
                timing.note(old.attempt(id), new.attempt(id));
            }
        }
    }

    /// Reads the stage's attempts only when first asked, as after a restart or a takeover.
    pub(super) fn of(&mut self, snapshot: &Cell, job: &Job) -> &Timing {
        self.0.entry(job.id()).or_insert_with(|| {
            let mut timing = Timing { stage: open_stage(job), ..Timing::default() };
            let attempts = snapshot.attempts_from(job.id().task(timing.stage, 0));
            attempts.for_each(|attempt| timing.note(None, Some(attempt)));
            timing
        })
    }
}

impl Timing {
    pub(super) fn mean_ms(&self) -> Option<u64> {
        self.durations_ms.iter().sum::<u64>().checked_div(self.durations_ms.len() as u64)
    }

    pub(super) fn median_ms(&self) -> Option<u64> {
        let mut durations_ms = Vec::from(self.durations_ms.clone());
        durations_ms.sort_unstable();
        durations_ms.get(durations_ms.len() / 2).copied()
    }

    /// The attempts that run, and for how long each has, longest first.
    pub(super) fn running(&self, now_ms: u64) -> impl DoubleEndedIterator<Item = (AttemptId, u64)> {
        self.running.iter().map(move |&(since_ms, id)| (id, now_ms.saturating_sub(since_ms)))
    }

    fn note(&mut self, was: Option<&Attempt>, is: Option<&Attempt>) {
        if let Some(entry) = was.and_then(running_since) {
            self.running.remove(&entry);
        }
        self.running.extend(is.and_then(running_since));
        if !was.is_some_and(Attempt::succeeded) {
            self.durations_ms.extend(is.and_then(duration_ms));
        }
        if self.durations_ms.len() > DURATIONS {
            self.durations_ms.pop_front();
        }
    }
}

fn open_stage(job: &Job) -> u32 {
    job.open_stage().map_or(0, |(stage, _)| stage)
}

fn running_since(attempt: &Attempt) -> Option<(u64, AttemptId)> {
    Some((attempt.started_at_ms().filter(|_| attempt.is_live())?, attempt.id()))
}

fn duration_ms(attempt: &Attempt) -> Option<u64> {
    let ending = attempt.ending().filter(|_| attempt.succeeded())?;
    Some(ending.at_ms.saturating_sub(attempt.started_at_ms()?))
}
