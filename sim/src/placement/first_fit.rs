//! Takes the lowest-numbered node that fits, without walking over those that are full.

use omega_cell::{Cell, NodeId};
use omega_schedulers::{Draft, Round, Scheduler};

use super::place_each;

const RESOURCES: [&str; 3] = ["cpu", "memory", "gpu"];

type Room = [u64; RESOURCES.len()];

pub(super) struct FirstFit {
    alternates: usize,
    /// A binary tree from index 1, whose second half is the nodes by id. Each entry has the most
    /// room of those below it, as the round began.
    most: Vec<Room>,
}

impl Scheduler for FirstFit {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        self.follow(round);
        while let Some(job) = round.next_job(draft) {
            let needs = RESOURCES.map(|name| job.spec().needs().get(name));
            let mut first = NodeId(0);
            place_each(&job, draft, |draft| {
                let Some((fit, cell)) = draft.fit(job.id()) else { return Vec::new() };
                let roomy = std::iter::successors(self.find(first, needs), |node| {
                    self.find(NodeId(node.0 + 1), needs)
                });
                let fits = |&id: &_| cell.node(id).is_some_and(|it| fit.check(cell, it).is_ok());
                let nodes: Vec<_> = roomy.filter(fits).take(1 + self.alternates).collect();
                first = nodes.first().copied().unwrap_or(first);
                nodes
            });
        }
    }
}

impl FirstFit {
    pub(super) fn new(alternates: usize) -> Self {
        Self { alternates, most: Vec::new() }
    }

    fn follow(&mut self, round: &Round) {
        let cell = round.snapshot();
        let leaves = (cell.info().last_node_id as usize + 1).next_power_of_two();
        if self.most.len() == 2 * leaves {
            round.changed_nodes().for_each(|id| self.measure(cell, id));
        } else {
            self.most = vec![Room::default(); 2 * leaves];
            cell.nodes().for_each(|node| self.measure(cell, node.id()));
        }
    }

    fn measure(&mut self, cell: &Cell, id: NodeId) {
        let mut at = self.most.len() / 2 + id.0 as usize;
        let Some(leaf) = self.most.get_mut(at) else { return };
        *leaf = RESOURCES.map(|name| cell.node(id).map_or(0, |node| node.free(name)));
        while at > 1 {
            at /= 2;
            let (left, right) = (self.most[2 * at], self.most[2 * at + 1]);
            self.most[at] = std::array::from_fn(|resource| left[resource].max(right[resource]));
        }
    }

    /// The first node, from one on, that may have room.
    fn find(&self, from: NodeId, needs: Room) -> Option<NodeId> {
        let leaves = self.most.len() / 2;
        let mut at = leaves + from.0 as usize;
        loop {
            if self.most.get(at)?.iter().zip(needs).all(|(&room, need)| room >= need) {
                if at >= leaves {
                    return Some(NodeId((at - leaves) as u32));
                }
                at *= 2;
            } else {
                // On to the largest subtree that starts just after this one.
                at += 1;
                at = Some(at >> at.trailing_zeros()).filter(|&at| at > 1)?;
            }
        }
    }
}
