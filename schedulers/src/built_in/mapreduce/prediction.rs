//! When a job should finish, if it stays as wide as it is.

use std::fmt;

use omega_cell::Job;

use super::{stage_name, timing::Timing};

pub(super) struct Prediction {
    left_ms: u64,
    width: u32,
}

impl Prediction {
    /// Nothing until a task of the open stage has succeeded. Tasks run in waves of the mean
    /// duration, and until a reduce task can be measured it is taken to last as long as a map task.
    pub(super) fn of(job: &Job, timing: &Timing, now_ms: u64) -> Option<Self> {
        let mean_ms = timing.mean_ms()?;
        let width = Some(job.counts().live.min(job.unfinished())).filter(|&width| width > 0)?;
        let work = job.spec().declared().mapreduce.as_ref()?;
        let reducers = if stage_name(job) == "map" { work.reducers } else { 0 };
        // The last maps are few, but the reducers can have all the workers again.
        let reduce_width = match (job.counts().demand, work.workers) {
            (0, 0) => u32::MAX,
            (_, workers) => width.max(workers),
        };
        let waves = job.unfinished().div_ceil(width) + reducers.div_ceil(reduce_width);

        let youngest = timing.running(now_ms).next_back();
        let all_started = job.counts().running == job.counts().live;
        let spent_ms = youngest.filter(|_| all_started).map_or(0, |(_, ms)| ms.min(mean_ms));
        Some(Self { left_ms: mean_ms.saturating_mul(waves.into()) - spent_ms, width })
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (amount, unit) = match self.left_ms.div_ceil(1000).max(1) {
            seconds @ ..120 => (seconds, "s"),
            seconds @ 120..7200 => (seconds / 60, "m"),
            seconds => (seconds / 3600, "h"),
        };
        write!(f, "it should finish in about {amount}{unit}, running {} at once", self.width)
    }
}
