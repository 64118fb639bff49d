//! Keeps the node registered and attached, whatever it takes, and passes on what the store says.

use std::{convert::Infallible, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use omega_client::Client;
use omega_proto::v1::{self, Reason, attach_request, attach_response};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, sleep, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use crate::{
    engine,
    error::Error,
    folder::Folder,
    journal::Cell,
    lease::{Deadline, heartbeats},
    limits,
    parts::Parts,
    proxy::Proxy,
    usage,
};

/// What the session tells the agent, in order.
pub(crate) enum News {
    Registered {
        session: v1::NodeSession,
        cell: Cell,
    },
    /// A stream is about to open. Cancelling `hang_up` ends it.
    Attaching {
        running: oneshot::Sender<Vec<v1::AttemptId>>,
        hang_up: CancellationToken,
    },
    Assignments(v1::Assignments),
    Acknowledged(Deadline),
    LogRead {
        read: v1::LogRead,
        reply: mpsc::Sender<v1::LogData>,
    },
}

pub(crate) struct Session {
    pub client: Client,
    pub node: v1::NodeSpec,
    /// How the container engine is doing. Each change is told by registering again.
    pub engine: watch::Receiver<Option<v1::ContainerDriver>>,
    pub proxy: Proxy,
    pub key: Bytes,
    pub folder: Folder,
    /// The cell that the data folder belongs to, once it has joined one.
    pub cell_id: Option<String>,
    pub news: mpsc::Sender<News>,
    /// Whether heartbeats ask to be acknowledged.
    pub asks: watch::Receiver<bool>,
}

/// The waits between tries of a call to the store.
pub(crate) struct Retry(ExponentialBackoff);

impl Retry {
    pub(crate) fn new() -> Self {
        let delays = ExponentialBuilder::new()
            .with_min_delay(limits::FIRST_RETRY)
            .with_max_delay(limits::LONGEST_RETRY);
        Self(delays.with_jitter().without_max_times().build())
    }

    pub(crate) fn next_delay(&mut self) -> Duration {
        self.0.next().unwrap_or(limits::LONGEST_RETRY)
    }
}

impl Session {
    /// Returns only if the store will not have this node.
    pub(crate) async fn keep(mut self) -> Result<Infallible, Error> {
        'session: loop {
            let (session, lease) = self.register().await?;
            let mut retry = Retry::new();
            loop {
                let began = Instant::now();
                let mut engine = self.engine.clone();
                let refusal = tokio::select! {
                    ended = self.attach(&session, lease) => ended.err(),
                    Ok(()) = engine.changed() => continue 'session,
                };
                if began.elapsed() > limits::LONGEST_RETRY {
                    retry = Retry::new();
                }
                sleep(retry.next_delay()).await;
                match refusal {
                    Some(Reason::SessionEnded | Reason::NotFound) => break,
                    Some(reason) if advice(reason).is_some() => break,
                    _ => debug!(node = self.node.name, ?refusal, "attaching again"),
                }
            }
            warn!(node = self.node.name, "the node's session has ended; registering again");
        }
    }

    async fn register(&mut self) -> Result<(v1::NodeSession, Duration), Error> {
        let request = v1::RegisterNodeRequest {
            node: Some(engine::advertise(
                self.node.clone(),
                self.engine.borrow_and_update().clone(),
            )),
            key: self.key.clone(),
            ..Default::default()
        };
        let mut retry = Retry::new();
        let response = loop {
            let error = match self.client.register_node(request.clone()).await {
                Ok(response) => break response,
                Err(error) => error,
            };
            match (advice(error.reason()), error) {
                (Some(advice), omega_client::Error::Refused(cause)) => {
                    return Err(Error::Refused { node: self.node.name.clone(), cause, advice });
                }
                (_, error) => {
                    warn!(node = self.node.name, %error, "cannot register yet; trying again")
                }
            }
            sleep(retry.next_delay()).await;
        };
        let session =
            v1::NodeSession { key: self.key.clone(), ..response.session.unwrap_or_default() };
        self.check_cell(&response.cell_id, &session).await?;
        info!(node = self.node.name, id = session.node_id, "registered");
        let cell = Cell { id: response.cell_id, incarnation: session.incarnation.clone() };
        self.tell(News::Registered { session: session.clone(), cell }).await;
        Ok((
            session,
            Duration::from_millis(response.lease_ms)
                .clamp(limits::FIRST_RETRY, limits::LONGEST_DELAY),
        ))
    }

    async fn check_cell(&mut self, found: &str, session: &v1::NodeSession) -> Result<(), Error> {
        let expected = self.cell_id.get_or_insert_with(|| found.into()).clone();
        if expected == found {
            return Ok(());
        }
        // That cell now has the node, and would place tasks on it until its lease ran out.
        let leave = v1::ReportRequest {
            session: Some(session.clone()),
            reports: Vec::new(),
            leaving: true,
        };
        timeout(limits::FAREWELL, self.client.report(leave)).await.ok();
        Err(Error::WrongCell { path: self.folder.path().into(), expected, found: found.into() })
    }

    /// Follows one stream to its end.
    async fn attach(&mut self, session: &v1::NodeSession, lease: Duration) -> Result<(), Reason> {
        let hang_up = CancellationToken::new();
        let _hang_up_on_return = hang_up.clone().drop_guard();
        let (running, answer) = oneshot::channel();
        self.tell(News::Attaching { running, hang_up: hang_up.clone() }).await;
        let hello =
            v1::Hello { session: Some(session.clone()), running: answer.await.unwrap_or_default() };

        let (reply, log_data) = mpsc::channel(limits::LOG_PIECES_QUEUED);
        let (ask_usage, usage_data) = usage::meter(self.folder.clone());
        let heartbeats = heartbeats(lease / 3, self.asks.clone());
        let upward = upward(hello, heartbeats, log_data, usage_data)
            .take_until(hang_up.clone().cancelled_owned());
        let Ok(attached) =
            timeout(lease.max(limits::LONGEST_RETRY), self.client.attach(upward)).await
        else {
            return Ok(());
        };
        let mut downward = attached.map_err(|error| error.reason())?;
        let mut parts = Parts::default();
        while let Some(received) = hang_up.run_until_cancelled(downward.message()).await {
            let Some(message) = received.map_err(|status| v1::Error::from(status).reason())? else {
                break;
            };
            match message.kind {
                Some(attach_response::Kind::Assignments(part)) => {
                    if let Some(assignments) = parts.assignments(part) {
                        self.tell(News::Assignments(assignments)).await
                    }
                }
                Some(attach_response::Kind::Routes(part)) => {
                    if let (Some(routes), Some(cell_id)) = (parts.routes(part), &self.cell_id) {
                        self.proxy.follow(cell_id, routes);
                    }
                }
                Some(attach_response::Kind::UsageRead(read)) => {
                    _ = ask_usage.try_send(read.read_id)
                }
                Some(attach_response::Kind::LogRead(read)) => {
                    self.tell(News::LogRead { read, reply: reply.clone() }).await
                }
                Some(attach_response::Kind::HeartbeatAck(ack)) => {
                    if let Some(deadline) = Deadline::of(ack, lease) {
                        self.tell(News::Acknowledged(deadline)).await
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    async fn tell(&self, news: News) {
        // It fails only when the agent has gone, which also ends this task.
        self.news.send(news).await.ok();
    }
}

/// The transport drives this stream, so heartbeats do not wait for the agent's disk.
fn upward(
    hello: v1::Hello,
    heartbeats: impl Stream<Item = v1::NodeHeartbeat>,
    log_data: mpsc::Receiver<v1::LogData>,
    usage_data: impl Stream<Item = v1::UsageData>,
) -> impl Stream<Item = v1::AttachRequest> {
    let heartbeats = heartbeats.map(attach_request::Kind::Heartbeat);
    let log_data = ReceiverStream::new(log_data).map(attach_request::Kind::LogData);
    let answers = stream::select(log_data, usage_data.map(attach_request::Kind::UsageData));
    let kinds = stream::iter([attach_request::Kind::Hello(hello)])
        .chain(stream::select(heartbeats, answers));
    kinds.map(|kind| v1::AttachRequest { kind: Some(kind) })
}

/// What the operator can do about a refusal that trying again will not cure.
fn advice(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::NameTaken => Some("`omega get nodes` lists the names that are taken"),
        Reason::Unauthenticated | Reason::Forbidden => Some("use the agent.toml of this cell"),
        Reason::Invalid | Reason::TooLarge => Some("correct the node's name, labels or resources"),
        _ => None,
    }
}
