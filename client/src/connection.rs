//! The client's one connection, and which member it goes to next.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use hyper_util::rt::TokioIo;
use omega_proto::MEMBER_NAME;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};
use tower::service_fn;

use crate::{Config, Error, Socket, error::root_cause};

/// A stopped process still accepts connections, so the handshake counts towards this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A member is pinged after this long in silence. Such pings are most of an idle store's work.
const PING_AFTER: Duration = Duration::from_millis(4500);
/// It is given up if it does not answer in this time, which leaves an agent half of its lease to find
/// another.
const PING_TIMEOUT: Duration = Duration::from_millis(2500);
/// How long a member that failed us is not followed, although others say that it leads.
const SHUN: Duration = Duration::from_secs(30);
/// Bounds the addresses that are learned from members over the years.
const MAX_ADDRESSES: usize = 32;

pub(crate) type Transport = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub(crate) struct Bearer(MetadataValue<Ascii>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

pub(crate) struct Connection {
    bearer: Bearer,
    authority: Option<Certificate>,
    route: Mutex<Route>,
}

struct Route {
    /// The first is in use.
    addresses: Vec<String>,
    channel: Option<Channel>,
    /// The last member that was given up, and when.
    failed: Option<(String, Instant)>,
    ever_connected: bool,
}

impl Connection {
    pub(crate) fn new(config: Config) -> Result<Self, Error> {
        let mut header: MetadataValue<Ascii> = (format!("Bearer {}", config.token).parse())
            .map_err(|_| Error::Config("the token holds characters that no token has".into()))?;
        header.set_sensitive(true);
        if config.members.is_empty() {
            return Err(Error::Config("the configuration lists no members".into()));
        }
        let route = Route {
            addresses: config.members.clone(),
            channel: None,
            failed: None,
            ever_connected: false,
        };
        let connection = Self {
            bearer: Bearer(header),
            authority: config.authority.map(Certificate::from_pem),
            route: route.into(),
        };
        config.members.iter().try_for_each(|address| connection.endpoint(address).map(drop))?;
        Ok(connection)
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, Error> {
        let scheme = if self.authority.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .ok()
            .filter(|it| it.uri().port().is_some());
        let endpoint = endpoint.ok_or_else(|| {
            Error::Config(format!("the member {address:?} is not of the form host:port"))
        })?;
        let endpoint =
            endpoint.http2_keep_alive_interval(PING_AFTER).keep_alive_timeout(PING_TIMEOUT);
        // A channel reconnects by itself, in the middle of a call, and would wait without end.
        let endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT);
        match &self.authority {
            Some(authority) => endpoint
                .tls_config(
                    ClientTlsConfig::new()
                        .ca_certificate(authority.clone())
                        .domain_name(MEMBER_NAME)
                        .timeout(CONNECT_TIMEOUT),
                )
                .map_err(|error| {
                    Error::Config(format!(
                        "the authority's certificate is not valid: {}",
                        root_cause(&error)
                    ))
                }),
            None if is_loopback(address) => Ok(endpoint),
            None => Err(Error::Config(format!(
                "{address} is beyond loopback, so the configuration needs an `authority` for TLS"
            ))),
        }
    }

    /// The address in use and a way to it, or why there is none. A failure moves on to the next.
    pub(crate) async fn open(&self) -> Result<(String, Transport), String> {
        let (address, channel) = {
            let route = self.route.lock();
            (route.addresses[0].clone(), route.channel.clone())
        };
        let channel = match channel {
            Some(channel) => channel,
            None => self.connect(&address).await.inspect_err(|_| self.give_up(&address))?,
        };
        Ok((address, InterceptedService::new(channel, self.bearer.clone())))
    }

    async fn connect(&self, address: &str) -> Result<Channel, String> {
        let endpoint = self.endpoint(address).map_err(|error| error.to_string())?;
        let to = address.to_owned();
        let connector = service_fn(move |_| {
            let to = to.clone();
            async move { Socket::new(TcpStream::connect(to).await?).map(TokioIo::new) }
        });
        let channel =
            (tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect_with_connector(connector))
                .await)
                .map_err(|_| format!("{address} does not answer"))?
                .map_err(|error| root_cause(&error))?;
        let mut route = self.route.lock();
        route.ever_connected = true;
        Ok(if route.addresses[0] == address {
            route.channel.get_or_insert(channel).clone()
        } else {
            channel
        })
    }

    /// Moves on from a member, unless another call already has.
    pub(crate) fn give_up(&self, address: &str) {
        let mut route = self.route.lock();
        if route.addresses[0] == address {
            route.addresses.rotate_left(1);
            route.failed = Some((address.into(), Instant::now()));
            route.channel = None;
        }
    }

    /// Sends later calls straight to the leader, unless that has just failed: then the member that
    /// passes calls on will do.
    pub(crate) fn follow(&self, leader: &str) {
        let mut route = self.route.lock();
        let shunned = route
            .failed
            .as_ref()
            .is_some_and(|(address, at)| address == leader && at.elapsed() < SHUN);
        if route.addresses[0] != leader && !shunned {
            route.addresses.retain(|address| address != leader);
            route.addresses.insert(0, leader.into());
            route.addresses.truncate(MAX_ADDRESSES);
            route.channel = None;
        }
    }

    pub(crate) fn addresses(&self) -> String {
        let mut addresses = self.route.lock().addresses.clone();
        addresses.sort();
        addresses.join(", ")
    }

    pub(crate) fn ever_connected(&self) -> bool {
        self.route.lock().ever_connected
    }
}

fn is_loopback(address: &str) -> bool {
    address
        .parse::<SocketAddr>()
        .map_or(address.starts_with("localhost:"), |address| address.ip().is_loopback())
}
