//! Finds a few nodes that fit without asking them all, and yet finds one if there is one.

use std::collections::BTreeSet;

use omega_cell::{Cell, Fit, Job, JobId, Node, NodeId};
use omega_proto::v1::Claim;
use rand::{Rng, rngs::StdRng, seq::SliceRandom};

use super::Draft;
use crate::{
    Policy, Search, Victims,
    limits::{LEAD_SEARCH, LEADS, PATIENCE, PROBES, SAMPLE},
};

/// Nodes that fit, with their scores, best first.
pub(super) type Ranking = Vec<(NodeId, f64)>;

impl Draft {
    /// A few nodes on which one more task of a job fits and that a policy allows, best first. It
    /// is empty only if there are none.
    pub fn candidates(&mut self, job: &Job, policy: &Policy) -> Vec<NodeId> {
        self.rank(job, policy, &[]).into_iter().map(|(node, _)| node).collect()
    }

    /// Whether the next task of any job, or its whole gang, could start now without evicting.
    pub fn has_room_for(&mut self, job: JobId) -> bool {
        let cell = self.trial.cell();
        let Some(job) = cell.job(job) else { return false };
        let (spec, priority) = (job.spec(), job.spec().priority());
        let count = job.tasks_at_once();
        if job.counts().demand.min(job.headroom(priority)) < count
            || Fit::over_quota(cell, spec, priority, count).is_some()
            || (count > 1 && !self.room.may_hold(cell, spec, count))
        {
            return false;
        }
        let mut trial = self.trial.clone();
        let mut nodes = self.room.free(cell, spec, Search::Wide, NodeId(0)).peekable();
        cell.demand(job).take(count as usize).all(|task| {
            let (stage, index, spec_version) = (task.stage, task.index, spec.version());
            let claim =
                |NodeId(node_id)| Claim { stage, index, spec_version, node_id, ..Claim::default() };
            while nodes.next_if(|&node| trial.claim(job.id(), &claim(node)).is_err()).is_some() {}
            nodes.peek().is_some()
        })
    }

    /// `earlier` is the ranking for the job's last task. A node on which the job keeps failing always
    /// has room, so it is the last resort.
    pub(super) fn rank(
        &mut self,
        job: &Job,
        policy: &Policy,
        earlier: &[(NodeId, f64)],
    ) -> Ranking {
        let has_failed = self.trial.cell().setbacks_of(job.id()).next().is_some();
        let sound = has_failed
            .then(|| self.rank_among(job, policy, earlier, |node| !node.keeps_failing(job.id())));
        sound
            .filter(|ranking| !ranking.is_empty())
            .unwrap_or_else(|| self.rank_among(job, policy, earlier, |_| true))
    }

    fn rank_among(
        &mut self,
        job: &Job,
        policy: &Policy,
        earlier: &[(NodeId, f64)],
        wanted: impl Fn(&Node) -> bool,
    ) -> Ranking {
        let Some((fit, cell)) = self.trial.fit(job.id()) else { return Vec::new() };
        let fits =
            |node: &&Node| wanted(node) && fit.check(cell, node).is_ok() && policy.allows(node);
        let fitting = |id| cell.node(id).filter(fits);
        let mut sample = Vec::new();

        let is_filling = policy.search == Search::Tight
            && earlier.first().is_some_and(|&(best, _)| fitting(best).is_some());
        if is_filling {
            sample.extend(earlier.iter().filter_map(|&(id, _)| fitting(id)).take(SAMPLE));
        } else if cell.nodes().len() <= PROBES as usize {
            sample.extend(cell.nodes().filter(fits));
            sample.shuffle(&mut self.rng);
        } else {
            if policy.search == Search::Wide {
                let probes = (0..PROBES).map(|_| random_node(cell, &mut self.rng));
                sample.extend(probes.filter_map(fitting).take(SAMPLE));
            }
            let random = random_node(cell, &mut self.rng);
            if sample.len() < SAMPLE / 2 {
                sample.extend(earlier.iter().take(LEADS).filter_map(|&(id, _)| fitting(id)));
                let nodes = self.room.free(cell, job.spec(), policy.search, random);
                gather(&mut sample, nodes.map(fitting));
            }
            for (leads, most) in policy.leads(cell, random) {
                sample.extend(leads.take(LEAD_SEARCH / LEADS * most).filter(fits).take(most));
            }
        }

        let mut ranking = Ranking::with_capacity(sample.len());
        for node in sample {
            if ranking.iter().all(|&(id, _)| id != node.id()) {
                ranking.push((node.id(), policy.rate(node)));
            }
        }
        ranking.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        ranking
    }

    /// The node on which a task of a job would do the least harm by evicting, among a few of
    /// those that a policy allows. The policy's scores break ties. It is nothing only if no
    /// eviction would make room. Ask [`Self::candidates`] first: a node with room needs none.
    pub fn cheapest_eviction(&mut self, job: &Job, policy: &Policy) -> Option<(NodeId, Victims)> {
        let (fit, cell) = self.trial.fit(job.id())?;
        let offer = |id| {
            let node = cell.node(id).filter(|node| policy.allows(node))?;
            Some((id, Victims::find(cell, fit, job.spec(), node)?, policy.rate(node)))
        };
        let mut offers = Vec::new();
        if cell.nodes().len() <= PROBES as usize {
            let nodes = self.room.evictable(cell, job.spec(), NodeId(0));
            offers.extend(nodes.collect::<BTreeSet<_>>().into_iter().filter_map(offer));
            offers.shuffle(&mut self.rng);
        } else {
            let random = random_node(cell, &mut self.rng);
            gather(&mut offers, self.room.evictable(cell, job.spec(), random).map(offer));
        }
        let cheapest = offers.into_iter().min_by(|(_, a, a_score), (_, b, b_score)| {
            a.cost().cmp(&b.cost()).then(b_score.total_cmp(a_score))
        });
        cheapest.map(|(node, victims, _)| (node, victims))
    }
}

/// It may name a node that has been deleted.
pub(super) fn random_node(cell: &Cell, rng: &mut StdRng) -> NodeId {
    NodeId(rng.random_range(1..=cell.info().last_node_id.max(1)))
}

/// Fills a sample from a search, which goes on to its end only while the sample is empty.
fn gather<T>(sample: &mut Vec<T>, mut tries: impl Iterator<Item = Option<T>>) {
    let mut misses = 0;
    while sample.len() < SAMPLE && misses < PATIENCE {
        match tries.next() {
            Some(Some(found)) => sample.push(found),
            Some(None) => misses += usize::from(!sample.is_empty()),
            None => return,
        }
    }
}
