//! The ports that the members listen on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use anyhow::Result;

use crate::{exit::Exit, parts::member};

pub(super) const USUAL: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7400);
pub(super) const ANY_FREE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub(super) struct Ports {
    /// One for each member.
    pub(super) listeners: Vec<TcpListener>,
    /// Where each is reached.
    pub(super) addresses: Vec<String>,
    /// Whether only this machine can reach them, so that they need no TLS.
    pub(super) are_private: bool,
}

impl Ports {
    /// Takes the port of `first` and those that follow it, or for port 0 any free ones.
    pub(super) fn bind(first: SocketAddr, members: u16) -> Result<Self> {
        let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
        for offset in 0..members {
            let port = if first.port() == 0 { Some(0) } else { first.port().checked_add(offset) };
            let port = port.ok_or_else(|| {
                Exit::Usage.because(format!("{first} has too few ports after it; give a lower one"))
            })?;
            let listener = member::listen(SocketAddr::new(first.ip(), port))?;
            addresses.push(reachable(listener.local_addr()?).to_string());
            listeners.push(listener);
        }
        Ok(Self { listeners, addresses, are_private: first.ip().is_loopback() })
    }
}

/// Where this machine finds something that listens at an address, which may be a wildcard.
pub(super) fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(ip) if ip.is_unspecified() => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}
