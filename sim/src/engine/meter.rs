//! How full the cell is and how tightly it is packed, over time.

use omega_cell::{Cell, Node, NodeId, Resources};

use crate::CellMetrics;

/// CPU, memory and GPU. Sums over a million nodes can pass 64 bits.
pub(super) type Amounts = [i128; 3];

pub(super) fn amounts(resources: &Resources) -> Amounts {
    [resources.cpu_millis, resources.memory_bytes, resources.gpu_millis].map(i128::from)
}

pub(super) fn add(total: &mut Amounts, amounts: Amounts, sign: i128) {
    total.iter_mut().zip(amounts).for_each(|(total, amount)| *total += sign * amount);
}

/// Measures how full a cell is and how tightly it is packed, from a series of its snapshots.
#[derive(Default)]
pub struct Meter {
    allocated: Gauge,
    /// The capacity of the nodes that are ready.
    ready: Gauge,
    /// The capacity of the nodes that run anything.
    occupied: Gauge,
    until_us: u64,
}

#[derive(Default)]
struct Gauge {
    now: Amounts,
    over_time: [f64; 3],
}

impl Meter {
    /// Takes the snapshot that holds from now on. `old` is the one before, or at first an empty cell.
    pub fn follow(&mut self, old: &Cell, new: &Cell, now_us: u64) {
        self.follow_nodes(old, new, new.changed_nodes(old), now_us);
    }

    /// The same for one who knows which nodes have changed, and names each once.
    pub(super) fn follow_nodes(
        &mut self,
        old: &Cell,
        new: &Cell,
        changed: impl IntoIterator<Item = NodeId>,
        now_us: u64,
    ) {
        self.advance(now_us);
        for id in changed {
            old.node(id).into_iter().for_each(|node| self.count(node, -1));
            new.node(id).into_iter().for_each(|node| self.count(node, 1));
        }
    }

    /// The share of the cell that is allocated now, in the resource for which that is highest.
    pub(super) fn allocated(&self) -> f64 {
        self.share_of(self.allocated.now)
    }

    /// The dominant share of some resources.
    pub(super) fn share_of(&self, amounts: Amounts) -> f64 {
        highest(shares(amounts.map(|it| it as f64), self.ready.now.map(|it| it as f64)))
    }

    /// The packing and the allocated shares, as means from time 0 to the end.
    pub fn finish(mut self, end_us: u64) -> CellMetrics {
        // A run that ends as it starts is measured as it stands.
        self.advance(end_us.max(1));
        let [cpu_allocated, memory_allocated, gpu_allocated] =
            shares(self.allocated.over_time, self.ready.over_time);
        let packing = highest(shares(self.allocated.over_time, self.occupied.over_time));
        CellMetrics {
            packing,
            cpu_allocated,
            memory_allocated,
            gpu_allocated,
            ..Default::default()
        }
    }

    fn count(&mut self, node: &Node, sign: i128) {
        let capacity = amounts(node.capacity());
        add(&mut self.allocated.now, amounts(node.used().resources()), sign);
        add(&mut self.ready.now, capacity, sign * i128::from(node.is_ready()));
        add(&mut self.occupied.now, capacity, sign * i128::from(node.used().tasks() > 0));
    }

    fn advance(&mut self, to_us: u64) {
        let elapsed = to_us.saturating_sub(self.until_us) as f64;
        self.until_us = self.until_us.max(to_us);
        for gauge in [&mut self.allocated, &mut self.ready, &mut self.occupied] {
            for (total, now) in gauge.over_time.iter_mut().zip(gauge.now) {
                *total += now as f64 * elapsed;
            }
        }
    }
}

/// [`CellMetrics::packing`] at one moment, from the capacity and the use of each node that runs
/// anything.
pub fn packing(nodes: impl IntoIterator<Item = (Resources, Resources)>) -> f64 {
    let (mut occupied, mut allocated) = (Amounts::default(), Amounts::default());
    for (capacity, used) in nodes {
        add(&mut occupied, amounts(&capacity), 1);
        add(&mut allocated, amounts(&used), 1);
    }
    highest(shares(allocated.map(|it| it as f64), occupied.map(|it| it as f64)))
}

fn shares(parts: [f64; 3], wholes: [f64; 3]) -> [f64; 3] {
    std::array::from_fn(|at| if wholes[at] > 0.0 { parts[at] / wholes[at] } else { 0.0 })
}

fn highest(shares: [f64; 3]) -> f64 {
    shares.into_iter().fold(0.0, f64::max)
}
