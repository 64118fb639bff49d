//! An input file as the plan saw it, and the means to read it and to notice that it has changed.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::Context;
use crate::storage::{Location, Objects, S3Access};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputFile {
    pub(crate) location: Location,
    version: Version,
}

/// Tells one state of a file from another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Version {
    bytes: u64,
    tag: String,
}

impl From<Metadata> for Version {
    fn from(file: Metadata) -> Self {
        let tag = format!("{} {}.{:09}", file.ino(), file.mtime(), file.mtime_nsec());
        Self { bytes: file.len(), tag }
    }
}

impl From<ObjectMeta> for Version {
    fn from(object: ObjectMeta) -> Self {
        // Some stores quote a tag in a header and not in a listing.
        Self { bytes: object.size, tag: object.e_tag.unwrap_or_default().replace('"', "") }
    }
}

impl InputFile {
    /// The file is known by its real path, whatever links led to it.
    pub(super) fn at(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        Ok(Self { version: path.metadata()?.into(), location: Location::Path(path) })
    }

    pub(super) fn in_bucket(bucket: &str, object: ObjectMeta) -> Self {
        let location = Location::S3 { bucket: bucket.into(), key: object.location.to_string() };
        Self { location, version: object.into() }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.version.bytes
    }

    /// Lets `consume` read the file, and fails if what it read may not be what the plan saw.
    pub(super) fn read<T>(
        &self,
        s3: &S3Access,
        consume: impl FnOnce(&Source) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let source = match &self.location {
            Location::Path(path) => Source::File(path),
            Location::S3 { bucket, key } => Source::Object(Objects::of_bucket(bucket, s3)?, key),
        };
        let check_unchanged = || match source.version().cannot(|| self.reading())? {
            Some(version) if version == self.version => Ok(()),
            _ => Err(Error::InputChanged(self.location.to_string())),
        };
        check_unchanged()?;
        let outcome = consume(&source);
        check_unchanged().and(outcome)
    }

    /// Completes the sentence "cannot ...".
    pub(super) fn reading(&self) -> String {
        format!("read input {}", self.location)
    }
}

/// Where the bytes of an input file come from.
pub(super) enum Source<'a> {
    File(&'a Path),
    Object(Objects, &'a str),
}

impl Source<'_> {
    pub(super) fn reader(&self, range: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        match self {
            Self::File(path) => {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(range.start))?;
                Ok(Box::new(file.take(range.end - range.start)))
            }
            Self::Object(objects, key) => Ok(Box::new(objects.reader(key, range))),
        }
    }

    fn version(&self) -> io::Result<Option<Version>> {
        match self {
            Self::File(path) => match fs::metadata(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                file => Ok(Some(file?.into())),
            },
            Self::Object(objects, key) => Ok(objects.describe(key)?.map(Version::from)),
        }
    }
}
