//! Repeats a call, on one member after another, until it has a final answer.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use omega_proto::{
    LEADER_HEADER,
    v1::{self, Reason},
};
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Response, Status};

use crate::{
    Config, Error,
    connection::{Connection, Transport},
    error::{failed_to_connect, root_cause},
};

/// Long enough to notice a dead leader and see a new one elected, twice over.
const PATIENCE: Duration = Duration::from_secs(20);
/// A cell that has never accepted our connection is most likely not running.
const PATIENCE_WITH_SILENCE: Duration = Duration::from_secs(2);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(100))
    .with_jitter()
    .without_max_times();

/// A connection to a cell. Clones share it.
///
/// A call follows the leader, and is repeated with the same request id until the cell answers or
/// the client's patience runs out. Then the error says whether a write may have happened.
#[derive(Clone)]
pub struct Client {
    connection: Arc<Connection>,
    members: usize,
    patience: Duration,
}

/// How a call bears repeating.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Read,
    Write,
    /// A read that is meant to take long.
    Wait,
}

/// A try that gave no final answer.
pub(crate) struct Miss {
    cause: String,
    /// Whether the request may have reached the log.
    sent: bool,
    /// The member's own words, if it had any.
    refusal: Option<v1::Error>,
}

impl Client {
    /// Checks the configuration. It connects at the first call.
    pub fn new(config: Config) -> Result<Self, Error> {
        Ok(Self {
            members: config.members.len(),
            connection: Arc::new(Connection::new(config)?),
            patience: PATIENCE,
        })
    }

    /// Sets how long a call keeps trying. 20 seconds unless set.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub(crate) fn patience(&self) -> Duration {
        self.patience
    }

    pub(crate) async fn call<R, F>(
        &self,
        manner: Manner,
        send: impl Fn(Transport) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let (mut since, mut tries, mut sent) = (Instant::now(), 0, false);
        let mut pauses = PAUSES.build();
        loop {
            let began = Instant::now();
            let limit = if manner == Manner::Wait { Duration::MAX } else { self.patience };
            let miss = match self.try_once(limit, &send).await {
                Ok(Err(refusal))
                    if sent && manner == Manner::Write && is_from_the_door(&refusal) =>
                {
                    return Err(self.unreachable(refusal.message, true));
                }
                Ok(answer) => return Ok(answer?),
                Err(miss) => miss,
            };
            if manner == Manner::Wait && began.elapsed() > self.patience / 2 {
                since = Instant::now();
            }
            (tries, sent) = (tries + 1, sent || (miss.sent && manner == Manner::Write));
            let silence = !self.connection.ever_connected() && tries >= self.members;
            if since.elapsed()
                >= if silence { self.patience.min(PATIENCE_WITH_SILENCE) } else { self.patience }
            {
                return Err(match miss.refusal {
                    Some(refusal) if !sent && refusal.reason() == Reason::Overloaded => {
                        refusal.into()
                    }
                    _ => self.unreachable(miss.cause, sent),
                });
            }
            sleep(pauses.next().unwrap_or_default()).await;
        }
    }

    /// One try, for a call whose request cannot be sent twice.
    pub(crate) async fn call_once<R, F>(
        &self,
        send: impl FnOnce(Transport) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        Ok(self
            .try_once(self.patience, send)
            .await
            .map_err(|miss| self.unreachable(miss.cause, false))??)
    }

    async fn try_once<R, F>(
        &self,
        limit: Duration,
        send: impl FnOnce(Transport) -> F,
    ) -> Result<Result<R, v1::Error>, Miss>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let (address, transport) = self.connection.open().await.map_err(|cause| Miss {
            cause,
            sent: false,
            refusal: None,
        })?;
        let answer = timeout(limit, send(transport))
            .await
            .unwrap_or_else(|_| Err(Status::unknown("no answer came in time")));
        let status = match answer {
            Ok(response) => {
                if let Some(leader) =
                    response.metadata().get(LEADER_HEADER).and_then(|value| value.to_str().ok())
                {
                    self.connection.follow(leader);
                }
                return Ok(Ok(response.into_inner()));
            }
            Err(status) => status,
        };
        let connected = !failed_to_connect(&status);
        let (cause, code, mut error) =
            (root_cause(&status), status.code(), v1::Error::from(status));
        match (error.reason(), code) {
            // gRPC itself refuses a message that is too large, or a call that it does not know.
            (Reason::Unspecified, Code::OutOfRange) => error.set_reason(Reason::TooLarge),
            (Reason::Unspecified, Code::Unimplemented) => {
                error.message = format!("{address} does not serve this call")
            }
            (Reason::Overloaded, _) => {
                return Err(Miss { cause, sent: false, refusal: Some(error) });
            }
            (reason @ (Reason::Unspecified | Reason::NoLeader | Reason::OutcomeUnknown), _) => {
                self.connection.give_up(&address);
                let sent = connected && reason != Reason::NoLeader;
                return Err(Miss { cause, sent, refusal: None });
            }
            _ => {}
        }
        Ok(Err(error))
    }

    fn unreachable(&self, cause: String, may_have_happened: bool) -> Error {
        Error::Unreachable { members: self.connection.addresses(), cause, may_have_happened }
    }
}

/// Whether a refusal came before the log, and so says nothing about an earlier try.
fn is_from_the_door(refusal: &v1::Error) -> bool {
    matches!(
        refusal.reason(),
        Reason::DiskFull | Reason::Unauthenticated | Reason::Forbidden | Reason::Internal
    )
}
