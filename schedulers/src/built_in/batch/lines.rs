//! Jobs by their place and then by submission, in one line for each priority and namespace.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use omega_cell::{Job, JobId};

type Line = BTreeSet<(u64, JobId)>;

#[derive(Default)]
pub(super) struct Lines(BTreeMap<(Reverse<u32>, String), Line>);

impl Lines {
    pub(super) fn insert(&mut self, job: &Job, place: u64) {
        self.0.entry(key(job)).or_default().insert((place, job.id()));
    }

    pub(super) fn remove(&mut self, job: &Job, place: u64) {
        let key = key(job);
        let Some(line) = self.0.get_mut(&key) else { return };
        line.remove(&(place, job.id()));
        if line.is_empty() {
            self.0.remove(&key);
        }
    }

    pub(super) fn namespaces(&self, priority: u32) -> impl Iterator<Item = &str> {
        let keys = self.0.range((Reverse(priority), String::new())..).map(|(key, _)| key);
        keys.take_while(move |key| key.0 == Reverse(priority)).map(|key| key.1.as_str())
    }

    pub(super) fn jobs(&self, priority: u32, namespace: &str) -> impl Iterator<Item = JobId> {
        self.0.get(&(Reverse(priority), namespace.into())).into_iter().flatten().map(|it| it.1)
    }

    /// The first job of each line.
    pub(super) fn heads(&self) -> impl Iterator<Item = JobId> {
        self.0.values().filter_map(|line| line.first().map(|it| it.1))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn key(job: &Job) -> (Reverse<u32>, String) {
    (Reverse(job.spec().priority()), job.namespace().into())
}
