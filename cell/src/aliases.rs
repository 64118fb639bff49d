//! Aliases, and the jobs that they and exposed ports lead to.

use std::{collections::BTreeSet, ops::Bound, sync::Arc};

use imbl::ordmap::DiffItem;
use omega_proto::v1::{self, alias_port::Target};

use crate::{Cell, Job, JobId, Spec, indexes::serves, shared::Shared, state::full_name};

/// The position, among a spec's ports, of the one that a port of an alias leads to.
pub fn target_port(spec: &Spec, port: &v1::AliasPort) -> Option<usize> {
    spec.ports().iter().position(|own| match &port.target {
        Some(Target::TargetName(name)) => own.name == *name,
        Some(Target::TargetNumber(0)) | None => false,
        Some(Target::TargetNumber(number)) if own.container_port == 0 => own.number == *number,
        Some(Target::TargetNumber(number)) => own.container_port == *number,
    })
}

fn selects(alias: &v1::AliasSpec, job: &Job) -> bool {
    let labels = &job.spec.declared().labels;
    alias.selector.iter().all(|(label, value)| labels.get(label) == Some(value))
}

#[doc(hidden)]
impl Cell {
    /// One alias.
    pub fn alias(&self, namespace: &str, name: &str) -> Option<&v1::Alias> {
        self.aliases.get(full_name(namespace, name).as_str()).map(|alias| &**alias)
    }

    /// The aliases from `namespace/name` on, in that order.
    pub fn aliases_from(&self, from: &str) -> impl Iterator<Item = &v1::Alias> + use<'_> {
        let first = Bound::Included(Arc::<str>::from(from));
        self.aliases.range((first, Bound::Unbounded)).map(|(_, alias)| &**alias)
    }

    /// The aliases that select a job.
    pub(crate) fn aliases_of<'a>(
        &'a self,
        job: &'a Job,
    ) -> impl Iterator<Item = &'a v1::AliasSpec> {
        let specs = self.aliases_from(&full_name(job.namespace(), "")).flat_map(|it| &it.spec);
        specs.take_while(|it| it.namespace == job.namespace()).filter(|it| selects(it, job))
    }

    /// The services and system jobs with ports that an alias selects.
    pub fn aliased<'a>(&'a self, alias: &'a v1::AliasSpec) -> impl Iterator<Item = &'a Job> {
        let key = |id| (Arc::from(alias.namespace.as_str()), JobId(id));
        let jobs = self.index.serving.range(key(0)..=key(u64::MAX));
        jobs.filter_map(|&(_, id)| self.job(id)).filter(|job| selects(alias, job))
    }

    /// The ports that jobs expose, in order, each with its job and the name of its tasks' port.
    pub fn exposed_ports(&self) -> impl Iterator<Item = (u32, &Job, &str)> {
        let ports = self.index.exposed.iter();
        ports.filter_map(|&(port, _)| self.exposed(port).map(|(job, name)| (port, job, name)))
    }

    /// The job that exposes a port, and the name of its tasks' port.
    fn exposed(&self, port: u32) -> Option<(&Job, &str)> {
        let &(_, id) = self.index.exposed.get_next(&(port, JobId(0))).filter(|it| it.0 == port)?;
        let job = self.job(id)?;
        let (name, _) = job.spec.declared().expose.iter().find(|&(_, &number)| number == port)?;
        Some((job, name))
    }

    /// Whether every node listens on a port, for a job or for an alias.
    pub(crate) fn is_exposed(&self, port: u32) -> bool {
        self.exposed(port).is_some() || self.index.alias_ports.contains_key(&port)
    }

    /// The namespace and name of each job and alias that may lead elsewhere in the other snapshot. It
    /// costs in proportion to the jobs that changed. A node's attempts with ports are stopped when its
    /// address changes, so that shows here too.
    pub fn changed_destinations<'a>(&'a self, other: &'a Self) -> BTreeSet<(&'a str, &'a str)> {
        let name = |alias: &'a v1::AliasSpec| (alias.namespace.as_str(), alias.name.as_str());
        let aliases = other.aliases.diff(&self.aliases).filter_map(|item| match item {
            DiffItem::Add(_, it)
            | DiffItem::Remove(_, it)
            | DiffItem::Update { new: (_, it), .. } => it.spec.as_ref(),
        });
        let mut changed: BTreeSet<_> = aliases.map(name).collect();
        if self.index.serving.is_empty() && other.index.serving.is_empty() {
            return changed;
        }
        let jobs = self.changed_jobs(other).flat_map(|id| [self.job(id), other.job(id)]).flatten();
        for job in jobs.filter(|job| job.is_active() && serves(&job.spec)) {
            changed.insert((job.namespace(), job.name()));
            changed.extend(self.aliases_of(job).map(name));
        }
        changed
    }

    /// Answers whether it was there.
    pub(crate) fn put_alias(&mut self, key: Arc<str>, alias: v1::Alias) -> bool {
        let existed = self.remove_alias(&key);
        self.index.alias_ports.extend(alias.exposed.values().map(|&port| (port, key.clone())));
        self.aliases.insert(key, Shared::new(alias));
        existed
    }

    pub(crate) fn remove_alias(&mut self, key: &str) -> bool {
        let Some(old) = self.aliases.remove(key) else { return false };
        for port in old.exposed.values() {
            // In a mirror, another alias may have taken the port already.
            if self.index.alias_ports.get(port).is_some_and(|holder| **holder == *key) {
                self.index.alias_ports.remove(port);
            }
        }
        true
    }
}
