//! The gateway: a container on a node's network by which the others find services.
//!
//! It is their name server, and gives each name an address of its own, so that any number of
//! services can have the same port. It accepts connections at those addresses, and hands each to the
//! agent's proxy. It carries no bytes of theirs, and knows nothing of the cell but the list of names.

mod addresses;
mod dns;
pub(crate) mod handover;
mod subnet;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    fs, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, UdpSocket},
    task::{LocalSet, spawn_local},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use self::addresses::Addresses;
pub(crate) use self::{dns::DOMAIN, subnet::Subnet};
use crate::limits;

/// In the folder that the agent and the gateway share.
pub(crate) const SOCKET: &str = "socket";
const LIST: &str = "names";
const DNS_PORT: u16 = 53;

/// A name with its namespace, as in `redis.default`, and a port.
pub(crate) type Destination = (String, u16);

/// Replaces the list that the gateway reads.
pub(crate) fn write_list<'a>(
    folder: &Path,
    destinations: impl Iterator<Item = &'a Destination>,
) -> io::Result<()> {
    let lines: String = destinations.map(|(name, port)| format!("{name} {port}\n")).collect();
    let draft = folder.join(LIST).with_extension("new");
    fs::write(&draft, lines)?;
    fs::rename(draft, folder.join(LIST))
}

fn parse_destination(line: &str) -> Option<Destination> {
    line.split_once(' ').and_then(|(name, port)| Some((name.into(), port.parse().ok()?)))
}

struct Gateway {
    folder: PathBuf,
    /// The engine's own name server, which knows the machine's.
    upstream: SocketAddr,
    addresses: RefCell<Addresses>,
    listeners: RefCell<HashMap<u16, AbortOnDropHandle<()>>>,
    /// Tells the list that was last read from any other.
    list_stamp: RefCell<Option<(u64, i64, i64)>>,
}

/// Serves the names of a folder's list at the addresses of a subnet. It returns only an error.
pub(crate) fn serve(folder: &Path, addresses: &str) -> io::Result<()> {
    let subnet = Subnet::parse(addresses).ok_or(io::ErrorKind::InvalidInput)?;
    subnet.claim()?;
    let gateway = Rc::new(Gateway {
        folder: folder.into(),
        upstream: (dns::upstream(), DNS_PORT).into(),
        addresses: Addresses::new(subnet).into(),
        listeners: RefCell::default(),
        list_stamp: RefCell::default(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        spawn_local(dns::serve(
            UdpSocket::bind((Ipv4Addr::UNSPECIFIED, DNS_PORT)).await?,
            gateway.clone(),
        ));
        gateway.refresh();
        println!("listening");
        loop {
            sleep(limits::ENGINE_LOOK).await;
            gateway.refresh();
        }
    })
}

impl Gateway {
    /// Reads the list, if it has changed.
    fn refresh(self: &Rc<Self>) {
        let path = self.folder.join(LIST);
        let stamp = path.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        if self.list_stamp.replace(stamp) == stamp && !self.listeners.borrow().is_empty() {
            return;
        }
        let list = fs::read_to_string(path).unwrap_or_default();
        let (names, mut ports): (BTreeSet<_>, BTreeSet<_>) =
            list.lines().filter_map(parse_destination).unzip();
        self.addresses.borrow_mut().keep_to(names);
        ports.insert(DNS_PORT);
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|port, _| ports.remove(port));
        for port in ports {
            match listen(port) {
                Ok(listener) => {
                    let accepting = spawn_local(self.clone().accept(listener));
                    listeners.insert(port, AbortOnDropHandle::new(accepting));
                }
                // The port may not be closed yet. The next look tries again.
                Err(_) => *self.list_stamp.borrow_mut() = None,
            }
        }
    }

    /// While the agent is away, callers wait in the kernel's queue.
    async fn accept(self: Rc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await.and_then(|(it, _)| Ok((it.local_addr()?, it))) {
                Ok((called, caller)) => self.pass_on(called, caller).await,
                Err(_) => sleep(limits::PROXY_PAUSE).await,
            }
        }
    }

    async fn pass_on(&self, called: SocketAddr, caller: TcpStream) {
        let IpAddr::V4(address) = called.ip() else { return };
        let name = self.addresses.borrow().name_at(address);
        match name {
            Some(name) => {
                handover::send(&self.folder.join(SOCKET), &(name, called.port()), caller).await
            }
            None if called.port() == DNS_PORT => {
                drop(spawn_local(dns::relay(caller, self.upstream)))
            }
            None => {}
        }
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::UNSPECIFIED, port).into())?;
    socket.listen(limits::PROXY_BACKLOG)
}
