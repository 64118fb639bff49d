//! Sets up a node.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use omega_agent::{Containers, Gpus};
use omega_proto::v1::{HostAccess, NodeSpec, Resources};

use crate::exit::Exit;

/// How a node runs containers.
#[derive(clap::Args)]
pub(crate) struct ContainerFlags {
    /// The socket of Docker or Podman, or `none` [default: DOCKER_HOST, else the usual ones]
    #[arg(long, value_name = "ADDRESS", env = "OMEGA_ENGINE")]
    engine: Option<String>,
    /// What containers may do to the node. Each lets whoever may submit a job take the node over
    #[arg(long, value_name = "ACCESS,...", value_delimiter = ',')]
    allow: Vec<Access>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Access {
    HostMounts,
    HostNetwork,
    Privileged,
}

impl ContainerFlags {
    pub(crate) fn settings(&self) -> Option<Containers> {
        let engine = self.engine.clone().unwrap_or_else(omega_agent::default_engine);
        let allows = self.allow.iter().map(|access| match access {
            Access::HostMounts => HostAccess::HostMounts,
            Access::HostNetwork => HostAccess::HostNetwork,
            Access::Privileged => HostAccess::Privileged,
        });
        (engine != "none").then(|| Containers { engine, allows: allows.collect() })
    }
}

/// The GPUs of each of `shares` nodes on this machine.
pub(crate) fn gpus(given: Option<&Resources>, shares: u32) -> Result<Vec<Gpus>> {
    omega_agent::share_gpus(given.and_then(|given| given.gpu_millis), shares)
        .map_err(|error| Exit::Usage.because(error))
}

/// What the user gave, and for the rest one of `shares` even parts of this machine.
pub(crate) fn capacity(given: Option<Resources>, gpus: &Gpus, shares: u32) -> Resources {
    let (given, machine) = (given.unwrap_or_default(), omega_agent::detect_capacity());
    let share = |amount: Option<u64>| amount.map(|amount| amount / u64::from(shares.max(1)));
    Resources {
        cpu_millis: given.cpu_millis.or(share(machine.cpu_millis)),
        memory_bytes: given.memory_bytes.or(share(machine.memory_bytes)),
        gpu_millis: given.gpu_millis.or(gpus.millis()),
        custom: given.custom,
    }
}

/// Refuses now what the cell would refuse once the agent has reached it.
pub(crate) fn checked(node: NodeSpec) -> Result<NodeSpec> {
    omega_cell::spec::complete_node(node).map_err(|error| Exit::Usage.because(error))
}

/// The binary that agents start their supervisor, its helpers and MapReduce tasks from.
pub(crate) fn own_program() -> Result<PathBuf> {
    env::current_exe().context("cannot find the omega binary")
}
