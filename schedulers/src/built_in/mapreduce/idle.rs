//! Idle room: what is free, and of no use to any job that waits.

use std::cell::OnceCell;

use omega_cell::{Attempt, Cell, Fit, Job, Node, NodeId, priority::BEST_EFFORT};
use omega_proto::v1::Claim;

use super::workers;
use crate::Policy;

/// A cell in which more jobs than this have demand is taken to have no idle room.
const JOBS_WITH_DEMAND: usize = 256;

pub(super) struct IdleRoom {
    cell: Cell,
    /// Most rounds never ask. Nothing, if there are too many to look through.
    waiting: OnceCell<Option<Vec<(Job, Fit)>>>,
}

/// A claim on idle room. It evicts nothing, and any higher priority may evict it.
pub(super) fn claim(node: NodeId) -> Claim {
    Claim { node_id: node.0, priority: Some(BEST_EFFORT), ..Claim::default() }
}

impl IdleRoom {
    pub(super) fn of(cell: &Cell) -> Self {
        Self { cell: cell.clone(), waiting: OnceCell::new() }
    }

    /// Chooses among the nodes that have idle room for a job.
    pub(super) fn policy<'a>(&'a self, job: &'a Job) -> Result<Policy<'a>, &'static str> {
        let waiting = self.waiting.get_or_init(|| waiting_jobs(&self.cell));
        let waiting = waiting.as_ref().ok_or("too many jobs wait for any room to be idle")?;
        let fit = Fit::new(&self.cell, job);
        Ok(Policy::balance(&self.cell, job)
            .filter(move |node| fit.check_at(&self.cell, node, BEST_EFFORT).is_ok())
            .filter(move |node| waiting.is_empty() || !self.is_wanted(node, waiting)))
    }

    /// Whether a waiting task would fit but for the extra tasks there. Those are then not replaced
    /// as they end, so a job that cannot evict them gets its room too.
    fn is_wanted(&self, node: &Node, waiting: &[(Job, Fit)]) -> bool {
        let extras: Vec<_> = self.cell.attempts_on(node.id()).filter(|it| is_extra(it)).collect();
        waiting.iter().any(|(job, fit)| {
            (!job.spec().is_system() || self.cell.in_demand(job.id().task(0, node.id().0)))
                && fit.check_without(&self.cell, node, &extras).is_ok()
        })
    }
}

fn is_extra(attempt: &Attempt) -> bool {
    attempt.is_live() && attempt.priority() < attempt.spec().priority()
}

/// The jobs of every running scheduler that lack nothing but room.
fn waiting_jobs(cell: &Cell) -> Option<Vec<(Job, Fit)>> {
    let running = cell.schedulers().filter(|scheduler| !scheduler.instances.is_empty());
    let jobs = running.flat_map(|scheduler| cell.jobs_with_demand(&scheduler.name));
    let jobs: Vec<_> = jobs.take(JOBS_WITH_DEMAND + 1).collect();
    if jobs.len() > JOBS_WITH_DEMAND {
        return None;
    }
    let waiting = jobs.into_iter().filter(|job| {
        let spec = job.spec();
        workers::vacancies(job) > 0
            && Fit::over_quota(cell, spec, spec.priority(), job.tasks_at_once()).is_none()
    });
    Some(waiting.map(|job| (job.clone(), Fit::new(cell, job))).collect())
}
