//! A job's output: whether it may be written, and the steps that put it in place.

mod bucket;
mod folder;

use std::io::{self, Read};
use std::path::PathBuf;

use self::bucket::BucketOutput;
use self::folder::FolderOutput;
use super::{InputFile, Location, Objects};
use crate::limits::MAX_LINKS;
use crate::{Error, Job, JobRun};

pub(crate) trait Output {
    /// Fails unless the output is absent, or is earlier output that the job may overwrite.
    fn check_writable(&self) -> Result<(), Error>;

    /// The same place as input files would name it, if anything can be there.
    fn real_location(&self) -> Option<Location>;

    /// Makes the objects named `parts` the output. Another attempt may be doing the same, or may
    /// have stopped half-way. No other attempt uses the name `staging`.
    fn install(&self, workspace: &Objects, parts: &[&str], staging: &str) -> Result<(), Error>;

    /// Whether this run made the output, if there is any way to tell.
    fn is_from_this_run(&self) -> Option<bool>;

    /// Whether there is a whole output, which could be this job's. If so, it is left marked as whole.
    fn confirm_whole(&self) -> bool;

    fn read_part(&self, index: u32) -> io::Result<Box<dyn Read + '_>>;

    /// Fails if replacing the output would remove one of `inputs`.
    fn check_spares(&self, inputs: &[InputFile]) -> Result<(), Error> {
        let Some(output) = self.real_location() else { return Ok(()) };
        match inputs.iter().find(|input| input.location.is_within(&output)) {
            Some(input) => Err(Error::OutputHoldsInput {
                output: output.to_string(),
                input: input.location.to_string(),
            }),
            None => Ok(()),
        }
    }
}

pub(crate) fn open_output(job: &Job, run: &JobRun) -> Result<Box<dyn Output>, Error> {
    Ok(match locate_output(job)? {
        Location::Path(folder) => Box::new(FolderOutput::new(folder, job, run)),
        prefix @ Location::S3 { .. } => Box::new(BucketOutput::open(&prefix, job, run)?),
    })
}

/// If the job's output is a symbolic link, the link stays and its target is the output.
pub(crate) fn locate_output(job: &Job) -> Result<Location, Error> {
    match Location::parse(&job.output)? {
        output if !output.has_name() => {
            Err(Error::InvalidJob(format!("output {output} must end in a folder's name")))
        }
        Location::Path(path) => {
            let mut folder: PathBuf = path.components().collect();
            for _ in 0..MAX_LINKS {
                let Ok(target) = folder.read_link() else { break };
                folder = folder.with_file_name(target).components().collect();
            }
            Ok(Location::Path(folder))
        }
        prefix @ Location::S3 { .. } => Ok(prefix),
    }
}

fn part_name(index: u32) -> String {
    format!("part-{index:05}")
}

fn part_index(name: &str) -> Option<u32> {
    name.strip_prefix("part-")?.parse().ok().filter(|&index| part_name(index) == name)
}
