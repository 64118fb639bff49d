//! Output on a file system, which appears in one rename.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, XattrFlags};
use rustix::io::Errno;

use super::{Output, part_index, part_name};
use crate::error::Context;
use crate::storage::{Location, Objects};
use crate::{Error, Job, JobRun};

/// The folder holds only parts, so the name of the run that made it goes in an extended attribute.
const RUN_ATTRIBUTE: &str = "user.omega.run";

pub(super) struct FolderOutput {
    folder: PathBuf,
    workspace: PathBuf,
    overwrite: bool,
    parts: u32,
    run: String,
}

impl FolderOutput {
    pub(super) fn new(folder: PathBuf, job: &Job, run: &JobRun) -> Self {
        let workspace = folder.with_file_name(run.workspace_name());
        Self { folder, workspace, overwrite: job.overwrite, parts: job.reducers, run: run.name() }
    }

    fn replace(&self, staging: &Path) -> io::Result<()> {
        match rustix::fs::renameat_with(CWD, staging, CWD, &self.folder, RenameFlags::EXCHANGE) {
            // NFS cannot exchange. All attempts move the old output to one place, so only the
            // first can move anything there, and a slower one cannot take the new output away.
            Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => {
                let moved_aside = fs::rename(&self.folder, self.workspace.join("replaced"));
                fs::rename(staging, &self.folder).or_else(|error| moved_aside.and(Err(error)))
            }
            exchanged => Ok(exchanged?),
        }
    }

    fn part(&self, index: u32) -> PathBuf {
        self.folder.join(part_name(index))
    }
}

impl Output for FolderOutput {
    fn check_writable(&self) -> Result<(), Error> {
        let output = || self.folder.display().to_string();
        let refuse = |found: &Path| {
            Err(Error::NotEarlierOutput { output: output(), found: found.display().to_string() })
        };
        let action = || format!("inspect output {}", output());
        let existing = match self.folder.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            existing => existing.cannot(action)?,
        };
        if !self.overwrite {
            return Err(Error::OutputExists(output()));
        }
        if !existing.is_dir() {
            return refuse(&self.folder);
        }
        for entry in fs::read_dir(&self.folder).cannot(action)? {
            let entry = entry.cannot(action)?;
            let has_part_name = entry.file_name().to_str().and_then(part_index).is_some();
            if !has_part_name || !entry.file_type().cannot(action)?.is_file() {
                return refuse(&entry.path());
            }
        }
        Ok(())
    }

    fn real_location(&self) -> Option<Location> {
        self.folder.canonicalize().ok().map(Location::Path)
    }

    fn install(&self, workspace: &Objects, parts: &[&str], staging: &str) -> Result<(), Error> {
        let action = || format!("write output {}", self.folder.display());
        // Parts are hard links, so the work of another attempt of this run can be recognised.
        let is_installed = || is_same_file(&self.part(0), &self.workspace.join(parts[0]));
        if !is_installed() {
            for (index, part) in (0..).zip(parts) {
                workspace.link(part, &format!("{staging}/{}", part_name(index))).cannot(action)?;
            }
            let staging = self.workspace.join(staging);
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
                        self.replace(&staging).cannot(action)
                    }
                    moved => moved.cannot(action),
                });
            if !is_installed() {
                moved?;
            }
        }
        let parent = File::open(self.folder.with_file_name("."));
        parent.and_then(|parent| parent.sync_all()).cannot(action)
    }

    fn is_from_this_run(&self) -> Option<bool> {
        let mut run = [0; 256];
        match rustix::fs::getxattr(&self.folder, RUN_ATTRIBUTE, &mut run[..]) {
            Ok(length) => Some(&run[..length] == self.run.as_bytes()),
            Err(_) => None,
        }
    }

    fn confirm_whole(&self) -> bool {
        (0..self.parts).all(|index| self.part(index).is_file()) && !self.part(self.parts).exists()
    }

    fn read_part(&self, index: u32) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(self.part(index))?))
    }
}

fn is_occupied(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists)
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino()));
    matches!((identity(a), identity(b)), (Ok(a), Ok(b)) if a == b)
}
