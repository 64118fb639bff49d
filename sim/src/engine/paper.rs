//! The paper's queueing: first in, first out, one job a decision, and another try after a second.

use std::time::Instant;

use omega_cell::{Job, JobId};

use super::{Engine, desks::Decision, world::Event};
use crate::{
    Error,
    settings::{Architecture, DecisionTime},
    workload::SECOND,
};

const RETRY_US: u64 = SECOND;
/// The decisions after which a job is abandoned: if it has placed nothing, and otherwise.
const FRUITLESS_DECISIONS: u32 = 101;
const DECISIONS: u32 = 1001;

/// A job's history in its queue.
#[derive(Default)]
pub(super) struct Turns {
    /// In the queue, on its way there, or being decided.
    is_queued: bool,
    decisions: u32,
    has_placed: bool,
    pub(super) is_abandoned: bool,
}

impl Engine<'_> {
    /// Queues a job that has demand, as soon as its scheduler can know of that.
    pub(super) fn enqueue(&mut self, id: JobId) {
        let Some(job) = self.jobs.get_mut(&id).filter(|job| !job.turns.is_queued) else { return };
        (job.turns.is_queued, job.turns.decisions) = (true, 0);
        match self.settings.staleness.micros() {
            0 => self.join_queue(id),
            wait_us => self.world.after(wait_us, Event::JobQueues(id)),
        }
    }

    pub(super) fn join_queue(&mut self, id: JobId) {
        if let Some(job) = self.jobs.get(&id) {
            self.desks[job.desk].queue.push_back(id);
        }
    }

    /// Each idle desk takes its next job. Offers go to the lowest dominant share first.
    pub(super) fn begin_turns(&mut self) -> Result<(), Error> {
        let is_waiting =
            |&at: &usize| self.desks[at].decision.is_none() && !self.desks[at].queue.is_empty();
        let mut waiting: Vec<_> = (0..self.desks.len()).filter(is_waiting).collect();
        if self.settings.architecture == Architecture::Offers {
            let share = |at: usize| self.meter.share_of(self.desks[at].holds);
            waiting.sort_by(|&a, &b| share(a).total_cmp(&share(b)));
        }
        waiting.into_iter().try_for_each(|desk| self.begin_turn(desk))
    }

    fn begin_turn(&mut self, desk: usize) -> Result<(), Error> {
        let Some((job, team)) = self.first_in_queue(desk) else { return Ok(()) };
        let offer;
        let snapshot = if self.settings.architecture == Architecture::Offers {
            offer = self.allocator.offer(desk, &self.world.cell, &job)?;
            let Some(offer) = &offer else { return Ok(()) };
            offer
        } else {
            self.mirror.cell()
        };
        self.desks[desk].queue.pop_front();

        // To be measured, a monolithic scheduler must plan first. Nobody can take its room meanwhile.
        let plans_last =
            self.settings.is_monolithic() && self.settings.decision_time == DecisionTime::Modelled;
        let planning = Instant::now();
        let instance = self.desks[desk].instances.get_mut(&team).filter(|_| !plans_last);
        let plan = instance.map(|it| it.plan_job(snapshot, job.id(), self.world.now_ms()));
        let takes_us = self.decision_us(team, 1, job.counts().demand.into(), planning);
        let decision = Decision { team, jobs: vec![job.id()], began_us: self.world.now_us, plan };
        self.begin_decision(desk, decision, takes_us);
        Ok(())
    }

    /// The first job that still has demand, and its team.
    fn first_in_queue(&mut self, desk: usize) -> Option<(Job, usize)> {
        loop {
            let id = *self.desks[desk].queue.front()?;
            if let Some(followed) = self.jobs.get_mut(&id) {
                match self.world.cell.job(id).filter(|job| job.wants_room()) {
                    Some(job) => return Some((job.clone(), followed.team)),
                    None => followed.turns.is_queued = false,
                }
            }
            self.desks[desk].queue.pop_front();
        }
    }

    /// A job with tasks left goes again, or is abandoned. The tasks that it has placed run on.
    pub(super) fn end_turn(&mut self, id: JobId, has_placed: bool) -> Result<(), Error> {
        (self.progress_us, self.idle_passes) = (self.world.now_us, 0);
        let Some(job) = self.jobs.get_mut(&id) else { return Ok(()) };
        let turns = &mut job.turns;
        turns.decisions += 1;
        turns.has_placed |= has_placed;
        if !self.world.cell.job(id).is_some_and(Job::wants_room) {
            turns.is_queued = false;
        } else if turns.decisions < if turns.has_placed { DECISIONS } else { FRUITLESS_DECISIONS } {
            // Before its mirror shows the commit, it would claim the same tasks again.
            let wait_us = RETRY_US.max(self.settings.staleness.micros());
            self.world.after(wait_us, Event::JobQueues(id));
        } else {
            turns.is_abandoned = true;
            self.teams[job.team].tally.abandoned += 1;
            self.world.hold(id)?;
        }
        Ok(())
    }
}
