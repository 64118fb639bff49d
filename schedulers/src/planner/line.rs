//! Jobs in the order in which they are handed out: all together, or a namespace at a time.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use omega_cell::JobId;

/// By priority, then by the order that the scheduler has set, and then by submission.
pub(super) type Rank = (Reverse<u32>, u64, JobId);

#[derive(Default)]
pub(super) struct Line {
    namespaces: BTreeMap<Rank, String>,
    by_namespace: BTreeMap<String, BTreeSet<Rank>>,
}

impl Line {
    pub(super) fn insert(&mut self, rank: Rank, namespace: &str) {
        self.namespaces.insert(rank, namespace.into());
        self.by_namespace.entry(namespace.into()).or_default().insert(rank);
    }

    pub(super) fn remove(&mut self, rank: &Rank) {
        let Some(namespace) = self.namespaces.remove(rank) else { return };
        let Some(ranks) = self.by_namespace.get_mut(&namespace) else { return };
        ranks.remove(rank);
        if ranks.is_empty() {
            self.by_namespace.remove(&namespace);
        }
    }

    pub(super) fn contains(&self, rank: &Rank) -> bool {
        self.namespaces.contains_key(rank)
    }

    /// The first of all, or of one namespace.
    pub(super) fn first(&self, namespace: Option<&str>) -> Option<Rank> {
        match namespace {
            Some(namespace) => self.by_namespace.get(namespace)?.first().copied(),
            None => self.namespaces.keys().next().copied(),
        }
    }
}
