//! What a user asks for, and the stages that carry it out.

use std::fmt;

use crate::Error;
use crate::limits::MAX_REDUCERS;
use crate::storage::Location;

/// A streaming MapReduce over lines of text. Every task of a run gets the same one.
#[derive(Clone, Debug)]
pub struct Job {
    /// Absolute paths or `s3://` URLs of files or folders, which may hold `*`, `?`, `[...]` and
    /// `**`. Gzipped files are unpacked.
    pub input: Vec<String>,
    /// A program and its arguments. It reads lines and writes `key<TAB>value` lines.
    pub map: Vec<String>,
    /// A program that condenses some of a map task's lines, sorted by key. Empty for none.
    pub combine: Vec<String>,
    /// A program and its arguments. It reads those lines, sorted by key, and writes any lines.
    pub reduce: Vec<String>,
    /// How much input one map task reads, rounded up to the end of a line.
    pub split_size_bytes: u64,
    /// The number of reduce tasks, and of output files.
    pub reducers: u32,
    /// The absolute path or `s3://` URL of the output folder.
    pub output: String,
    /// Whether earlier output there may be replaced.
    pub overwrite: bool,
}

impl Job {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let problem = if self.input.is_empty() {
            "input is empty".into()
        } else if self.map.is_empty() || self.reduce.is_empty() {
            "map and reduce must each name a program".into()
        } else if self.split_size_bytes == 0 {
            "split_size must be at least one byte".into()
        } else if !(1..=MAX_REDUCERS).contains(&self.reducers) {
            format!("reducers must be from 1 to {MAX_REDUCERS}")
        } else {
            return self.input.iter().try_for_each(|pattern| Location::parse(pattern).map(drop));
        };
        Err(Error::InvalidJob(problem))
    }
}

/// A set of identical tasks. A stage starts only when all tasks of the one before have succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// One task, which cuts the input into splits and reports their number.
    Plan,
    /// A task for each split, which runs the map program and sorts what it writes.
    Map,
    /// A task for each reducer, which runs the reduce program on its share of the keys.
    Reduce,
    /// One task, which puts the output in place and removes the shuffle data.
    Publish,
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Plan => "plan",
            Self::Map => "map",
            Self::Reduce => "reduce",
            Self::Publish => "publish",
        })
    }
}
