//! The hard rules about where other tasks run: near, avoid and spread.

use std::{collections::BTreeMap, sync::Arc};

use omega_proto::v1::Misfit as Rule;

use super::{Fit, Misfit};
use crate::{Attempt, Cell, JobId, Node, Spec, state::full_name};

#[derive(Clone, Debug, Default)]
pub(super) struct Topology(Vec<Tally>);

/// How many tasks of one job each domain of a label has, and what that means for a new task.
#[derive(Clone, Debug)]
struct Tally {
    demands: Demands,
    /// Without one, each node is a domain.
    label: String,
    job: String,
    /// Whether the tasks are those of the job that is being placed.
    own: bool,
    tasks: BTreeMap<String, u32>,
}

#[derive(Clone, Debug)]
enum Demands {
    Some,
    None,
    /// `floor` is the count of the emptiest eligible domain.
    Even {
        max_skew: u32,
        floor: u32,
    },
}

impl Topology {
    pub(super) fn new(cell: &Cell, spec: &Spec) -> Self {
        let placement = spec.placement();
        let live = |job: JobId| {
            // Knowing how many there are spares a walk over the history of a job that has none.
            let count = cell.job(job).map_or(0, |job| job.counts().live as usize);
            cell.attempts_of(job).filter(|attempt| attempt.is_live()).take(count)
        };
        let mut tallies = Vec::new();

        for (rules, demands) in
            [(&placement.near, Demands::Some), (&placement.avoid, Demands::None)]
        {
            for rule in rules.iter().filter(|rule| !rule.soft) {
                let job = cell.job_named(spec.namespace(), &rule.job).map(|job| job.id());
                let tally =
                    Tally::new(demands.clone(), &rule.label, &rule.job, job == Some(spec.job()));
                tallies.push(tally.with(cell, job.into_iter().flat_map(live)));
            }
        }

        if !cell.index.avoiders.is_empty() {
            let name = Arc::<str>::from(full_name(spec.namespace(), spec.name()));
            let avoiders = cell
                .index
                .avoiders
                .range((name.clone(), JobId(0), 0)..)
                .take_while(|key| key.0 == name);
            for other in avoiders.filter_map(|&(_, job, version)| cell.spec(job, version)) {
                for rule in other
                    .placement()
                    .avoid
                    .iter()
                    .filter(|rule| !rule.soft && rule.job == spec.name())
                {
                    let attempts = live(other.job())
                        .filter(|attempt| attempt.spec.version() == other.version());
                    tallies.push(
                        Tally::new(Demands::None, &rule.label, other.name(), false)
                            .with(cell, attempts),
                    );
                }
            }
        }

        for rule in placement.spread.iter().filter(|rule| !rule.soft) {
            let demands = Demands::Even { max_skew: rule.max_skew, floor: 0 };
            let mut tally = Tally::new(demands, &rule.label, spec.name(), true);
            let eligible = |value: &&str| {
                cell.nodes_labelled(&rule.label, value).any(|node| {
                    Fit::check_eligible(spec, node)
                        .and_then(|()| Fit::check_in_service(spec, node))
                        .is_ok()
                })
            };
            tally.tasks.extend(
                cell.label_values(&rule.label).filter(eligible).map(|value| (value.into(), 0)),
            );
            // What counts is the spread once the outgoing attempts have gone.
            tallies.push(tally.with(cell, live(spec.job()).filter(|attempt| !attempt.outgoing)));
        }
        Self(tallies)
    }

    pub(super) fn check(&self, node: &Node) -> Result<(), Misfit> {
        self.0.iter().try_for_each(|tally| tally.check(node))
    }

    pub(super) fn note_placed(&mut self, node: &Node) {
        for tally in self.0.iter_mut().filter(|tally| tally.own) {
            tally.add(node);
            tally.settle();
        }
    }
}

impl Tally {
    fn new(demands: Demands, label: &str, job: &str, own: bool) -> Self {
        Self { demands, label: label.into(), job: job.into(), own, tasks: BTreeMap::new() }
    }

    fn with<'a>(mut self, cell: &Cell, attempts: impl Iterator<Item = &'a Attempt>) -> Self {
        attempts.filter_map(|attempt| cell.node(attempt.node)).for_each(|node| self.add(node));
        self.settle();
        self
    }

    fn domain<'a>(&self, node: &'a Node) -> Option<&'a str> {
        if self.label.is_empty() {
            Some(node.name())
        } else {
            node.labels().get(&self.label).map(String::as_str)
        }
    }

    fn add(&mut self, node: &Node) {
        let Some(domain) = self.domain(node) else { return };
        match (self.tasks.get_mut(domain), &self.demands) {
            (Some(tasks), _) => *tasks += 1,
            // A spread counts only the eligible domains, and has those from the start.
            (None, Demands::Even { .. }) => {}
            (None, _) => _ = self.tasks.insert(domain.into(), 1),
        }
    }

    fn settle(&mut self) {
        // The floor only rises, so the search can stop at the first domain that is still on it.
        if let Demands::Even { floor, .. } = &mut self.demands
            && !self.tasks.values().rev().any(|tasks| tasks == floor)
        {
            *floor = self.tasks.values().copied().min().unwrap_or(0);
        }
    }

    fn check(&self, node: &Node) -> Result<(), Misfit> {
        let domain = self.domain(node);
        let tasks = domain.and_then(|domain| self.tasks.get(domain)).copied().unwrap_or(0);
        // The first task of a job that wants to be near itself may go anywhere.
        let first = self.own && self.tasks.is_empty() && domain.is_some();
        match self.demands {
            Demands::Some if tasks == 0 && !first => Err(Misfit::new(Rule::Near, self.job.clone())),
            Demands::None if tasks > 0 => Err(Misfit::new(Rule::Avoid, self.job.clone())),
            Demands::Even { max_skew, floor }
                if domain.is_none() || tasks.saturating_sub(floor) >= max_skew =>
            {
                Err(Misfit::new(Rule::Spread, self.label.clone()))
            }
            _ => Ok(()),
        }
    }
}
