//! `omega apply`: submits job files.

use std::path::PathBuf;

use anyhow::Result;

use crate::{
    context::Context,
    output::lines,
    submission::{Files, Force},
    waiting::{self, Awaited, Outcome, Wait},
};

/// Create or update what job files or Kubernetes manifests declare, all or nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega apply -f web.yaml --wait
  omega apply -f jobs/ -f quota.yaml --dry-run
  ./make-jobs | omega apply -f -")]
pub(crate) struct Apply {
    /// A job file, a folder of them, or - for standard input. May be repeated
    #[arg(short, long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Change nothing; show what would change, and the likely placements and evictions
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    wait: Wait,
}

impl Apply {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let files = Files::read(&self.files, context)?.accept(self.force)?;
        let client = context.client()?;
        let applied = files.apply(&client, self.dry_run).await?;
        if !self.wait.wait {
            return context.output.show(&applied, lines(&applied));
        }
        context.output.preface(lines(&applied))?;
        let awaited = Awaited::all(&client, &applied).await?;
        let outcomes = waiting::outcomes(&client, &awaited, self.wait.timeout).await?;
        context.output.show(&outcomes, lines(&outcomes))?;
        Outcome::check(&outcomes)
    }
}
