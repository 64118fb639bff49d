//! How the tasks of one job choose their nodes: a search, filters and weighted scores.

pub mod score;

use omega_cell::{Cell, Job, Node, NodeId};
use score::{Leads, Score};

use crate::limits::MOST_LEADS;

/// Scores that differ by no more than this are about as good, so either node can be an alternate.
pub(crate) const TOLERANCE: f64 = 1.0;

/// The weights of the ready-made policies, beside 1 for a node's load. What the user asked for
/// outweighs what the policy would do by itself.
const PREFERENCE: f64 = 1e8;
const SOFT_SPREAD: f64 = 1e4;
const FAILURE_DOMAINS: [(&str, f64); 3] =
    [("zone", 8.0), ("topology.kubernetes.io/zone", 8.0), ("rack", 4.0)];
const NODE_SPREAD: f64 = 4.0;
const SPARE_GPUS: f64 = 2.0;

/// Which nodes are scored. Either search finds a node if any fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// A new random sample of the nodes that fit, for each task.
    Wide,
    /// The nodes that fit with the least room to spare, until the best of them is full.
    Tight,
}

type Filter<'a> = Box<dyn Fn(&Node) -> bool + 'a>;

/// How the tasks of one job choose their nodes, for [`Draft::place`](crate::Draft::place).
///
/// Of the sampled nodes that fit and pass every filter, the one with the highest sum of weighted
/// scores wins. Those within 1 of it may become the claim's alternates.
pub struct Policy<'a> {
    pub(crate) search: Search,
    pub(crate) preempts: bool,
    pub(crate) most_tasks: usize,
    filters: Vec<Filter<'a>>,
    scores: Vec<(f64, Box<dyn Score + 'a>)>,
}

impl<'a> Policy<'a> {
    /// Takes any node that the search finds, and evicts nothing.
    pub fn new(search: Search) -> Self {
        Self {
            search,
            preempts: false,
            most_tasks: usize::MAX,
            filters: Vec::new(),
            scores: Vec::new(),
        }
    }

    /// Follows the job's soft rules, and then takes the least loaded node.
    pub fn balance(cell: &Cell, job: &'a Job) -> Self {
        Self::new(Search::Wide)
            .soft_rules(cell, job)
            .score(SPARE_GPUS, score::spare_gpus(job.spec()))
            .score(1.0, score::balance(job.spec()))
    }

    /// As [`Self::balance`], but first spreads the job over zones, racks and nodes.
    pub fn spread(cell: &Cell, job: &'a Job) -> Self {
        let mut policy = Self::balance(cell, job);
        if job.unfinished() <= 1 {
            return policy;
        }
        for (label, weight) in FAILURE_DOMAINS {
            if cell.label_values(label).next().is_some() {
                policy = policy.score(weight, score::spread(cell, job, label));
            }
        }
        policy.score(NODE_SPREAD, score::spread(cell, job, ""))
    }

    /// Follows the job's soft rules, and then takes the node that it fills best.
    pub fn pack(cell: &Cell, job: &'a Job) -> Self {
        let rules = job.spec().placement();
        let scatters = !rules.spread.is_empty() || rules.avoid.iter().any(|rule| rule.soft);
        Self::new(if scatters { Search::Wide } else { Search::Tight })
            .soft_rules(cell, job)
            .score(SPARE_GPUS, score::spare_gpus(job.spec()))
            .score(1.0, score::pack(job.spec()))
    }

    /// Adds scores for the job's `prefer` and `spread`, and its soft `near` and `avoid`. Their
    /// weights are 10,000 and up.
    #[must_use]
    pub fn soft_rules(mut self, cell: &Cell, job: &'a Job) -> Self {
        let rules = job.spec().placement();
        for condition in &rules.prefer {
            self = self.score(PREFERENCE, score::prefer(condition));
        }
        for rule in rules.near.iter().filter(|rule| rule.soft) {
            self = self.score(PREFERENCE, score::near(cell, job, rule));
        }
        for rule in rules.avoid.iter().filter(|rule| rule.soft) {
            self = self.score(PREFERENCE, score::avoid(cell, job, rule));
        }
        for rule in &rules.spread {
            self = self.score(SOFT_SPREAD, score::spread(cell, job, &rule.label));
        }
        self
    }

    /// Uses only the nodes that pass a test. The job's hard rules need none: the fit rule holds them.
    #[must_use]
    pub fn filter(mut self, filter: impl Fn(&Node) -> bool + 'a) -> Self {
        self.filters.push(Box::new(filter));
        self
    }

    /// Adds a score, times a weight.
    #[must_use]
    pub fn score(mut self, weight: f64, score: impl Score + 'a) -> Self {
        self.scores.push((weight, Box::new(score)));
        self
    }

    /// When no node has room, evicts the cheapest [`Victims`](crate::Victims).
    #[must_use]
    pub fn preempting(self) -> Self {
        Self { preempts: true, ..self }
    }

    /// Places no more than a number of tasks in one call. It does not bind a gang or a system job.
    #[must_use]
    pub fn at_most(self, tasks: usize) -> Self {
        Self { most_tasks: tasks, ..self }
    }

    pub(crate) fn allows(&self, node: &Node) -> bool {
        self.filters.iter().all(|filter| filter(node))
    }

    pub(crate) fn rate(&self, node: &Node) -> f64 {
        self.scores.iter().map(|(weight, score)| weight * score.score(node)).sum()
    }

    pub(crate) fn leads<'c>(
        &'c self,
        cell: &'c Cell,
        random: NodeId,
    ) -> impl Iterator<Item = (Leads<'c>, usize)> {
        self.scores
            .iter()
            .map(move |(_, score)| (score.leads(cell, random), score.most_leads().min(MOST_LEADS)))
    }

    pub(crate) fn placed(&mut self, node: &Node) {
        self.scores.iter_mut().for_each(|(_, score)| score.placed(node));
    }
}
