//! Look-ups that are derived from the records, so that no hot path walks a table.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use omega_proto::v1::{Band, Phase};

use crate::{Attempt, AttemptId, Job, JobId, Node, NodeId, Spec, Usage, priority, resources::Sign};

#[derive(Clone, Debug, Default)]
pub(crate) struct Indexes {
    pub(crate) node_names: OrdMap<Arc<str>, NodeId>,
    /// By label and value.
    pub(crate) labelled: OrdSet<(Arc<str>, Arc<str>, NodeId)>,
    pub(crate) at_address: OrdSet<(Arc<str>, NodeId)>,
    pub(crate) ready_nodes: OrdSet<NodeId>,
    /// The ready nodes that the cell itself has taken out of service.
    pub(crate) blamed_nodes: OrdSet<NodeId>,
    /// The attempts that have not ended.
    pub(crate) on_node: OrdSet<(NodeId, AttemptId)>,
    /// The attempts that succeeded, by when.
    pub(crate) successes: OrdSet<(u64, AttemptId)>,
    /// The other attempts that have ended, by when.
    pub(crate) failures: OrdSet<(u64, AttemptId)>,
    /// What the live attempts of a namespace hold in a band.
    pub(crate) usage: OrdMap<(Arc<str>, Band), Usage>,
    /// The jobs with demand, by scheduler.
    pub(crate) wanting: OrdSet<(Arc<str>, JobId)>,
    /// The number of tasks that room is reserved for.
    pub(crate) reserved: OrdMap<(NodeId, JobId), u32>,
    /// A dependency, and a job that waits for it.
    pub(crate) dependents: OrdSet<(JobId, JobId)>,
    pub(crate) system_jobs: OrdSet<JobId>,
    /// By when they ended.
    pub(crate) ended_jobs: OrdSet<(u64, JobId)>,
    /// A job's full name, and a spec version with a hard rule to avoid it.
    pub(crate) avoiders: OrdSet<(Arc<str>, JobId, u32)>,
    /// The full names of runs that have been cleaned up.
    pub(crate) cleaned_up: OrdMap<JobId, Arc<str>>,
}

fn mark<T: Ord + Clone>(set: &mut OrdSet<T>, item: T, sign: Sign) {
    match sign {
        Sign::Plus => set.insert(item),
        Sign::Minus => set.remove(&item),
    };
}

impl Indexes {
    pub(crate) fn node(&mut self, node: &Node, sign: Sign) {
        let id = node.id();
        if sign == Sign::Plus {
            self.node_names.insert(node.name().into(), id);
        } else if self.node_names.get(node.name()) == Some(&id) {
            self.node_names.remove(node.name());
        }
        if node.is_ready() {
            mark(&mut self.ready_nodes, id, sign);
            if node.cordon().is_some_and(|cordon| cordon.automatic) {
                mark(&mut self.blamed_nodes, id, sign);
            }
        }
        for (label, value) in node.labels() {
            mark(&mut self.labelled, (label.as_str().into(), value.as_str().into(), id), sign);
        }
        if !node.spec().address.is_empty() {
            mark(&mut self.at_address, (node.spec().address.as_str().into(), id), sign);
        }
    }

    pub(crate) fn spec(&mut self, spec: &Spec, sign: Sign) {
        for rule in spec.placement().avoid.iter().filter(|rule| !rule.soft) {
            let avoided = crate::state::full_name(spec.namespace(), &rule.job).into();
            mark(&mut self.avoiders, (avoided, spec.job(), spec.version()), sign);
        }
    }

    pub(crate) fn job(&mut self, job: &Job, sign: Sign) {
        for &dependency in &job.status.waiting_for {
            mark(&mut self.dependents, (JobId(dependency), job.id()), sign);
        }
        if !job.is_active() {
            mark(&mut self.ended_jobs, (job.status.ended_at_ms, job.id()), sign);
        } else if job.spec.is_system() {
            mark(&mut self.system_jobs, job.id(), sign);
        }
        if job.wants_room() {
            self.demand(job, sign);
        }
    }

    pub(crate) fn demand(&mut self, job: &Job, sign: Sign) {
        mark(&mut self.wanting, (job.spec.scheduler.clone(), job.id()), sign);
    }

    /// Files an attempt under its node, or among the ended ones.
    pub(crate) fn attempt(&mut self, attempt: &Attempt, sign: Sign) {
        if attempt.phase != Phase::Ended {
            return mark(&mut self.on_node, (attempt.node, attempt.id), sign);
        }
        let queue = if attempt.succeeded() { &mut self.successes } else { &mut self.failures };
        mark(queue, (attempt.ending().map_or(0, |ending| ending.at_ms), attempt.id), sign);
    }

    pub(crate) fn charge(&mut self, attempt: &Attempt, sign: Sign) {
        let key = (attempt.spec.namespace.clone(), priority::band(attempt.priority));
        let usage = self.usage.entry(key.clone()).or_default();
        usage.adjust_totals(attempt, sign);
        if usage.tasks() == 0 {
            self.usage.remove(&key);
        }
    }
}
