//! Chooses what to plot, and words the axes.

use omega_jobfile::outline::Item;

use super::{
    experiment::{Experiment, refuse, text, unknown},
    grid::{Axis, Kind, places},
    plot::{self, Panel, Plot, XAxis},
    results::{CELL, Measure, Results},
};
use crate::{CellMetrics, Error, WorkloadMetrics};

const WORKLOADS: [&str; 3] = ["service", "batch", "mapreduce"];

pub(super) struct Figure {
    /// Unique, and fit for a file's name.
    pub(super) name: String,
    pub(super) title: String,
    pub(super) svg: String,
    /// What its panels show.
    pub(super) measures: Vec<Measure>,
    /// Its series, by their places on the axes after the first.
    pub(super) series: Vec<Vec<usize>>,
}

/// Reads a name such as `batch.mean_flow_s`, or `cpu_allocated` for the whole cell.
pub(super) fn measure(item: &Item) -> Result<Measure, Error> {
    let name = text(item)?;
    let (workload, metric) = name.rsplit_once('.').unwrap_or((CELL, name));
    let names =
        |values: Vec<(&'static str, f64)>| values.into_iter().map(|(name, _)| name).collect();
    let of_workloads: Vec<_> = names(WorkloadMetrics::default().values());
    let known = match workload {
        CELL => names(CellMetrics::default().values()),
        _ if WORKLOADS.contains(&workload) => of_workloads.clone(),
        _ => return Err(unknown(item, "workload", workload, &WORKLOADS)),
    };
    match known.iter().find(|known| **known == metric) {
        Some(metric) => Ok(Measure::new(workload, metric)),
        None if of_workloads.contains(&metric) => {
            Err(refuse(item, format!("each workload has its own; write `batch.{metric}`")))
        }
        None => Err(unknown(item, "metric", metric, &known)),
    }
}

/// The experiment's own plots, and then a figure for each workload. That one shows conflicts beside
/// what a scheduler could give up to avoid them.
pub(super) fn draw(experiment: &Experiment, results: &Results) -> Vec<Figure> {
    let mut subjects = Vec::new();
    if !experiment.plots.is_empty() {
        subjects.push(("main".to_owned(), experiment.title.clone(), experiment.plots.clone()));
    }
    // A live scheduler looks at a job at once, however long it then keeps it waiting.
    let is_live = results.0.iter().any(|sample| sample.point.settings.is_live());
    let wait = if is_live { "wait_placed_s" } else { "wait_first_s" };
    for workload in results.workloads() {
        let own = ["conflict_fraction", wait, "busyness"];
        let mut measures = Vec::from(own.map(|metric| Measure::new(workload, metric)));
        measures.push(Measure::new(CELL, "packing"));
        let name = format!("{}-jobs", workload.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        subjects.push((name, format!("{} jobs", capitalised(workload)), measures));
    }
    let axes = &experiment.grid.axes;
    let all_series = places(&axes[1..]);
    let parts = all_series.len().div_ceil(plot::MAX_SERIES);
    let mut figures = Vec::new();
    for (name, title, measures) in subjects {
        for (part, series) in (1..).zip(all_series.chunks(all_series.len().div_ceil(parts))) {
            let (name, title) = match parts {
                1 => (name.clone(), title.clone()),
                _ => (format!("{name}-{part}"), format!("{title} ({part} of {parts})")),
            };
            let svg = plot(&title, axes, series, &measures, results).svg();
            figures.push(Figure {
                name,
                title,
                svg,
                measures: measures.clone(),
                series: series.into(),
            });
        }
    }
    figures
}

fn plot(
    title: &str,
    axes: &[Axis],
    series: &[Vec<usize>],
    measures: &[Measure],
    results: &Results,
) -> Plot {
    let (x, others) = (&axes[0], &axes[1..]);
    let panel = |measure: &Measure| {
        let line = |rest: &Vec<usize>| {
            let at = |index| results.at(&[&[index], rest.as_slice()].concat())?.estimate(measure);
            (0..x.levels.len()).map(at).collect()
        };
        Panel { label: measure_label(measure), series: series.iter().map(line).collect() }
    };
    Plot {
        title: title.into(),
        x: XAxis {
            label: axis_label(x),
            names: x.levels.iter().map(|level| level.label.clone()).collect(),
            numbers: x.levels.iter().map(|level| level.number).collect(),
        },
        legend: series.iter().map(|place| series_label(others, place)).collect(),
        panels: measures.iter().map(panel).collect(),
    }
}

/// A number would mean nothing without the name of its setting.
fn series_label(axes: &[Axis], place: &[usize]) -> String {
    let part = |(axis, &index): (&Axis, &usize)| {
        let label = &axis.levels[index].label;
        let bare = ["none", "default", "true", "false"].contains(&label.as_str());
        match bare || label.starts_with(|c: char| c.is_ascii_digit()) {
            true => format!("{} = {label}", axis.name.replace('_', " ")),
            false => label.clone(),
        }
    };
    axes.iter().zip(place).map(part).collect::<Vec<_>>().join(", ")
}

fn axis_label(axis: &Axis) -> String {
    let words = match axis.name.as_str() {
        "service_t_job" => "Decision time per service job",
        "batch_t_job" => "Decision time per batch job",
        "t_task" => "Decision time per task",
        "load" => "Relative job arrival rate",
        "fullness" => "Share of the cell that is always taken",
        "node_mtbf" => "Mean time between a node's failures",
        "widen" => "MapReduce policy",
        name => &capitalised(name),
    };
    if axis.kind == Kind::Durations { format!("{words} (s)") } else { words.into() }
}

pub(super) fn measure_label(Measure { workload, metric }: &Measure) -> String {
    let words = match *metric {
        "conflict_fraction" => "conflict fraction",
        "wait_first_s" => "mean wait for a decision (s)",
        "wait_placed_s" => "mean wait until placed (s)",
        "busyness" => "scheduler busyness (0–1)",
        "packing" => "packing of the nodes in use (0–1)",
        "mean_flow_s" => "mean time to finish (s)",
        "cpu_allocated" => "share of CPUs allocated (0–1)",
        "gpu_allocated" => "share of GPUs allocated (0–1)",
        "memory_allocated" => "share of memory allocated (0–1)",
        name => &name.strip_suffix("_s").map_or(name.into(), |name| format!("{name} (s)")),
    };
    match workload.as_str() {
        CELL => capitalised(words),
        workload => format!("{}: {}", capitalised(workload), words.replace('_', " ")),
    }
}

fn capitalised(name: &str) -> String {
    let words = name.replace('_', " ").replace("mapreduce", "MapReduce");
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
