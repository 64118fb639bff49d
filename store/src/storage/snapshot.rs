//! A whole state as a file: a member's snapshot, a snapshot on its way to a member, or a backup.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use omega_cell::Cell;
use omega_proto::internal::SnapshotHeader;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::sync_folder;
use crate::{
    Error,
    core::{Point, State},
};

/// A large file is synced as it is written, so that the log's syncs never wait behind all of it.
const SYNC_EVERY_BYTES: usize = 8 << 20;

/// The bytes of a state's file, in pieces.
pub(crate) fn encode_state(state: &State) -> impl Iterator<Item = Vec<u8>> + Send {
    let Point { index, term } = state.point;
    state.cell.encode_file(SnapshotHeader { index, term }, rand::random())
}

/// Reads a state's file, and checks all of it.
pub(crate) fn read_state(path: &Path) -> Result<State, Error> {
    let file = BufReader::new(File::open(path).map_err(Error::file(path))?);
    let (SnapshotHeader { index, term }, cell) =
        Cell::decode_file(file).map_err(Error::bad_file(path))?;
    Ok(State { point: Point { index, term }, cell })
}

/// A member's one snapshot. It is only ever replaced, whole, by a later one.
pub(crate) struct SnapshotFile {
    folder: PathBuf,
    index: Mutex<u64>,
    bytes: AtomicUsize,
}

impl SnapshotFile {
    pub(super) fn new(folder: &Path, index: u64) -> Self {
        Self { folder: folder.into(), index: Mutex::new(index), bytes: AtomicUsize::new(0) }
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder.join("snapshot")
    }

    /// The size of the last one written.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn save(&self, state: &State) -> io::Result<()> {
        self.adopt(self.draft(encode_state(state))?, state.point.index)
    }

    /// Writes a durable file beside the snapshot. It is removed unless it is adopted.
    pub(crate) fn draft(
        &self,
        pieces: impl Iterator<Item = impl AsRef<[u8]>>,
    ) -> io::Result<NamedTempFile> {
        let (mut draft, mut unsynced) = (NamedTempFile::new_in(&self.folder)?, 0);
        for piece in pieces {
            draft.write_all(piece.as_ref())?;
            unsynced += piece.as_ref().len();
            if unsynced >= SYNC_EVERY_BYTES {
                draft.as_file().sync_data()?;
                unsynced = 0;
            }
        }
        draft.as_file().sync_all()?;
        Ok(draft)
    }

    /// Makes a draft the snapshot, unless that is already a later one.
    pub(crate) fn adopt(&self, draft: NamedTempFile, index: u64) -> io::Result<()> {
        let mut saved = self.index.lock();
        if index >= *saved {
            self.bytes.store(draft.as_file().metadata()?.len() as usize, Ordering::Relaxed);
            draft.persist(self.path())?;
            *saved = index;
        }
        sync_folder(&self.folder)
    }
}
