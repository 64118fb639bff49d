//! What has changed between two snapshots that could help a parked job.

use std::collections::BTreeSet;

use omega_cell::{Cell, Job, Node, NodeId, Spec};

/// Something other than room that a parked job can wait for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    /// A job's tasks, by its namespace and name.
    Tasks(String, String),
    /// A fixed port. Nodes at one address share it, so it can be freed on another node.
    Port(u32),
    /// Which nodes there are, and so which domains.
    Nodes,
}

impl Topic {
    pub(super) fn tasks_of(job: &Spec) -> Self {
        Self::Tasks(job.namespace().into(), job.name().into())
    }

    /// What a job's hard rules depend on.
    pub(super) fn all_of(spec: &Spec) -> Vec<Self> {
        let rules = spec.placement();
        let related = rules.near.iter().chain(&rules.avoid).filter(|rule| !rule.soft);
        let mut topics: Vec<_> = related
            .map(|rule| Self::Tasks(spec.namespace().into(), rule.job.clone()))
            .chain(fixed_ports(spec))
            .collect();
        if !topics.is_empty() || rules.spread.iter().any(|rule| !rule.soft) {
            topics.push(Self::Nodes);
        }
        topics
    }
}

fn fixed_ports(spec: &Spec) -> impl Iterator<Item = Topic> {
    spec.ports().iter().filter(|port| port.number > 0).map(|port| Topic::Port(port.number))
}

#[derive(Default)]
pub(super) struct News<'a> {
    /// Nodes that are new or back in service, or on which room was freed or is no longer reserved.
    pub(super) nodes: BTreeSet<NodeId>,
    pub(super) topics: BTreeSet<Topic>,
    /// Jobs that lost a task, or were avoided by one that has gone.
    pub(super) jobs: Vec<&'a Job>,
    /// Namespaces that use less than they did.
    pub(super) namespaces: BTreeSet<&'a str>,
    pub(super) quotas_changed: bool,
}

impl<'a> News<'a> {
    /// Either snapshot may hold claims that the store never accepted. Those count as freed too.
    pub(super) fn between(old: &'a Cell, new: &'a Cell) -> Self {
        let quotas_changed = new.changed_quotas(old).next().is_some();
        let mut news = Self { quotas_changed, ..Self::default() };
        let session = |node: &Node| (node.epoch(), node.state(), node.cordon().is_some());
        for id in new.changed_nodes(old) {
            if old.node(id).map(session) != new.node(id).map(session) {
                news.nodes.insert(id);
                news.topics.insert(Topic::Nodes);
            }
        }
        let reservations = new.changed_reservations(old).filter_map(|job| old.reservation(job));
        news.nodes.extend(reservations.flat_map(|it| &it.rooms).map(|room| NodeId(room.node_id)));

        let mut specs = BTreeSet::new();
        for id in new.changed_attempts(old) {
            let Some(was) = old.attempt(id).filter(|was| was.is_live()) else { continue };
            if let Some(is) = new.attempt(id).filter(|is| is.is_live() && is.node() == was.node()) {
                // An outgoing attempt counts towards no spread.
                if is.is_outgoing() != was.is_outgoing() {
                    news.jobs.extend(new.job(id.task.job));
                }
                continue;
            }
            news.nodes.insert(was.node());
            if specs.insert((id.task.job, was.spec().version())) {
                news.note_gone(new, was.spec());
            }
        }
        news
    }

    fn note_gone(&mut self, cell: &'a Cell, spec: &'a Spec) {
        self.namespaces.insert(spec.namespace());
        self.topics.extend(fixed_ports(spec).chain([Topic::tasks_of(spec)]));
        let avoided = spec.placement().avoid.iter().filter(|rule| !rule.soft);
        self.jobs.extend(avoided.filter_map(|rule| cell.job_named(spec.namespace(), &rule.job)));
        self.jobs.extend(cell.job(spec.job()));
    }
}
