//! The programs that agents start through this binary. Users never type them.

use std::{env, path::PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand};
use omega_mapreduce::{Attempt, Job, Stage};

/// Each takes over the process, so it must run before any thread or runtime exists.
#[derive(Parser)]
#[command(name = "omega", disable_help_subcommand = true)]
pub(crate) enum Program {
    /// Hold a node's tasks for its agent
    Supervisor { data_dir: PathBuf },
    /// Run one task of a MapReduce job
    Mapreduce {
        stage: Stage,
        #[arg(long, allow_hyphen_values = true)]
        input: Vec<String>,
        #[arg(long, allow_hyphen_values = true)]
        map: Vec<String>,
        #[arg(long, allow_hyphen_values = true)]
        reduce: Vec<String>,
        #[arg(long = "split-size")]
        split_size_bytes: u64,
        #[arg(long)]
        reducers: u32,
        #[arg(long)]
        output: PathBuf,
        #[arg(long)]
        overwrite: bool,
    },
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
            Self::Mapreduce {
                stage,
                input,
                map,
                reduce,
                split_size_bytes,
                reducers,
                output,
                overwrite,
            } => {
                let job = Job { input, map, reduce, split_size_bytes, reducers, output, overwrite };
                omega_mapreduce::run(&job, stage, &Attempt::from_env()?)?;
            }
        }
        Ok(())
    }
}
