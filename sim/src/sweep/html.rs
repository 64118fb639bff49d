//! A sweep's report: one page that needs no other file, no script and no network.

use super::{
    experiment::Experiment,
    figures::{Figure, measure_label},
    grid::Grid,
    plot::escape,
    provenance::Provenance,
    results::Results,
    statistics::Estimate,
};

const STYLE: &str = "\
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 860px;
  margin: 2em auto; padding: 0 1em }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-size: 14px; margin: .5em 0 }
th, td { padding: .2em 1em .2em 0; border-bottom: 1px solid #ddd; text-align: left;
  vertical-align: top; overflow-wrap: break-word; font-variant-numeric: tabular-nums }
details, pre { overflow-x: auto }
pre { background: #f5f5f5; padding: 1em; font-size: 14px }
.failed { border-left: 4px solid #d55e00; padding-left: 1em }";

const GLOSSARY: &str = "\
Points are means over the seeds, and bars are 95% confidence intervals (Student's t). A single seed \
gives no bar, and a bar with no lower cap runs off its axis. The <b>conflict fraction</b> is failed \
transactions ÷ successful ones. The <b>wait</b> runs \
from a job's submission to the start of its first decision, and leaves out jobs that never had one. \
<b>Busyness</b> is the share of its time that a scheduler spends deciding. <b>Packing</b> is the \
allocated share of the nodes that run anything, in the resource for which that is highest.";

pub(super) fn report(
    experiment: &Experiment,
    provenance: &Provenance,
    results: &Results,
    figures: &[Figure],
) -> String {
    let Experiment { title, description, text, grid, .. } = experiment;
    let (title, description, text) = (escape(title), escape(description), escape(text));
    let figures: String = figures.iter().map(|it| figure(it, grid, results)).collect();
    let (failures, settings) = (failures(grid, results), shared_settings(results));
    let facts = provenance.0.iter().map(|(name, fact)| vec![name.to_string(), fact.clone()]);
    let facts = table(&[], facts.chain([vec!["Seeds".into(), seeds(results)]]));
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}
</style>
</head>
<body>
<h1>{title}</h1>
<p>{description}</p>
{failures}<p>{GLOSSARY}</p>
{figures}<h2>Running it again</h2>
{facts}<pre>{text}</pre>
<details><summary>The settings that were in force at every point</summary>
{settings}</details>
</body>
</html>
"#
    )
}

fn figure(figure: &Figure, grid: &Grid, results: &Results) -> String {
    let axes = grid.axes.iter().map(|axis| axis.name.clone());
    let headings: Vec<_> = axes.chain(figure.measures.iter().map(measure_label)).collect();
    let shown =
        results.0.iter().filter(|it| figure.series.iter().any(|own| *own == it.point.place[1..]));
    let rows = shown.map(|sample| {
        let levels = grid.levels(&sample.point.place).map(|(_, level)| level.label.clone());
        levels.chain(figure.measures.iter().map(|it| estimate(sample.estimate(it)))).collect()
    });
    let (title, svg, numbers) = (escape(&figure.title), &figure.svg, table(&headings, rows));
    format!("<h2>{title}</h2>\n{svg}<details><summary>The numbers</summary>\n{numbers}</details>\n")
}

fn estimate(estimate: Option<Estimate>) -> String {
    let Some(Estimate { mean, margin, .. }) = estimate else { return "none".into() };
    // Three significant digits of the mean.
    let places = if mean == 0.0 { 0 } else { (2.0 - mean.abs().log10().floor()) as usize };
    let margin = margin.map_or(String::new(), |margin| format!(" ± {margin:.places$}"));
    format!("{mean:.places$}{margin}")
}

fn failures(grid: &Grid, results: &Results) -> String {
    if results.failures().next().is_none() {
        return String::new();
    }
    let rows = results.failures().map(|(point, seed, cause)| {
        vec![grid.describe(&point.place), seed.to_string(), cause.into()]
    });
    let table = table(&["Point", "Seed", "Cause"].map(String::from), rows);
    format!("<div class=\"failed\"><p>These runs failed, and are in no mean.</p>\n{table}</div>\n")
}

fn seeds(results: &Results) -> String {
    let seeds = results.0.iter().take(1).flat_map(|sample| sample.point.settings.each_seed());
    seeds.map(|seed| seed.to_string()).collect::<Vec<_>>().join(", ")
}

fn shared_settings(results: &Results) -> String {
    let mut all = results.0.iter().filter_map(|it| serde_json::to_value(&it.point.settings).ok());
    let mut shared = all.next().and_then(|first| first.as_object().cloned()).unwrap_or_default();
    all.for_each(|other| shared.retain(|name, value| other[name] == *value));
    let rows = shared.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
        vec![name, value.as_str().map_or_else(|| value.to_string(), String::from)]
    });
    table(&[], rows)
}

fn table(headings: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let row = |tag: &str, cells: &[String]| {
        let cells = cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell)));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let head = if headings.is_empty() { String::new() } else { row("th", headings) };
    format!("<table>\n{head}{}</table>\n", rows.map(|cells| row("td", &cells)).collect::<String>())
}
