//! What an agent tells an attempt about itself.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;

use crate::limits::SORT_BUDGET_BYTES;
use crate::{Error, S3Access};

/// One run of a job: what all of its attempts have in common.
#[derive(Clone, Debug)]
pub struct JobRun {
    /// The cell's random id.
    pub cell: String,
    /// The job's id, which is unique only within its cell.
    pub job_id: u64,
    /// How to reach any `s3://` URL of the job.
    pub s3: S3Access,
}

impl JobRun {
    /// Reads `OMEGA_CELL` and the `AWS_` variables.
    pub fn from_env(job_id: u64) -> Result<Self, Error> {
        Ok(Self { cell: variable("OMEGA_CELL")?, job_id, s3: S3Access::from_env() })
    }

    /// Names the run among those of all cells, in a way that is safe in a file name.
    pub(crate) fn name(&self) -> String {
        format!("{}-{}", self.cell, self.job_id).replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    }

    /// The name of the folder beside the output that holds the run's shuffle data.
    pub(crate) fn workspace_name(&self) -> String {
        format!(".omega-{}", self.name())
    }
}

/// One run of one task.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The run that the task belongs to.
    pub run: JobRun,
    /// The task's index in its stage.
    pub task_index: u32,
    /// Which attempt at that task this is.
    pub number: u64,
    /// A private folder for the sort to spill into.
    pub scratch: PathBuf,
    /// Where the plan task writes the number of splits.
    pub result_file: PathBuf,
    /// How much memory the sort may fill before it spills, and a merge may spend on its inputs.
    pub sort_budget_bytes: u32,
}

impl Attempt {
    /// Reads `OMEGA_JOB_ID`, `OMEGA_TASK_INDEX`, `OMEGA_ATTEMPT`, `OMEGA_RESULT_FILE`, `TMPDIR`
    /// and what [`JobRun::from_env`] does. The sort budget is 32 MiB.
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self {
            run: JobRun::from_env(variable("OMEGA_JOB_ID")?)?,
            task_index: variable("OMEGA_TASK_INDEX")?,
            number: variable("OMEGA_ATTEMPT")?,
            scratch: env::temp_dir(),
            result_file: variable("OMEGA_RESULT_FILE")?,
            sort_budget_bytes: SORT_BUDGET_BYTES,
        })
    }
}

fn variable<T: FromStr>(name: &'static str) -> Result<T, Error> {
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.and_then(|value| value.parse().ok()).ok_or(Error::Environment(name))
}
