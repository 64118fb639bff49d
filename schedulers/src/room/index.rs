//! Files each node by its kind and its room, and files it again when it has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use omega_cell::{Cell, Node, NodeId, Spec};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::shelf::{Amounts, Entry, Shelf};

/// A node's room in each of the tiers that it is filed under, lowest first.
pub(super) type Tiers = Vec<(u32, Amounts)>;

pub(super) struct Index {
    measure: fn(&Cell, &Node) -> Tiers,
    seed: u64,
    shelves: BTreeMap<(u32, Arc<Kind>), Shelf>,
    filed: BTreeMap<NodeId, (Arc<Kind>, Tiers)>,
    /// Nodes are filed when a search needs them, so an index that nobody asks costs little.
    stale: BTreeSet<NodeId>,
    /// Until it is first asked, every node is stale.
    pub(super) has_been_asked: bool,
}

/// What keeps whole sets of nodes from a job. Plain nodes sort first, and so are used first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    gpu_model: String,
    custom_resources: Vec<String>,
    taints: BTreeMap<String, String>,
}

impl Kind {
    fn of(node: &Node) -> Self {
        Self {
            gpu_model: node.spec().gpu_model.clone(),
            custom_resources: node.capacity().custom.keys().cloned().collect(),
            taints: node.spec().taints.clone(),
        }
    }

    fn suits(&self, spec: &Spec) -> bool {
        let models = &spec.placement().gpu_models;
        (models.is_empty() || models.contains(&self.gpu_model))
            && spec.needs().custom.keys().all(|name| self.custom_resources.contains(name))
            && self.taints.iter().all(|(taint, value)| spec.tolerates(taint, value))
    }
}

impl Index {
    pub(super) fn new(measure: fn(&Cell, &Node) -> Tiers, seed: u64) -> Self {
        let (shelves, filed, stale) = Default::default();
        Self { measure, seed, shelves, filed, stale, has_been_asked: false }
    }

    pub(super) fn mark_changed(&mut self, node: NodeId) {
        if self.has_been_asked {
            self.stale.insert(node);
        }
    }

    fn note_asked(&mut self, cell: &Cell) {
        if !std::mem::replace(&mut self.has_been_asked, true) {
            self.stale = cell.nodes().map(Node::id).collect();
        }
    }

    /// The shelves whose nodes are of a kind that suits a job, with their tiers, lowest first.
    pub(super) fn shelves<'a>(
        &'a mut self,
        cell: &Cell,
        spec: &'a Spec,
    ) -> impl Iterator<Item = (u32, &'a Shelf)> + use<'a> {
        self.note_asked(cell);
        for node in std::mem::take(&mut self.stale) {
            self.refile(cell, node);
        }
        let suitable = self.shelves.iter().filter(|((_, kind), _)| kind.suits(spec));
        suitable.map(|(&(tier, _), shelf)| (tier, shelf))
    }

    pub(super) fn tiers(&mut self, cell: &Cell, node: NodeId) -> &[(u32, Amounts)] {
        self.note_asked(cell);
        if self.stale.remove(&node) {
            self.refile(cell, node);
        }
        self.filed.get(&node).map_or(&[], |(_, tiers)| tiers)
    }

    fn refile(&mut self, cell: &Cell, id: NodeId) {
        let shuffle = xxh3_64_with_seed(&id.0.to_le_bytes(), self.seed) as u32;
        let entry = |room| Entry { room, shuffle, node: id };
        if let Some((kind, tiers)) = self.filed.remove(&id) {
            for (tier, room) in tiers {
                let key = (tier, kind.clone());
                let Some(shelf) = self.shelves.get_mut(&key) else { continue };
                shelf.0.remove(&entry(room));
                if shelf.0.is_empty() {
                    self.shelves.remove(&key);
                }
            }
        }
        let Some(node) = cell.node(id).filter(|node| node.is_ready() && node.cordon().is_none())
        else {
            return;
        };
        let (kind, tiers) = (Arc::new(Kind::of(node)), (self.measure)(cell, node));
        for &(tier, room) in &tiers {
            self.shelves.entry((tier, kind.clone())).or_default().0.insert(entry(room));
        }
        self.filed.insert(id, (kind, tiers));
    }
}
