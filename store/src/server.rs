//! Starts a member, and stops it.

use std::{fs::File, path::Path, sync::Arc, time::Duration};

use omega_cell::{Cell, JobId};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, LeaseTerms, Retention,
    access::Gate,
    audit,
    core::{Budgets, Input},
    leader::{self, Links},
    limits::MAX_CALLS_PER_CONNECTION,
    member::Member,
    network::{self, Certificates, Handler, Outbox, Peers, RaftRuntime, Web},
    replica::Threads,
    service,
    storage::{Folder, Stored},
};

/// How long a member that stops waits for another to take the lead, and for calls to finish.
const FAREWELL: Duration = Duration::from_millis(500);
/// Finds connections whose client has vanished.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Places what it can of some jobs on a copy of the cell, for a dry run. The store has no
/// placement policy, so the binary hands it this.
pub type Forecast = fn(&Cell, &[JobId]) -> Cell;

/// How a member runs.
#[derive(Default)]
pub struct Options {
    /// Where it accepts connections. Unless given, it binds its own address.
    pub listener: Option<std::net::TcpListener>,
    /// If not empty, the addresses of member 1 and so on, in place of the stored ones.
    pub addresses: Vec<String>,
    /// Whether clients on loopback may do without TLS.
    pub plaintext_on_loopback: bool,
    /// How long nodes and schedulers may be silent.
    pub leases: LeaseTerms,
    /// How much of the past the cell keeps.
    pub retention: Retention,
    /// How much of the past this member keeps.
    pub budgets: Budgets,
    /// Gives dry runs their likely placements.
    pub forecast: Option<Forecast>,
    /// Answers the requests that are not gRPC.
    pub web: Option<Web>,
}

/// One running member.
pub struct Server {
    folder: Folder,
    address: String,
    member: Arc<Member>,
    threads: Threads,
    raft_runtime: RaftRuntime,
    /// Each ends by itself once the member is stopping.
    tasks: JoinSet<()>,
    halts: mpsc::Receiver<Error>,
    lock: File,
}

impl Server {
    /// Reads a member's folder back, and starts to serve.
    pub async fn start(folder: &Path, options: Options) -> Result<Self, Error> {
        let folder = Folder::open(folder)?;
        let loading =
            tokio::task::spawn_blocking(move || folder.load().map(|stored| (folder, stored)));
        let (folder, stored) =
            loading.await.map_err(|error| Error::Stopped(error.to_string()))??;
        let (Stored { lock, snapshots, state, wal, log }, identity) =
            (stored, folder.identity.clone());

        let overridden =
            identity.id.checked_sub(1).and_then(|at| options.addresses.get(at as usize));
        let address = overridden.unwrap_or(&identity.address).clone();
        let listener = listen(options.listener, &address).await?;
        let certificates = Certificates::new(folder.keys.authority.clone(), &address)?;
        let tls = certificates.server_config()?;
        let peers = Arc::new(Peers::new(&identity, certificates, options.addresses)?);

        let (snapshots, links, (halt, halts)) =
            (Arc::new(snapshots), Arc::new(Links::default()), mpsc::channel(1));
        let raft_runtime = RaftRuntime::start()
            .map_err(|error| Error::Stopped(format!("cannot start a thread: {error}")))?;
        let raft_handle = &raft_runtime.handle;
        let outbox =
            |replica| Outbox::new(peers.clone(), replica, address.clone(), raft_handle.clone());
        let woken = links.clone();
        let wake = move |nodes: &[_]| woken.wake(nodes);
        let (threads, replica) = Threads::start(
            identity.id,
            (wal, log, state),
            snapshots.clone(),
            options.budgets,
            outbox,
            wake,
            halt.clone(),
        )?;
        let (terms, forecast, stopping) =
            (options.leases, options.forecast, CancellationToken::new());
        let leading = watch::Sender::new(None);
        let member = Arc::new(Member {
            identity,
            secrets_key: folder.keys.secrets.clone(),
            replica,
            peers,
            snapshots,
            links,
            leading,
            silent: Default::default(),
            terms,
            forecast,
            stopping,
        });

        let (routes, reporting_health) = service::routes(&member)?;
        let (accepted, accepting) =
            network::accept(listener, tls, options.plaintext_on_loopback, raft_handle.clone());
        let (gate, stopping) = (Gate { member: member.clone(), routes }, member.stopping.clone());
        let (leading, auditing) =
            (leader::serve_terms(member.clone(), options.retention), audit::run(member.clone()));
        let grpc = || {
            tonic::transport::Server::builder()
                .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
                .http2_keepalive_interval(Some(KEEPALIVE))
        };
        let mut tasks = JoinSet::new();
        let stopped = || stopping.clone().cancelled_owned();
        let raft = grpc().serve_with_incoming_shutdown(gate.clone(), accepted.raft, stopped());
        let all = network::divide(Handler::new(gate), options.web);
        let http = || grpc().accept_http1(options.web.is_some());
        let secure = http().serve_with_incoming_shutdown(all.clone(), accepted.secure, stopped());
        let plain = http().serve_with_incoming_shutdown(all, accepted.plain, stopped());
        tasks.spawn_on(async { _ = raft.await }, raft_handle);
        tasks.spawn(async { _ = tokio::join!(secure, plain) });
        tasks.spawn(async move {
            tokio::select! {
                () = stopping.cancelled() => {}
                error = auditing => drop(halt.try_send(error)),
                _ = async { tokio::join!(accepting, leading, reporting_health) } => {}
            }
        });
        Ok(Self { folder, address, member, threads, raft_runtime, tasks, halts, lock })
    }

    /// The member's id.
    pub fn id(&self) -> u64 {
        self.member.identity.id
    }

    /// The member's address.
    pub fn address(&self) -> String {
        self.address.clone()
    }

    /// Serves until it is told to stop, or until it must.
    pub async fn run_until(mut self, stop: CancellationToken) -> Result<(), Error> {
        let outcome = tokio::select! {
            () = stop.cancelled() => Ok(()),
            Some(error) = self.halts.recv() => Err(error),
        };
        match &outcome {
            Ok(()) => self.hand_over().await,
            Err(Error::Unsound(why)) => {
                _ = self.folder.mark_unsound(why).inspect_err(|error| {
                    tracing::warn!("cannot mark the folder as unsound: {error}")
                });
            }
            Err(_) => {}
        }
        self.member.stopping.cancel();
        _ = timeout(FAREWELL, async { while self.tasks.join_next().await.is_some() {} }).await;
        self.tasks.shutdown().await;
        let joining = tokio::task::spawn_blocking(move || {
            self.threads.join();
            self.raft_runtime.join();
        });
        _ = joining.await;
        drop(self.lock);
        outcome
    }

    /// Spares the cell an election time-out.
    async fn hand_over(&self) {
        if self.member.replica.standing.borrow().in_touch.len() > 1 {
            self.member.replica.tell(Input::HandOver(None)).await;
            _ = timeout(FAREWELL, self.member.deposed(self.id())).await;
        }
    }
}

async fn listen(given: Option<std::net::TcpListener>, address: &str) -> Result<TcpListener, Error> {
    let listener = match given {
        Some(listener) => {
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
        }
        None => TcpListener::bind(address).await,
    };
    listener.map_err(|cause| Error::Listen { address: address.into(), cause })
}
