//! Scores a node by how much GPU a task would leave there that the cell's usual tasks cannot use.
//!
//! The measure is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023, with a term for
//! GPUs that lack the CPU or memory to feed them.

use omega_cell::{Cell, Node, NodeId, Resources, Spec};

use super::shapes::{Shape, Shapes};
use crate::score::{Leads, Score};

/// What a GPU that cannot be fed counts for, beside one that is fragmented.
const STRANDED: f64 = 0.5;

/// Some tasks need less than the mean, so CPU and memory feed a little more than it suggests.
const THRIFT: f64 = 1.15;

/// The nodes after a random one that are offered to the sample, which has only the tightest.
const STRANGERS: u32 = 32;

pub(super) struct Fragmentation<'a> {
    shapes: &'a [(Shape, f64)],
    needs: &'a Resources,
}

/// What is free on a node.
struct Free {
    cpu_millis: u64,
    memory_bytes: u64,
    /// Thousandths of each device, fullest first.
    devices: Vec<u32>,
}

impl<'a> Fragmentation<'a> {
    pub(super) fn new(shapes: &'a Shapes, spec: &'a Spec) -> Self {
        Self { shapes: shapes.common(), needs: spec.needs() }
    }

    /// In thousandths of a GPU.
    fn waste(&self, free: &Free, model: &String) -> f64 {
        let mean = |of: &dyn Fn(&Shape) -> u64| -> f64 {
            self.shapes.iter().map(|(shape, frequency)| frequency * of(shape) as f64).sum()
        };
        let tasks_fed = f64::min(
            free.cpu_millis as f64 / mean(&|shape| shape.needs.cpu_millis).max(1.0),
            free.memory_bytes as f64 / mean(&|shape| shape.needs.memory_bytes).max(1.0),
        );
        let fed = tasks_fed * mean(&|shape| shape.needs.gpu_millis);
        let stranded = (free.gpu_below(u32::MAX) as f64 - THRIFT * fed).max(0.0);
        mean(&|shape| free.useless_to(shape, model)) + STRANDED * stranded
    }
}

impl Score for Fragmentation<'_> {
    fn score(&self, node: &Node) -> f64 {
        if self.shapes.is_empty() || node.free("gpu") == 0 {
            return 0.0;
        }
        let (mut free, model) = (Free::on(node), &node.spec().gpu_model);
        let before = self.waste(&free, model);
        free.take(self.needs);
        (before - self.waste(&free, model)) / 1000.0
    }

    fn leads<'a>(&'a self, cell: &'a Cell, random: NodeId) -> Leads<'a> {
        let count = if self.needs.gpu_millis > 0 { STRANGERS } else { 0 };
        Box::new((random.0..random.0.saturating_add(count)).filter_map(|id| cell.node(NodeId(id))))
    }
}

impl Free {
    fn on(node: &Node) -> Self {
        let mut devices: Vec<_> = node.free_gpus().collect();
        devices.sort_unstable();
        Self { cpu_millis: node.free("cpu"), memory_bytes: node.free("memory"), devices }
    }

    /// Takes the fullest devices that have room, as the store will.
    fn take(&mut self, needs: &Resources) {
        self.cpu_millis = self.cpu_millis.saturating_sub(needs.cpu_millis);
        self.memory_bytes = self.memory_bytes.saturating_sub(needs.memory_bytes);
        let (count, share) = needs.gpu_shape();
        let roomy = self.devices.iter_mut().filter(|free| **free >= share);
        roomy.take(count).for_each(|free| *free -= share);
    }

    /// All the free GPU if the shape cannot run here, and otherwise the devices with too little.
    fn useless_to(&self, shape: &Shape, model: &String) -> u64 {
        let (count, share) = shape.needs.gpu_shape();
        let runs = shape.needs.cpu_millis <= self.cpu_millis
            && shape.needs.memory_bytes <= self.memory_bytes
            && (shape.gpu_models.is_empty() || shape.gpu_models.contains(model))
            && self.devices.iter().filter(|&&free| free >= share).count() >= count;
        self.gpu_below(if runs { share } else { u32::MAX })
    }

    fn gpu_below(&self, share: u32) -> u64 {
        self.devices.iter().filter(|&&free| free < share).map(|&free| u64::from(free)).sum()
    }
}
