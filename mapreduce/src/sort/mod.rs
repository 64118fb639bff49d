//! Sorts any number of lines in bounded memory: by partition, then by key, then by the whole line.
//!
//! That order is total, so the result depends on neither the splits nor the spills. Every line
//! here includes its newline.

mod buffer;
mod combine;
mod merge;
mod order;

use std::io::{self, BufRead};

use self::buffer::Buffer;
pub(crate) use self::combine::combine;
pub(crate) use self::merge::{Merger, Run};
use crate::error::Context;
use crate::{Attempt, Error};

/// Lines that were taken in any order, and spilled as a sorted run whenever the budget was spent.
pub(crate) struct Sorter<'a> {
    attempt: &'a Attempt,
    last: Buffer,
    merger: Merger<'a>,
    pub(crate) lines: u64,
}

impl<'a> Sorter<'a> {
    /// Takes every line of `source`, which the program in `role` wrote.
    pub(crate) fn read(
        role: &'static str,
        source: &mut impl BufRead,
        partitions: u32,
        attempt: &'a Attempt,
    ) -> Result<Self, Error> {
        let mut merger = Merger::new(attempt, partitions);
        let mut lines = 0;
        loop {
            let buffer = Buffer::fill(role, source, partitions, attempt.sort_budget_bytes)?;
            lines += buffer.lines();
            if buffer.used_bytes() < attempt.sort_budget_bytes as usize || buffer.lines() == 0 {
                return Ok(Self { attempt, last: buffer, merger, lines });
            }
            spill(buffer, &mut merger, attempt)
                .cannot(|| format!("sort in {}", attempt.scratch.display()))?;
        }
    }

    /// Passes each line to `emit` in order, with its partition.
    pub(crate) fn finish(
        mut self,
        emit: impl FnMut(u32, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.merger.is_empty() {
            return self.last.sorted(emit);
        }
        spill(self.last, &mut self.merger, self.attempt)?;
        self.merger.finish(emit)
    }
}

/// The buffer is freed before the merger runs, so that the two share one budget.
fn spill(buffer: Buffer, merger: &mut Merger, attempt: &Attempt) -> io::Result<()> {
    merger.add(Run::spill(&attempt.scratch, |file| buffer.sorted(|_, line| file.push(line)))?)
}
