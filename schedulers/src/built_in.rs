//! The built-in schedulers. They use only what any author can use.

mod batch;
mod mapreduce;

use crate::{Draft, Policy, Round, Scheduler};

/// The names of the built-in schedulers.
pub const BUILT_IN: [&str; 3] = ["service", "batch", "mapreduce"];

/// A new built-in scheduler, by its name: `service`, `batch` or `mapreduce`.
pub fn built_in(name: &str) -> Option<Box<dyn Scheduler>> {
    Some(match name {
        "service" => Box::new(Service),
        "batch" => Box::new(batch::Batch::default()),
        "mapreduce" => Box::new(mapreduce::MapReduce::default()),
        _ => return None,
    })
}

/// Spreads replicas, so that one failure takes few of them. It places system jobs too.
struct Service;

impl Scheduler for Service {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            draft.place(&job, Policy::spread(draft.cell(), &job).preempting());
        }
    }
}
