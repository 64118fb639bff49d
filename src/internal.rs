//! The programs that agents start through this binary. Users never type them.

use std::{env, path::PathBuf};

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use omega_mapreduce::{Attempt, Job, JobRun, Stage};

/// Each takes over the process, so it must run before any thread or runtime exists.
#[derive(Parser)]
#[command(name = "omega", disable_help_subcommand = true)]
pub(crate) enum Program {
    /// Hold a node's tasks for its agent
    Supervisor { data_dir: PathBuf },
    /// Do a chore for a supervisor, within a container
    Helper { arguments: Vec<String> },
    /// Run one task of a MapReduce job
    #[command(subcommand)]
    Mapreduce(Task),
}

#[derive(Subcommand)]
pub(crate) enum Task {
    /// Cut the input into splits
    Plan(JobFlags),
    /// Map one split
    Map(JobFlags),
    /// Reduce one partition
    Reduce(JobFlags),
    /// Put the output in place
    Publish(JobFlags),
    /// Remove the shuffle data of a job that failed or was cancelled
    Sweep {
        #[arg(long)]
        job_id: u64,
        #[command(flatten)]
        job: JobFlags,
    },
}

#[derive(Args)]
pub(crate) struct JobFlags {
    #[arg(long, allow_hyphen_values = true)]
    input: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    map: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    combine: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    reduce: Vec<String>,
    #[arg(long = "split-size")]
    split_size_bytes: u64,
    #[arg(long)]
    reducers: u32,
    #[arg(long)]
    output: String,
    #[arg(long)]
    overwrite: bool,
}

impl Program {
    /// The program that the command line names, if it names one.
    pub(crate) fn requested() -> Option<Self> {
        let name = env::args_os().nth(1)?.into_string().ok()?;
        Self::has_subcommand(&name).then(Self::parse)
    }

    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Supervisor { data_dir } => omega_agent::supervise(&data_dir)?,
            Self::Helper { arguments } => omega_agent::help_containers(&arguments)?,
            Self::Mapreduce(task) => task.run()?,
        }
        Ok(())
    }
}

impl Task {
    fn run(self) -> Result<(), omega_mapreduce::Error> {
        let (stage, job) = match self {
            Self::Plan(job) => (Stage::Plan, job),
            Self::Map(job) => (Stage::Map, job),
            Self::Reduce(job) => (Stage::Reduce, job),
            Self::Publish(job) => (Stage::Publish, job),
            Self::Sweep { job_id, job } => {
                return omega_mapreduce::sweep(&job.into(), &JobRun::from_env(job_id)?);
            }
        };
        omega_mapreduce::run(&job.into(), stage, &Attempt::from_env()?)
    }
}

impl From<JobFlags> for Job {
    fn from(flags: JobFlags) -> Self {
        let JobFlags { input, map, combine, reduce, split_size_bytes, reducers, output, overwrite } =
            flags;
        Self { input, map, combine, reduce, split_size_bytes, reducers, output, overwrite }
    }
}
