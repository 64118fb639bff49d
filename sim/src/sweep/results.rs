//! Makes the runs of a sweep, and holds what they measured.

use std::{
    collections::BTreeSet,
    num::NonZero,
    panic::{self, AssertUnwindSafe},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{grid::Point, statistics::Estimate};
use crate::{Input, Lab, Metrics, threads};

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
    runs: Vec<(u64, Result<Metrics, String>)>,
}

impl Results {
    pub(super) fn measure(
        lab: &Lab,
        input: &Input,
        points: Vec<Point>,
        threads: Option<NonZero<usize>>,
    ) -> Self {
        let queue: Vec<_> = (points.iter())
            .flat_map(|point| point.settings.each_seed().map(move |seed| (point, seed)))
            .collect();
        let bar = progress_bar(queue.len());
        let runs = threads::map(queue, threads, |&(point, seed)| {
            let metrics = run(lab, input, point, seed);
            bar.inc(1);
            metrics
        });
        bar.finish_and_clear();
        let mut runs = runs.into_iter();
        let sample = |point: Point| Sample {
            runs: point.settings.each_seed().zip(runs.by_ref()).collect(),
            point,
        };
        Self(points.into_iter().map(sample).collect())
    }

    /// The point, seed and cause of each run that failed.
    pub(super) fn failures(&self) -> impl Iterator<Item = (&Point, u64, &str)> {
        self.0.iter().flat_map(|sample| {
            sample.runs.iter().filter_map(|(seed, run)| {
                Some((&sample.point, *seed, run.as_ref().err()?.as_str()))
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
        self.runs.iter().filter_map(|(seed, run)| Some((*seed, run.as_ref().ok()?)))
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
