//! One instance of a scheduler: its planner, and its session with the cell.

use omega_cell::{Cell, JobId, Revision, limits::MAX_CLAIMS};
use omega_proto::{
    internal::{command::Action, outcome::Kind},
    v1::{CommitRequest, CommitResponse, RegisterSchedulerRequest, SchedulerSession, Transaction},
};
use omega_schedulers::{Planner, Scheduler};

use super::world::World;
use crate::{Error, Settings};

pub(crate) struct Instance {
    pub(crate) planner: Planner,
    pub(crate) session: SchedulerSession,
    /// The mirror's revision when it last planned.
    pub(super) planned_at: Revision,
    sequence: u64,
}

impl Instance {
    pub(crate) fn start(
        world: &mut World,
        name: &str,
        number: u32,
        scheduler: Box<dyn Scheduler>,
        settings: omega_schedulers::Settings,
        seed: u64,
    ) -> Result<Self, Error> {
        let (scheduler_name, instance) = (name.into(), format!("lab-{number}"));
        let request =
            RegisterSchedulerRequest { scheduler: scheduler_name, instance, ..Default::default() };
        let Kind::SchedulerSession(session) = world.act(Action::RegisterScheduler(request))? else {
            unreachable!("registering answers with a session")
        };
        let planner = Planner::new(scheduler, settings, seed);
        Ok(Self { planner, session, planned_at: 0, sequence: 0 })
    }

    /// Plans a round over all its jobs.
    pub(crate) fn plan(&mut self, cell: &Cell, now_ms: u64) -> Option<Vec<Transaction>> {
        self.planned_at = cell.revision();
        self.planner.plan(cell, &self.session, now_ms)
    }

    pub(super) fn plan_job(&mut self, cell: &Cell, job: JobId, now_ms: u64) -> Vec<Transaction> {
        self.planner.plan_job(cell, &self.session, job, now_ms)
    }

    pub(crate) fn commit(
        &mut self,
        world: &mut World,
        transactions: Vec<Transaction>,
    ) -> Result<CommitResponse, Error> {
        self.sequence += 1;
        let (session, sequence) = (Some(self.session.clone()), self.sequence);
        let request = CommitRequest { session, sequence, transactions };
        let Kind::Committed(response) = world.act(Action::Commit(request))? else {
            unreachable!("a commit answers with its results")
        };
        self.planner.settled(&response);
        Ok(response)
    }

    /// A live cell goes on after a scheduler's panic. A measurement that did would mislead.
    pub(crate) fn check_sound(&self) -> Result<(), Error> {
        let panicked = |text| Err(Error::Failed(format!("the scheduler panicked: {text}")));
        self.planner.last_panic().map_or(Ok(()), panicked)
    }
}

pub(super) fn planner_settings(settings: &Settings) -> omega_schedulers::Settings {
    let mut planner = omega_schedulers::Settings::default();
    planner.alternates = settings.alternates;
    planner.conflict_mode = settings.conflict.into();
    planner.commit_mode = settings.commit.into();
    if !settings.is_live() {
        (planner.round_claims, planner.job_claims) = (MAX_CLAIMS, MAX_CLAIMS);
    }
    planner
}
