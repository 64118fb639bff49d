//! Cuts input files into splits at line ends, reads them back, and notices if they have changed.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::Context;
use crate::limits::CHUNK_BYTES;

/// Tells one state of a file from another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Version {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
}

impl From<Metadata> for Version {
    fn from(file: Metadata) -> Self {
        Self { inode: file.ino(), bytes: file.len(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

/// A file that is being cut into splits.
pub(crate) struct InputFile<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    version: Version,
    cut_bytes: u64,
}

impl<'a> InputFile<'a> {
    pub(crate) fn open(path: &'a Path) -> Result<Self, Error> {
        let file = File::open(path).cannot(|| reading(path))?;
        let version = file.metadata().cannot(|| reading(path))?.into();
        Ok(Self { path, reader: BufReader::new(file), version, cut_bytes: 0 })
    }

    /// Cuts off the next `size_bytes`, and the rest of the line that they end in.
    pub(crate) fn next_split(&mut self, size_bytes: u64) -> Result<Option<Split>, Error> {
        let start = self.cut_bytes;
        if start == self.version.bytes {
            return Ok(None);
        }
        let last_byte = start.saturating_add(size_bytes).min(self.version.bytes) - 1;
        self.reader.seek(SeekFrom::Start(last_byte)).cannot(|| reading(self.path))?;
        let to_line_end = self.reader.skip_until(b'\n').cannot(|| reading(self.path))?;
        if to_line_end == 0 {
            return Err(Error::InputChanged(self.path.into()));
        }
        self.cut_bytes = (last_byte + to_line_end as u64).min(self.version.bytes);
        let range = start..self.cut_bytes;
        Ok(Some(Split { path: self.path.into(), version: self.version, range }))
    }
}

/// Whole lines of one file: the input of one map task.
#[derive(Serialize, Deserialize)]
pub(crate) struct Split {
    /// Unlike a `PathBuf`, this can be serialized even if it is not UTF-8.
    path: OsString,
    version: Version,
    pub(crate) range: Range<u64>,
}

impl Split {
    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// Lets `consume` read the split, and fails if what it read may not be what was planned.
    pub(crate) fn read<T>(
        &self,
        consume: impl FnOnce(&mut BufReader<io::Take<File>>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check_unchanged()?;
        let mut file = File::open(self.path()).cannot(|| reading(self.path()))?;
        file.seek(SeekFrom::Start(self.range.start)).cannot(|| reading(self.path()))?;
        let lines = file.take(self.range.end - self.range.start);
        let outcome = consume(&mut BufReader::with_capacity(CHUNK_BYTES, lines));
        self.check_unchanged().and(outcome)
    }

    fn check_unchanged(&self) -> Result<(), Error> {
        match fs::metadata(self.path()).map(Version::from) {
            Ok(version) if version == self.version => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).cannot(|| reading(self.path()))
            }
            _ => Err(Error::InputChanged(self.path().into())),
        }
    }
}

fn reading(path: &Path) -> String {
    format!("read input {}", path.display())
}
