//! The options that every command takes: which cell, which namespace, and what form of output.

use std::path::PathBuf;

use anyhow::Result;
use omega_client::{Client, Config};
use omega_proto::v1::{ConfigKind, ConfigRef, JobRef};

use crate::{exit::Exit, output::Output, reads::run_with_id};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Context {
    /// The cell's addresses and a token [default: $OMEGA_CONFIG, else what a plain `omega up` wrote]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The namespace of the jobs, configs and secrets [default: default]
    #[arg(short, long, global = true)]
    pub(crate) namespace: Option<String>,
    /// The form of the result
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: Output,
}

impl Context {
    pub(crate) fn config(&self) -> Result<Config> {
        Config::find(self.config.as_deref()).map_err(|error| Exit::of_call(&error).because(error))
    }

    pub(crate) fn client(&self) -> Result<Client> {
        Ok(Client::new(self.config()?)?)
    }

    /// The namespace as the API takes it: empty unless one was given.
    pub(crate) fn namespace(&self) -> String {
        self.namespace.clone().unwrap_or_default()
    }

    pub(crate) fn config_ref(&self, kind: ConfigKind, name: &str) -> ConfigRef {
        ConfigRef { kind: kind.into(), namespace: self.namespace(), name: name.into() }
    }

    /// The job that an argument means: the latest run of a name, or with `@ID` any one run.
    pub(crate) fn job_ref(&self, argument: &str) -> JobRef {
        match argument.strip_prefix('@').and_then(|id| id.parse().ok()) {
            Some(id) => run_with_id(id),
            None => JobRef { namespace: self.namespace(), name: argument.into(), id: 0 },
        }
    }
}
