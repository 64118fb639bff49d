//! Output in S3, which cannot rename: a run claims the prefix, copies its parts, and marks the end.

use std::io::{self, ErrorKind, Read};

use serde::{Deserialize, Serialize};

use super::{Output, part_index, part_name};
use crate::error::Context;
use crate::storage::{Location, Objects};
use crate::{Error, Job, JobRun};

/// Empty, and there only while the output is whole.
const MARKER: &str = "_SUCCESS";
const CLAIM: &str = ".omega-run";

/// Which run the parts belong to. It lets an attempt tell its own run's work from earlier output.
#[derive(Serialize, Deserialize)]
struct Claim {
    run: String,
    has_all_parts: bool,
}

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

    fn own_claim(&self) -> Result<Option<Claim>, Error> {
        let json = self.objects.get(CLAIM).cannot(|| self.action("inspect"))?;
        let claim = json.and_then(|json| serde_json::from_slice::<Claim>(&json).ok());
        Ok(claim.filter(|claim| claim.run == self.run))
    }

    fn encode_claim(&self, has_all_parts: bool) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Claim { run: self.run.clone(), has_all_parts })?)
    }

    /// Takes the prefix for this run, unless another of its attempts has.
    fn claim(&self) -> Result<Claim, Error> {
        if let Some(claim) = self.own_claim()? {
            return Ok(claim);
        }
        let tried = self.check_writable().and_then(|()| self.write_claim());
        match self.own_claim()? {
            Some(claim) => Ok(claim),
            None => tried.and(Err(self.exists())),
        }
    }

    fn write_claim(&self) -> Result<(), Error> {
        let action = || self.action("write");
        let claim = self.encode_claim(false).cannot(action)?;
        if !self.overwrite {
            return self.objects.create(CLAIM, claim).map(drop).cannot(action);
        }
        self.objects.delete(MARKER).cannot(action)?;
        // If a faster attempt wrote that marker, its claim lets this one put the marker back.
        if self.own_claim()?.is_none() {
            self.objects.put(CLAIM, claim).cannot(action)?;
        }
        Ok(())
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
            if part_index(&name).is_none() && name != MARKER && name != CLAIM {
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
        if !self.claim()?.has_all_parts {
            self.write_parts(workspace, parts).cannot(action)?;
            // A run that overwrites may have taken the prefix in the meantime.
            self.own_claim()?.ok_or_else(|| self.exists())?;
            self.encode_claim(true).and_then(|it| self.objects.put(CLAIM, it)).cannot(action)?;
        }
        self.objects.put(MARKER, Vec::new()).cannot(action)
    }

    fn is_from_this_run(&self) -> Option<bool> {
        Some(matches!(self.own_claim(), Ok(Some(_))))
    }

    fn is_complete(&self) -> bool {
        matches!(self.objects.describe(MARKER), Ok(Some(_)))
    }

    fn read_part(&self, index: u32) -> io::Result<Box<dyn Read + '_>> {
        let name = part_name(index);
        let bytes = self.objects.describe(&name)?.ok_or(ErrorKind::NotFound)?.size;
        Ok(Box::new(self.objects.reader(&name, 0..bytes)))
    }
}
