//! A whole state as a file: a member's snapshot, a snapshot on its way to a member, or a backup.
//!
//! Its frames are a header, the state's chunks, and an empty one that shows nothing was cut off.

use std::{
    fs::File,
    io::{self, BufReader, Read, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use omega_cell::Cell;
use omega_proto::internal::{SnapshotHeader, StateChunk};
use parking_lot::Mutex;
use prost::Message;
use tempfile::NamedTempFile;

use super::{
    frames::{HEADER_BYTES, PREAMBLE_BYTES, Preamble},
    sync_folder,
};
use crate::{
    Error,
    core::{Point, State},
};

const MAGIC: &[u8; 8] = b"OMEGASNP";
/// A large file is synced as it is written, so that the log's syncs never wait behind all of it.
const SYNC_EVERY_BYTES: usize = 8 << 20;

/// The bytes of a state's file, in pieces.
pub(crate) fn encode_state(state: &State) -> impl Iterator<Item = Vec<u8>> + Send {
    let preamble = Preamble::new(MAGIC, 0);
    let header =
        SnapshotHeader { index: state.point.index, term: state.point.term }.encode_to_vec();
    let payloads = [header]
        .into_iter()
        .chain(state.cell.state_chunks().map(|chunk| chunk.encode_to_vec()))
        .chain([Vec::new()]);
    [preamble.encode()]
        .into_iter()
        .chain((1..).zip(payloads).map(move |(number, payload)| preamble.frame(number, &payload)))
}

/// Reads a state's file, and checks all of it.
pub(crate) fn read_state(path: &Path) -> Result<State, Error> {
    let mut file = BufReader::new(File::open(path).map_err(Error::file(path))?);
    let mut take = |length: usize| {
        let mut bytes = Vec::new();
        file.by_ref()
            .take(length as u64)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
            .map_err(Error::file(path))
    };
    let preamble = Preamble::decode(MAGIC, &take(PREAMBLE_BYTES)?, path)?;
    let mut next = |number| {
        let unsound = || {
            Error::damaged(path, format!("its part {number} is cut short or fails its checksum"))
        };
        let header = preamble
            .header(&take(HEADER_BYTES)?)
            .filter(|header| header.number == number)
            .ok_or_else(unsound)?;
        Some(take(header.length)?).filter(|payload| header.matches(payload)).ok_or_else(unsound)
    };
    let SnapshotHeader { index, term } =
        Message::decode(&next(1)?[..]).map_err(|error| Error::damaged(path, error))?;
    let mut cell = Cell::default();
    for number in 2.. {
        let payload = next(number)?;
        if payload.is_empty() {
            break;
        }
        let chunk =
            StateChunk::decode(&payload[..]).map_err(|error| Error::damaged(path, error))?;
        cell.load_state(chunk).map_err(|error| Error::damaged(path, error))?;
    }
    if !take(1)?.is_empty() {
        return Err(Error::damaged(path, "it goes on after its last part"));
    }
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
