//! What a member keeps on disk.

mod folder;
mod segment;
mod snapshot;
mod wal;

use std::{fs::File, io, path::Path};

pub(crate) use folder::{Folder, Identity, Keys, Stored, write_folder};
pub(crate) use snapshot::{SnapshotFile, encode_state, read_state};
pub(crate) use wal::Wal;

/// Makes the names in a folder durable.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
