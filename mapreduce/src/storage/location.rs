//! Names a file or a folder, on a file system or in S3.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use object_store::path::Path as Key;
use serde::{Deserialize, Serialize};

use crate::Error;

/// It is serialized as an `OsString` because, unlike a `PathBuf`, that need not be UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "OsString", try_from = "OsString")]
pub(crate) enum Location {
    Path(PathBuf),
    S3 { bucket: String, key: String },
}

impl Location {
    /// Takes an absolute path or an `s3://bucket/key` URL, in which nothing is percent-encoded.
    pub(crate) fn parse(text: impl Into<OsString>) -> Result<Self, Error> {
        let path = PathBuf::from(text.into());
        if path.is_absolute() {
            return Ok(Self::Path(path));
        }
        let invalid = |problem| Error::InvalidJob(format!("{} {problem}", path.display()));
        let url = (path.to_str().and_then(|text| text.strip_prefix("s3://")))
            .ok_or_else(|| invalid("is neither an absolute path nor an s3:// URL"))?;
        let (bucket, key) = url.split_once('/').unwrap_or((url, ""));
        if !is_bucket_name(bucket) {
            return Err(invalid("does not start with the name of a bucket"));
        }
        let key = Key::parse(key).map_err(|_| {
            invalid("has a key with `//`, a control character, or a step of `.` or `..`")
        })?;
        Ok(Self::S3 { bucket: bucket.into(), key: key.into() })
    }

    /// Whether it is something in a folder, and not the root of a file system or of a bucket.
    pub(crate) fn has_name(&self) -> bool {
        match self {
            Self::Path(path) => path.file_name().is_some(),
            Self::S3 { key, .. } => !key.is_empty(),
        }
    }

    /// Another name in the same folder.
    pub(crate) fn sibling(&self, name: &str) -> Self {
        match self {
            Self::Path(path) => Self::Path(path.with_file_name(name)),
            Self::S3 { bucket, key } => {
                let folder = key.trim_end_matches(|c| c != '/');
                Self::S3 { bucket: bucket.clone(), key: format!("{folder}{name}") }
            }
        }
    }

    /// Whether it is `folder`, or lies beneath it. Links are not followed.
    pub(super) fn is_within(&self, folder: &Self) -> bool {
        PathBuf::from(OsString::from(self.clone())).starts_with(OsString::from(folder.clone()))
    }
}

fn is_bucket_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::S3 { bucket, key } => write!(formatter, "s3://{bucket}/{key}"),
        }
    }
}

impl From<Location> for OsString {
    fn from(location: Location) -> Self {
        match location {
            Location::Path(path) => path.into(),
            url @ Location::S3 { .. } => url.to_string().into(),
        }
    }
}

impl TryFrom<OsString> for Location {
    type Error = Error;

    fn try_from(text: OsString) -> Result<Self, Error> {
        Self::parse(text)
    }
}
