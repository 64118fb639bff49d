//! Finds out what this machine can offer.

use std::{num::NonZero, thread};

use nix::sys::sysinfo::sysinfo;
use omega_proto::v1;

/// The CPUs that this process may use, and the machine's memory.
pub fn detect_capacity() -> v1::Resources {
    let cpus = thread::available_parallelism().map_or(1, NonZero::get);
    v1::Resources {
        cpu_millis: Some(cpus as u64 * 1000),
        memory_bytes: sysinfo().ok().map(|machine| machine.ram_total()),
        ..Default::default()
    }
}
