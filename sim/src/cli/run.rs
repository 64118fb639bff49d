//! `sim run`: one configuration over some seeds, as tables or as JSON.

use std::path::PathBuf;

use serde_json::json;

use super::{Output, print, tables};
use crate::{Error, Input, Lab, Settings, workload::Preset};

const EXAMPLES: &str = "\
Examples:
  omega sim run --service-t-job 10s --placement random --alternates 0 --seeds 5
  omega sim run LOG.swf --backfill easy
  omega sim run --from cell.backup more-jobs.yaml --add-nodes 20";

/// Run jobs through schedulers, and measure conflicts, waits and packing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    /// A job list, an SWF log, Google's or Alibaba's trace, or job files
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Generate the jobs, anew for each seed [default: paper, if there is no file or backup]
    #[arg(long, conflicts_with = "files")]
    preset: Option<Preset>,
    /// Start from the cell that `omega backup` saved
    #[arg(long, value_name = "BACKUP")]
    from: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl RunArgs {
    pub(super) fn run(&self, lab: &Lab, output: Output) -> Result<(), Error> {
        let input = self.input()?;
        input.notes().iter().for_each(|note| eprintln!("note: {note}"));
        let warnings = input.warnings(&lab.in_force(&input, &self.settings)?);
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let report = lab.run(&input, &self.settings)?;
        let outcomes = report.seeds.first().filter(|_| input.is_what_if()).map(|it| &it.outcomes);
        if output == Output::Text {
            return print(tables::report(&report, outcomes.map_or(&[], Vec::as_slice)));
        }
        let mut json = json!(report);
        json["notes"] = json!(input.notes());
        json["warnings"] = json!(warnings);
        if let Some(outcomes) = outcomes {
            json["outcomes"] = json!(outcomes);
        }
        print(format_args!("{json:#}"))
    }

    fn input(&self) -> Result<Input, Error> {
        let is_bare = self.files.is_empty() && self.from.is_none();
        let input = match self.preset.or(is_bare.then_some(Preset::Paper)) {
            Some(preset) => Input::preset(preset),
            None => Input::read(&self.files)?,
        };
        match &self.from {
            Some(backup) => input.starting_from(backup),
            None => Ok(input),
        }
    }
}
