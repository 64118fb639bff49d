//! Nodes with free GPU, grouped by what is free, so that a sample holds no two that are alike.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{Hash, Hasher},
};

use omega_cell::{Cell, Node, NodeId, Resources};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// The groups that one sample looks through, however many there are.
const SEARCHED_GROUPS: usize = 512;

/// What is free on a node.
#[derive(Hash)]
pub(super) struct Free {
    pub(super) cpu_millis: u64,
    pub(super) memory_bytes: u64,
    /// Thousandths of each device, fullest first.
    devices: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Vacancies {
    seen: Cell,
    /// By a hash of the nodes' state, so that any run of groups is a fair sample.
    groups: BTreeMap<u64, (Free, BTreeSet<NodeId>)>,
    filed: BTreeMap<NodeId, u64>,
}

impl Vacancies {
    pub(super) fn follow(&mut self, cell: &Cell) {
        let old = std::mem::replace(&mut self.seen, cell.clone());
        for id in cell.changed_nodes(&old) {
            self.remove(id);
            let is_open = |it: &&Node| it.is_ready() && it.cordon().is_none() && it.free("gpu") > 0;
            cell.node(id).filter(is_open).into_iter().for_each(|node| self.insert(node));
        }
    }

    /// One node from each group that has room. `random` decides which groups, and which nodes.
    pub(super) fn sample(&self, needs: &Resources, random: NodeId) -> impl Iterator<Item = NodeId> {
        let first = xxh3_64(&random.0.to_le_bytes());
        let groups = self.groups.range(first..).chain(self.groups.range(..first));
        let roomy = groups.take(SEARCHED_GROUPS).filter(|(_, (free, _))| free.holds(needs));
        roomy.filter_map(move |(_, (_, nodes))| {
            nodes.range(random..).next().or(nodes.first()).copied()
        })
    }

    fn insert(&mut self, node: &Node) {
        let (free, mut hasher) = (Free::on(node), Xxh3Default::new());
        (&free, &node.spec().gpu_model, &node.spec().taints, node.abilities()).hash(&mut hasher);
        let state = hasher.finish();
        self.groups.entry(state).or_insert((free, BTreeSet::new())).1.insert(node.id());
        self.filed.insert(node.id(), state);
    }

    fn remove(&mut self, node: NodeId) {
        let Some(state) = self.filed.remove(&node) else { return };
        let Some((_, nodes)) = self.groups.get_mut(&state) else { return };
        nodes.remove(&node);
        if nodes.is_empty() {
            self.groups.remove(&state);
        }
    }
}

impl Free {
    pub(super) fn on(node: &Node) -> Self {
        let mut devices: Vec<_> = node.free_gpus().filter(|&free| free > 0).collect();
        devices.sort_unstable();
        Self { cpu_millis: node.free("cpu"), memory_bytes: node.free("memory"), devices }
    }

    pub(super) fn holds(&self, needs: &Resources) -> bool {
        let (count, share) = needs.gpu_shape();
        needs.cpu_millis <= self.cpu_millis
            && needs.memory_bytes <= self.memory_bytes
            && (count == 0 || self.devices.iter().nth_back(count - 1) >= Some(&share))
    }

    /// Takes the fullest devices that have room, as the store will.
    pub(super) fn take(&mut self, needs: &Resources) {
        self.cpu_millis = self.cpu_millis.saturating_sub(needs.cpu_millis);
        self.memory_bytes = self.memory_bytes.saturating_sub(needs.memory_bytes);
        let (count, share) = needs.gpu_shape();
        let roomy = self.devices.iter_mut().filter(|free| **free >= share);
        roomy.take(count).for_each(|free| *free -= share);
        self.devices.sort_unstable();
    }

    /// The sum over the devices that have less than a share free.
    pub(super) fn gpu_below(&self, share: u32) -> u32 {
        self.devices.iter().take_while(|&&free| free < share).sum()
    }
}
