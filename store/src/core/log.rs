//! The Raft log since the last snapshot. It is all in memory; the disk is read only at a start.

use std::{collections::VecDeque, io};

use raft::{
    GetEntriesContext, RaftState, StorageError,
    eraftpb::{Entry, HardState, Snapshot},
};

use super::{State, membership};

/// What an entry costs beyond its data.
const ENTRY_OVERHEAD_BYTES: usize = 128;

/// A place in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// The entry's index.
    pub index: u64,
    /// The entry's term.
    pub term: u64,
}

/// One write to the log, which is stored whole or not at all.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// Forget all entries: the log goes on from this snapshot.
    pub reset: Option<Point>,
    /// Entries, which replace any from the same index on.
    pub entries: Vec<Entry>,
    /// The term, the vote and the commit index.
    pub hard: HardState,
}

/// Where the log is kept.
pub trait Disk {
    /// Makes sure that this many more bytes of entries can be written, and some small batches
    /// after them. A failure has no effect, so a full disk need not stop the member.
    fn reserve(&mut self, bytes: usize) -> io::Result<()>;

    /// Answers once the batch would survive a loss of power.
    fn write(&mut self, batch: &Batch) -> io::Result<()>;

    /// The entries up to this index are in a durable snapshot, and may be dropped.
    fn discard_through(&mut self, index: u64) -> io::Result<()>;
}

/// The entries after some point, and the latest state that they have been applied to.
#[derive(Default)]
pub struct Log {
    start: Point,
    entries: VecDeque<Entry>,
    bytes: usize,
    pub(super) hard: HardState,
    /// What a member that is too far behind is sent.
    pub(super) applied: State,
}

pub(super) fn weight(entry: &Entry) -> usize {
    entry.data.len() + entry.context.len() + ENTRY_OVERHEAD_BYTES
}

impl Log {
    /// Adds a batch that has been written, or that is being read back.
    pub fn add(&mut self, batch: Batch) -> Result<(), String> {
        if let Some(point) = batch.reset {
            self.reset(point);
        }
        if let Some(first) = batch.entries.first().map(|entry| entry.index) {
            if first <= self.start.index || self.last() == Point::default() {
                // The batches before it have been discarded. The snapshot will supply the term.
                self.reset(Point { index: first.saturating_sub(1), term: 0 });
            } else if first > self.last().index + 1 {
                return Err(format!("entry {first} follows entry {}", self.last().index));
            }
            let kept = (first - self.start.index - 1) as usize;
            self.bytes -= self.entries.drain(kept..).map(|entry| weight(&entry)).sum::<usize>();
        }
        self.bytes += batch.entries.iter().map(weight).sum::<usize>();
        self.entries.extend(batch.entries);
        self.hard = batch.hard;
        Ok(())
    }

    /// Joins a log that was read back to the snapshot beside it. Answers whether the snapshot
    /// supersedes all of it, as one that arrived just before a crash does.
    pub(super) fn rest_on(&mut self, snapshot: State) -> Result<bool, String> {
        let point = snapshot.point;
        if self.start.index > point.index {
            return Err(format!(
                "the log starts after entry {}, but the snapshot ends at {}",
                self.start.index, point.index
            ));
        }
        if self.hard.commit > self.last().index.max(point.index) {
            return Err(format!(
                "entry {} was committed, but the log ends at {}",
                self.hard.commit,
                self.last().index
            ));
        }
        let superseded = self.start.index < point.index
            && self.entry(point.index).is_none_or(|entry| entry.term != point.term);
        if superseded {
            self.reset(point);
        }
        self.compact(point.index, 0);
        self.start = point;
        if self.hard.term < point.term {
            (self.hard.term, self.hard.vote) = (point.term, 0);
        }
        self.hard.commit = self.hard.commit.max(point.index);
        self.applied = snapshot;
        Ok(superseded)
    }

    fn reset(&mut self, point: Point) {
        (self.start, self.bytes) = (point, 0);
        self.entries.clear();
    }

    /// Drops entries up to `index`, but keeps the last `kept_bytes` of them for members that lag.
    pub(super) fn compact(&mut self, index: u64, kept_bytes: usize) {
        let mut old: usize =
            self.entries.iter().take_while(|entry| entry.index <= index).map(weight).sum();
        while old > kept_bytes
            && let Some(entry) = self.entries.pop_front()
        {
            self.start = Point { index: entry.index, term: entry.term };
            old -= weight(&entry);
            self.bytes -= weight(&entry);
        }
    }

    fn entry(&self, index: u64) -> Option<&Entry> {
        self.entries.get(index.checked_sub(self.start.index + 1)? as usize)
    }

    fn last(&self) -> Point {
        self.entries
            .back()
            .map_or(self.start, |entry| Point { index: entry.index, term: entry.term })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl raft::Storage for Log {
    fn initial_state(&self) -> raft::Result<RaftState> {
        Ok(RaftState::new(self.hard.clone(), membership::configuration(&self.applied.cell)))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<Entry>> {
        if low <= self.start.index {
            return Err(StorageError::Compacted.into());
        }
        let (limit, mut size) = (max_size.into().unwrap_or(u64::MAX), 0);
        let mut entries = Vec::new();
        for index in low..high {
            let entry = self.entry(index).ok_or(StorageError::Unavailable)?;
            size += u64::from(protobuf::Message::compute_size(entry));
            if size > limit && !entries.is_empty() {
                break;
            }
            entries.push(entry.clone());
        }
        Ok(entries)
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        match self.entry(index) {
            Some(entry) => Ok(entry.term),
            None if index == self.start.index => Ok(self.start.term),
            None if index < self.start.index => Err(StorageError::Compacted.into()),
            None => Err(StorageError::Unavailable.into()),
        }
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.start.index + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last().index)
    }

    /// Holds no data: the state travels beside the message, in chunks.
    fn snapshot(&self, at_least: u64, to: u64) -> raft::Result<Snapshot> {
        let (point, configuration) =
            (self.applied.point, membership::configuration(&self.applied.cell));
        let known = configuration.voters.contains(&to) || configuration.learners.contains(&to);
        if !known || point.index < at_least.max(self.start.index) {
            return Err(StorageError::SnapshotTemporarilyUnavailable.into());
        }
        let mut snapshot = Snapshot::default();
        let metadata = snapshot.mut_metadata();
        (metadata.index, metadata.term) = (point.index, point.term);
        metadata.set_conf_state(configuration);
        Ok(snapshot)
    }
}
