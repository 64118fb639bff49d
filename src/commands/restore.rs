//! `omega restore`: makes a cell from a backup.

use std::path::PathBuf;

use anyhow::Result;

use crate::{context::Context, output::Json, views::layout::Layout};

/// Write the folders of a cell from a backup. It starts paused
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega restore monday.backup cell --keys old-cell/member-1
  omega restore monday.backup cell --members 10.0.0.4:7400

Then run `omega server` on each member's folder, and `omega resume`.")]
pub(crate) struct Restore {
    /// A file that `omega backup` wrote
    backup: PathBuf,
    /// A new or empty folder
    dir: PathBuf,
    /// Where each member will be reached [default: where they were]
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',')]
    members: Option<Vec<String>>,
    /// Take the keys from an old member's folder, so that old config files keep working
    #[arg(long, value_name = "MEMBER_DIR")]
    keys: Option<PathBuf>,
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (members, keys) = (self.members.as_deref(), self.keys.as_deref());
        let revision = omega_store::restore(&self.backup, &self.dir, members, keys)?;
        let layout = Layout::read(&self.dir)?;
        let mut json = layout.json();
        json["revision"] = revision.into();
        let text = format_args!(
            "Restored revision {revision} into {}. To run it:\n{layout}\n\
             It stays paused until `omega resume`.",
            self.dir.display()
        );
        context.output.show(&json, text)
    }
}
