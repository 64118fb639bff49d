//! `omega backup`: saves the cell to a file.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result};
use omega_cell::show_bytes;
use omega_client::{Client, Error};
use omega_proto::v1::BackupRequest;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{context::Context, exit::Exit, signals};

/// Save the cell, as of one revision, to a file
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  omega backup monday.backup

The file appears only once it is whole and checked, and only its owner can read it.")]
pub(crate) struct Backup {
    /// The file to write
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Backup {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, stop) = (context.client()?, signals::stop_requested()?);
        let name = self.file.display().to_string();
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        if !folder.is_dir() || self.file.is_dir() {
            let advice = "name a file in a folder that exists";
            return Err(Exit::Usage.because(format_args!("cannot write {name}; {advice}")));
        }
        if self.file.exists() && !self.force {
            return Err(Exit::Usage.because(format_args!(
                "{name} exists; name a new file, or replace it with --force"
            )));
        }
        let mut draft =
            NamedTempFile::new_in(folder).with_context(|| format!("cannot write {name}"))?;

        let downloaded = stop.run_until_cancelled(download(&client, draft.as_file_mut())).await;
        let bytes = downloaded.context("interrupted; no backup was written")??;
        let revision = omega_store::check_backup(draft.path()).map_err(|error| {
            Exit::Failed.because(format_args!("the backup did not arrive whole: {error}"))
        })?;
        (draft.persist(&self.file).map_err(|failure| failure.error))
            .and_then(|_| File::open(folder)?.sync_all())
            .with_context(|| format!("cannot write {name}"))?;

        let json = json!({"file": name, "revision": revision, "size_bytes": bytes});
        let text = format_args!("Saved revision {revision} to {name} ({}B)", show_bytes(bytes));
        context.output.show(&json, text)
    }
}

/// Returns the number of bytes.
async fn download(client: &Client, file: &mut File) -> Result<u64> {
    let mut stream = client.backup(BackupRequest {}).await?;
    let mut bytes = 0;
    while let Some(piece) = stream.message().await.map_err(Error::from)? {
        file.write_all(&piece.data).context("cannot write the backup")?;
        bytes += piece.data.len() as u64;
    }
    file.sync_all().context("cannot write the backup")?;
    Ok(bytes)
}
