//! `omega sim generate`.

use std::{fs::File, io, path::PathBuf, time::Duration};

use omega_cell::limits::{MAX_GPUS, MAX_NODES};
use omega_jobfile::parse;

use super::{Amounts, MILLI, Preset, Recipe, generate, job_list};
use crate::{Error, limits::MAX_INPUT_SECONDS};

/// Write a synthetic job list, as CSV
#[derive(Clone, Debug, clap::Args)]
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
    #[arg(long, value_name = "RESOURCES", value_parser = node)]
    node_resources: Option<Amounts>,
    /// How long jobs keep arriving
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse::duration)]
    horizon: Duration,
    /// The same seed gives the same jobs
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl GenerateArgs {
    /// Writes the list.
    pub fn run(&self) -> Result<(), Error> {
        if self.horizon.as_secs() > MAX_INPUT_SECONDS {
            return Err(Error::Invalid("--horizon is over a century; give a shorter one".into()));
        }
        let Self { preset, nodes, seed, .. } = *self;
        let node = self.node_resources.unwrap_or(preset.node());
        let horizon_us = self.horizon.as_micros() as u64;
        let jobs = generate(&Recipe { preset, nodes, node, horizon_us, seed })?.jobs;
        let written = match &self.out {
            Some(path) => File::create(path).and_then(|file| job_list::write(&jobs, file)),
            None => job_list::write(&jobs, io::stdout().lock()),
        };
        match written {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                let path = self.out.clone().unwrap_or_else(|| "standard output".into());
                Err(Error::Write { path, cause })
            }
            _ => Ok(()),
        }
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
