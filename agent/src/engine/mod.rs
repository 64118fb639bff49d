//! The machine's container engine: Docker, or another that serves its API.

mod lookout;

use std::{
    env,
    error::Error as _,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use bollard::{API_DEFAULT_VERSION, Docker, errors::Error};
use tokio::time::timeout;

pub(crate) use self::lookout::{advertise, look_out};
use crate::limits;

const DOCKER_SOCKET: &str = "/var/run/docker.sock";

/// `DOCKER_HOST`, or else the first usual socket of Docker or Podman that is there.
pub fn default_engine() -> String {
    env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()).unwrap_or_else(|| {
        let own =
            env::var_os("XDG_RUNTIME_DIR").map(|it| Path::new(&it).join("podman/podman.sock"));
        let usual = [Some(DOCKER_SOCKET.into()), own, Some("/run/podman/podman.sock".into())];
        let found = usual.into_iter().flatten().find(|path: &PathBuf| path.exists());
        format!("unix://{}", found.unwrap_or_else(|| DOCKER_SOCKET.into()).display())
    })
}

/// Why a call to the engine failed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("the container engine at {address} does not answer ({cause})")]
    Silent { address: String, cause: String },
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Refused(String),
}

/// It holds no connection, so it outlasts a restart of the engine.
#[derive(Clone)]
pub(crate) struct Engine {
    pub api: Docker,
    address: String,
}

impl Engine {
    /// Sends nothing.
    pub(crate) fn at(address: &str) -> Result<Self, Trouble> {
        let patience = limits::ENGINE_ANSWER.as_secs();
        let api = match address.split_once("://") {
            None | Some(("unix", _)) => {
                Docker::connect_with_unix(address, patience, API_DEFAULT_VERSION)
            }
            Some(("tcp" | "http", place)) if is_loopback(place) => {
                Docker::connect_with_http(address, patience, API_DEFAULT_VERSION)
            }
            Some(_) => {
                return Err(Trouble::Refused(format!(
                    "{address} is not a socket of this machine, whose files an engine must see"
                )));
            }
        };
        Ok(Self { api: api.map_err(|error| trouble(address, error))?, address: address.into() })
    }

    pub(crate) async fn ping(&self) -> Result<(), Trouble> {
        let answer = timeout(limits::ENGINE_GREETING, self.api.ping()).await;
        self.check(answer.unwrap_or(Err(Error::RequestTimeoutError))).map(drop)
    }

    /// Its name and version. Docker runs several programs to find that out.
    async fn title(&self) -> Result<String, Trouble> {
        let version = self.check(self.api.version().await)?;
        let is_podman = version.components.iter().flatten().any(|it| it.name.contains("Podman"));
        let name = if is_podman { "Podman" } else { "Docker" };
        Ok(format!("{name} {}", version.version.unwrap_or_default()))
    }

    /// Restates the result of a call.
    pub(crate) fn check<T>(&self, result: Result<T, Error>) -> Result<T, Trouble> {
        result.map_err(|error| trouble(&self.address, error))
    }

    /// A stream ended where the engine would not have ended it.
    pub(crate) fn hung_up(&self) -> Trouble {
        Trouble::Silent { address: self.address.clone(), cause: "it hung up".into() }
    }
}

fn is_loopback(place: &str) -> bool {
    place.starts_with("localhost:")
        || place.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback())
}

fn trouble(address: &str, error: Error) -> Trouble {
    let cause = match error {
        Error::DockerResponseServerError { status_code: 404, message } => {
            return Trouble::NotFound(message);
        }
        Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message } => {
            // The runtime's layers each add their own name to the one thing that went wrong.
            let cause =
                message.rsplit("unable to start container process: ").next().unwrap_or_default();
            return Trouble::Refused(cause.trim_end().trim_end_matches(": unknown").into());
        }
        Error::JsonDataError { .. } | Error::JsonSerdeError { .. } => {
            return Trouble::Refused(format!("the engine's answer makes no sense: {error}"));
        }
        Error::SocketNotFoundError(_) => "there is no such socket".into(),
        _ => {
            let causes = std::iter::successors(error.source(), |cause| (*cause).source());
            causes.last().map_or_else(|| error.to_string(), ToString::to_string)
        }
    };
    Trouble::Silent { address: address.into(), cause }
}
