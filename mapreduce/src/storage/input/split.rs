//! Cuts a file into splits at line ends, and reads them back, unpacked if the file is gzipped.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use super::InputFile;
use super::file::Source;
use crate::Error;
use crate::error::Context;
use crate::limits::{CHUNK_BYTES, INPUT_CHUNK_BYTES, LINE_SEARCH_BYTES};
use crate::storage::S3Access;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Whole lines of one file, or all of a gzipped one: the input of one map task.
#[derive(Serialize, Deserialize)]
pub(crate) struct Split {
    file: InputFile,
    range: Range<u64>,
}

impl Split {
    /// Passes each split of `file` to `emit`: `size_bytes`, and the rest of the line they end in.
    pub(crate) fn cut(
        file: &InputFile,
        size_bytes: u64,
        s3: &S3Access,
        mut emit: impl FnMut(Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut emit = |range| emit(Self { file: file.clone(), range });
        match file.bytes() {
            0 => Ok(()),
            // A small file is not opened, which in S3 would take several requests.
            bytes if bytes <= size_bytes => emit(0..bytes),
            bytes => file.read(s3, |source| {
                if is_gzip(source, bytes).cannot(|| file.reading())? {
                    return emit(0..bytes);
                }
                let mut start = 0;
                while start < bytes {
                    let last_byte = start.saturating_add(size_bytes).min(bytes) - 1;
                    let end = line_end(source, last_byte..bytes).cannot(|| file.reading())?;
                    emit(start..end)?;
                    start = end;
                }
                Ok(())
            }),
        }
    }

    /// Lets `consume` read the split, and fails if what it read may not be what was planned.
    pub(crate) fn read<T>(
        &self,
        s3: &S3Access,
        consume: impl FnOnce(&mut (dyn BufRead + Send)) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Self { file, range } = self;
        file.read(s3, |source| {
            let stored = source.reader(range.clone()).cannot(|| file.reading())?;
            let mut stored = BufReader::with_capacity(INPUT_CHUNK_BYTES, stored);
            let is_whole = *range == (0..file.bytes());
            if is_whole && is_gzip(source, file.bytes()).cannot(|| file.reading())? {
                consume(&mut BufReader::with_capacity(CHUNK_BYTES, MultiGzDecoder::new(stored)))
            } else {
                consume(&mut stored)
            }
        })
    }
}

impl fmt::Display for Split {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "bytes {:?} of {}", self.range, self.file.location)
    }
}

fn is_gzip(source: &Source, file_bytes: u64) -> io::Result<bool> {
    let mut start = Vec::new();
    source.reader(0..file_bytes.min(GZIP_MAGIC.len() as u64))?.read_to_end(&mut start)?;
    Ok(start == GZIP_MAGIC)
}

/// The offset just past the first newline in `range`, or else its end.
fn line_end(source: &Source, range: Range<u64>) -> io::Result<u64> {
    let mut rest = BufReader::with_capacity(LINE_SEARCH_BYTES, source.reader(range.clone())?);
    match rest.skip_until(b'\n')? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        skipped => Ok(range.start + skipped as u64),
    }
}
