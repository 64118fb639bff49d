//! Finds the fewest and cheapest attempts whose eviction makes room for a task.

use std::{cmp::Reverse, collections::BTreeMap, fmt::Debug};

use omega_cell::{Attempt, AttemptId, Cell, Fit, Node, Spec, priority::may_evict};

/// The attempts to evict from one node, so that one task fits there.
#[derive(Clone, Debug, Default)]
pub struct Victims {
    attempts: Vec<AttemptId>,
    highest_priority: Option<u32>,
    tasks_lost: u32,
}

/// Attempts of one node that can only go together: one task, or a gang's tasks.
struct Group<'a> {
    attempts: Vec<&'a Attempt>,
    priority: u32,
    /// With the gang's tasks on other nodes.
    tasks_lost: u32,
    placed_revision: u64,
}

impl Victims {
    /// Chooses victims for one task of a job, if any would do. The lowest priorities go first,
    /// then those that free the most of what is lacking for each task lost, then the smallest and
    /// the youngest. None that could be spared is chosen, so a node with room has no victims.
    pub fn find(cell: &Cell, fit: &Fit, spec: &Spec, node: &Node) -> Option<Self> {
        if fit.check(cell, node).is_ok() {
            return Some(Self::default());
        }
        Fit::check_empty(spec, node).ok()?;
        let suffice = |groups: &[&Group]| {
            let attempts: Vec<_> = groups.iter().flat_map(|it| &it.attempts).copied().collect();
            fit.check_without(cell, node, &attempts).is_ok()
        };
        let mut groups = groups(cell, spec, node);
        groups.sort_by_cached_key(|group| group.rank(spec, node));
        let groups: Vec<_> = groups.iter().collect();

        let counts: Vec<_> = (1..=groups.len()).collect();
        let enough = counts.get(counts.partition_point(|&count| !suffice(&groups[..count])))?;
        let mut chosen = groups[..*enough].to_vec();
        for at in (0..chosen.len() - 1).rev() {
            let spared = chosen.remove(at);
            if !suffice(&chosen) {
                chosen.insert(at, spared);
            }
        }
        Some(Self {
            attempts: chosen.iter().flat_map(|it| &it.attempts).map(|it| it.id()).collect(),
            highest_priority: chosen.iter().map(|group| group.priority).max(),
            tasks_lost: chosen.iter().map(|group| group.tasks_lost).sum(),
        })
    }

    /// The attempts, as a claim lists them.
    pub fn attempts(&self) -> &[AttemptId] {
        &self.attempts
    }

    /// By which to compare nodes, least first: the highest priority among the victims, and then
    /// how many tasks stop, with every gang counted whole.
    pub fn cost(&self) -> impl Ord + Copy + Debug + use<> {
        (self.highest_priority, self.tasks_lost)
    }
}

/// What a job may evict from a node. It gains nothing from its own tasks, or ones it must be near.
fn groups<'a>(cell: &'a Cell, spec: &Spec, node: &Node) -> Vec<Group<'a>> {
    let is_needed = |other: &Spec| {
        let near = spec.placement().near.iter().any(|it| !it.soft && it.job == other.name());
        other.job() == spec.job() || (near && other.namespace() == spec.namespace())
    };
    let mut groups = BTreeMap::new();
    for attempt in evictable(cell, node, spec.priority()).filter(|it| !is_needed(it.spec())) {
        let task = attempt.id().task;
        let gang = attempt.spec().is_gang().then(|| cell.job(task.job)).flatten();
        let key = (task.job, gang.is_none().then_some(attempt.id()));
        let group = groups.entry(key).or_insert_with(|| Group {
            attempts: Vec::new(),
            priority: attempt.priority(),
            tasks_lost: gang.map_or(1, |gang| gang.counts().live.max(1)),
            placed_revision: attempt.placed_revision(),
        });
        group.attempts.push(attempt);
    }
    groups.into_values().collect()
}

/// The attempts of a node that a task of some priority may evict.
pub(crate) fn evictable<'a>(
    cell: &'a Cell,
    node: &Node,
    priority: u32,
) -> impl Iterator<Item = &'a Attempt> + use<'a> {
    cell.attempts_on(node.id()).filter(move |it| it.is_live() && may_evict(priority, it.priority()))
}

impl Group<'_> {
    /// The order in which groups go.
    fn rank(&self, spec: &Spec, node: &Node) -> impl Ord + use<> {
        let (mut relief, mut size) = (0.0, 0.0);
        for (resource, need) in spec.needs().iter() {
            let held: u64 = self.attempts.iter().map(|it| it.spec().needs().get(resource)).sum();
            let lacking = need.saturating_sub(node.free(resource));
            relief += held.min(lacking) as f64 / lacking.max(1) as f64;
            size += held as f64 / need as f64;
        }
        // Floats that are not negative are in the order of their bits.
        let relief = (relief / f64::from(self.tasks_lost)).to_bits();
        let youngest = Reverse(self.placed_revision);
        (self.priority, Reverse(relief), self.tasks_lost, size.to_bits(), youngest)
    }
}
