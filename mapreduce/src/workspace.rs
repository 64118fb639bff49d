//! Where the tasks of a run leave results for each other, and how one attempt of each comes to count.
//!
//! ```text
//! .omega-RUN/STAGE/INDEX.ATTEMPT-RANDOM    what one attempt wrote
//! .omega-RUN/STAGE/INDEX.json              the manifest of the first attempt to finish
//! ```

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Context;
use crate::sections::Sections;
use crate::storage::{Location, Objects, locate_output};
use crate::{Attempt, Error, Job, JobRun, Stage};

/// One attempt's view of its run's hidden folder. The run is live while the plan is there.
pub(crate) struct Workspace<'a> {
    pub(crate) objects: Objects,
    attempt: &'a Attempt,
}

impl<'a> Workspace<'a> {
    pub(crate) fn open(job: &Job, attempt: &'a Attempt) -> Result<Self, Error> {
        let objects = Objects::open(&locate(job, &attempt.run)?, &attempt.run.s3)?;
        Ok(Self { objects, attempt })
    }

    /// A name that no other attempt writes to.
    pub(crate) fn private_name(&self, stage: Stage) -> String {
        let Attempt { task_index, number, .. } = self.attempt;
        format!("{stage}/{task_index}.{number}-{:016x}", rand::random::<u64>())
    }

    /// Makes `manifest` the result of this attempt's task, unless the task has one.
    pub(crate) fn commit(&self, stage: Stage, manifest: &impl Serialize) -> Result<bool, Error> {
        let name = manifest_name(stage, self.attempt.task_index);
        let create = || self.objects.create(&name, serde_json::to_vec(manifest)?);
        create().cannot(|| format!("write {}/{name}", self.objects.folder()))
    }

    /// The manifest of a task that has succeeded.
    pub(crate) fn manifest<T: DeserializeOwned>(
        &self,
        stage: Stage,
        index: u32,
    ) -> Result<T, Error> {
        let name = manifest_name(stage, index);
        let read = || -> io::Result<_> {
            Ok(self.objects.get(&name)?.map(|json| serde_json::from_slice(&json)).transpose()?)
        };
        read().cannot(|| format!("read {}/{name}", self.objects.folder()))?.ok_or_else(|| {
            Error::MissingResult { workspace: self.objects.folder().to_string(), stage, index }
        })
    }

    pub(crate) fn plan(&self) -> Result<Sections, Error> {
        self.manifest(Stage::Plan, 0)
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.plan(), Err(Error::MissingResult { .. }))
    }

    /// Does a map or reduce task, unless it is done, and returns what to tell the user.
    ///
    /// `work` gets the plan, and returns a manifest and a summary.
    pub(crate) fn do_once<T: Serialize + DeserializeOwned>(
        &self,
        stage: Stage,
        work: impl FnOnce(&Sections) -> Result<(T, String), Error>,
    ) -> Result<String, Error> {
        let superseded = || "another attempt has already done this task".to_owned();
        let plan = self.plan()?;
        if self.manifest::<T>(stage, self.attempt.task_index).is_ok() {
            return Ok(superseded());
        }
        let outcome = work(&plan).and_then(|(manifest, summary)| {
            Ok(if self.commit(stage, &manifest)? { summary } else { superseded() })
        });
        if self.has_ended() {
            // This attempt outlived its run, and its writes have brought the folder back.
            self.remove();
            return Err(Error::RunEnded);
        }
        outcome
    }

    /// Ends the run. The output is in place by now, so a failure here is only worth a warning.
    pub(crate) fn remove(&self) {
        if let Err(error) = remove(self.objects.folder(), &self.attempt.run) {
            eprintln!("warning: {error}");
        }
    }
}

/// The folder is beside the output, so that a rename, or a copy within a bucket, reaches that.
pub(crate) fn locate(job: &Job, run: &JobRun) -> Result<Location, Error> {
    Ok(locate_output(job)?.sibling(&run.workspace_name()))
}

/// The plan goes first, which ends the run.
pub(crate) fn remove(folder: &Location, run: &JobRun) -> Result<(), Error> {
    Objects::remove_all(folder, &manifest_name(Stage::Plan, 0), &run.s3)
}

fn manifest_name(stage: Stage, index: u32) -> String {
    format!("{stage}/{index}.json")
}
