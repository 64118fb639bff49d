//! `omega restore`: makes a cell from a backup.

use std::path::PathBuf;

use anyhow::Result;

use crate::{
    context::Context,
    layout::Layout,
    output::{Json, warn},
};

/// Write the folders of a cell from a backup. It starts paused
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega restore monday.backup cell --keys old-cell/member-1
  omega restore monday.backup cell --members 10.0.0.4:7400 --keys secrets.key

Then run `omega server` on each member's folder, and `omega resume`.")]
pub(crate) struct Restore {
    /// A file that `omega backup` wrote
    backup: PathBuf,
    /// A new or empty folder
    dir: PathBuf,
    /// Where each member will be reached [default: where they were]
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',')]
    members: Option<Vec<String>>,
    /// An old member's folder, so that secrets and old config files keep working; or a copy of its
    /// secrets.key, so that secrets do
    #[arg(long, value_name = "MEMBER_DIR|FILE")]
    keys: Option<PathBuf>,
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (members, keys) = (self.members.as_deref(), self.keys.as_deref());
        let omega_store::Restored { revision, unreadable_secrets, .. } =
            omega_store::restore(&self.backup, &self.dir, members, keys)?;
        if !unreadable_secrets.is_empty() {
            warn(format_args!(
                "without their key these secrets cannot be read, and no task that needs one starts: {}; \
                 restore again with --keys, or apply them again",
                unreadable_secrets.join(", ")
            ));
        }
        let layout = Layout::read(&self.dir)?;
        let mut json = layout.json();
        json["revision"] = revision.into();
        json["unreadable_secrets"] = unreadable_secrets.into();
        let text = format_args!(
            "Restored revision {revision} into {}. To run it:\n{layout}\n\
             It stays paused until `omega resume`.",
            self.dir.display()
        );
        context.output.show(&json, text)
    }
}
