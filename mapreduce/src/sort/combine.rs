//! Condenses a map's lines with the combiner, one sorted bufferful at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use super::buffer::Buffer;
use crate::error::Context;
use crate::limits::CHUNK_BYTES;
use crate::program::{self, copy_lines};
use crate::{Attempt, Error};

/// Returns all that `combiner` wrote, to be sorted and partitioned like the lines of a map: so it
/// is trusted to keep neither their order nor their keys.
///
/// Those lines wait in a file, which leaves the whole budget first to this sort and then to that.
pub(crate) fn combine(
    combiner: &[String],
    source: &mut impl BufRead,
    attempt: &Attempt,
) -> Result<BufReader<File>, Error> {
    let action = || format!("combine in {}", attempt.scratch.display());
    let mut combined = tempfile::tempfile_in(&attempt.scratch).cannot(action)?;
    loop {
        // With one partition, the combiner gets its lines in the order of their keys.
        let buffer = Buffer::fill("map", source, 1, attempt.sort_budget_bytes)?;
        if buffer.lines() == 0 {
            combined.rewind().cannot(action)?;
            return Ok(BufReader::with_capacity(CHUNK_BYTES, combined));
        }
        program::filter(
            "combine",
            combiner,
            |stdin| {
                let mut stdin = BufWriter::new(stdin);
                buffer.sorted(|_, line| stdin.write_all(line))?;
                stdin.flush()
            },
            |stdout| copy_lines(stdout, &mut combined).cannot(action),
        )?;
    }
}
