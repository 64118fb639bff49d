//! Ready-made scores for [`Policy::score`](crate::Policy::score), and the trait for your own.

use std::collections::BTreeMap;

use omega_cell::{Attempt, Cell, Job, Node, NodeId, Spec, spec::meets};
use omega_proto::v1::{Affinity, Operator, Requirement};

use crate::{
    limits::{LEAD_SEARCH, LEADS, TALLIED_ATTEMPTS},
    room::{labelled, selected},
};

/// How good a node is for the next task of one job. Any `Fn(&Node) -> f64` is one.
pub trait Score {
    /// Higher is better.
    fn score(&self, node: &Node) -> f64;

    /// Hears that a task of the job has been placed on a node.
    fn placed(&mut self, _node: &Node) {}

    /// Nodes that would score well and that a sample might miss. `random` is a random node id.
    fn leads<'a>(&'a self, _cell: &'a Cell, _random: NodeId) -> Leads<'a> {
        Box::new(std::iter::empty())
    }

    /// How many of its leads are scored. 4 by default, and at most 64.
    fn most_leads(&self) -> usize {
        LEADS
    }
}

/// Nodes that a score suggests. Only the first few that fit are used.
pub type Leads<'a> = Box<dyn Iterator<Item = &'a Node> + 'a>;

impl<F: Fn(&Node) -> f64> Score for F {
    fn score(&self, node: &Node) -> f64 {
        self(node)
    }
}

/// From 0 to 1: the fuller the node would be, the better.
pub fn pack(spec: &Spec) -> impl Score {
    |node: &Node| fullness(spec, node)
}

/// From 0 to 1: the emptier the node would be, the better.
pub fn balance(spec: &Spec) -> impl Score {
    |node: &Node| 1.0 - fullness(spec, node)
}

/// The share of a node that would be in use, as a mean over the resources that a task needs.
fn fullness(spec: &Spec, node: &Node) -> f64 {
    let (needs, used, has) = (spec.needs(), node.used().resources(), node.capacity());
    let (mut sum, mut resources) = (0.0, 0.0);
    let mut add = |need: u64, used: u64, has: u64| {
        if need > 0 {
            sum += ((used + need) as f64 / has as f64).min(1.0);
            resources += 1.0;
        }
    };
    add(needs.cpu_millis, used.cpu_millis, has.cpu_millis);
    add(needs.memory_bytes, used.memory_bytes, has.memory_bytes);
    add(needs.gpu_millis, used.gpu_millis, has.gpu_millis);
    needs.custom.iter().for_each(|(name, &need)| add(need, used.get(name), has.get(name)));
    sum / f64::max(resources, 1.0)
}

/// -1 for a node with GPUs if the task needs none: it could take the CPU that feeds them.
pub fn spare_gpus(spec: &Spec) -> impl Score {
    |node: &Node| -f64::from(spec.needs().gpu_millis == 0 && node.capacity().gpu_millis > 0)
}

/// 1 for a node whose labels meet a condition.
pub fn prefer(condition: &Requirement) -> impl Score {
    Prefer(condition)
}

/// -1 for each of a job's tasks in the node's domain: its value of a label, or with an empty
/// label the node itself. Nodes that lack the label are one domain.
pub fn spread<'a>(cell: &Cell, job: &Job, label: &'a str) -> impl Score + use<'a> {
    let next = cell.demand(job).next().unwrap_or(job.id().task(0, 0));
    let first = next.index.saturating_sub(TALLIED_ATTEMPTS as u32 / 2);
    let mut tally = Tally::new(cell, label, cell.attempts_from(job.id().task(next.stage, first)));
    let domains: Vec<_> = cell.label_values(label).take(LEAD_SEARCH + 1).collect();
    let is_complete = domains.len() <= LEAD_SEARCH;
    for domain in domains.into_iter().filter(|_| is_complete) {
        tally.tasks.entry(domain.into()).or_default();
    }
    Spread { tally, is_complete }
}

/// 1 for a node that is together with a task of the rule's job.
pub fn near<'a>(cell: &Cell, job: &Job, rule: &'a Affinity) -> impl Score + use<'a> {
    Together::new(cell, job, rule, true)
}

/// -1 for each task of the rule's job that the node is together with.
pub fn avoid<'a>(cell: &Cell, job: &Job, rule: &'a Affinity) -> impl Score + use<'a> {
    Together::new(cell, job, rule, false)
}

struct Prefer<'a>(&'a Requirement);

