//! A log on disk: a run of files of one size, of which only the last few are kept.
//!
//! Segment 0 is at the log's path, and segment N is `N` in the folder `PATH.more`. Nothing is ever
//! renamed, so an offset always means the same byte, and readers need no lock.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};

use crate::{
    folder::append_privately,
    limits::{LOG_SEGMENT_BYTES, LOG_SEGMENTS},
};

/// The extension of the folder of later segments.
const MORE: &str = "more";

pub(crate) struct Writer {
    path: PathBuf,
    /// The segment that `offset` is in, once it has been opened.
    file: Option<File>,
    offset: u64,
}

impl Writer {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, file: None, offset: 0 }
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        Ok(access(&self.path.with_file_name("."), AccessFlags::W_OK)?)
    }

    pub(crate) fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(begin(&self.path, self.offset / LOG_SEGMENT_BYTES)?),
            };
            let room = (LOG_SEGMENT_BYTES - self.offset % LOG_SEGMENT_BYTES) as usize;
            let written = file.write(&bytes[..bytes.len().min(room)])?;
            if written == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
            (bytes, self.offset) = (&bytes[written..], self.offset + written as u64);
            self.file.take_if(|_| written == room);
        }
        Ok(())
    }
}

fn begin(path: &Path, number: u64) -> io::Result<File> {
    if number > 0 {
        DirBuilder::new().recursive(true).mode(0o700).create(path.with_extension(MORE))?;
    }
    if let Some(oldest) = number.checked_sub(LOG_SEGMENTS) {
        fs::remove_file(segment(path, oldest)).ok();
    }
    append_privately(&segment(path, number))
}

/// What is kept of a log at one moment. Its files are open, so rotation cannot take them away.
pub(super) struct Reader {
    first: u64,
    files: Vec<File>,
    end: u64,
}

impl Reader {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        loop {
            let last = last_segment(path);
            let mut files = Vec::new();
            for number in (0..=last).rev().take(LOG_SEGMENTS as usize) {
                match File::open(segment(path, number)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => break,
                    file => files.insert(0, file?),
                }
            }
            if let Some(newest) = files.last() {
                let end = last * LOG_SEGMENT_BYTES + newest.metadata()?.len();
                return Ok(Self { first: last + 1 - files.len() as u64, files, end });
            }
            // Only a writer that has gone round all the segments since the listing calls for another try.
            if last_segment(path) == last {
                return Err(ErrorKind::NotFound.into());
            }
        }
    }

    /// The offsets that can be read.
    pub(super) fn kept(&self) -> Range<u64> {
        self.first * LOG_SEGMENT_BYTES..self.end
    }

    /// The range must be within what is kept.
    pub(super) fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        for (number, file) in (self.first..).zip(&self.files) {
            let base = number * LOG_SEGMENT_BYTES;
            let (start, end) = (range.start.max(base), range.end.min(base + LOG_SEGMENT_BYTES));
            if start < end {
                let part = (start - range.start) as usize..(end - range.start) as usize;
                file.read_exact_at(&mut bytes[part], start - base)?;
            }
        }
        Ok(bytes)
    }
}

/// The bytes that a log takes on disk, if there is one.
pub(super) fn size(path: &Path) -> Option<u64> {
    let later = later_segments(path).filter_map(|entry| entry.metadata().ok());
    later.chain(path.metadata()).map(|file| file.len()).reduce(|sum, bytes| sum + bytes)
}

/// Returns whether there was a log.
pub(super) fn remove(path: &Path) -> bool {
    fs::remove_file(path).is_ok() | fs::remove_dir_all(path.with_extension(MORE)).is_ok()
}

fn last_segment(path: &Path) -> u64 {
    let numbers =
        later_segments(path).filter_map(|it| it.file_name().to_str()?.parse::<u32>().ok());
    numbers.max().map_or(0, u64::from)
}

fn later_segments(path: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(path.with_extension(MORE)).into_iter().flatten().flatten()
}

fn segment(path: &Path, number: u64) -> PathBuf {
    match number {
        0 => path.into(),
        _ => path.with_extension(MORE).join(number.to_string()),
    }
}
