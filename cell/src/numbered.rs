//! A persistent table of records whose ids are counted up from 1, as nodes' and jobs' are.
//!
//! It is a trie on the id's digits. Unlike in a B-tree, a look-up compares no keys, and a record
//! has the same place in every snapshot, so two snapshots are compared pointer by pointer.

use std::{marker::PhantomData, mem, slice, sync::Arc};

/// Wider branches make look-ups shorter, and the first change after a snapshot dearer.
const DIGIT_BITS: u32 = 4;
const WIDTH: usize = 1 << DIGIT_BITS;

#[derive(Clone, Debug)]
pub(crate) struct Numbered<K, V> {
    root: Slot<V>,
    /// The digits of the highest id that it has held, and so its levels of branches.
    height: u32,
    len: usize,
    ids: PhantomData<K>,
}

#[derive(Clone, Debug, Default)]
enum Slot<V> {
    #[default]
    Empty,
    Record(Arc<V>),
    /// Not all of them are empty.
    Branch(Arc<[Slot<V>; WIDTH]>),
}

pub(crate) trait Id: Copy {
    fn number(self) -> u64;
    fn from_number(number: u64) -> Self;
}

impl<K, V> Default for Numbered<K, V> {
    fn default() -> Self {
        Self { root: Slot::Empty, height: 0, len: 0, ids: PhantomData }
    }
}

fn digit(number: u64, level: u32) -> usize {
    (number >> (level * DIGIT_BITS)) as usize % WIDTH
}

fn digits(number: u64) -> u32 {
    (u64::BITS - number.leading_zeros()).div_ceil(DIGIT_BITS)
}

impl<K: Id, V: Clone> Numbered<K, V> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn contains(&self, id: K) -> bool {
        self.get(id).is_some()
    }

    pub(crate) fn get(&self, id: K) -> Option<&V> {
        let (number, mut slot) = (id.number(), &self.root);
        for level in (0..self.height).rev() {
            let Slot::Branch(children) = slot else { return None };
            slot = &children[digit(number, level)];
        }
        slot.record().filter(|_| digits(number) <= self.height)
    }

    /// From now on the record differs from that of every earlier snapshot.
    pub(crate) fn edit(&mut self, id: K) -> Option<&mut V> {
        self.get(id)?;
        match self.slot(id.number()) {
            Slot::Record(record) => Some(Arc::make_mut(record)),
            _ => None,
        }
    }

    pub(crate) fn insert(&mut self, id: K, record: V) {
        while self.height < digits(id.number()) {
            if self.len > 0 {
                let old = mem::take(&mut self.root);
                self.root.children()[0] = old;
            }
            self.height += 1;
        }
        let old = mem::replace(self.slot(id.number()), Slot::Record(Arc::new(record)));
        self.len += usize::from(matches!(old, Slot::Empty));
    }

    pub(crate) fn remove(&mut self, id: K) {
        if self.contains(id) {
            self.root.clear(id.number(), self.height);
            self.len -= 1;
        }
    }

    fn slot(&mut self, number: u64) -> &mut Slot<V> {
        let levels = (0..self.height).rev();
        levels.fold(&mut self.root, |slot, level| &mut slot.children()[digit(number, level)])
    }

    /// By id.
    pub(crate) fn records(&self) -> impl ExactSizeIterator<Item = &V> {
        let mut records = differences(self.top(), (&[], 0)).flat_map(|(_, record)| record);
        (0..self.len).map(move |_| records.next().unwrap_or_else(|| unreachable!("it counts them")))
    }

    /// The ids whose records differ, in order.
    pub(crate) fn differing<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = K> {
        differences(self.top(), other.top()).map(|(number, _)| K::from_number(number))
    }

    fn top(&self) -> (&[Slot<V>], u32) {
        (slice::from_ref(&self.root), self.height)
    }
}

/// A place in the same branch of two tables.
struct Cursor<'a, V> {
    ours: &'a [Slot<V>],
    theirs: &'a [Slot<V>],
    /// The height of those slots, and the digits that lead to them.
    level: u32,
    prefix: u64,
    next: usize,
}

