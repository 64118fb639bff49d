//! The built-in schedulers. They use only what any author can use.

use crate::{Draft, Policy, Round, Scheduler};

/// The names of the built-in schedulers.
pub const BUILT_IN: [&str; 3] = ["service", "batch", "mapreduce"];

/// A new built-in scheduler, by its name.
pub fn built_in(name: &str) -> Option<Box<dyn Scheduler>> {
    Some(match name {
        "service" => Box::new(Service),
        "batch" => Box::new(Batch),
        "mapreduce" => Box::new(MapReduce),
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

/// Packs arrays and gangs tightly, so that whole nodes stay free for large tasks.
struct Batch;

impl Scheduler for Batch {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            draft.place(&job, Policy::pack(draft.cell(), &job).preempting());
        }
    }
}

/// Places the open stage. Its tasks are bound by disks and networks, which nobody reserves, so
/// they go to the least loaded nodes.
struct MapReduce;

impl Scheduler for MapReduce {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            draft.place(&job, Policy::balance(draft.cell(), &job).preempting());
        }
    }
}
