//! Nodes in the order of their room, in which a search skips those that have too little.

use std::collections::BTreeSet;

use omega_cell::{Node, NodeId, Resources};

/// The resources by which nodes are ordered, scarcest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Amounts {
    gpu: u64,
    cpu: u64,
    memory: u64,
}

impl Amounts {
    pub(crate) fn of(resources: &Resources) -> Self {
        let Resources { gpu_millis, cpu_millis, memory_bytes, .. } = *resources;
        Self { gpu: gpu_millis, cpu: cpu_millis, memory: memory_bytes }
    }

    pub(super) fn free_on(node: &Node) -> Self {
        Self::of(node.capacity()).zip(Self::of(node.used().resources()), u64::saturating_sub)
    }

    pub(crate) fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            gpu: combine(self.gpu, other.gpu),
            cpu: combine(self.cpu, other.cpu),
            memory: combine(self.memory, other.memory),
        }
    }

    pub(crate) fn covers(self, needs: Self) -> bool {
        self.gpu >= needs.gpu && self.cpu >= needs.cpu && self.memory >= needs.memory
    }

    /// How many times the needs go into this.
    pub(super) fn times(self, needs: Self) -> u64 {
        let times = self.zip(needs, |room, need| room.checked_div(need).unwrap_or(u64::MAX));
        times.gpu.min(times.cpu).min(times.memory)
    }
}

/// A node's place on a shelf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) room: Amounts,
    /// Orders equal nodes differently for each instance, so that they do not all want the same.
    pub(super) shuffle: u32,
    pub(super) node: NodeId,
}

impl Entry {
    /// Comes before every node that has this room.
    fn before(room: Amounts) -> Self {
        Self { room, shuffle: 0, node: NodeId(0) }
    }
}

#[derive(Default)]
pub(super) struct Shelf(pub(super) BTreeSet<Entry>);

impl Shelf {
    /// The nodes that cover the needs, from the least room to the most.
    pub(super) fn tightest(&self, needs: Amounts) -> impl Iterator<Item = NodeId> {
        let mut rest = self.0.range(Entry::before(needs)..);
        std::iter::from_fn(move || {
            loop {
                let &Entry { room, node, .. } = rest.next()?;
                if room.covers(needs) {
                    return Some(node);
                }
                let next = Amounts { gpu: room.gpu, cpu: room.cpu.max(needs.cpu), ..needs };
                rest = self.0.range(Entry::before(next)..);
            }
        })
    }

    /// The same nodes, from the most room to the least.
    pub(super) fn roomiest(&self, needs: Amounts) -> impl Iterator<Item = NodeId> {
        let mut rest = self.0.range(..);
        std::iter::from_fn(move || {
            loop {
                let &Entry { room, node, .. } =
                    rest.next_back().filter(|entry| entry.room.gpu >= needs.gpu)?;
                if room.covers(needs) {
                    return Some(node);
                }
                let cpu = if room.cpu < needs.cpu { 0 } else { room.cpu };
                rest = self.0.range(..Entry::before(Amounts { gpu: room.gpu, cpu, memory: 0 }));
            }
        })
    }
}
