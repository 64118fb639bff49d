//! A cell in a scratch folder, whose members can be stopped and started.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
};

use omega_client::{Client, Config};
use omega_proto::{MEMBER_NAME, v1::*};
use omega_store::{Error, LeaseTerms, Options, Retention, core::Budgets};
use tempfile::TempDir;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

use super::{DEADLINE, eventually, member::Running, token};

/// No lease runs out and no job is cleaned up, however slow the machine.
pub(crate) fn options() -> Options {
    Options {
        leases: LeaseTerms { node_ms: 3_600_000, scheduler_ms: 3_600_000 },
        retention: Retention { job_age_ms: u64::MAX, ..Default::default() },
        ..Default::default()
    }
}

/// A few writes bring on a snapshot, and push the oldest out of the log and the history.
pub(crate) fn forgetful() -> Options {
    let budgets =
        Budgets { history_bytes: 8 << 10, snapshot_after_bytes: 4 << 10, kept_log_bytes: 0 };
    Options { budgets, ..options() }
}

pub(crate) struct LiveCell {
    /// Those of the members that start from now on.
    pub(crate) options: fn() -> Options,
    /// What `init` or `restore` wrote.
    pub(crate) home: PathBuf,
    addresses: BTreeMap<u64, String>,
    /// Those of members that have yet to start.
    listeners: BTreeMap<u64, TcpListener>,
    running: BTreeMap<u64, Running>,
    scratch: TempDir,
}

impl LiveCell {
    pub(crate) async fn start(members: u64) -> Self {
        Self::start_with(members, options).await
    }

    pub(crate) async fn start_with(members: u64, options: fn() -> Options) -> Self {
        let mut cell = Self::init(members);
        cell.options = options;
        cell.start_all().await;
        cell
    }

    /// The folders of a new cell. Nothing runs yet.
    pub(crate) fn init(members: u64) -> Self {
        let cell = Self::vacant(members);
        omega_store::init(&cell.home, &cell.addresses()).unwrap();
        cell
    }

    /// Addresses, and a home that the test fills.
    pub(crate) fn vacant(members: u64) -> Self {
        let scratch = TempDir::new().unwrap();
        let mut cell = Self {
            options,
            home: scratch.path().join("cell"),
            addresses: BTreeMap::new(),
            listeners: BTreeMap::new(),
            running: BTreeMap::new(),
            scratch,
        };
        (0..members).for_each(|_| _ = cell.reserve());
        cell
    }

    /// Each member has a loopback host to itself, so that no one takes its port while it is down.
    fn reserve(&mut self) -> u64 {
        let host = Ipv4Addr::new(127, rand::random_range(1..255), rand::random(), rand::random());
        let (id, listener) = (self.addresses.len() as u64 + 1, TcpListener::bind((host, 0)));
        let listener = listener.unwrap();
        self.addresses.insert(id, listener.local_addr().unwrap().to_string());
        self.listeners.insert(id, listener);
        id
    }

    /// Leaves the members' ports to other processes.
    pub(crate) fn release_ports(&mut self) {
        self.listeners.clear();
    }

    /// Adds a member and writes its folder. It does not run yet.
    pub(crate) async fn join(&mut self) -> u64 {
        let (admin, id) = (self.admin(), self.reserve());
        assert_eq!(
            omega_store::join(&admin, self.address(id), &self.folder(id)).await.unwrap(),
            id
        );
        id
    }

    pub(crate) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub(crate) fn folder(&self, id: u64) -> PathBuf {
        self.home.join(format!("member-{id}"))
    }

    pub(crate) fn address(&self, id: u64) -> &str {
        &self.addresses[&id]
    }

    pub(crate) fn addresses(&self) -> Vec<String> {
        self.addresses.values().cloned().collect()
    }

    pub(crate) async fn start_all(&mut self) {
        for id in 1..=self.addresses.len() as u64 {
            self.start_member(id).await.unwrap();
        }
        self.leader().await;
    }

    pub(crate) async fn start_member(&mut self, id: u64) -> Result<(), Error> {
        self.start_member_knowing(id, self.addresses()).await
    }

