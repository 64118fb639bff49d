//! A report as text.

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Outcome, Report, limits::SHOWN_OUTCOMES, workload::SECOND};

pub(super) fn report(report: &Report, outcomes: &[Outcome]) -> String {
    let workloads = report.mean.workloads.iter().filter(|(_, it)| it.jobs_submitted > 0.0);
    let (names, columns): (Vec<_>, Vec<_>) =
        workloads.map(|(name, metrics)| (name.clone(), metrics.values())).unzip();
    let heading = match report.seeds.len() {
        1 => "SCHEDULER".into(),
        seeds => format!("SCHEDULER (mean of {seeds} seeds)"),
    };
    let mut sections = vec![
        numbers(heading, names, &columns),
        numbers("CELL".into(), vec![String::new()], &[report.mean.cell.values()]),
        jobs(outcomes),
        format!("Settings: {}", flags(&report.settings)),
    ];
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn numbers(heading: String, names: Vec<String>, columns: &[Vec<(&str, f64)>]) -> String {
    let Some(first) = columns.first() else { return String::new() };
    let rows = first.iter().enumerate().map(|(row, (metric, _))| {
        let values = columns.iter().map(|column| number(column[row].1));
        [metric.to_string()].into_iter().chain(values).collect()
    });
    let headings = [heading].into_iter().chain(names).collect();
    grid([headings].into_iter().chain(rows), 1..=columns.len())
}

/// The latest jobs, since those of a job file come last.
fn jobs(outcomes: &[Outcome]) -> String {
    if outcomes.is_empty() {
        return String::new();
    }
    let (earlier, shown) = outcomes.split_at(outcomes.len().saturating_sub(SHOWN_OUTCOMES));
    let time =
        |at_us: Option<u64>| at_us.map_or("-".into(), |it| number(it as f64 / SECOND as f64));
    let rows = shown.iter().map(|job| {
        let times = [job.start_us, job.placed_us, job.end_us].map(time);
        let reason = job.waits_because.clone().unwrap_or_default();
        [job.name.clone()].into_iter().chain(times).chain([reason]).collect()
    });
    let headings = ["JOB", "STARTS (s)", "ALL PLACED (s)", "ENDS (s)", "WAITS BECAUSE"];
    let table = grid([headings.map(String::from).into()].into_iter().chain(rows), 1..=3);
    match earlier.len() {
        0 => table,
        count => format!("{table}\nand {count} earlier jobs, which `-o json` lists"),
    }
}

/// The settings as the flags that would give them again.
pub(super) fn flags(settings: &impl Serialize) -> String {
    let Value::Object(settings) = json!(settings) else { return String::new() };
    let flags = settings.into_iter().filter_map(|(name, value)| {
        let flag = format!("--{}", name.replace('_', "-"));
        match value {
            Value::Null | Value::Bool(false) => None,
            Value::Bool(true) => Some(flag),
            Value::String(text) => Some(format!("{flag} {text}")),
            number => Some(format!("{flag} {number}")),
        }
    });
    flags.collect::<Vec<_>>().join(" ")
}

/// To four significant digits, or as a whole number.
fn number(value: f64) -> String {
    if value.is_nan() {
        return "-".into();
    }
    let digits = (3.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.*}", if value.fract() == 0.0 { 0 } else { digits })
}

pub(super) fn grid(
    rows: impl Iterator<Item = Vec<String>>,
    numeric: impl Iterator<Item = usize>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    for at in numeric {
        table.column_mut(at).into_iter().for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
