//! Follows each job and its attempts by comparing snapshots, as every part of a live cell does.

use omega_cell::{Attempt, Cell, Job, JobId, NodeId};
use omega_proto::{
    internal::command::Action,
    v1::{CancelJobRequest, HoldJobRequest, JobRef, Phase, State},
};

use super::{
    Engine, agents,
    filler::FILLER,
    meter::{add, amounts},
    paper::Turns,
    submissions::Script,
    world::World,
};
use crate::{Error, Outcome};

/// A job that has not ended, or still has attempts on nodes.
pub(super) struct Followed<'a> {
    /// Nothing for a job of a backup or a job file.
    pub(super) script: Option<Script<'a>>,
    pub(super) outcome: usize,
    pub(super) team: usize,
    /// Under the paper's queueing, where it is decided.
    pub(super) desk: usize,
    pub(super) has_been_decided: bool,
    pub(super) turns: Turns,
    /// Whether it keeps a run with no horizon going.
    is_awaited: bool,
}

impl<'a> Engine<'a> {
    /// Starts to follow a job.
    pub(super) fn adopt(&mut self, id: JobId, script: Option<Script<'a>>) -> Result<(), Error> {
        let Some(job) = self.world.cell.job(id) else { return Ok(()) };
        let (name, scheduler) = (job.name().to_owned(), job.spec().scheduler().to_owned());
        let team = self.team_named(&scheduler)?;
        let desk = self.teams[team].deal();
        let followed = Followed {
            script,
            outcome: self.outcomes.len(),
            team,
            desk,
            has_been_decided: false,
            turns: Turns::default(),
            is_awaited: false,
        };
        self.jobs.insert(id, followed);
        self.outcomes.push(Outcome::new(name, scheduler, self.world.now_us));
        self.progress_us = self.world.now_us;
        Ok(())
    }

    /// Acts on what has changed, until its own acts change nothing more.
    pub(super) fn observe(&mut self) -> Result<(), Error> {
        while self.seen.revision() != self.world.cell.revision() {
            let new = self.world.cell.clone();
            let old = std::mem::replace(&mut self.seen, new.clone());
            let mut nodes = std::mem::take(&mut self.world.moved_nodes);
            let jobs: Vec<_> = new.changed_jobs(&old).filter_map(|id| new.job(id)).collect();
            for job in jobs.iter().filter(|job| job.is_active() || job.occupies_nodes()) {
                if !self.jobs.contains_key(&job.id()) && job.spec().scheduler() != FILLER {
                    self.adopt(job.id(), None)?;
                }
            }
            if jobs.iter().any(|job| has_moved(job, &old)) {
                self.observe_attempts(&old, &new, &mut nodes)?;
            }
            // Finding scattered nodes by comparing the snapshots costs more as the cell grows.
            nodes.sort_unstable();
            nodes.dedup();
            self.meter.follow_nodes(&old, &new, nodes, self.world.now_us);
            jobs.into_iter().try_for_each(|job| self.observe_job(job))?;
        }
        Ok(())
    }

    /// Adds to `nodes` those on which room was taken or freed.
    fn observe_attempts(
        &mut self,
        old: &Cell,
        new: &Cell,
        nodes: &mut Vec<NodeId>,
    ) -> Result<(), Error> {
        let mut reports = Vec::new();
        for id in new.changed_attempts(old) {
            let (was, is) = (old.attempt(id), new.attempt(id));
            match (was.filter(|it| it.is_live()), is.filter(|it| it.is_live())) {
                (None, Some(attempt)) => {
                    nodes.push(attempt.node());
                    self.charge(attempt, 1);
                    reports.extend(self.start(attempt));
                }
                (Some(attempt), None) => {
                    nodes.push(attempt.node());
                    self.charge(attempt, -1);
                }
                _ => {}
            }
            let stopping = is.filter(|attempt| attempt.phase() == Phase::Stopping);
            reports.extend(stopping.map(|attempt| agents::exit(attempt, None)));
        }
        self.world.report(reports)
    }

    fn charge(&mut self, attempt: &Attempt, sign: i128) {
        let Some(job) = self.jobs.get(&attempt.id().task.job) else { return };
        add(&mut self.desks[job.desk].holds, amounts(attempt.spec().needs()), sign);
        self.outcomes[job.outcome].start_us.get_or_insert(self.world.now_us);
        (self.progress_us, self.idle_passes) = (self.world.now_us, 0);
    }

    fn observe_job(&mut self, job: &Job) -> Result<(), Error> {
        let (id, now_us) = (job.id(), self.world.now_us);
        let Some(followed) = self.jobs.get_mut(&id) else { return Ok(()) };
        let (outcome, is_abandoned) =
            (&mut self.outcomes[followed.outcome], followed.turns.is_abandoned);
        if outcome.start_us.is_some() && job.counts().demand == 0 && !is_abandoned {
            outcome.placed_us.get_or_insert(now_us);
        }
        if job.state() == State::Succeeded {
            outcome.end_us.get_or_insert(now_us);
        }

        let ends = job.spec().is_finite()
            && job.spec().declared().schedule.is_none()
            && followed.script.is_none_or(Script::is_awaited);
        let is_awaited = job.is_active() && (ends || job.wants_room());
        self.awaited += usize::from(is_awaited);
        self.awaited -= usize::from(std::mem::replace(&mut followed.is_awaited, is_awaited));

        if !job.is_active() && !job.occupies_nodes() {
            self.teams[followed.team].jobs -= 1;
            self.jobs.remove(&id);
        } else if is_abandoned && !job.occupies_nodes() {
            self.world.cancel(id)?;
        } else if job.wants_room() && !self.settings.is_live() {
            self.enqueue(id);
        }
        Ok(())
    }
}

/// Whether any of its attempts may have been placed or stopped, or may have ended.
fn has_moved(job: &Job, old: &Cell) -> bool {
    job.occupies_nodes() || old.job(job.id()).is_some_and(Job::occupies_nodes)
}

impl World {
    pub(crate) fn cancel(&mut self, job: JobId) -> Result<(), Error> {
        let request = CancelJobRequest { job: reference(job), ..Default::default() };
        self.act(Action::CancelJob(request)).map(drop)
    }

    /// Leaves a job the tasks that it has, and no more.
    pub(super) fn hold(&mut self, job: JobId) -> Result<(), Error> {
        let request = HoldJobRequest { job: reference(job), ..Default::default() };
        self.act(Action::HoldJob(request)).map(drop)
    }
}

fn reference(job: JobId) -> Option<JobRef> {
    Some(JobRef { id: job.0, ..JobRef::default() })
}
