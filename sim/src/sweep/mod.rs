//! `omega sim sweep`: runs a grid of settings over several seeds, and reports on it.

mod experiment;
mod figures;
mod folder;
mod grid;
mod html;
mod plot;
mod provenance;
mod results;
mod settings;
mod statistics;
mod tables;

use std::{collections::BTreeSet, fmt, num::NonZero, path::PathBuf};

use self::{experiment::Experiment, folder::Folder, provenance::Provenance, results::Results};
use crate::{Error, Lab};

/// Run an experiment's grid of settings, and write CSV, plots and an HTML report
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = "An experiment file:
  title: Conflicts against decision time
  preset: paper                # or `input: jobs.csv`
  seeds: 5                     # the default
  settings: {nodes: 200, horizon: 6h}   # any flag of `sim run`
  grid:                        # the first key is the x axis
    service_t_job: [100ms, 1s, 10s]
    commit: [incremental, atomic]")]
pub struct SweepArgs {
    /// The experiment, in YAML
    #[arg(value_name = "EXPERIMENT")]
    experiment: PathBuf,
    /// The folder to write to [default: the experiment's name and `-results`]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results that are in the folder
    #[arg(long)]
    force: bool,
    /// How many runs at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Check the experiment and its input, and run nothing
    #[arg(long)]
    dry_run: bool,
}

/// What a sweep did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Swept {
    /// The combinations of settings.
    pub points: usize,
    /// The runs, over all seeds.
    pub runs: usize,
    /// What was written, the report first. A dry run writes nothing.
    pub files: Vec<PathBuf>,
}

impl fmt::Display for Swept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { points, runs, files } = self;
        let verb = if files.is_empty() { "Would make" } else { "Made" };
        write!(f, "{verb} {runs} runs at {points} points.")?;
        files.iter().try_for_each(|file| write!(f, "\n  {}", file.display()))
    }
}

impl SweepArgs {
    /// Runs the experiment. If some runs fail, the others are written before that is reported.
    pub fn run(&self, lab: &Lab) -> Result<Swept, Error> {
        let experiment = Experiment::read(&self.experiment)?;
        let input = experiment.input()?;
        input.notes().iter().for_each(|note| eprintln!("note: {note}"));
        let points = experiment.grid.points(lab, &input)?;
        let warnings =
            BTreeSet::from_iter(points.iter().flat_map(|it| input.warnings(&it.settings)));
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let runs = points.iter().map(|point| point.settings.seeds as usize).sum();
        let mut swept = Swept { points: points.len(), runs, files: Vec::new() };
        if self.dry_run {
            return Ok(swept);
        }
        let provenance = Provenance::new(lab, &experiment, &input)?;
        let folder = Folder::claim(self.folder(), self.force)?;
        let results = Results::measure(lab, &input, points, self.threads);

        let figures = figures::draw(&experiment, &results);
        let report = html::report(&experiment, &provenance, &results, &figures);
        swept.files = folder.fill(report, tables::write(&experiment.grid, &results), &figures)?;
        match results.failures().next() {
            None => Ok(swept),
            Some((point, seed, cause)) => Err(Error::Failed(format!(
                "{} of {runs} runs failed, and {} has the rest; the first was seed {seed} with {}: \
                 {cause}",
                results.failures().count(),
                self.folder().display(),
                experiment.grid.describe(&point.place),
            ))),
        }
    }

    fn folder(&self) -> PathBuf {
        let name = self.experiment.file_stem().unwrap_or_default().to_string_lossy();
        self.out.clone().unwrap_or_else(|| format!("{name}-results").into())
    }
}
