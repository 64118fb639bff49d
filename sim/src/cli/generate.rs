//! `sim generate`: a preset's jobs, as a job list.

use std::{
    fs::File,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use omega_cell::limits::{MAX_GPUS, MAX_NODES};
use omega_jobfile::parse;
use serde_json::json;

use super::{Output, print, printed};
use crate::{
    Error, Span,
    workload::{Amounts, Job, MILLI, Preset, Recipe, generate, write_job_list},
};

/// Write a synthetic job list, as CSV
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega sim generate paper --nodes 200 --horizon 6h > jobs.csv")]
pub struct GenerateArgs {
    /// The kinds of job
    #[arg(value_enum, default_value = "paper")]
    preset: Preset,
    /// The size of the cell. Jobs arrive in proportion to it
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_NODES as i64))]
    nodes: u32,
    /// What each node has, such as cpu=4,memory=16Gi [default: what the preset is meant for]
    #[arg(long, value_name = "NAME=QUANTITY,...", value_parser = node)]
    node_resources: Option<Amounts>,
    /// How long jobs keep arriving
    #[arg(long, value_name = "DURATION", default_value = "24h")]
    horizon: Span,
    /// The same seed gives the same jobs
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "out")]
    force: bool,
}

impl GenerateArgs {
    pub(super) fn run(&self, output: Output) -> Result<(), Error> {
        if output == Output::Json && self.out.is_none() {
            return Err(Error::invalid(
                "a job list is CSV; with `-o json`, name its file in --out",
            ));
        }
        let Self { preset, nodes, seed, .. } = *self;
        let node = self.node_resources.unwrap_or(preset.node());
        let horizon_us = self.horizon.micros();
        let jobs = generate(&Recipe { preset, nodes, node, horizon_us, seed })?.jobs;
        let Some(path) = &self.out else {
            return printed(write_job_list(&jobs, io::stdout().lock()));
        };
        self.save(&jobs, path)?;
        let saved = json!({"file": path.to_string_lossy(), "jobs": jobs.len()});
        if output == Output::Json { print(format_args!("{saved:#}")) } else { Ok(()) }
    }

    fn save(&self, jobs: &[Job], path: &Path) -> Result<(), Error> {
        let file = if self.force { File::create(path) } else { File::create_new(path) };
        file.and_then(|file| write_job_list(jobs, file)).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => Error::Invalid(format!(
                "{} exists; name a new file, or replace it with --force",
                path.display()
            )),
            _ => Error::Write { path: path.to_owned(), cause },
        })
    }
}

fn node(text: &str) -> Result<Amounts, String> {
    let resources = parse::resources(text).map_err(|error| error.to_string())?;
    let gpu_millis = resources.gpu_millis();
    if !gpu_millis.is_multiple_of(MILLI) || gpu_millis > MAX_GPUS * MILLI {
        return Err(format!("a node has up to {MAX_GPUS} whole GPUs"));
    }
    let (cpu_millis, memory_bytes) = (resources.cpu_millis(), resources.memory_bytes());
    Ok(Amounts { cpu_millis, memory_bytes, gpu_millis })
}
