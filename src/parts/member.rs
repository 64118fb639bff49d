//! Sets up a member of the store.

use std::{
    io::ErrorKind,
    net::{SocketAddr, TcpListener},
    time::Duration,
};

use anyhow::{Result, anyhow};
use omega_store::Options;

use crate::values;

/// What `omega up` and `omega server` both let the user set.
#[derive(clap::Args)]
pub(crate) struct Settings {
    /// How long a node may be silent before its tasks are placed elsewhere [default: 14s]
    #[arg(long, value_name = "DURATION", value_parser = values::node_timeout)]
    node_timeout: Option<Duration>,
}

impl Settings {
    pub(crate) fn options(&self, listener: Option<TcpListener>) -> Options {
        let mut options = Options {
            listener,
            forecast: Some(omega_schedulers::forecast),
            web: Some(omega_web::routes),
            ..Default::default()
        };
        if let Some(timeout) = self.node_timeout {
            options.leases.node_ms = timeout.as_millis() as u64;
        }
        options
    }
}

pub(crate) fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "cannot listen on {address}: the port is in use; stop what has it, or choose another \
             with --listen"
        ),
        _ => anyhow!("cannot listen on {address}: {error}; choose another address with --listen"),
    })
}
