//! Makes the runs of a sweep over several threads, and holds what they measured.

use std::{
    collections::BTreeSet,
    panic::{self, AssertUnwindSafe},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{grid::Point, statistics::Estimate};
use crate::{Input, Lab, Metrics};

/// What stands for a workload's name in a metric of the whole cell.
pub(super) const CELL: &str = "cell";

/// A metric of one workload, or of the cell.
#[derive(Clone, PartialEq)]
pub(super) struct Measure {
    pub(super) workload: String,
    pub(super) metric: &'static str,
}

impl Measure {
    pub(super) fn new(workload: &str, metric: &'static str) -> Self {
        Self { workload: workload.into(), metric }
    }

    fn of(&self, metrics: &Metrics) -> Option<f64> {
        observations(metrics)
            .find(|&(workload, metric, _)| workload == self.workload && metric == self.metric)
            .map(|(.., value)| value)
    }
}

/// The workload, name and value of all that a run measured.
pub(super) fn observations(metrics: &Metrics) -> impl Iterator<Item = (&str, &'static str, f64)> {
    let workloads = metrics.workloads.iter().map(|(name, own)| (name.as_str(), own.values()));
    workloads.chain([(CELL, metrics.cell.values())]).flat_map(|(workload, values)| {
        values
            .into_iter()
            .filter(|(_, value)| !value.is_nan())
            .map(move |(metric, value)| (workload, metric, value))
    })
}

/// In the grid's order, whatever order they were run in.
pub(super) struct Results(pub(super) Vec<Sample>);

/// The runs at one point.
pub(super) struct Sample {
    pub(super) point: Point,
    /// Each seed, and its metrics or why it failed.
    runs: Vec<(u64, OnceLock<Result<Metrics, String>>)>,
}

impl Results {
    pub(super) fn measure(lab: &Lab, input: &Input, points: Vec<Point>, threads: usize) -> Self {
        let sample = |point: Point| {
            let runs = point.settings.each_seed().map(|seed| (seed, OnceLock::new())).collect();
            Sample { point, runs }
        };
        let samples: Vec<_> = points.into_iter().map(sample).collect();
        let queue: Vec<_> = samples
            .iter()
            .flat_map(|sample| sample.runs.iter().map(move |run| (&sample.point, run)))
            .collect();
        let (next, bar) = (AtomicUsize::new(0), progress_bar(queue.len()));
        let work = || {
            while let Some((point, (seed, slot))) = queue.get(next.fetch_add(1, Ordering::Relaxed))
            {
                slot.get_or_init(|| run(lab, input, point, *seed));
                bar.inc(1);
            }
        };
        thread::scope(|scope| (0..threads.min(queue.len())).for_each(|_| _ = scope.spawn(work)));
        bar.finish_and_clear();
        Self(samples)
    }

    /// The point, seed and cause of each run that failed.
    pub(super) fn failures(&self) -> impl Iterator<Item = (&Point, u64, &str)> {
        self.0.iter().flat_map(|sample| {
            sample.runs.iter().filter_map(|(seed, run)| {
                Some((&sample.point, *seed, run.get()?.as_ref().err()?.as_str()))
            })
        })
    }

    /// The workloads that had jobs.
    pub(super) fn workloads(&self) -> BTreeSet<&str> {
        let all = self.0.iter().flat_map(Sample::successes).flat_map(|(_, run)| &run.workloads);
        all.filter(|(_, own)| own.jobs_submitted + own.transactions > 0.0)
            .map(|(name, _)| name.as_str())
            .collect()
    }

    pub(super) fn at(&self, place: &[usize]) -> Option<&Sample> {
        let index = self.0.binary_search_by(|sample| sample.point.place.as_slice().cmp(place));
        index.ok().map(|index| &self.0[index])
    }
}

impl Sample {
    pub(super) fn successes(&self) -> impl Iterator<Item = (u64, &Metrics)> {
        self.runs.iter().filter_map(|(seed, run)| Some((*seed, run.get()?.as_ref().ok()?)))
    }

    pub(super) fn estimate(&self, measure: &Measure) -> Option<Estimate> {
        Estimate::of(&self.successes().filter_map(|(_, run)| measure.of(run)).collect::<Vec<_>>())
    }
}

/// A panic in an author's scheduler costs only the run that it happens in.
fn run(lab: &Lab, input: &Input, point: &Point, seed: u64) -> Result<Metrics, String> {
    match panic::catch_unwind(AssertUnwindSafe(|| lab.run_seed(input, &point.settings, seed))) {
        Ok(run) => run.map(|run| run.metrics).map_err(|error| error.to_string()),
        Err(payload) => {
            let owned = payload.downcast_ref::<String>().map(String::as_str);
            let message = owned.or(payload.downcast_ref::<&str>().copied());
            Err(format!("it panicked: {}", message.unwrap_or("no message")))
        }
    }
}

/// It is drawn on standard error, and only if that is a terminal.
fn progress_bar(runs: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left");
    let bar = ProgressBar::new(runs as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.tick();
    bar
}
