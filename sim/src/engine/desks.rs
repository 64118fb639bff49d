//! The desks at which the schedulers' decisions take their time.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Instant,
};

use omega_cell::JobId;
use omega_proto::v1::Transaction;
use rand::Rng;

use super::{
    Engine,
    instance::{Instance, planner_settings},
    meter::Amounts,
    results::Tally,
    world::Event,
};
use crate::{
    Error, placement,
    settings::{Architecture, DecisionTime},
};

/// All the instances of one scheduler name.
pub(super) struct Team {
    pub(super) name: String,
    pub(super) desks: Vec<usize>,
    pub(super) t_job_us: u64,
    /// Its jobs that have not ended.
    pub(super) jobs: usize,
    pub(super) tally: Tally,
}

impl Team {
    /// Takes on a job, and answers with the desk whose turn it is.
    pub(super) fn deal(&mut self) -> usize {
        let turn = self.tally.submitted % self.desks.len();
        (self.jobs, self.tally.submitted) = (self.jobs + 1, self.tally.submitted + 1);
        self.desks[turn]
    }
}

/// Makes one decision at a time.
#[derive(Default)]
pub(super) struct Desk {
    /// By team. Only a monolithic scheduler's desk has more than one.
    pub(super) instances: BTreeMap<usize, Instance>,
    pub(super) decision: Option<Decision>,
    /// Under the paper's queueing.
    pub(super) queue: VecDeque<JobId>,
    /// What the tasks of the jobs that were dealt to it hold.
    pub(super) holds: Amounts,
    pub(super) busy_us: u64,
}

pub(super) struct Decision {
    pub(super) team: usize,
    pub(super) jobs: Vec<JobId>,
    pub(super) began_us: u64,
    /// Nothing, if it is to be planned as it ends.
    pub(super) plan: Option<Vec<Transaction>>,
}

impl Engine<'_> {
    /// Starts a scheduler's instances, unless they run already.
    pub(super) fn team_named(&mut self, name: &str) -> Result<usize, Error> {
        if let Some(team) = self.teams.iter().position(|team| team.name == name) {
            return Ok(team);
        }
        let (team, settings, mut desks) = (self.teams.len(), self.settings, Vec::new());
        let instances = match name {
            "service" => settings.service_schedulers,
            "batch" => settings.batch_schedulers,
            _ => 1,
        };
        for number in 0..instances {
            let scheduler = placement::scheduler(self.lab, settings, name)
                .ok_or_else(|| Error::Failed(format!("there is no scheduler for {name}")))?;
            let (planning, seed) = (planner_settings(settings), self.seeds.random());
            let instance =
                Instance::start(&mut self.world, name, number, scheduler, planning, seed)?;
            if self.desks.is_empty() || !settings.is_monolithic() {
                self.desks.push(Desk::default());
            }
            let desk = self.desks.len() - 1;
            self.desks[desk].instances.insert(team, instance);
            desks.push(desk);
        }
        let is_slow = name == "service" || settings.architecture == Architecture::MonoSingle;
        let t_job = if is_slow { settings.service_t_job } else { settings.batch_t_job };
        let (name, t_job_us) = (name.into(), t_job.unwrap_or_default().micros());
        self.teams.push(Team { name, desks, t_job_us, jobs: 0, tally: Tally::default() });
        Ok(team)
    }

    /// How long a decision takes, whose planning began at `planning`.
    pub(super) fn decision_us(&self, team: usize, jobs: u64, tasks: u64, planning: Instant) -> u64 {
        if self.settings.decision_time == DecisionTime::Measured {
            return planning.elapsed().as_micros() as u64;
        }
        let t_task_us = self.settings.t_task.unwrap_or_default().micros();
        self.teams[team]
            .t_job_us
            .saturating_mul(jobs)
            .saturating_add(t_task_us.saturating_mul(tasks))
    }

    pub(super) fn begin_decision(&mut self, desk: usize, decision: Decision, takes_us: u64) {
        self.desks[desk].decision = Some(decision);
        self.world.after(takes_us, Event::DecisionEnds(desk));
    }

    pub(super) fn end_decision(&mut self, at: usize) -> Result<(), Error> {
        let desk = &mut self.desks[at];
        let Some(Decision { team, jobs, began_us, plan }) = desk.decision.take() else {
            return Ok(());
        };
        let Some(instance) = desk.instances.get_mut(&team) else { return Ok(()) };
        let plan = plan.unwrap_or_else(|| {
            let plan = |&job| instance.plan_job(&self.world.cell, job, self.world.now_ms());
            jobs.iter().flat_map(plan).collect()
        });
        let claims: Vec<_> = plan.iter().map(|transaction| transaction.claims.len()).collect();
        if claims.iter().any(|&claims| claims > 0) {
            desk.busy_us += self.world.now_us - began_us;
        }
        let mut accepted = 0;
        if !plan.is_empty() {
            let response = instance.commit(&mut self.world, plan)?;
            for (claims, result) in claims.into_iter().zip(&response.results) {
                self.teams[team].tally.count(claims, result);
                accepted += result.accepted;
            }
        }
        self.note_decided(&jobs, began_us);
        self.allocator.unlock(at);
        if self.settings.is_live() {
            return Ok(());
        }
        jobs.into_iter().try_for_each(|job| self.end_turn(job, accepted > 0))
    }

    pub(super) fn note_decided(&mut self, jobs: &[JobId], began_us: u64) {
        for id in jobs {
            if let Some(job) = self.jobs.get_mut(id).filter(|job| !job.has_been_decided) {
                job.has_been_decided = true;
                let wait_us = began_us - self.outcomes[job.outcome].submit_us;
                self.teams[job.team].tally.wait_first.add_micros(wait_us);
            }
        }
    }
}
