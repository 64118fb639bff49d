//! Fills part of the cell, before a run, with tasks that never leave and cannot be evicted.

use omega_cell::{Resources, limits::MAX_CLAIMS, priority};
use omega_proto::v1::JobSpec;
use rand::{Rng, seq::IndexedRandom};

use super::{
    Engine,
    instance::{Instance, planner_settings},
    meter::amounts,
    submissions::array,
};
use crate::{Error, limits::FILLER_MISSES, placement::Random};

/// The scheduler of those tasks, whose jobs are not measured.
pub(super) const FILLER: &str = "lab-filler";

/// One job adds at most this share of the cell, so that the filling mixes many shapes.
const STEP: f64 = 0.01;

impl Engine<'_> {
    /// The tasks have the shapes of the workload's, and are placed at random.
    pub(super) fn fill(&mut self) -> Result<(), Error> {
        if self.settings.fullness == 0.0 {
            return Ok(());
        }
        let (scheduler, seed) = (Box::new(Random { alternates: 0 }), self.chance.random());
        let planning = planner_settings(self.settings);
        let mut filler = Instance::start(&mut self.world, FILLER, 0, scheduler, planning, seed)?;
        let mut misses = 0;
        for number in 1.. {
            self.settle()?;
            let lacking = self.settings.fullness - self.meter.allocated();
            if lacking <= 0.0 || misses == FILLER_MISSES {
                break;
            }
            let needs = self.filler_shape();
            let tasks = (lacking.min(STEP) / self.meter.share_of(amounts(&needs))).ceil();
            let is_placed = tasks.is_finite()
                && self.add_filler(&mut filler, number, tasks as usize, &needs)?;
            misses = if is_placed { 0 } else { misses + 1 };
        }
        Ok(())
    }

    fn filler_shape(&mut self) -> Resources {
        if let Some(job) = self.workload.jobs.choose(&mut self.chance) {
            return job.needs.into();
        }
        let mut needs = Resources::default();
        if let Some(node) = self.world.cell.nodes().next() {
            needs.cpu_millis = node.capacity().cpu_millis / 8;
            needs.memory_bytes = node.capacity().memory_bytes / 8;
        }
        needs
    }

    /// Answers whether any task was placed. The job is then held, so it asks for no more.
    fn add_filler(
        &mut self,
        filler: &mut Instance,
        number: u64,
        tasks: usize,
        needs: &Resources,
    ) -> Result<bool, Error> {
        let spec = array(format!("filler-{number}"), tasks.clamp(1, MAX_CLAIMS) as u32, needs);
        let (scheduler, priority) = (FILLER.into(), Some(priority::MAX));
        let job = self.world.submit(JobSpec { scheduler, priority, ..spec })?;
        self.world.control(&mut self.controllers)?;
        let mut plan = filler.plan_job(&self.world.cell, job, self.world.now_ms());
        // It takes only free room, whatever it could evict from a backup.
        for claims in plan.iter_mut().map(|transaction| &mut transaction.claims) {
            claims.truncate(claims.iter().take_while(|claim| claim.victims.is_empty()).count());
        }
        plan.retain(|transaction| !transaction.claims.is_empty());
        let is_placed = !plan.is_empty();
        if is_placed {
            filler.commit(&mut self.world, plan)?;
        }
        self.world.hold(job).map(|()| is_placed)
    }
}
