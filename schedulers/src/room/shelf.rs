//! Nodes in the order of their room, in which a search skips those that have too little.

use omega_cell::{Node, NodeId, Resources};

/// The most nodes in a section. A search reads one summary for each, and a change shifts one.
const SECTION: usize = 64;
/// The removals after which a section is summed up afresh.
const LOOSE_FOR: usize = 8;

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

/// Sorted entries, cut into sections that are never empty.
#[derive(Default)]
pub(super) struct Shelf(Vec<Section>);

struct Section {
    entries: Vec<Entry>,
    last: Entry,
    /// At least the most of each resource. The order alone says nothing of memory, where nodes differ
    /// in CPU.
    most: Amounts,
    /// Since that was exact.
    removals: usize,
}

impl Section {
    fn of(entries: Vec<Entry>) -> Option<Self> {
        let most = entries.iter().fold(Amounts::default(), |most, it| most.zip(it.room, u64::max));
        Some(Self { last: *entries.last()?, most, removals: 0, entries })
    }

    fn covering(&self, needs: Amounts) -> impl DoubleEndedIterator<Item = NodeId> {
        let entries = if self.most.covers(needs) { &self.entries[..] } else { &[] };
        entries.iter().filter(move |entry| entry.room.covers(needs)).map(|entry| entry.node)
    }
}

impl Shelf {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        let at = self.section_of(entry).min(self.0.len().saturating_sub(1));
        let Some(section) = self.0.get_mut(at) else {
            return self.0.extend(Section::of(vec![entry]));
        };
        section.entries.insert(section.entries.partition_point(|it| *it < entry), entry);
        section.last = section.last.max(entry);
        section.most = section.most.zip(entry.room, u64::max);
        if section.entries.len() == SECTION {
            let upper = section.entries.split_off(SECTION / 2);
            let halves = [std::mem::take(&mut section.entries), upper];
            self.0.splice(at..=at, halves.into_iter().filter_map(Section::of));
        }
    }

    pub(super) fn remove(&mut self, entry: Entry) {
        let at = self.section_of(entry);
        let Some(section) = self.0.get_mut(at) else { return };
        let Ok(position) = section.entries.binary_search(&entry) else { return };
        section.entries.remove(position);
        section.removals += 1;
        if let Some(&last) = section.entries.last().filter(|_| section.removals < LOOSE_FOR) {
            section.last = last;
            return;
        }
        let mut entries = std::mem::take(&mut section.entries);
        if self.0.get(at + 1).is_some_and(|next| entries.len() + next.entries.len() < SECTION / 2) {
            entries.append(&mut self.0.remove(at + 1).entries);
        }
        match Section::of(entries) {
            Some(section) => self.0[at] = section,
            None => drop(self.0.remove(at)),
        }
    }

    /// The nodes that cover the needs, from the least room to the most.
    pub(super) fn covering(&self, needs: Amounts) -> impl DoubleEndedIterator<Item = NodeId> {
        let sections = &self.0[self.section_of(Entry::before(needs))..];
        sections.iter().flat_map(move |section| section.covering(needs))
    }

    fn section_of(&self, entry: Entry) -> usize {
        self.0.partition_point(|section| section.last < entry)
    }
}

#[test]
fn a_shelf_finds_what_a_walk_over_all_nodes_would() {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    let mut rng = StdRng::seed_from_u64(1);
    let amounts = |rng: &mut StdRng| Amounts {
        gpu: rng.random_range(0..2),
        cpu: rng.random_range(0..50),
        memory: rng.random_range(0..50),
    };
    let (mut shelf, mut all) = (Shelf::default(), Vec::<Entry>::new());
    for step in 0..4000 {
        let grows = rng.random_bool(if step < 2000 { 0.7 } else { 0.3 });
        if grows || all.is_empty() {
            let entry = Entry { room: amounts(&mut rng), shuffle: 7, node: NodeId(step) };
            all.insert(all.partition_point(|it| *it < entry), entry);
            shelf.insert(entry);
        } else {
            shelf.remove(all.remove(rng.random_range(0..all.len())));
        }
        let needs = amounts(&mut rng);
        let walked = all.iter().filter(|it| it.room.covers(needs)).map(|it| it.node);
        assert!(shelf.covering(needs).eq(walked), "step {step}");
        assert_eq!(shelf.is_empty(), all.is_empty());
    }
}
