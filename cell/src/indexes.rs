//! Look-ups that are derived from the records, so that no hot path walks a table.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use omega_proto::v1::{Band, Phase};

use crate::{
    Attempt, AttemptId, Job, JobId, Node, NodeId, Revision, Spec, Standing, Usage,
    configs::{ConfigKey, pin_of},
    priority,
    resources::Sign,
    state::full_name,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Indexes {
    pub(crate) node_names: OrdMap<Arc<str>, NodeId>,
    /// By label and value.
    pub(crate) labelled: OrdSet<(Arc<str>, Arc<str>, NodeId)>,
    pub(crate) at_address: OrdSet<(Arc<str>, NodeId)>,
    pub(crate) ready_nodes: OrdSet<NodeId>,
    /// The ready nodes that the cell itself has taken out of service.
    pub(crate) blamed_nodes: OrdSet<NodeId>,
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
    pub(crate) draining: OrdSet<NodeId>,
    /// The attempts that have not ended, of the jobs that [track overlap](Spec::tracks_overlap).
    pub(crate) unended: OrdSet<AttemptId>,
    /// The runs of such jobs that have ended, by full name.
    pub(crate) ended_runs: OrdSet<(Arc<str>, JobId)>,
    pub(crate) standings: OrdMap<(JobId, Standing), OrdSet<AttemptId>>,
    /// The ports that active jobs expose. One has two jobs only in the middle of a revision.
    pub(crate) exposed: OrdSet<(u32, JobId)>,
    /// The ports that aliases expose, and the full name of each one's alias.
    pub(crate) alias_ports: OrdMap<u32, Arc<str>>,
    /// The active jobs that [serve](serves), by namespace.
    pub(crate) serving: OrdSet<(Arc<str>, JobId)>,
    /// The fixed ports of active jobs.
    pub(crate) fixed_ports: OrdSet<(u32, JobId)>,
    /// An object, a version of it or 0, and a spec version that imports it at that.
    pub(crate) importers: OrdSet<(ConfigKey, Revision, JobId, u32)>,
}

pub(crate) fn mark<T: Ord + Clone>(set: &mut OrdSet<T>, item: T, sign: Sign) {
    match sign {
        Sign::Plus => set.insert(item),
        Sign::Minus => set.remove(&item),
    };
}

/// Whether connections can be led to a job's tasks.
pub(crate) fn serves(spec: &Spec) -> bool {
    !spec.is_finite() && !spec.ports().is_empty()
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
        if node.is_draining() {
            mark(&mut self.draining, id, sign);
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
            let avoided = full_name(spec.namespace(), &rule.job).into();
            mark(&mut self.avoiders, (avoided, spec.job(), spec.version()), sign);
        }
        for import in spec.imports() {
            let key = ConfigKey::new(import.kind(), spec.namespace(), &import.name);
            let pin = pin_of(spec.pins(), import).unwrap_or(0);
            mark(&mut self.importers, (key, pin, spec.job(), spec.version()), sign);
        }
    }

    pub(crate) fn job(&mut self, job: &Job, sign: Sign) {
        for &dependency in &job.status.waiting_for {
            mark(&mut self.dependents, (JobId(dependency), job.id()), sign);
        }
        if !job.is_active() {
            mark(&mut self.ended_jobs, (job.status.ended_at_ms, job.id()), sign);
            if job.spec.tracks_overlap() {
                let name = full_name(job.namespace(), job.name()).into();
                mark(&mut self.ended_runs, (name, job.id()), sign);
            }
        } else {
            self.active_job(job, sign);
        }
        if job.wants_room() {
            self.demand(job, sign);
        }
    }

    fn active_job(&mut self, job: &Job, sign: Sign) {
        if job.spec.is_system() {
            mark(&mut self.system_jobs, job.id(), sign);
        }
        if serves(&job.spec) {
            mark(&mut self.serving, (job.spec.namespace.clone(), job.id()), sign);
        }
        for &port in job.spec.declared().expose.values() {
            mark(&mut self.exposed, (port, job.id()), sign);
        }
        for port in job.spec.ports().iter().filter(|port| port.number > 0) {
            mark(&mut self.fixed_ports, (port.number, job.id()), sign);
        }
    }

    pub(crate) fn demand(&mut self, job: &Job, sign: Sign) {
        mark(&mut self.wanting, (job.spec.scheduler.clone(), job.id()), sign);
    }

    /// Files an attempt among those that have ended, or those that have not.
    pub(crate) fn attempt(&mut self, attempt: &Attempt, sign: Sign) {
        if attempt.phase != Phase::Ended {
            if attempt.spec.tracks_overlap() {
                mark(&mut self.unended, attempt.id, sign);
            }
            return;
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
