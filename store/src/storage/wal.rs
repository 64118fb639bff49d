//! The log on disk: numbered segments, with one frame and one sync for each batch.
//!
//! It tells a torn last write, which it repairs, from damage, which it refuses. `raft-engine` does
//! not: it cuts its newest file at the first bad record, acknowledged entries and all.

use std::{
    collections::VecDeque,
    fs, io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use prost::Message;
use raft::eraftpb::{Entry, EntryType, HardState};

use super::segment::Segment;
use crate::{
    Error,
    core::{Batch, Disk, Log, Point},
};

/// A segment is closed once it is this large. The log is discarded a segment at a time.
const SEGMENT_BYTES: u64 = 4 << 20;
/// Kept free for votes and other small batches, which a member on a full disk still writes.
const SLACK_BYTES: usize = 64 << 10;

/// A frame's payload.
#[derive(Clone, PartialEq, Message)]
struct Frame {
    #[prost(uint64, tag = "1")]
    term: u64,
    #[prost(uint64, tag = "2")]
    vote: u64,
    #[prost(uint64, tag = "3")]
    commit: u64,
    /// The snapshot that replaces all earlier entries, if the index is not 0.
    #[prost(uint64, tag = "4")]
    reset_index: u64,
    #[prost(uint64, tag = "5")]
    reset_term: u64,
    #[prost(message, repeated, tag = "6")]
    entries: Vec<StoredEntry>,
    /// Closes a segment, so that the loss of the next one shows. It holds nothing else.
    #[prost(bool, tag = "7")]
    continued: bool,
}

#[derive(Clone, PartialEq, Message)]
struct StoredEntry {
    #[prost(uint64, tag = "1")]
    index: u64,
    #[prost(uint64, tag = "2")]
    term: u64,
    #[prost(bool, tag = "3")]
    changes_members: bool,
    #[prost(bytes = "bytes", tag = "4")]
    data: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    context: Bytes,
}

impl From<&Batch> for Frame {
    fn from(batch: &Batch) -> Self {
        let (HardState { term, vote, commit, .. }, reset) =
            (batch.hard.clone(), batch.reset.unwrap_or_default());
        let stored = |entry: &Entry| StoredEntry {
            index: entry.index,
            term: entry.term,
            changes_members: entry.entry_type == EntryType::EntryConfChange,
            data: entry.data.clone(),
            context: entry.context.clone(),
        };
        let entries = batch.entries.iter().map(stored).collect();
        Self {
            term,
            vote,
            commit,
            reset_index: reset.index,
            reset_term: reset.term,
            entries,
            continued: false,
        }
    }
}

impl From<Frame> for Batch {
    fn from(Frame { term, vote, commit, reset_index, reset_term, entries, .. }: Frame) -> Self {
        let entry = |StoredEntry { index, term, changes_members, data, context }| {
            let entry_type =
                if changes_members { EntryType::EntryConfChange } else { EntryType::EntryNormal };
            Entry { index, term, entry_type, data, context, ..Default::default() }
        };
        Self {
            reset: (reset_index > 0).then_some(Point { index: reset_index, term: reset_term }),
            entries: entries.into_iter().map(entry).collect(),
            hard: HardState { term, vote, commit, ..Default::default() },
        }
    }
}

pub(crate) struct Wal {
    folder: PathBuf,
    owner: u32,
    open: Segment,
    /// Each segment's number and the highest index in it, oldest first. The last is the open one.
    segments: VecDeque<(u64, u64)>,
    /// Until the open segment has a batch, the latest hard state is in the one before.
    open_has_batch: bool,
}

fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:012}.wal"))
}

impl Wal {
    /// Makes an empty log. A member whose log is missing has therefore lost it.
    pub(super) fn create(folder: &Path, owner: u32) -> io::Result<()> {
        fs::create_dir(folder)?;
        Segment::create(&segment_path(folder, 1), owner, SLACK_BYTES).map(drop)
    }

