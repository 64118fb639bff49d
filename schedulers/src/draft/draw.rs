//! Draws nodes that fit, each as likely as any other, without asking them all.

use omega_cell::{Job, NodeId};
use rand::Rng;

use super::{Draft, sample::random_node};
use crate::{Search, limits::PROBES};

impl Draft {
    /// Different nodes on which one more task of a job fits, drawn uniformly and in random order.
    /// There are fewer than `count` only if no others fit.
    pub fn draw_nodes(&mut self, job: &Job, count: usize) -> Vec<NodeId> {
        let Some((fit, cell)) = self.trial.fit(job.id()) else { return Vec::new() };
        let fits = |id| cell.node(id).is_some_and(|node| fit.check(cell, node).is_ok());
        let mut drawn = Vec::new();
        let mut probe_is_enough = || {
            if drawn.len() < count {
                let node = random_node(cell, &mut self.rng);
                drawn.extend((!drawn.contains(&node) && fits(node)).then_some(node));
            }
            drawn.len() >= count
        };
        if (0..PROBES).any(|_| probe_is_enough()) {
            return drawn;
        }

        // Probing is quick where many nodes fit, and listing where few do, so the two race.
        let mut listed = Vec::new();
        for node in self.room.free(cell, job.spec(), Search::Wide, NodeId(0)) {
            if probe_is_enough() {
                return drawn;
            }
            listed.push(node);
        }
        listed.sort_unstable();
        listed.dedup();
        listed.retain(|&node| !drawn.contains(&node) && fits(node));
        while drawn.len() < count && !listed.is_empty() {
            drawn.push(listed.swap_remove(self.rng.random_range(0..listed.len())));
        }
        drawn
    }
}
