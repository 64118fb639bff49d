//! Scores a node by how much GPU a task would leave there that the cell's usual tasks cannot use.
//!
//! The measure is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023, with a term for
//! GPUs that lack the CPU or memory to feed them.

use omega_cell::{Cell, Node, NodeId, Resources, Spec};

use super::{
    shapes::{Mix, Shape},
    vacancies::{Free, Vacancies},
};
use crate::score::{Leads, Score};

/// Some tasks need less than the mean, so CPU and memory feed a little more than it suggests.
const THRIFT: f64 = 1.1;

/// The unlike nodes that are scored beside the tightest. Scoring all of them packs no better.
const VARIETY: usize = 32;

pub(super) struct Fragmentation<'a> {
    mix: &'a Mix,
    vacancies: &'a Vacancies,
    needs: &'a Resources,
}

impl<'a> Fragmentation<'a> {
    pub(super) fn new(mix: &'a Mix, vacancies: &'a Vacancies, spec: &'a Spec) -> Self {
        Self { mix, vacancies, needs: spec.needs() }
    }

    /// In thousandths of a GPU.
    fn waste(&self, free: &Free, model: &String) -> f64 {
        let all = free.gpu_below(u32::MAX);
        let useless_to = |Shape { needs, gpu_models }: &Shape| {
            let runs = free.holds(needs) && (gpu_models.is_empty() || gpu_models.contains(model));
            f64::from(if runs { free.gpu_below(needs.gpu_shape().1) } else { all })
        };
        let fed = f64::min(
            free.cpu_millis as f64 * self.mix.gpu_per_cpu,
            free.memory_bytes as f64 * self.mix.gpu_per_memory,
        );
        self.mix.mean(useless_to) + (f64::from(all) - THRIFT * fed).max(0.0)
    }
}

impl Score for Fragmentation<'_> {
    fn score(&self, node: &Node) -> f64 {
        if node.free("gpu") == 0 {
            return 0.0;
        }
        let (mut free, model) = (Free::on(node), &node.spec().gpu_model);
        let before = self.waste(&free, model);
        free.take(self.needs);
        (before - self.waste(&free, model)) / 1000.0
    }

    fn leads<'a>(&'a self, cell: &'a Cell, random: NodeId) -> Leads<'a> {
        Box::new(self.vacancies.sample(self.needs, random).filter_map(|id| cell.node(id)))
    }

    fn most_leads(&self) -> usize {
        VARIETY
    }
}
