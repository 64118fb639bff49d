//! Merges any number of sorted runs, never reading more of them at once than the budget allows.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::mem;
use std::path::Path;

use super::order::Rank;
use crate::Attempt;
use crate::limits::CHUNK_BYTES;

/// Sorted lines that have not been read yet. A run holds no buffer until it is merged.
pub(crate) struct Run<'a> {
    source: Box<dyn Read + Send + 'a>,
    longest_line_bytes: usize,
}

impl<'a> Run<'a> {
    pub(crate) fn new(source: impl Read + Send + 'a, longest_line_bytes: usize) -> Self {
        Self { source: Box::new(source), longest_line_bytes }
    }

    /// Keeps what `fill` writes in a file with no name, which even a killed task cannot leak.
    pub(super) fn spill(
        scratch: &Path,
        fill: impl FnOnce(&mut Spill) -> io::Result<()>,
    ) -> io::Result<Self> {
        let file = BufWriter::with_capacity(CHUNK_BYTES, tempfile::tempfile_in(scratch)?);
        let mut spill = Spill { file, longest_line_bytes: 0 };
        fill(&mut spill)?;
        let mut file = spill.file.into_inner()?;
        file.rewind()?;
        Ok(Self::new(file, spill.longest_line_bytes))
    }

    /// The most memory that reading this run takes.
    fn cost_bytes(&self) -> usize {
        CHUNK_BYTES + self.longest_line_bytes
    }
}

/// A run that is being written.
pub(super) struct Spill {
    file: BufWriter<File>,
    longest_line_bytes: usize,
}

impl Spill {
    pub(super) fn push(&mut self, line: &[u8]) -> io::Result<()> {
        self.longest_line_bytes = self.longest_line_bytes.max(line.len());
        self.file.write_all(line)
    }
}

/// Collects runs in tiers. A full tier is merged into one run of the next, so both the runs that
/// are held and the passes over a line grow with the logarithm of the number of runs.
pub(crate) struct Merger<'a> {
    attempt: &'a Attempt,
    partitions: u32,
    tiers: Vec<Vec<Run<'a>>>,
}

impl<'a> Merger<'a> {
    pub(crate) fn new(attempt: &'a Attempt, partitions: u32) -> Self {
        Self { attempt, partitions, tiers: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tiers.is_empty()
    }

    pub(crate) fn add(&mut self, mut run: Run<'a>) -> io::Result<()> {
        for tier in 0..self.tiers.len() {
            if self.has_room(&self.tiers[tier], &run) {
                self.tiers[tier].push(run);
                return Ok(());
            }
            let full = mem::replace(&mut self.tiers[tier], vec![run]);
            run = self.merge_to_disk(full)?;
        }
        self.tiers.push(vec![run]);
        Ok(())
    }

    /// Passes each line of every run to `emit` in order, with its partition.
    pub(crate) fn finish(
        mut self,
        emit: impl FnMut(u32, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut group = Vec::new();
        for run in mem::take(&mut self.tiers).into_iter().flatten() {
            if !self.has_room(&group, &run) {
                group = vec![self.merge_to_disk(group)?];
            }
            group.push(run);
        }
        self.merge(group, emit)
    }

    /// Any two runs may be merged, whatever they cost: with fewer there would be no progress.
    fn has_room(&self, group: &[Run], run: &Run) -> bool {
        let cost_bytes: usize = group.iter().chain([run]).map(Run::cost_bytes).sum();
        group.len() < 2 || cost_bytes <= self.attempt.sort_budget_bytes as usize
    }

    fn merge_to_disk(&self, group: Vec<Run>) -> io::Result<Run<'a>> {
        Run::spill(&self.attempt.scratch, |file| self.merge(group, |_, line| file.push(line)))
    }

    fn merge(
        &self,
        group: Vec<Run>,
        mut emit: impl FnMut(u32, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut cursors = BinaryHeap::with_capacity(group.len());
        for run in group {
            let mut cursor = Box::new(Cursor::new(run));
            if cursor.advance(self.partitions)? {
                cursors.push(cursor);
            }
        }
        while let Some(mut first) = cursors.peek_mut() {
            emit(first.rank.partition, &first.line)?;
            if !first.advance(self.partitions)? {
                PeekMut::pop(first);
            }
        }
        Ok(())
    }
}

/// A run's next line. The cursor with the earliest line is the greatest, and so tops the heap.
struct Cursor<'a> {
    rank: Rank,
    line: Vec<u8>,
    rest: BufReader<Box<dyn Read + Send + 'a>>,
}

impl<'a> Cursor<'a> {
    fn new(run: Run<'a>) -> Self {
        Self {
            rank: Rank::default(),
            line: Vec::with_capacity(run.longest_line_bytes),
            rest: BufReader::with_capacity(CHUNK_BYTES, run.source),
        }
    }

    /// Moves to the next line, if there is one.
    fn advance(&mut self, partitions: u32) -> io::Result<bool> {
        self.line.clear();
        self.rest.read_until(b'\n', &mut self.line)?;
        self.rank = Rank::of(&self.line, partitions);
        match self.line.last() {
            None => Ok(false),
            Some(b'\n') => Ok(true),
            Some(_) => Err(io::Error::other("the shuffle data ends in the middle of a line")),
        }
    }
}

impl Ord for Cursor<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.compare(other.rank, || (&self.line, &other.line)).reverse()
    }
}

impl PartialOrd for Cursor<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor<'_> {}
