//! Sets up a node.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use omega_agent::Gpus;
use omega_proto::v1::{NodeSpec, Resources};

use crate::exit::Exit;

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

/// The binary that agents start their supervisor and MapReduce tasks from.
pub(crate) fn own_program() -> Result<PathBuf> {
    env::current_exe().context("cannot find the omega binary")
}
