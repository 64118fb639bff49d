//! Takes one exposed port, as soon as it is free, and accepts connections on it.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{self, UnixDatagram},
    },
};

use futures::future::join_all;
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{
    balancer::Routes,
    relay::{Places, relay},
};
use crate::limits;

/// Where a proxy listens.
#[derive(Clone)]
pub(super) enum Hosts {
    Given(Vec<IpAddr>),
    /// At the node's address. Unless that is itself on loopback, also on 127.0.0.1, for its tasks.
    Node(String),
}

impl Hosts {
    async fn resolve(self) -> Vec<IpAddr> {
        let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
        let mut hosts = match self {
            Self::Given(hosts) => hosts,
            Self::Node(name) => match name.parse::<IpAddr>() {
                Ok(host) if host.is_loopback() || host.is_unspecified() => vec![host],
                _ => look_up(&name).await.into_iter().chain([loopback]).collect(),
            },
        };
        hosts.sort();
        hosts.dedup();
        hosts
    }
}

async fn look_up(name: &str) -> Vec<IpAddr> {
    if name.is_empty() {
        return Vec::new();
    }
    match lookup_host((name, 0)).await {
        Ok(found) => found.map(|address| address.ip()).filter(is_routable).collect(),
        Err(error) => {
            warn!(
                "exposing on loopback only, as the node's address {name} cannot be looked up: \
                 {error}; say where with --expose-on"
            );
            Vec::new()
        }
    }
}

fn is_routable(host: &IpAddr) -> bool {
    !matches!(host, IpAddr::V6(host) if host.is_unicast_link_local())
}

/// What the listeners of one port share.
pub(super) struct Site {
    pub cell_id: String,
    pub port: u16,
    pub routes: Routes,
    pub places: Places,
    /// Ends the connections.
    pub closed: CancellationToken,
}

/// Why a port cannot be had.
pub(super) enum Obstacle {
    /// Another node of the cell shares the address, and serves the port.
    Sibling,
    Other(io::Error),
}

/// A port that has been taken.
pub(super) struct Door {
    listener: TcpListener,
    /// Shows other nodes who has the port. Like the port, it goes with its process.
    _sign: Option<UnixDatagram>,
}

impl Door {
    pub(super) fn open(cell_id: &str, address: SocketAddr) -> Result<Self, Obstacle> {
        let sign = |host| {
            net::SocketAddr::from_abstract_name(format!(
                "omega/{cell_id}/{host}/{}",
                address.port()
            ))
        };
        let is_signed =
            |host| sign(host).and_then(|sign| UnixDatagram::unbound()?.connect_addr(&sign)).is_ok();
        match listen(address) {
            Ok(listener) => {
                let sign = sign(address.ip()).and_then(|sign| UnixDatagram::bind_addr(&sign));
                Ok(Self { listener, _sign: sign.ok() })
            }
            Err(error)
                if error.kind() == ErrorKind::AddrInUse
                    && (is_signed(address.ip()) || is_signed(Ipv4Addr::UNSPECIFIED.into())) =>
            {
                Err(Obstacle::Sibling)
            }
            Err(error) => Err(Obstacle::Other(error)),
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // The connections of an earlier proxy linger, and would keep the port for a minute.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(limits::PROXY_BACKLOG)
}

impl Site {
    pub(super) async fn serve(self, hosts: Hosts) {
        let addresses = hosts.resolve().await.into_iter().map(|host| (host, self.port).into());
        join_all(addresses.map(async |address| self.accept(self.take(address).await).await)).await;
    }

    fn job(&self) -> String {
        self.routes.borrow().job.clone()
    }

    async fn take(&self, address: SocketAddr) -> Door {
        let mut failures = 0u32;
        loop {
            match Door::open(&self.cell_id, address) {
                Ok(door) => {
                    info!("exposing {} on {address}", self.job());
                    return door;
                }
                Err(Obstacle::Sibling) => failures = 0,
                Err(Obstacle::Other(error)) => {
                    failures = failures.saturating_add(1);
                    // At the first, a sibling may have been about to put up its sign.
                    if failures == 2 {
                        warn!("cannot expose {} on {address}: {}", self.job(), explain(&error));
                    }
                }
            }
            sleep(limits::PROXY_REBIND).await;
        }
    }

    /// While there is no place or no descriptor, callers wait in the kernel's queue.
    async fn accept(&self, door: Door) {
        let mut has_warned = false;
        loop {
            match door.listener.accept().await {
                Ok((caller, _)) => {
                    let (place, routes) = (self.places.take().await, self.routes.clone());
                    tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
                        relay(caller, &routes).await;
                        drop(place);
                    }));
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        warn!("connections to {} have to wait: {error}", self.job());
                    }
                    sleep(limits::PROXY_PAUSE).await;
                }
            }
        }
    }
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::AddrInUse => "another program has the port; it is taken once it is free".into(),
        ErrorKind::AddrNotAvailable => {
            "that is not an address of this machine; give one with --expose-on".into()
        }
        ErrorKind::PermissionDenied => "only root may take that port; expose a higher one".into(),
        _ => error.to_string(),
    }
}
