//! `omega init`: writes the folders and credentials of a new cell.

use std::path::PathBuf;

use anyhow::Result;

use crate::{context::Context, layout::Layout};

/// Write the member folders, certificates and tokens of a new cell
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  omega init cell --members 10.0.0.1:7400,10.0.0.2:7400,10.0.0.3:7400

Then copy each member's folder to its machine, and run `omega server` on it.")]
pub(crate) struct Init {
    /// A new or empty folder
    dir: PathBuf,
    /// Where each member will be reached. Three survive the loss of one, and five of two
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true)]
    members: Vec<String>,
}

impl Init {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        omega_store::init(&self.dir, &self.members)?;
        let layout = Layout::read(&self.dir)?;
        let text = format_args!("Made a cell in {}. To run it:\n{layout}", self.dir.display());
        context.output.show(&layout, text)
    }
}
