//! What a benchmark measured.

use omega_benches::conflicts::{Metrics, Report};
use omega_views::conflicts::{Losses, percent, seconds};
use serde_json::Value;

use crate::output::{Row, fields, joined, section, table};

/// A report's figures under their JSON keys, which name their units, and then its settings.
pub(crate) fn figures(report: &Value) -> String {
    let entries = report.as_object().into_iter().flatten().filter(|(_, value)| !value.is_object());
    let figures = fields(entries.map(|(key, value)| (key.as_str(), figure(value))));
    figures + &section("Settings", &self::settings(&report["settings"]))
}

fn settings(settings: &Value) -> String {
    let entries = settings.as_object().into_iter().flatten();
    let spell = |value: &Value| if value.is_number() { value.to_string() } else { figure(value) };
    fields(entries.map(|(key, value)| (key.as_str(), spell(value))))
}

fn figure(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => joined(", ", values.iter().map(figure)),
        _ => match value.as_f64().filter(|_| value.is_f64()) {
            Some(number @ 100.0..) => format!("{number:.0}"),
            Some(number) => format!("{number:.3}"),
            None => value.to_string(),
        },
    }
}

pub(crate) fn race(report: &Report) -> String {
    let (total, cell) = (&report.total, &report.cell);
    let (cpu, memory) = (percent(Some(cell.cpu_allocated)), percent(Some(cell.memory_allocated)));
    let Metrics { jobs_submitted, jobs_waiting, jobs_abandoned, .. } = total;
    let (overcommitted, revisions) = (report.overcommitted_nodes, report.revisions_checked);
    let overview = fields([
        ("Conflict fraction", format!("{:.3}", total.conflict_fraction)),
        (
            "Placements",
            format!("{:.0} a second for {:.1}s", report.placements_per_s, cell.horizon_s),
        ),
        (
            "Jobs",
            format!(
                "{jobs_submitted} submitted, {jobs_waiting} waiting, {jobs_abandoned} abandoned"
            ),
        ),
        (
            "Packing",
            format!(
                "{}, with {cpu} of CPUs and {memory} of memory allocated",
                percent(Some(cell.packing))
            ),
        ),
        ("Node failures", omega_views::cell(&cell.node_failures)),
        ("Overcommitted nodes", format!("{overcommitted}, at any of {revisions} revisions")),
    ]);
    let each = report.schedulers.iter().map(|(name, metrics)| Named(name, metrics));
    let rows: Vec<_> = each.chain([Named("(all)", total)]).collect();
    format!("{overview}{}{}", section("Schedulers", &table(&rows)), Losses(&report.conflicts))
}

struct Named<'a>(&'a str, &'a Metrics);

impl Row for Named<'_> {
    const HEADINGS: &'static [&'static str] = &[
        "NAME",
        "TRANSACTIONS",
        "FAILED",
        "FRACTION",
        "PLACED",
        "REFUSED",
        "RESCUES",
        "WAIT",
        "BUSY",
    ];

    fn cells(&self) -> Vec<String> {
        let &Self(name, metrics) = self;
        vec![
            name.into(),
            metrics.transactions.to_string(),
            metrics.failed_transactions.to_string(),
            format!("{:.3}", metrics.conflict_fraction),
            metrics.tasks_placed.to_string(),
            metrics.refusals.to_string(),
            metrics.rescues.to_string(),
            seconds(metrics.wait_placed_s),
            percent(metrics.busyness),
        ]
    }
}
