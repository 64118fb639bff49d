//! The sizes of the tasks that run or wait in the cell, and how common each is.

use std::{cmp::Reverse, collections::BTreeMap};

use omega_cell::{Job, Resources};

use crate::Round;

/// The tasks of one job that count, so that a huge array does not hide every other shape.
const COUNTED_TASKS: u32 = 1000;

/// The shapes with GPUs that a node is judged by. Each costs time for each node that is scored.
const COMMON_SHAPES: usize = 64;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    pub(super) needs: Resources,
    pub(super) gpu_models: Vec<String>,
}

#[derive(Default)]
pub(super) struct Shapes {
    plain: BTreeMap<Shape, u64>,
    with_gpus: BTreeMap<Shape, u64>,
    mix: Option<Mix>,
}

/// The commonest shapes that need GPUs.
pub(super) struct Mix {
    /// With frequencies that add up to 1.
    shapes: Vec<(Shape, f64)>,
    /// The GPU that such tasks use for each unit of CPU, and of memory. Infinite if they need none.
    pub(super) gpu_per_cpu: f64,
    pub(super) gpu_per_memory: f64,
}

impl Mix {
    fn of(counts: &BTreeMap<Shape, u64>) -> Self {
        let mut counts: Vec<_> = counts.iter().collect();
        counts.sort_by_key(|&(_, &tasks)| Reverse(tasks));
        counts.truncate(COMMON_SHAPES);
        let total = |amount: fn(&Resources) -> u64| -> f64 {
            counts.iter().map(|&(it, &tasks)| amount(&it.needs) as f64 * tasks as f64).sum()
        };
        let (tasks, gpu) = (total(|_| 1), total(|it| it.gpu_millis));
        Self {
            shapes: counts.iter().map(|&(it, &n)| (it.clone(), n as f64 / tasks)).collect(),
            gpu_per_cpu: gpu / total(|it| it.cpu_millis),
            gpu_per_memory: gpu / total(|it| it.memory_bytes),
        }
    }

    pub(super) fn mean(&self, of: impl Fn(&Shape) -> f64) -> f64 {
        self.shapes.iter().map(|(shape, frequency)| frequency * of(shape)).sum()
    }
}

impl Shapes {
    pub(super) fn follow(&mut self, round: &Round) {
        let mut gpus_changed = false;
        for id in round.changed_jobs() {
            let (was, is) = (round.previous().job(id), round.snapshot().job(id));
            let tally = |job: &Job| (job.spec().version(), tasks(job));
            if was.map(tally) != is.map(tally) {
                is.into_iter().for_each(|job| self.count(job, u64::saturating_add));
                was.into_iter().for_each(|job| self.count(job, u64::saturating_sub));
                gpus_changed |= was.into_iter().chain(is).any(needs_gpus);
            }
        }
        if gpus_changed {
            self.mix = (!self.with_gpus.is_empty()).then(|| Mix::of(&self.with_gpus));
        }
    }

    /// Nothing, if no task needs a GPU.
    pub(super) fn mix(&self) -> Option<&Mix> {
        self.mix.as_ref()
    }

    /// Whether some task needs less of a resource, and so could take room before enough has gathered.
    pub(super) fn has_smaller_than(&self, needs: &Resources) -> bool {
        let mut shapes = self.plain.keys().chain(self.with_gpus.keys());
        shapes.any(|shape| needs.iter().any(|(resource, need)| shape.needs.get(resource) < need))
    }

    fn count(&mut self, job: &Job, combine: fn(u64, u64) -> u64) {
        let (needs, gpu_models) = (job.spec().needs(), &job.spec().placement().gpu_models);
        let shape = Shape { needs: needs.clone(), gpu_models: gpu_models.clone() };
        let counts = if needs_gpus(job) { &mut self.with_gpus } else { &mut self.plain };
        let total = combine(counts.remove(&shape).unwrap_or(0), tasks(job).into());
        counts.extend((total > 0).then_some((shape, total)));
    }
}

fn tasks(job: &Job) -> u32 {
    job.counts().live.saturating_add(job.counts().demand).min(COUNTED_TASKS)
}

fn needs_gpus(job: &Job) -> bool {
    job.spec().needs().gpu_millis > 0
}
