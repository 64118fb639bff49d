//! An agent's stream, on which a test says each word itself.

use omega_proto::v1::{attach_request::Kind as Up, attach_response::Kind as Down, *};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::{Agent, soon};

pub(crate) struct Line {
    up: mpsc::UnboundedSender<AttachRequest>,
    pub(crate) down: Streaming<AttachResponse>,
}

/// Waits for the next message of a kind, and drops those before it.
macro_rules! next {
    ($kind:ident, $stream:expr) => {
        loop {
            let message = soon(stringify!($kind), $stream.message()).await.unwrap().unwrap();
            if let Some(Down::$kind(wanted)) = message.kind {
                break wanted;
            }
        }
    };
}

pub(crate) async fn assignments(stream: &mut Streaming<AttachResponse>) -> Assignments {
    next!(Assignments, stream)
}

impl Line {
    pub(crate) async fn open(agent: &Agent) -> Self {
        let (up, sent) = mpsc::unbounded_channel();
        let hello = Hello { session: Some(agent.session.clone()), running: Vec::new() };
        up.send(AttachRequest { kind: Some(Up::Hello(hello)) }).unwrap();
        Self { up, down: agent.client.attach(UnboundedReceiverStream::new(sent)).await.unwrap() }
    }

    /// The stream may have ended, which shows when it is read.
    fn say(&self, kind: Up) {
        _ = self.up.send(AttachRequest { kind: Some(kind) });
    }

    pub(crate) fn heartbeat(&self, sequence: u64) {
        self.say(Up::Heartbeat(NodeHeartbeat { sequence }));
    }

    pub(crate) async fn acknowledgement(&mut self) -> u64 {
        next!(HeartbeatAck, self.down).sequence
    }

    pub(crate) async fn assignments(&mut self) -> Assignments {
        assignments(&mut self.down).await
    }

    /// The next attempt that the agent is told to start, and what it runs.
    pub(crate) async fn order(&mut self) -> (AttemptId, TaskTemplate) {
        loop {
            let told = self.assignments().await;
            if let Some(new) = told.assignments.iter().find(|it| it.phase() != Phase::Stopping) {
                return (new.attempt.unwrap(), told.templates[new.template as usize].clone());
            }
        }
    }

    pub(crate) async fn routes(&mut self) -> Routes {
        next!(Routes, self.down)
    }

    /// Gives the attempt whose log was asked for.
    pub(crate) async fn answer_log(&mut self, text: &str) -> AttemptId {
        let LogRead { read_id, attempt, .. } = next!(LogRead, self.down);
        let data = text.to_owned().into();
        self.say(Up::LogData(LogData { read_id, data, ..Default::default() }));
        attempt.unwrap()
    }

    pub(crate) async fn answer_usage(&mut self, data: UsageData) {
        let UsageRead { read_id } = next!(UsageRead, self.down);
        self.say(Up::UsageData(UsageData { read_id, ..data }));
    }
}
