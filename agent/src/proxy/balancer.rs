//! Chooses the task that a connection goes to, and connects to it.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use omega_proto::v1;
use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tracing::debug;

use crate::limits;

/// The latest balancer of a port.
pub(super) type Routes = watch::Receiver<Arc<Balancer>>;

/// The endpoints of one route, which take turns.
pub(super) struct Balancer {
    /// The namespace and name of the job.
    pub job: String,
    endpoints: Vec<Arc<Endpoint>>,
    turn: AtomicUsize,
}

struct Endpoint {
    address: String,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    /// Where it last answered, which spares each connection a look-up of the name.
    resolved: Option<SocketAddr>,
    /// Until then it is tried last, so that a dead node delays few connections.
    doubted_until: Option<Instant>,
}

impl Balancer {
    /// The first turn is random, or every node would favour the same task.
    pub(super) fn new() -> Self {
        let turn = usize::from(rand::random::<u16>()).into();
        Self { job: String::new(), endpoints: Vec::new(), turn }
    }

    /// A balancer for a newer route, which remembers what this one has learned.
    pub(super) fn succeeded_by(&self, route: v1::Route) -> Self {
        let known: HashMap<_, _> = self.endpoints.iter().map(|it| (&it.address, it)).collect();
        let endpoint = |address| match known.get(&address) {
            Some(&endpoint) => endpoint.clone(),
            None => Arc::new(Endpoint { address, record: Mutex::default() }),
        };
        Self {
            job: format!("{}/{}", route.namespace, route.name),
            endpoints: route.addresses.into_iter().map(endpoint).collect(),
            turn: self.turn.load(Ordering::Relaxed).into(),
        }
    }

    /// The next in turn that is not doubted, or else simply the next. The turns of the doubted are
    /// skipped, or their neighbour would get them all.
    fn choose(&self) -> Option<&Endpoint> {
        let (count, now) = (self.endpoints.len(), Instant::now());
        let next = || &*self.endpoints[self.turn.fetch_add(1, Ordering::Relaxed) % count];
        let trusted = (0..count).map(|_| next()).find(|endpoint| !endpoint.is_doubted(now));
        trusted.or_else(|| (count > 0).then(next))
    }
}

impl Endpoint {
    fn is_doubted(&self, now: Instant) -> bool {
        self.record.lock().doubted_until.is_some_and(|until| now < until)
    }

    async fn connect(&self) -> io::Result<TcpStream> {
        let resolved = self.record.lock().resolved;
        let connecting = async {
            match resolved {
                Some(address) => TcpStream::connect(address).await,
                None => TcpStream::connect(&self.address).await,
            }
        };
        let outcome = timeout(limits::PROXY_CONNECT, connecting).await;
        let outcome = outcome.unwrap_or_else(|elapsed| Err(elapsed.into())).and_then(not_to_itself);
        *self.record.lock() = match &outcome {
            Ok(stream) => Record { resolved: stream.peer_addr().ok(), doubted_until: None },
            Err(_) => {
                Record { resolved: None, doubted_until: Some(Instant::now() + limits::PROXY_DOUBT) }
            }
        };
        outcome
    }
}

/// TCP lets a socket connect to itself, if it draws the number of the closed port that it calls.
fn not_to_itself(stream: TcpStream) -> io::Result<TcpStream> {
    let is_own = stream.local_addr()? == stream.peer_addr()?;
    if is_own { Err(io::ErrorKind::ConnectionRefused.into()) } else { Ok(stream) }
}

/// Tries one endpoint after another, of the latest route, for as long as it is left to.
pub(super) async fn connect(routes: &Routes) -> TcpStream {
    let mut failures = 0;
    loop {
        let balancer = routes.borrow().clone();
        if let Some(endpoint) = balancer.choose() {
            match endpoint.connect().await {
                Ok(stream) => return stream,
                Err(error) => {
                    debug!("cannot reach {} at {}: {error}", balancer.job, endpoint.address)
                }
            }
        }
        failures += 1;
        if failures >= balancer.endpoints.len() {
            failures = 0;
            sleep(limits::PROXY_PAUSE).await;
        }
    }
}