    /// Starts a member that looks for the members at these addresses.
    pub(crate) async fn start_member_knowing(
        &mut self,
        id: u64,
        addresses: Vec<String>,
    ) -> Result<(), Error> {
        // A program that another test spawns holds our lock and our port until it has started.
        let running = eventually("the folder and the port are free", async || {
            let options = Options {
                listener: self.listeners.remove(&id),
                addresses: addresses.clone(),
                ..(self.options)()
            };
            let started = Running::start(self.folder(id), options).await;
            Some(started).filter(|it| !matches!(it, Err(Error::InUse(_) | Error::Listen { .. })))
        });
        let running = running.await?;
        self.running.insert(id, running);
        Ok(())
    }

    pub(crate) async fn stop(&mut self, id: u64) {
        let running = self.running.remove(&id).unwrap();
        running.stop.cancel();
        running.outcome().await.unwrap();
    }

    pub(crate) async fn stop_all(&mut self) {
        self.running.values().for_each(|running| running.stop.cancel());
        for running in std::mem::take(&mut self.running).into_values() {
            running.outcome().await.unwrap();
        }
    }

    /// Waits for a member to stop by itself.
    pub(crate) async fn halted(&mut self, id: u64) -> Error {
        self.running.remove(&id).unwrap().outcome().await.unwrap_err()
    }

    /// The admin's configuration.
    pub(crate) fn config(&self) -> Config {
        let mut config = Config::read(&self.home.join("client.toml")).unwrap();
        config.members = self.addresses();
        config
    }

    pub(crate) fn admin(&self) -> Client {
        self.client(&self.config().token)
    }

    pub(crate) fn client(&self, secret: &str) -> Client {
        let config = Config::new(self.addresses(), secret.into(), self.config().authority);
        Client::new(config).unwrap().with_patience(DEADLINE)
    }

    /// An admin who knows of one address.
    pub(crate) fn admin_at(&self, address: &str) -> Client {
        let mut config = self.config();
        config.members = vec![address.into()];
        Client::new(config).unwrap().with_patience(DEADLINE)
    }

    /// An admin who knows of one member.
    pub(crate) fn at(&self, id: u64) -> Client {
        self.admin_at(self.address(id))
    }

    /// Makes a token, and gives its secret.
    pub(crate) async fn grant(&self, name: &str, role: Role, scope: &[&str]) -> String {
        self.admin().create_token(token(name, role, scope)).await.unwrap().secret
    }

    pub(crate) async fn leader(&self) -> u64 {
        let admin = self.admin();
        eventually("a member leads", async || {
            let listed = admin.list_members(Default::default()).await.ok()?;
            Some(listed.leader_id).filter(|id| self.running.contains_key(id))
        })
        .await
    }

    pub(crate) async fn followers(&self) -> Vec<u64> {
        let leader = self.leader().await;
        self.running.keys().copied().filter(|&id| id != leader).collect()
    }

    /// Waits until these are all the members.
    pub(crate) async fn settle(&self, wanted: &[(u64, MemberRole)]) {
        let admin = self.admin();
        eventually(&format!("the members are {wanted:?}"), async || {
            let members = admin.list_members(Default::default()).await.ok()?.members;
            members.iter().map(|it| (it.id, it.role())).eq(wanted.iter().copied()).then_some(())
        })
        .await;
    }

    /// Moves the lead to a voter. One that has only just started may not be heard from yet.
    pub(crate) async fn make_leader(&self, member_id: u64) {
        let (admin, request) = (self.admin(), TransferLeaderRequest { member_id });
        eventually("the lead moves", async || admin.transfer_leader(request).await.ok()).await;
    }
}

impl Drop for LiveCell {
    fn drop(&mut self) {
        self.running.values().for_each(|running| running.stop.cancel());
    }
}

/// A connection to one member, for calls that are neither repeated nor redirected.
pub(crate) fn channel(cell: &LiveCell, id: u64) -> Channel {
    let authority = Certificate::from_pem(cell.config().authority.unwrap());
    let tls = ClientTlsConfig::new().ca_certificate(authority).domain_name(MEMBER_NAME);
    let endpoint = Endpoint::from_shared(format!("https://{}", cell.address(id))).unwrap();
    endpoint.tls_config(tls).unwrap().connect_lazy()
}