    /// Reads the log back, and repairs a torn last write.
    pub(super) fn open(folder: &Path, owner: u32) -> Result<(Self, Log), Error> {
        let numbers = list_segments(folder)?;
        let (mut log, mut segments) = (Log::default(), VecDeque::new());
        let mut number =
            *numbers.first().ok_or_else(|| Error::damaged(folder, "it holds no log"))?;
        loop {
            let path = segment_path(folder, number);
            if !numbers.contains(&number) {
                return Err(Error::damaged(&path, "it is missing"));
            }
            let (mut open, payloads, torn) = Segment::open(&path, owner)?;
            let (open_has_batch, mut highest, mut continued) = (!payloads.is_empty(), 0, false);
            for payload in payloads {
                let frame = Frame::decode(Bytes::from(payload))
                    .map_err(|error| Error::damaged(&path, error))?;
                (continued, highest) = (
                    frame.continued,
                    frame.entries.last().map_or(highest, |entry| entry.index.max(highest)),
                );
                if !continued {
                    log.add(frame.into()).map_err(|problem| Error::damaged(&path, problem))?;
                }
            }
            segments.push_back((number, highest));
            if continued {
                number += 1;
                continue;
            }
            // A crash can leave the next segment made but not yet linked. It is then empty.
            for later in numbers
                .iter()
                .filter(|&&later| later > number)
                .map(|&later| segment_path(folder, later))
            {
                if !Segment::open(&later, owner)?.1.is_empty() {
                    return Err(Error::damaged(
                        &path,
                        "it ends early, and a later segment goes on",
                    ));
                }
                fs::remove_file(&later).map_err(Error::file(&later))?;
            }
            if torn {
                tracing::warn!(
                    "{} ends in a torn write, which was never acknowledged; dropping it",
                    path.display()
                );
            }
            open.repair(torn).map_err(Error::file(&path))?;
            return Ok((
                Self { folder: folder.into(), owner, open, segments, open_has_batch },
                log,
            ));
        }
    }

    fn start_segment(&mut self, room: usize) -> io::Result<Segment> {
        let number = self.segments.back().map_or(1, |&(number, _)| number + 1);
        Segment::create(&segment_path(&self.folder, number), self.owner, room)
    }
}

/// Also removes what a crash left of a segment in the making.
fn list_segments(folder: &Path) -> Result<Vec<u64>, Error> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| Error::damaged(folder, error))? {
        let entry = entry.map_err(Error::file(folder))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        numbers.extend(name.strip_suffix(".wal").and_then(|number| number.parse::<u64>().ok()));
        if name.starts_with(".tmp") {
            fs::remove_file(entry.path()).map_err(Error::file(folder))?;
        }
    }
    numbers.sort_unstable();
    Ok(numbers)
}

impl Disk for Wal {
    fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        self.open.reserve(bytes + SLACK_BYTES)
    }

    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let payload = Frame::from(batch).encode_to_vec();
        // If there is no room for a new segment, the open one still has what was reserved.
        if self.open.end >= SEGMENT_BYTES
            && let Ok(next) = self.start_segment(payload.len() + SLACK_BYTES)
        {
            self.open.append(&Frame { continued: true, ..Default::default() }.encode_to_vec())?;
            self.segments.extend(self.segments.back().map(|&(number, _)| (number + 1, 0)));
            self.open = next;
        }
        self.open.append(&payload)?;
        self.open_has_batch = true;
        if let (Some((_, highest)), Some(entry)) = (self.segments.back_mut(), batch.entries.last())
        {
            *highest = entry.index.max(*highest);
        }
        Ok(())
    }

    fn discard_through(&mut self, index: u64) -> io::Result<()> {
        while self.open_has_batch && self.segments.len() > 1 && self.segments[0].1 <= index {
            fs::remove_file(segment_path(&self.folder, self.segments[0].0))?;
            // Were a later removal to survive a crash and this one not, the log would have a hole.
            super::sync_folder(&self.folder)?;
            self.segments.pop_front();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
