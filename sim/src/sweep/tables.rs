//! A sweep's results as tidy CSV: a column for each axis of the grid, and a row for each number.

use std::collections::BTreeMap;

use super::{
    grid::{Grid, Point},
    results::{Results, observations},
    statistics::Estimate,
};

/// The headings that come after those of the axes.
pub(super) const COLUMNS: [&str; 9] =
    ["seed", "workload", "metric", "value", "seeds", "mean", "ci95_low", "ci95_high", "error"];

pub(super) struct Tables {
    /// Every run's values.
    pub(super) results: String,
    /// Their means over the seeds.
    pub(super) summary: String,
    pub(super) failures: Option<String>,
}

pub(super) fn write(grid: &Grid, results: &Results) -> Tables {
    let [seed, workload, metric, value, seeds, mean, low, high, error] = COLUMNS;
    let mut each = Table::new(grid, &[seed, workload, metric, value]);
    let mut summary = Table::new(grid, &[workload, metric, seeds, mean, low, high]);
    for sample in &results.0 {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (seed, metrics) in sample.successes() {
            for (workload, metric, value) in observations(metrics) {
                each.row(&sample.point, &[&seed.to_string(), workload, metric, &value.to_string()]);
                all.entry((workload, metric)).or_default().push(value);
            }
        }
        for ((workload, metric), values) in all {
            let Some(Estimate { seeds, mean, margin }) = Estimate::of(&values) else { continue };
            let end = |side: f64| margin.map_or(String::new(), |by| (mean + side * by).to_string());
            let (seeds, mean) = (seeds.to_string(), mean.to_string());
            summary.row(&sample.point, &[workload, metric, &seeds, &mean, &end(-1.0), &end(1.0)]);
        }
    }
    let mut failures = Table::new(grid, &[seed, error]);
    results
        .failures()
        .for_each(|(point, seed, cause)| failures.row(point, &[&seed.to_string(), cause]));
    let failures = results.failures().next().map(|_| failures.text);
    Tables { results: each.text, summary: summary.text, failures }
}

struct Table<'a> {
    grid: &'a Grid,
    text: String,
}

impl<'a> Table<'a> {
    fn new(grid: &'a Grid, headings: &[&str]) -> Self {
        let mut table = Self { grid, text: String::new() };
        table.line(grid.axes.iter().map(|axis| axis.column()).collect(), headings);
        table
    }

    fn row(&mut self, point: &Point, cells: &[&str]) {
        self.line(self.grid.levels(&point.place).map(|(_, level)| level.cell()).collect(), cells);
    }

    fn line(&mut self, axes: Vec<String>, rest: &[&str]) {
        let quoted = |cell: &str| match cell.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.to_owned(),
        };
        let cells = axes.iter().map(String::as_str).chain(rest.iter().copied());
        self.text += &cells.map(quoted).collect::<Vec<_>>().join(",");
        self.text.push('\n');
    }
}