/// Each id that differs between two roots of some height, and the first one's record.
fn differences<'a, V>(
    (ours, our_height): (&'a [Slot<V>], u32),
    (theirs, their_height): (&'a [Slot<V>], u32),
) -> impl Iterator<Item = (u64, Option<&'a V>)> {
    let level = our_height.max(their_height);
    let (mut at, mut above) = (Cursor { ours, theirs, level, prefix: 0, next: 0 }, Vec::new());
    std::iter::from_fn(move || {
        loop {
            let (ours, theirs) = (at.ours.get(at.next), at.theirs.get(at.next));
            if ours.is_none() && theirs.is_none() {
                at = above.pop()?;
                continue;
            }
            let number = at.prefix << DIGIT_BITS | at.next as u64;
            at.next += 1;
            if address(ours) == address(theirs) {
                continue;
            }
            let Some(level) = at.level.checked_sub(1) else {
                return Some((number, ours.and_then(Slot::record)));
            };
            // The root of the lower table stands for the first slot of each level above it.
            let below = |slot: Option<&'a Slot<V>>, height| match slot {
                Some(root) if level >= height => slice::from_ref(root),
                Some(Slot::Branch(children)) => &children[..],
                _ => &[],
            };
            let (ours, theirs) = (below(ours, our_height), below(theirs, their_height));
            above.push(mem::replace(
                &mut at,
                Cursor { ours, theirs, level, prefix: number, next: 0 },
            ));
        }
    })
}

fn address<V>(slot: Option<&Slot<V>>) -> *const () {
    match slot {
        Some(Slot::Record(record)) => Arc::as_ptr(record).cast(),
        Some(Slot::Branch(children)) => Arc::as_ptr(children).cast(),
        _ => std::ptr::null(),
    }
}

impl<V> Slot<V> {
    fn record(&self) -> Option<&V> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }
}

impl<V: Clone> Slot<V> {
    /// Makes it a branch that no snapshot shares.
    fn children(&mut self) -> &mut [Self; WIDTH] {
        match self {
            Self::Branch(children) => Arc::make_mut(children),
            _ => {
                *self = Self::Branch(Arc::default());
                self.children()
            }
        }
    }

    fn clear(&mut self, number: u64, height: u32) {
        if let Some(level) = height.checked_sub(1) {
            let children = self.children();
            children[digit(number, level)].clear(number, level);
            if children.iter().any(|child| !matches!(child, Self::Empty)) {
                return;
            }
        }
        *self = Self::Empty;
    }
}

#[test]
fn it_agrees_with_an_ordinary_map_and_finds_just_what_differs() {
    use std::collections::{BTreeMap, BTreeSet};

    use rand::{Rng, SeedableRng, rngs::StdRng};

    use crate::JobId;

    for seed in 0..20 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (mut table, mut map) = (Numbered::default(), BTreeMap::new());
        let mut snapshots = vec![(table.clone(), map.clone())];
        for step in 0..300u32 {
            let bits = rng.random_range(0..=(1 + step / 4).min(64));
            let mut id = JobId(rng.random::<u64>().checked_shr(64 - bits).unwrap_or(0));
            if rng.random_bool(0.5) {
                id = map.keys().nth(rng.random_range(0..=map.len())).copied().unwrap_or(id);
            }
            match rng.random_range(0..4) {
                0 => {
                    table.remove(id);
                    map.remove(&id);
                }
                1 => table.edit(id).into_iter().chain(map.get_mut(&id)).for_each(|it| *it = step),
                _ => {
                    table.insert(id, step);
                    map.insert(id, step);
                }
            }
            assert_eq!(table.get(id), map.get(&id), "seed {seed}");
            assert!(table.records().eq(map.values()), "seed {seed}");

            let (old_table, old_map) = &snapshots[rng.random_range(0..snapshots.len())];
            let ids: BTreeSet<_> = map.keys().chain(old_map.keys()).copied().collect();
            let differing = || ids.iter().copied().filter(|id| map.get(id) != old_map.get(id));
            assert!(table.differing(old_table).eq(differing()), "seed {seed}");
            assert!(old_table.differing(&table).eq(differing()), "seed {seed}");
            snapshots.push((table.clone(), map.clone()));
        }
    }
}
