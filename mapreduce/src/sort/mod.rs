//! Sorts any number of lines in bounded memory: by partition, then by key, then by the whole line.
//!
//! That order is total, so the result depends on neither the splits nor the spills. Every line
//! here includes its newline.

mod buffer;
mod merge;
mod order;

use std::io::{self, BufRead, Read};

use self::buffer::Buffer;
pub(crate) use self::merge::{Merger, Run};
use crate::error::Context;
use crate::limits::MAX_LINE_BYTES;
use crate::{Attempt, Error};

/// Takes lines in any order, and spills them to disk as sorted runs whenever its budget is spent.
pub(crate) struct Sorter<'a> {
    attempt: &'a Attempt,
    buffer: Buffer,
    merger: Merger<'a>,
}

impl<'a> Sorter<'a> {
    pub(crate) fn new(attempt: &'a Attempt, partitions: u32) -> Self {
        Self { attempt, buffer: Buffer::new(partitions), merger: Merger::new(attempt, partitions) }
    }

    /// Takes every line of `source`, and returns their number.
    pub(crate) fn read_from(&mut self, source: &mut impl BufRead) -> Result<u64, Error> {
        let mut lines = 0;
        loop {
            let mut one_line = source.take(MAX_LINE_BYTES as u64 + 1);
            match self.buffer.read_line(&mut one_line).cannot(|| "read from the map program")? {
                0 => return Ok(lines),
                1..=MAX_LINE_BYTES => lines += 1,
                _ => return Err(Error::LineTooLong),
            }
            if self.buffer.used_bytes() >= self.attempt.sort_budget_bytes as usize {
                self.spill().cannot(|| format!("sort in {}", self.attempt.scratch.display()))?;
            }
        }
    }

    /// Passes each line to `emit` in order, with its partition.
    pub(crate) fn finish(
        mut self,
        mut emit: impl FnMut(u32, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.merger.is_empty() {
            return self.buffer.take().sorted(emit);
        }
        self.spill()?;
        self.merger.finish(&mut emit)
    }

    fn spill(&mut self) -> io::Result<()> {
        // The buffer is freed before the merger runs, so that the two share one budget.
        let buffer = self.buffer.take();
        let run =
            Run::spill(&self.attempt.scratch, |file| buffer.sorted(|_, line| file.push(line)))?;
        self.merger.add(run)
    }
}
