//! One try of a check by TCP, HTTP or gRPC. It reaches nothing but a port of the task on this
//! machine: there is no proxy, and no redirect is followed.

use std::{
    future,
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    pin::pin,
};

use hyper::{
    Request, StatusCode,
    client::conn::http1,
    header::{ACCEPT, CONNECTION, HOST, HeaderValue, USER_AGENT},
};
use hyper_util::rt::TokioIo;
use omega_proto::v1;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use tonic::transport::Endpoint;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::{Failure, tls};
use crate::limits;

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// A task's ports, and the addresses at which it may listen on them.
pub(crate) struct Ports {
    hosts: Vec<IpAddr>,
    ports: Vec<v1::Port>,
}

impl Ports {
    /// The node's address comes first, as that is where clients go. It is left out unless it is
    /// one of this machine's, which it is not behind NAT.
    pub(crate) async fn on_node(address: &str, ports: &[v1::Port]) -> Self {
        let mut hosts = Vec::new();
        let name = address.trim_matches(['[', ']']);
        if !name.is_empty()
            && let Ok(Ok(found)) = timeout(limits::RESOLVER_PATIENCE, lookup_host((name, 0))).await
        {
            hosts.extend(found.filter(|own| UdpSocket::bind(own).is_ok()).map(|own| own.ip()));
        }
        let others: Vec<_> = LOOPBACK.into_iter().filter(|host| !hosts.contains(host)).collect();
        hosts.extend(others);
        Self { hosts, ports: ports.to_vec() }
    }

    /// A task that has an address of its own.
    pub(crate) fn at(address: IpAddr, ports: Vec<v1::Port>) -> Self {
        Self { hosts: vec![address], ports }
    }

    pub(super) async fn knock(&self, port: &str) -> Result<(), Failure> {
        self.connect(port).await.map(drop)
    }

    pub(super) async fn get(&self, check: &v1::HttpCheck) -> Result<(), Failure> {
        let (stream, address) = self.connect(&check.port).await?;
        let request = request(check, address)
            .ok_or_else(|| "is not a valid request; correct its path or headers".to_owned())?;
        let status = if check.tls {
            let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
            let stream = tls::connect(stream, host, address.ip()).await;
            exchange(stream.map_err(|error| format!("failed in TLS: {error}"))?, request).await
        } else {
            exchange(stream, request).await
        };
        match status.map(|status| status.as_u16()) {
            Ok(200..400) => Ok(()),
            Ok(status) => Err(format!("answered {status}").into()),
            Err(error) if error.is_parse() => {
                Err("got an answer that is not HTTP".to_owned().into())
            }
            Err(_) => Err("was cut off before an answer".to_owned().into()),
        }
    }

    pub(super) async fn ask(&self, check: &v1::GrpcCheck) -> Result<(), Failure> {
        let (stream, address) = self.connect(&check.port).await?;
        let mut stream = Some(TokioIo::new(stream));
        let once = tower::service_fn(move |_| {
            future::ready(stream.take().ok_or(io::Error::from(ErrorKind::NotConnected)))
        });
        let open = async {
            Endpoint::from_shared(format!("http://{address}"))?.connect_with_connector(once).await
        };
        let channel = open.await.map_err(|_| "got an answer that is not gRPC".to_owned())?;
        let request = HealthCheckRequest { service: check.service.clone() };
        match HealthClient::new(channel).check(request).await.map(|it| it.get_ref().status()) {
            Ok(ServingStatus::Serving) => Ok(()),
            Ok(status) => Err(format!("answered {}", status.as_str_name()).into()),
            Err(status) => Err(format!("failed with the code {:?}", status.code()).into()),
        }
    }

    /// Connects to the port of this name, or to the first if there is no name.
    async fn connect(&self, name: &str) -> Result<(TcpStream, SocketAddr), Failure> {
        let port = self.ports.iter().find(|port| name.is_empty() || port.name == name);
        let (name, number) = port
            .and_then(|port| Some((&port.name, u16::try_from(port.number).ok()?)))
            .ok_or_else(|| format!("needs a port {name:?}, which the task does not have"))?;
        let mut first_error = None;
        for &host in &self.hosts {
            let address = SocketAddr::new(host, number);
            match TcpStream::connect(address).await {
                // With nobody listening, a socket that happens to get the same port answers itself.
                Ok(stream) if stream.local_addr().is_ok_and(|own| own == address) => {}
                Ok(stream) => return Ok((stream, address)),
                Err(error) => first_error = first_error.or(Some(error.kind())),
            }
        }
        let error = first_error.unwrap_or(ErrorKind::ConnectionRefused);
        Err(format!("cannot connect to port {name} ({number}): {error}").into())
    }
}

pub(super) fn path(check: &v1::HttpCheck) -> String {
    format!("/{}", check.path.strip_prefix('/').unwrap_or(&check.path))
}

fn request(check: &v1::HttpCheck, address: SocketAddr) -> Option<Request<String>> {
    let given = (check.headers.iter())
        .fold(Request::get(path(check)), |request, (name, value)| request.header(name, value));
    let mut request = given.body(String::new()).ok()?;
    let host = address.to_string();
    for (name, default) in
        [(HOST, &*host), (USER_AGENT, "omega-check"), (ACCEPT, "*/*"), (CONNECTION, "close")]
    {
        request.headers_mut().entry(name).or_insert(HeaderValue::from_str(default).ok()?);
    }
    Some(request)
}

/// Reads no more of the answer than its head.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<String>,
) -> hyper::Result<StatusCode> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    let mut response = pin!(sender.send_request(request));
    let response = tokio::select! {
        response = &mut response => response,
        _ = connection => response.await,
    };
    Ok(response?.status())
}
