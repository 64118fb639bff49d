//! Where the room is: free, or to be had by evicting. It spares searches a walk over all nodes.
//!
//! Its answers include every node that fits and may include others. The fit rule has the last word.

mod index;
mod narrow;
mod shelf;

use std::collections::{BTreeMap, BTreeSet};

use index::{Index, Tiers};
use narrow::narrow;
pub(crate) use narrow::{labelled, selected};
use omega_cell::{Cell, Fit, Node, NodeId, Spec, priority::may_evict};
pub(crate) use shelf::Amounts;

use crate::Search;

pub(crate) struct Room {
    free: Index,
    /// A node is in one tier for each priority that runs on it, with the room that it would have
    /// without the attempts of that priority and below.
    evictable: Index,
    /// The room that a node would have if it ran nothing.
    whole: Index,
}

impl Room {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            free: Index::new(free_room, seed),
            evictable: Index::new(evictable_room, seed),
            whole: Index::new(whole_room, seed),
        }
    }

    pub(crate) fn mark_changed(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        // Listing the nodes is often a comparison of snapshots, which is costly.
        if ![&self.free, &self.evictable, &self.whole].iter().any(|index| index.has_been_asked) {
            return;
        }
        for node in nodes {
            self.free.mark_changed(node);
            self.evictable.mark_changed(node);
            self.whole.mark_changed(node);
        }
    }

    /// The nodes that may have room for a task. One may come twice.
    pub(crate) fn free<'a>(
        &'a mut self,
        cell: &'a Cell,
        spec: &'a Spec,
        search: Search,
        first: NodeId,
    ) -> impl Iterator<Item = NodeId> {
        let needs = Amounts::of(spec.needs());
        let nodes = self.free.shelves(cell, spec).flat_map(move |(_, shelf)| {
            let nodes: Box<dyn Iterator<Item = NodeId>> = match search {
                Search::Tight => Box::new(shelf.covering(needs)),
                Search::Wide => Box::new(shelf.covering(needs).rev()),
            };
            nodes
        });
        narrow(cell, spec, nodes, first)
    }

    /// The nodes that may have room after evictions, those with the lowest priorities first.
    pub(crate) fn evictable<'a>(
        &'a mut self,
        cell: &'a Cell,
        spec: &'a Spec,
        first: NodeId,
    ) -> impl Iterator<Item = NodeId> {
        let shelves = self.evictable.shelves(cell, spec);
        let shelves = shelves.filter(|&(tier, _)| may_evict(spec.priority(), tier));
        let nodes = shelves.flat_map(|(_, shelf)| shelf.covering(Amounts::of(spec.needs())).rev());
        narrow(cell, spec, nodes, first)
    }

    /// The nodes that may hold a task once they are empty, largest first.
    pub(crate) fn large_enough<'a>(
        &'a mut self,
        cell: &'a Cell,
        spec: &'a Spec,
        first: NodeId,
    ) -> impl Iterator<Item = NodeId> {
        let shelves = self.whole.shelves(cell, spec);
        let nodes = shelves.flat_map(|(_, shelf)| shelf.covering(Amounts::of(spec.needs())).rev());
        narrow(cell, spec, nodes, first)
    }

    /// The room that a node would have without all that a priority may evict.
    pub(crate) fn within_reach(&mut self, cell: &Cell, node: &Node, priority: u32) -> Amounts {
        let mut tiers = self.evictable.tiers(cell, node.id()).iter();
        let highest = tiers.rfind(|&&(tier, _)| may_evict(priority, tier));
        highest.map_or_else(|| Amounts::free_on(node), |&(_, room)| room)
    }

    /// Whether a number of tasks could fit at once, evicting or not. A no is certain.
    pub(crate) fn may_hold(&mut self, cell: &Cell, spec: &Spec, tasks: u32) -> bool {
        let needs = Amounts::of(spec.needs());
        let count = tasks as usize;
        let suits =
            |&id: &NodeId| cell.node(id).is_some_and(|it| Fit::check_empty(spec, it).is_ok());
        let mut nodes = BTreeSet::new();
        let mut is_enough = |id| nodes.insert(id) && nodes.len() >= count;
        if self.free(cell, spec, Search::Wide, NodeId(0)).filter(suits).any(&mut is_enough)
            || self.evictable(cell, spec, NodeId(0)).filter(suits).any(&mut is_enough)
        {
            return true;
        }
        let cap = match spec.placement().max_per_node {
            0 => tasks,
            cap => cap,
        };
        let slots =
            |node| self.within_reach(cell, node, spec.priority()).times(needs).min(cap.into());
        nodes.iter().filter_map(|&id| cell.node(id)).map(slots).sum::<u64>() >= tasks.into()
    }
}

fn free_room(_: &Cell, node: &Node) -> Tiers {
    let takes_tasks = node.used().tasks() < node.spec().max_tasks;
    Vec::from_iter(takes_tasks.then(|| (0, Amounts::free_on(node))))
}

fn whole_room(_: &Cell, node: &Node) -> Tiers {
    vec![(0, Amounts::of(node.capacity()))]
}

fn evictable_room(cell: &Cell, node: &Node) -> Tiers {
    let mut held = BTreeMap::<u32, Amounts>::new();
    for attempt in cell.attempts_on(node.id()).filter(|attempt| attempt.is_live()) {
        let total = held.entry(attempt.priority()).or_default();
        *total = total.zip(Amounts::of(attempt.spec().needs()), u64::saturating_add);
    }
    let mut room = Amounts::free_on(node);
    let with_lower = |(priority, held)| {
        room = room.zip(held, u64::saturating_add);
        (priority, room)
    };
    held.into_iter().map(with_lower).collect()
}
