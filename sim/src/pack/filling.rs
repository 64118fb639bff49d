//! A cell that fills up: one scheduler is offered one pod at a time, and the clock stands still.

use omega_cell::{Cell, Job, JobId};
use omega_controllers::Controllers;
use omega_proto::v1::{JobSpec, Placement};
use omega_schedulers::{Scheduler, Settings};

use crate::{
    Error,
    engine::{Instance, World, array, node_spec},
    limits::POD_ROUNDS,
    workload::{Node, Pod},
};

pub(super) struct Filling {
    world: World,
    controllers: Controllers,
    instance: Instance,
}

impl Filling {
    pub(super) fn new(name: &str, scheduler: Box<dyn Scheduler>, seed: u64) -> Result<Self, Error> {
        let mut world = World::new(None)?;
        let instance = Instance::start(&mut world, name, 0, scheduler, Settings::default(), seed)?;
        Ok(Self { world, controllers: Controllers::default(), instance })
    }

    pub(super) fn cell(&self) -> &Cell {
        &self.world.cell
    }

    pub(super) fn add_node(&mut self, node: &Node) -> Result<(), Error> {
        self.world.join(node_spec(&node.name, &node.capacity.into(), &node.gpu_model))
    }

    /// Submits a pod, and cancels it unless the scheduler places it.
    pub(super) fn offer(&mut self, name: String, pod: &Pod) -> Result<(), Error> {
        let gpu_models = pod.gpu_models.as_deref().unwrap_or_default().to_vec();
        let id = self.world.submit(JobSpec {
            scheduler: self.instance.session.scheduler.clone(),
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
            self.world.cancel(id)?;
        }
        Ok(())
    }

    fn waits(&self, job: JobId) -> bool {
        self.cell().job(job).is_some_and(Job::wants_room)
    }

    /// Answers whether another round might do more.
    fn run_round(&mut self) -> Result<bool, Error> {
        let now_ms = self.world.now_ms();
        if let Some(transactions) = self.instance.plan(&self.world.cell, now_ms) {
            self.instance.commit(&mut self.world, transactions)?;
        }
        self.instance.check_sound()?;
        Ok(self.instance.planner.wake_at_ms().is_some_and(|at_ms| at_ms <= now_ms))
    }

    fn control(&mut self) -> Result<(), Error> {
        loop {
            let revision = self.cell().revision();
            self.world.control(&mut self.controllers)?;
            if self.cell().revision() == revision {
                return Ok(());
            }
        }
    }
}
