//! A cell that fills up: one scheduler is offered one pod at a time, and the clock stands still.

use omega_cell::{Cell, Job, JobId};
use omega_controllers::Controllers;
use omega_proto::{
    internal::{Control, command::Action, outcome::Kind},
    v1::{
        CancelJobRequest, CommitRequest, JobRef, JobSpec, Placement, RegisterSchedulerRequest,
        SchedulerSession,
    },
};
use omega_schedulers::{Planner, Scheduler, Settings};

use crate::{
    Error,
    engine::{World, array, machine},
    limits::POD_ROUNDS,
    workload::{Node, Pod},
};

pub(super) struct Filling {
    world: World,
    controllers: Controllers,
    planner: Planner,
    session: SchedulerSession,
    commits: u64,
}

impl Filling {
    pub(super) fn new(name: &str, scheduler: Box<dyn Scheduler>, seed: u64) -> Result<Self, Error> {
        let mut world = World::new(None)?;
        let (scheduler_name, instance) = (name.into(), "only".into());
        let request =
            RegisterSchedulerRequest { scheduler: scheduler_name, instance, ..Default::default() };
        let Kind::SchedulerSession(session) = world.act(Action::RegisterScheduler(request))? else {
            unreachable!("registering answers with a session")
        };
        let planner = Planner::new(scheduler, Settings::default(), seed);
        Ok(Self { world, controllers: Controllers::default(), planner, session, commits: 0 })
    }

    pub(super) fn cell(&self) -> &Cell {
        &self.world.cell
    }

    pub(super) fn add_node(&mut self, node: &Node) -> Result<(), Error> {
        self.world.join(machine(&node.name, &node.capacity.into(), &node.gpu_model))
    }

    /// Submits a pod, and cancels it unless the scheduler places it.
    pub(super) fn offer(&mut self, name: String, pod: &Pod) -> Result<(), Error> {
        let gpu_models = pod.gpu_models.as_deref().unwrap_or_default().to_vec();
        let id = self.world.submit(JobSpec {
            scheduler: self.session.scheduler.clone(),
            placement: Some(Placement { gpu_models, ..Placement::default() }),
            ..array(name, 1, &pod.needs.into())
        })?;
        self.control()?;
        for _ in 0..POD_ROUNDS {
            if !self.waits(id) || !self.run_round()? {
                break;
            }
        }
        if self.waits(id) {
            let job = Some(JobRef { id: id.0, ..JobRef::default() });
            self.world.act(Action::CancelJob(CancelJobRequest { job, ..Default::default() }))?;
        }
        Ok(())
    }

    fn waits(&self, job: JobId) -> bool {
        self.cell().job(job).is_some_and(Job::wants_room)
    }

    /// Answers whether another round might do more.
    fn run_round(&mut self) -> Result<bool, Error> {
        let now_ms = self.world.now_ms();
        if let Some(transactions) = self.planner.plan(&self.world.cell, &self.session, now_ms) {
            self.commits += 1;
            let session = Some(self.session.clone());
            let request = CommitRequest { session, sequence: self.commits, transactions };
            if let Kind::Committed(response) = self.world.act(Action::Commit(request))? {
                self.planner.settled(&response);
            }
        }
        crate::engine::check_sound(&self.planner)?;
        Ok(self.planner.wake_at_ms().is_some_and(|at_ms| at_ms <= now_ms))
    }

    fn control(&mut self) -> Result<(), Error> {
        loop {
            let revision = self.cell().revision();
            let operations = self.controllers.step(&self.world.cell, self.world.now_ms());
            self.world.act(Action::Control(Control { operations }))?;
            if self.cell().revision() == revision {
                return Ok(());
            }
        }
    }
}
