//! Finds the files that a job's patterns name, cuts them into splits, and reads those.
//!
//! As in a shell, a hidden name matches only if its dot is spelled out. That also keeps the
//! shuffle data of other jobs out of the input.

mod bucket;
mod file;
mod folder;
mod split;
mod wildcard;

pub(crate) use self::file::InputFile;
pub(crate) use self::split::Split;
use super::{Location, S3Access};
use crate::Error;

/// Returns each matching file, once and in order.
pub(crate) fn find_files(patterns: &[String], s3: &S3Access) -> Result<Vec<InputFile>, Error> {
    let mut files = Vec::new();
    for pattern in patterns {
        let found = match Location::parse(pattern)? {
            Location::Path(_) => folder::find(pattern)?,
            Location::S3 { bucket, key } => bucket::find(pattern, &bucket, &key, s3)?,
        };
        if found.is_empty() {
            return Err(Error::NoMatch(pattern.clone()));
        }
        files.extend(found);
    }
    files.sort_by(|a, b| a.location.cmp(&b.location));
    files.dedup_by(|a, b| a.location == b.location);
    Ok(files)
}