impl Score for Prefer<'_> {
    fn score(&self, node: &Node) -> f64 {
        meets(node.labels(), self.0).into()
    }

    fn leads<'a>(&'a self, cell: &'a Cell, random: NodeId) -> Leads<'a> {
        let Requirement { label, .. } = self.0;
        match self.0.operator() {
            Operator::In => Box::new(selected(cell, self.0, random)),
            Operator::Exists => Box::new(
                cell.label_values(label).flat_map(move |it| labelled(cell, label, it, random)),
            ),
            _ => Box::new(std::iter::empty()),
        }
    }
}

struct Spread<'a> {
    tally: Tally<'a>,
    /// Whether the tally lists the empty domains too.
    is_complete: bool,
}

impl Score for Spread<'_> {
    fn score(&self, node: &Node) -> f64 {
        -f64::from(self.tally.at(node))
    }

    fn placed(&mut self, node: &Node) {
        self.tally.add(node);
    }

    fn leads<'a>(&'a self, cell: &'a Cell, random: NodeId) -> Leads<'a> {
        let label = self.tally.label;
        let domains = (self.is_complete && !label.is_empty()).then_some(&self.tally.tasks);
        let emptiest = domains.into_iter().flatten().min_by_key(|&(_, tasks)| tasks);
        Box::new(emptiest.into_iter().flat_map(move |(it, _)| labelled(cell, label, it, random)))
    }
}

struct Together<'a> {
    tally: Tally<'a>,
    is_wanted: bool,
    /// Whether the rule names the job that is being placed.
    is_own: bool,
}

impl<'a> Together<'a> {
    fn new(cell: &Cell, job: &Job, rule: &'a Affinity, is_wanted: bool) -> Self {
        let other = cell.job_named(job.namespace(), &rule.job);
        let attempts = other.into_iter().flat_map(|other| cell.attempts_of(other.id()));
        let tally = Tally::new(cell, &rule.label, attempts);
        Self { tally, is_wanted, is_own: rule.job == job.name() }
    }
}

impl Score for Together<'_> {
    fn score(&self, node: &Node) -> f64 {
        let tasks = if self.tally.has_domain(node) { self.tally.at(node) } else { 0 };
        if self.is_wanted { tasks.min(1).into() } else { -f64::from(tasks) }
    }

    fn placed(&mut self, node: &Node) {
        if self.is_own {
            self.tally.add(node);
        }
    }

    fn leads<'a>(&'a self, cell: &'a Cell, random: NodeId) -> Leads<'a> {
        let Tally { label, tasks, on_nodes } = &self.tally;
        if !self.is_wanted {
            Box::new(std::iter::empty())
        } else if label.is_empty() {
            Box::new(rotated(on_nodes.keys(), random).filter_map(|&id| cell.node(id)))
        } else {
            let domains = rotated(tasks.keys(), random);
            Box::new(domains.flat_map(move |domain| labelled(cell, label, domain, random)))
        }
    }
}

/// All items, from a random one on.
fn rotated<T>(
    items: impl ExactSizeIterator<Item = T> + Clone,
    random: NodeId,
) -> impl Iterator<Item = T> {
    let count = items.len();
    items.cycle().skip(random.0 as usize % count.max(1)).take(count)
}

/// How many live attempts each domain of a label has. The outgoing ones do not count, so that a successor
/// goes where it should be once they have gone.
struct Tally<'a> {
    label: &'a str,
    tasks: BTreeMap<String, u32>,
    /// In place of those, if the label is empty.
    on_nodes: BTreeMap<NodeId, u32>,
}

impl<'a> Tally<'a> {
    fn new<'c>(cell: &Cell, label: &'a str, attempts: impl Iterator<Item = &'c Attempt>) -> Self {
        let mut tally = Self { label, tasks: BTreeMap::new(), on_nodes: BTreeMap::new() };
        let live = attempts.filter(|it| it.is_live() && !it.is_outgoing()).take(TALLIED_ATTEMPTS);
        live.filter_map(|attempt| cell.node(attempt.node())).for_each(|node| tally.add(node));
        tally
    }

    fn has_domain(&self, node: &Node) -> bool {
        self.label.is_empty() || node.labels().contains_key(self.label)
    }

    fn domain<'n>(&self, node: &'n Node) -> &'n str {
        node.labels().get(self.label).map_or("", String::as_str)
    }

    fn at(&self, node: &Node) -> u32 {
        let tasks = match self.label {
            "" => self.on_nodes.get(&node.id()),
            _ => self.tasks.get(self.domain(node)),
        };
        tasks.copied().unwrap_or(0)
    }

    fn add(&mut self, node: &Node) {
        *match self.label {
            "" => self.on_nodes.entry(node.id()).or_default(),
            _ => self.tasks.entry(self.domain(node).into()).or_default(),
        } += 1;
    }
}
