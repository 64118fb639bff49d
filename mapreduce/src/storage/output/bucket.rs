//! Output in S3, which cannot rename: a run claims the prefix, copies its parts, and marks the end.

use std::io::{self, ErrorKind, Read};

use super::{Output, part_index, part_name};
use crate::error::Context;
use crate::storage::{Location, Objects};
use crate::{Error, Job, JobRun};

/// Empty, and there only while the output is whole.
const MARKER: &str = "_SUCCESS";
/// Names the run that the parts belong to. It lets an attempt tell its own run's work from earlier output.
const CLAIM: &str = ".omega-run";
/// Names the last run that wrote all its parts. It is apart from the claim, which a slow attempt may
/// write again at any time.
const RECEIPT: &str = ".omega-parts";

pub(super) struct BucketOutput {
    objects: Objects,
    overwrite: bool,
    parts: u32,
    run: String,
}

impl BucketOutput {
    pub(super) fn open(prefix: &Location, job: &Job, run: &JobRun) -> Result<Self, Error> {
        let objects = Objects::open(prefix, &run.s3)?;
        Ok(Self { objects, overwrite: job.overwrite, parts: job.reducers, run: run.name() })
    }

    fn names_this_run(&self, object: &str) -> Result<bool, Error> {
        let name = self.objects.get(object).cannot(|| self.action("inspect"))?;
        Ok(name.is_some_and(|name| name == self.run))
    }

    /// Takes the prefix for this run, unless another of its attempts has.
    fn claim(&self) -> Result<(), Error> {
        if self.names_this_run(CLAIM)? {
            return Ok(());
        }
        let tried = self.check_writable().and_then(|()| self.write_claim());
        if self.names_this_run(CLAIM)? { Ok(()) } else { tried.and(Err(self.exists())) }
    }

    fn write_claim(&self) -> Result<(), Error> {
        let (action, run) = (|| self.action("write"), self.run.clone().into());
        if !self.overwrite {
            return self.objects.create(CLAIM, run).map(drop).cannot(action);
        }
        // If a faster attempt wrote that marker, its receipt lets this one put the marker back.
        self.objects.delete(MARKER).and_then(|()| self.objects.put(CLAIM, run)).cannot(action)
    }

    /// Also removes any earlier parts that these do not replace.
    fn write_parts(&self, workspace: &Objects, parts: &[&str]) -> io::Result<()> {
        for (index, part) in (0..).zip(parts) {
            self.objects.copy_from(workspace, part, &part_name(index))?;
        }
        for entry in self.objects.list("") {
            let (name, _) = entry?;
            if part_index(&name).is_some_and(|index| index >= self.parts) {
                self.objects.delete(&name)?;
            }
        }
        Ok(())
    }

    fn exists(&self) -> Error {
        Error::OutputExists(self.objects.folder().to_string())
    }

    fn action(&self, verb: &str) -> String {
        format!("{verb} output {}", self.objects.folder())
    }
}

impl Output for BucketOutput {
    fn check_writable(&self) -> Result<(), Error> {
        let output = self.objects.folder().to_string();
        let action = || self.action("inspect");
        // An empty object of the output's own name only marks a folder.
        if self.objects.describe("").cannot(action)?.is_some_and(|object| object.size > 0) {
            let foreign = Error::NotEarlierOutput { found: output.clone(), output };
            return Err(if self.overwrite { foreign } else { self.exists() });
        }
        for entry in self.objects.list("") {
            let (name, _) = entry.cannot(action)?;
            if !self.overwrite {
                return Err(self.exists());
            }
            if part_index(&name).is_none() && ![MARKER, CLAIM, RECEIPT].contains(&name.as_str()) {
                return Err(Error::NotEarlierOutput { found: format!("{output}/{name}"), output });
            }
        }
        Ok(())
    }

    fn real_location(&self) -> Option<Location> {
        Some(self.objects.folder().clone())
    }

    fn install(&self, workspace: &Objects, parts: &[&str], _staging: &str) -> Result<(), Error> {
        let action = || self.action("write");
        self.claim()?;
        if !self.names_this_run(RECEIPT)? {
            self.write_parts(workspace, parts).cannot(action)?;
            // A run that overwrites may have taken the prefix in the meantime.
            if !self.names_this_run(CLAIM)? {
                return Err(self.exists());
            }
            self.objects.put(RECEIPT, self.run.clone().into()).cannot(action)?;
        }
        self.objects.put(MARKER, Vec::new()).cannot(action)
    }

    fn is_from_this_run(&self) -> Option<bool> {
        Some(matches!(self.names_this_run(CLAIM), Ok(true)))
    }

    /// A slow attempt may have removed the marker.
    fn confirm_whole(&self) -> bool {
        matches!(self.names_this_run(RECEIPT), Ok(true))
            && self.objects.put(MARKER, Vec::new()).is_ok()
    }

    fn read_part(&self, index: u32) -> io::Result<Box<dyn Read + '_>> {
        let name = part_name(index);
        let bytes = self.objects.describe(&name)?.ok_or(ErrorKind::NotFound)?.size;
        Ok(Box::new(self.objects.reader(&name, 0..bytes)))
    }
}
