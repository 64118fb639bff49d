//! Where the other members are, and connections to them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use omega_cell::Cell;
use omega_proto::internal::peer_client;
use parking_lot::Mutex;
use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

use super::{Certificates, raft_runtime::RAFT_NAME};
use crate::{Error, storage::Identity};

/// A restore may keep the authority, so a certificate alone does not tell old members from new.
pub(crate) const INCARNATION_HEADER: &str = "omega-incarnation";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const KEEPALIVE: Duration = Duration::from_secs(2);

pub(crate) type PeerClient = peer_client::PeerClient<InterceptedService<Channel, Incarnation>>;

#[derive(Clone)]
pub(crate) struct Incarnation(MetadataValue<Ascii>);

impl Interceptor for Incarnation {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(INCARNATION_HEADER, self.0.clone());
        Ok(request)
    }
}

pub(crate) struct Peers {
    pub(crate) certificates: Arc<Certificates>,
    incarnation: Incarnation,
    /// Addresses that win over the cell's, from member 1 on.
    overrides: Vec<String>,
    /// What members said of themselves, for when the cell here does not list them yet.
    heard: Mutex<BTreeMap<u64, String>>,
    /// By address, and by whether it shows this member's certificate.
    channels: Mutex<BTreeMap<(String, bool), Channel>>,
}

impl Peers {
    pub(crate) fn new(
        identity: &Identity,
        certificates: Arc<Certificates>,
        overrides: Vec<String>,
    ) -> Result<Self, Error> {
        let incarnation = Incarnation(identity.incarnation.parse().map_err(Error::tls)?);
        Ok(Self {
            certificates,
            incarnation,
            overrides,
            heard: Mutex::default(),
            channels: Mutex::default(),
        })
    }

    pub(crate) fn address(&self, cell: &Cell, member: u64) -> Option<String> {
        let overridden = member.checked_sub(1).and_then(|at| self.overrides.get(at as usize));
        let listed = overridden.or(cell.member(member).map(|member| &member.address));
        listed.cloned().or_else(|| self.heard.lock().get(&member).cloned())
    }

    pub(crate) fn hear(&self, member: u64, address: String) {
        self.heard.lock().insert(member, address);
    }

    async fn connect(address: &str, tls: ClientTlsConfig) -> Result<Channel, Status> {
        let connecting = async {
            let endpoint = Endpoint::from_shared(format!("https://{address}"))?
                .tls_config(tls.timeout(CONNECT_TIMEOUT))?;
            // The endpoint's own time-outs are for when the channel reconnects by itself.
            endpoint
                .connect_timeout(CONNECT_TIMEOUT)
                .http2_keep_alive_interval(KEEPALIVE)
                .keep_alive_timeout(KEEPALIVE)
                .connect()
                .await
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(Ok(channel)) => Ok(channel),
            Ok(Err(error)) => {
                Err(Status::unavailable(format!("cannot connect to {address}: {error:?}")))
            }
            Err(_) => Err(Status::unavailable(format!("{address} does not answer"))),
        }
    }

    /// A connection that calls share. Those that are passed on for clients must not go `as_member`.
    pub(crate) async fn shared(&self, address: &str, as_member: bool) -> Result<Channel, Status> {
        let key = (address.to_owned(), as_member);
        if let Some(channel) = self.channels.lock().get(&key) {
            return Ok(channel.clone());
        }
        let channel = Self::connect(address, self.certificates.client_config(as_member)).await?;
        Ok(self.channels.lock().entry(key).or_insert(channel).clone())
    }

    /// Drops the shared connections to a member after a failure. New ones get a current certificate.
    pub(crate) fn forget(&self, address: &str) {
        self.channels.lock().retain(|(to, _), _| to != address);
    }

    /// Makes a short call over the shared connection.
    pub(crate) async fn call<T, F>(
        &self,
        address: &str,
        call: impl FnOnce(PeerClient) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<tonic::Response<T>, Status>>,
    {
        let client = peer_client::PeerClient::with_interceptor(
            self.shared(address, true).await?,
            self.incarnation.clone(),
        );
        call(client).await.map(tonic::Response::into_inner).inspect_err(|status| {
            if std::error::Error::source(status).is_some() {
                self.forget(address);
            }
        })
    }

    /// A connection of its own, so that Raft's stream neither waits behind other traffic nor holds it up.
    pub(crate) async fn dedicated(&self, address: &str) -> Result<PeerClient, Status> {
        let tls = self.certificates.client_config(true).domain_name(RAFT_NAME);
        Ok(peer_client::PeerClient::with_interceptor(
            Self::connect(address, tls).await?,
            self.incarnation.clone(),
        ))
    }
}
