//! Reads the values that several commands take and job files do not.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use omega_jobfile::parse;

/// Below this, a busy machine would lose its nodes between two heartbeats.
const SHORTEST_NODE_TIMEOUT: Duration = Duration::from_millis(100);
const LONGEST_NODE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// `KEY=VALUE`, or `KEY` alone for an empty value.
pub(crate) fn pair(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').unwrap_or((text, ""));
    ensure!(!key.is_empty(), "write it as KEY=VALUE");
    Ok((key.into(), value.into()))
}

pub(crate) fn socket_address(text: &str) -> Result<SocketAddr> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.context("give a host of this machine and a port, such as 127.0.0.1:7400")
}

pub(crate) fn node_timeout(text: &str) -> Result<Duration> {
    let timeout = parse::duration(text)?;
    let sensible = SHORTEST_NODE_TIMEOUT..=LONGEST_NODE_TIMEOUT;
    ensure!(sensible.contains(&timeout), "give a duration from 100ms to 24h");
    Ok(timeout)
}
