//! Files each node by its kind and its room, and files it again when it has changed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use omega_cell::{Abilities, Cell, Node, NodeId, Spec};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::shelf::{Amounts, Entry, Shelf};

/// A node's room in each of the tiers that it is filed under, lowest first.
pub(super) type Tiers = Vec<(u32, Amounts)>;

pub(super) struct Index {
    measure: fn(&Cell, &Node) -> Tiers,
    seed: u64,
    shelves: BTreeMap<(u32, Arc<Kind>), Shelf>,
    /// It is only looked into, so its order decides nothing.
    filed: HashMap<NodeId, (Arc<Kind>, Tiers)>,
    /// That of the node that was filed last. Nodes of one kind mostly share it.
    kind: Arc<Kind>,
    /// Nodes are filed when a search needs them, so an index that nobody asks costs little.
    stale: BTreeSet<NodeId>,
    /// Until it is first asked, every node is stale.
    pub(super) has_been_asked: bool,
}

/// What keeps whole sets of nodes from a job. Plain nodes sort first, and so are used first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    gpu_model: String,
    custom_resources: Vec<String>,
    taints: BTreeMap<String, String>,
    abilities: Abilities,
}

impl Kind {
    fn of(node: &Node) -> Self {
        Self {
            gpu_model: node.spec().gpu_model.clone(),
            custom_resources: node.capacity().custom.keys().cloned().collect(),
            taints: node.spec().taints.clone(),
            abilities: node.abilities(),
        }
    }

    fn is_of(&self, node: &Node) -> bool {
        self.gpu_model == node.spec().gpu_model
            && self.custom_resources.iter().eq(node.capacity().custom.keys())
            && self.taints == node.spec().taints
            && self.abilities == node.abilities()
    }

    fn suits(&self, spec: &Spec) -> bool {
        let models = &spec.placement().gpu_models;
        (models.is_empty() || models.contains(&self.gpu_model))
            && self.abilities.cover(spec.abilities())
            && spec.needs().custom.keys().all(|name| self.custom_resources.contains(name))
            && self.taints.iter().all(|(taint, value)| spec.tolerates(taint, value))
    }
}

impl Index {
    pub(super) fn new(measure: fn(&Cell, &Node) -> Tiers, seed: u64) -> Self {
        let (shelves, filed, kind, stale) = Default::default();
        Self { measure, seed, shelves, filed, kind, stale, has_been_asked: false }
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
        let node = cell.node(id).filter(|node| node.is_ready() && node.cordon().is_none());
        let is = node.map(|node| (self.kind_of(node), (self.measure)(cell, node)));
        let was = self.filed.get(&id);
        if was == is.as_ref() {
            return;
        }
        let shuffle = xxh3_64_with_seed(&id.0.to_le_bytes(), self.seed) as u32;
        let entry = |room| Entry { room, shuffle, node: id };
        for (key, room) in was.into_iter().flat_map(places) {
            let Some(shelf) = self.shelves.get_mut(&key) else { continue };
            shelf.remove(entry(room));
            if shelf.is_empty() {
                self.shelves.remove(&key);
            }
        }
        for (key, room) in is.iter().flat_map(places) {
            self.shelves.entry(key).or_default().insert(entry(room));
        }
        match is {
            Some(is) => self.filed.insert(id, is),
            None => self.filed.remove(&id),
        };
    }

    fn kind_of(&mut self, node: &Node) -> Arc<Kind> {
        if !self.kind.is_of(node) {
            self.kind = Kind::of(node).into();
        }
        self.kind.clone()
    }
}

/// The shelves that a node stands on, and its room on each.
fn places((kind, tiers): &(Arc<Kind>, Tiers)) -> impl Iterator<Item = ((u32, Arc<Kind>), Amounts)> {
    tiers.iter().map(|&(tier, room)| ((tier, kind.clone()), room))
}
