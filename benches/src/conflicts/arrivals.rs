//! The jobs that the schedulers race to place, and when they arrive.

use std::time::Duration;

use omega_proto::v1::JobSpec;
use rand::{Rng, rngs::StdRng};

use super::Settings;
use crate::jobs;

const JOBS_PER_S: f64 = 50.0;
/// A job has from one task to this many, and all of them run for one time, of a second on average.
const MOST_TASKS: u32 = 15;
const RUN_MS: std::ops::RangeInclusive<u64> = 500..=1500;
/// Milli-CPUs and bytes. A task has this, a half or a quarter of each, drawn apart.
pub(super) const LARGEST_TASK: (u64, u64) = (2000, 4 << 30);

/// A Poisson stream. It does not slow down for schedulers that fall behind.
pub(super) struct Arrivals {
    /// When the next job is due, from the start.
    pub(super) next: Duration,
    rng: StdRng,
    mean_gap: Duration,
    gang_size: Option<u32>,
    schedulers: Vec<String>,
    made: usize,
}

impl Arrivals {
    pub(super) fn new(settings: &Settings, rng: StdRng) -> Self {
        Self {
            next: Duration::ZERO,
            rng,
            mean_gap: Duration::from_secs_f64(1.0 / (JOBS_PER_S * settings.load)),
            gang_size: settings.gang_size,
            schedulers: settings.names(),
            made: 0,
        }
    }

    /// The next job, or the gangs that it is cut into.
    pub(super) fn take(&mut self) -> Vec<JobSpec> {
        let rng = &mut self.rng;
        let (tasks, run_ms) = (rng.random_range(1..=MOST_TASKS), rng.random_range(RUN_MS));
        let [cpu, memory] = <[u64; 2]>::from(LARGEST_TASK).map(|it| it >> rng.random_range(0..3));
        self.next += exponential(self.mean_gap, rng);

        let size = self.gang_size.unwrap_or(tasks);
        let part = |first: u32| {
            let scheduler = self.schedulers[self.made % self.schedulers.len()].clone();
            self.made += 1;
            let (name, tasks) = (format!("job-{}", self.made), size.min(tasks - first));
            let time = Some(Duration::from_millis(run_ms));
            let job = jobs::sleeper(name, tasks, jobs::resources(cpu, memory), time);
            JobSpec { scheduler, gang: self.gang_size.is_some(), ..job }
        };
        (0..tasks).step_by(size as usize).map(part).collect()
    }
}

pub(super) fn exponential(mean: Duration, rng: &mut impl Rng) -> Duration {
    mean.mul_f64((1.0 - rng.random::<f64>()).ln().abs())
}
