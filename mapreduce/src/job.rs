//! What a user asks for, and the stages that carry it out.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Error;
use crate::limits::MAX_REDUCERS;

/// A streaming MapReduce over lines of text. Every task of a run gets the same one.
#[derive(Clone, Debug)]
pub struct Job {
    /// Absolute paths of files or folders, which may hold `*`, `?`, `[...]` and `**`.
    pub input: Vec<String>,
    /// A program and its arguments. It reads lines and writes `key<TAB>value` lines.
    pub map: Vec<String>,
    /// A program and its arguments. It reads those lines, sorted by key, and writes any lines.
    pub reduce: Vec<String>,
    /// How much input one map task reads, rounded up to the end of a line.
    pub split_size_bytes: u64,
    /// The number of reduce tasks, and of output files.
    pub reducers: u32,
    /// The absolute path of the output folder.
    pub output: PathBuf,
    /// Whether earlier output there may be replaced.
    pub overwrite: bool,
}

impl Job {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let problem = if self.input.is_empty() {
            "input is empty".into()
        } else if !self.input.iter().all(|pattern| Path::new(pattern).is_absolute()) {
            "each input must be an absolute path".into()
        } else if self.map.is_empty() || self.reduce.is_empty() {
            "map and reduce must each name a program".into()
        } else if self.split_size_bytes == 0 {
            "split_size must be at least one byte".into()
        } else if !(1..=MAX_REDUCERS).contains(&self.reducers) {
            format!("reducers must be from 1 to {MAX_REDUCERS}")
        } else if !self.output.is_absolute() || self.output.file_name().is_none() {
            "output must be an absolute path that ends in a folder's name".into()
        } else {
            return Ok(());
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

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Map => "map",
            Self::Reduce => "reduce",
            Self::Publish => "publish",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Stage {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        [Self::Plan, Self::Map, Self::Reduce, Self::Publish]
            .into_iter()
            .find(|stage| stage.name() == name)
            .ok_or_else(|| Error::UnknownStage(name.into()))
    }
}
