//! Sorts the lines that fit in memory. They share one allocation, and only their entries move.

use std::io::{self, BufRead, Read};

use super::order::Rank;
use crate::Error;
use crate::error::Context;
use crate::limits::MAX_LINE_BYTES;

pub(super) struct Buffer {
    partitions: u32,
    text: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    rank: Rank,
    start: u32,
    bytes: u32,
}

impl Entry {
    fn line<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start as usize..][..self.bytes as usize]
    }
}

impl Buffer {
    /// Takes lines until the budget is spent or `source` ends. The program in `role` wrote them.
    pub(super) fn fill(
        role: &'static str,
        source: &mut impl BufRead,
        partitions: u32,
        budget_bytes: u32,
    ) -> Result<Self, Error> {
        let mut buffer = Self { partitions, text: Vec::new(), entries: Vec::new() };
        loop {
            let mut one_line = source.take(MAX_LINE_BYTES as u64 + 1);
            let bytes = buffer
                .read_line(&mut one_line)
                .cannot(|| format!("read from the {role} program"))?;
            if bytes > MAX_LINE_BYTES {
                return Err(Error::LineTooLong(role));
            }
            if bytes == 0 || buffer.used_bytes() >= budget_bytes as usize {
                return Ok(buffer);
            }
        }
    }

    /// Takes one line from `source` and returns its length, which is 0 at the end.
    fn read_line(&mut self, source: &mut impl BufRead) -> io::Result<usize> {
        let start = self.text.len();
        if source.read_until(b'\n', &mut self.text)? == 0 {
            return Ok(0);
        }
        if self.text.last() != Some(&b'\n') {
            self.text.push(b'\n');
        }
        let line = &self.text[start..];
        let rank = Rank::of(line, self.partitions);
        self.entries.push(Entry { rank, start: start as u32, bytes: line.len() as u32 });
        Ok(line.len())
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.text.len() + size_of_val(self.entries.as_slice())
    }

    pub(super) fn lines(&self) -> u64 {
        self.entries.len() as u64
    }

    /// Passes each line to `emit` in order, with its partition.
    pub(super) fn sorted(
        self,
        mut emit: impl FnMut(u32, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { text, mut entries, .. } = self;
        entries.sort_unstable_by(|a, b| a.rank.compare(b.rank, || (a.line(&text), b.line(&text))));
        entries.iter().try_for_each(|entry| emit(entry.rank.partition, entry.line(&text)))
    }
}
