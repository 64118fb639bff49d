//! An agent that speaks the real protocol and runs nothing.

use std::time::Duration;

use futures::{StreamExt, stream};
use omega_client::{Client, Error};
use omega_proto::v1::{attach_request::Kind, *};
use tokio_stream::wrappers::IntervalStream;
use tonic::Streaming;

const HEARTBEAT_EVERY: Duration = Duration::from_millis(250);

/// Registers a node with room for a hundred ordinary tasks, and a key that is made from its name.
pub(crate) fn node(name: &str) -> RegisterNodeRequest {
    let capacity =
        Resources { cpu_millis: Some(10_000), memory_bytes: Some(64 << 30), ..Default::default() };
    RegisterNodeRequest {
        node: Some(NodeSpec {
            name: name.into(),
            address: name.into(),
            capacity: Some(capacity),
            ..Default::default()
        }),
        key: format!("the private key of {name}").into(),
        ..Default::default()
    }
}

#[derive(Clone)]
pub(crate) struct Agent {
    pub(crate) client: Client,
    pub(crate) session: NodeSession,
}

impl Agent {
    pub(crate) async fn register(client: &Client, name: &str) -> Self {
        let session = client.register_node(node(name)).await.unwrap().session.unwrap();
        Self { client: client.clone(), session: NodeSession { key: node(name).key, ..session } }
    }

    /// Opens the stream, and sends heartbeats for as long as it is open.
    pub(crate) async fn attach(
        &self,
        running: &[AttemptId],
    ) -> Result<Streaming<AttachResponse>, Error> {
        let hello = Hello { session: Some(self.session.clone()), running: running.into() };
        let heartbeats = IntervalStream::new(tokio::time::interval(HEARTBEAT_EVERY))
            .map(|_| Kind::Heartbeat(NodeHeartbeat::default()));
        let kinds = stream::iter([Kind::Hello(hello)]).chain(heartbeats);
        self.client.attach(kinds.map(|kind| AttachRequest { kind: Some(kind) })).await
    }

    /// Reports that attempts have exited, or with `None` that they run.
    pub(crate) async fn report(
        &self,
        attempts: &[AttemptId],
        exit_code: Option<i32>,
    ) -> Result<ReportResponse, Error> {
        let exited = |_| Ending { cause: EndCause::Exited.into(), exit_code, ..Default::default() };
        let report = |&attempt| AttemptReport {
            attempt: Some(attempt),
            phase: exit_code.map_or(Phase::Running, |_| Phase::Ended).into(),
            ending: exit_code.map(exited),
            ..Default::default()
        };
        self.send(attempts.iter().map(report).collect()).await
    }

    /// Reports that an attempt has come to a phase, and perhaps to a condition.
    pub(crate) async fn reach(&self, id: AttemptId, phase: Phase, condition: Option<Condition>) {
        let (attempt, phase) = (Some(id), phase.into());
        let report = AttemptReport { attempt, phase, condition, ..Default::default() };
        self.send(vec![report]).await.unwrap();
    }

    pub(crate) async fn send(&self, reports: Vec<AttemptReport>) -> Result<ReportResponse, Error> {
        let session = Some(self.session.clone());
        self.client.report(ReportRequest { session, reports, leaving: false }).await
    }
}
