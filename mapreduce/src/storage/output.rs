//! The output folder: whether it may be written, and the one step that puts it in place.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, XattrFlags};
use rustix::io::Errno;

use super::Objects;
use crate::error::Context;
use crate::limits::MAX_LINKS;
use crate::{Attempt, Error, Job};

/// The folder holds only parts, so the name of the run that made it goes in an extended attribute.
const RUN_ATTRIBUTE: &str = "user.omega.run";

pub(crate) struct Output {
    folder: PathBuf,
    overwrite: bool,
    parts: u32,
    run: String,
}

impl Output {
    /// If the job's output is a symbolic link, the link stays and its target is the output.
    pub(crate) fn new(job: &Job, attempt: &Attempt) -> Self {
        let mut folder: PathBuf = job.output.components().collect();
        for _ in 0..MAX_LINKS {
            let Ok(target) = folder.read_link() else { break };
            folder = folder.with_file_name(target).components().collect();
        }
        Self { folder, overwrite: job.overwrite, parts: job.reducers, run: attempt.run_name() }
    }

    /// A path on the same file system, from which a rename can reach the output.
    pub(crate) fn sibling(&self, name: &str) -> PathBuf {
        self.folder.with_file_name(name)
    }

    /// Fails unless the output is absent, or is earlier output that the job may overwrite.
    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        let refuse = |found| Err(Error::NotEarlierOutput { output: self.folder.clone(), found });
        let action = || format!("inspect output {}", self.folder.display());
        let existing = match self.folder.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            existing => existing.cannot(action)?,
        };
        if !self.overwrite {
            return Err(Error::OutputExists(self.folder.clone()));
        }
        if !existing.is_dir() {
            return refuse(self.folder.clone());
        }
        for entry in fs::read_dir(&self.folder).cannot(action)? {
            let entry = entry.cannot(action)?;
            let has_part_name = entry.file_name().to_str().is_some_and(is_part_name);
            if !has_part_name || !entry.file_type().cannot(action)?.is_file() {
                return refuse(entry.path());
            }
        }
        Ok(())
    }

    /// Fails if replacing the output would remove one of `inputs`, which are real paths.
    pub(crate) fn check_spares<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), Error> {
        let Ok(output) = self.folder.canonicalize() else { return Ok(()) };
        match inputs.into_iter().find(|input| input.starts_with(&output)) {
            Some(input) => Err(Error::OutputHoldsInput { output, input: input.clone() }),
            None => Ok(()),
        }
    }

    /// Gathers the objects named `parts` under `staging`, and makes that folder the output.
    pub(crate) fn install(
        &self,
        objects: &Objects,
        parts: &[&str],
        staging: &str,
    ) -> Result<(), Error> {
        let action = || format!("write output {}", self.folder.display());
        // Parts are hard links, so the work of another attempt of this run can be recognised.
        let is_installed = || is_same_file(&self.part(0), &objects.path(parts[0]));
        if !is_installed() {
            for (index, part) in (0..).zip(parts) {
                objects.copy(part, &format!("{staging}/{}", part_name(index))).cannot(action)?;
            }
            let staging = objects.path(staging);
            // Not every file system has attributes, and those who read this one allow for that.
            let _ = rustix::fs::setxattr(
                &staging,
                RUN_ATTRIBUTE,
                self.run.as_bytes(),
                XattrFlags::empty(),
            );
            let moved =
                self.check_writable().and_then(|()| match fs::rename(&staging, &self.folder) {
                    Err(error) if is_occupied(&error) && self.overwrite && !is_installed() => {
                        self.replace(&staging, &objects.path("replaced")).cannot(action)
                    }
                    moved => moved.cannot(action),
                });
            if !is_installed() {
                moved?;
            }
        }
        File::open(self.sibling(".")).and_then(|parent| parent.sync_all()).cannot(action)
    }

    fn replace(&self, staging: &Path, aside: &Path) -> io::Result<()> {
        match rustix::fs::renameat_with(CWD, staging, CWD, &self.folder, RenameFlags::EXCHANGE) {
            // NFS cannot exchange. All attempts share `aside`, so only the first can move anything
            // there, and a slower one cannot take the new output away.
            Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => {
                let moved_aside = fs::rename(&self.folder, aside);
                fs::rename(staging, &self.folder).or_else(|error| moved_aside.and(Err(error)))
            }
            exchanged => Ok(exchanged?),
        }
    }

    /// Whether this run made the output, if the file system can tell.
    pub(crate) fn is_from_this_run(&self) -> Option<bool> {
        let mut run = [0; 256];
        match rustix::fs::getxattr(&self.folder, RUN_ATTRIBUTE, &mut run[..]) {
            Ok(length) => Some(&run[..length] == self.run.as_bytes()),
            Err(_) => None,
        }
    }

    /// Whether the output has this job's number of parts.
    pub(crate) fn is_complete(&self) -> bool {
        (0..self.parts).all(|index| self.part(index).is_file()) && !self.part(self.parts).exists()
    }

    pub(crate) fn read_parts(&self) -> impl Iterator<Item = io::Result<BufReader<File>>> {
        (0..self.parts).map(|index| File::open(self.part(index)).map(BufReader::new))
    }

    fn part(&self, index: u32) -> PathBuf {
        self.folder.join(part_name(index))
    }
}

fn part_name(index: u32) -> String {
    format!("part-{index:05}")
}

fn is_part_name(name: &str) -> bool {
    let index = name.strip_prefix("part-").and_then(|digits| digits.parse().ok());
    index.is_some_and(|index| part_name(index) == name)
}

fn is_occupied(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists)
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino()));
    matches!((identity(a), identity(b)), (Ok(a), Ok(b)) if a == b)
}
