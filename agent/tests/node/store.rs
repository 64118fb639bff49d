//! A store with only the `Agents` service, whose cell a test writes directly.

use std::{collections::BTreeMap, sync::Arc};

use omega_proto::v1::{
    self, Phase, Reason,
    agents_server::{Agents, AgentsServer},
    attach_request, attach_response,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming, transport::server::TcpIncoming};

#[derive(Clone)]
pub(crate) struct Store {
    pub address: String,
    cell: Arc<Mutex<Cell>>,
}

/// Attempts go by their task's index.
#[derive(Default)]
pub(crate) struct Cell {
    pub id: String,
    pub epoch: u64,
    pub node: v1::NodeSpec,
    pub refuse_registration: Option<Reason>,
    pub refuse_reports: Option<Reason>,
    pub reports_refused: usize,
    pub heartbeats: usize,
    /// Of those, the ones that asked to be acknowledged.
    pub heartbeats_that_asked: usize,
    pub withholds_acknowledgements: bool,
    pub lease_ms: u64,
    /// Each attempt's conditions, as they were taken.
    pub conditions: BTreeMap<u32, Vec<v1::Condition>>,
    pub hello: Option<v1::Hello>,
    pub has_left: bool,
    pub live: BTreeMap<u32, (Phase, v1::TaskTemplate)>,
    pub ended: BTreeMap<u32, v1::AttemptReport>,
    pub log_data: Option<v1::LogData>,
    pub stream: Option<mpsc::UnboundedSender<Result<v1::AttachResponse, Status>>>,
    revision: u64,
}

pub(crate) fn attempt(index: u32) -> v1::AttemptId {
    v1::AttemptId { job_id: 7, stage: 0, index, number: 1 }
}

impl Store {
    pub(crate) fn start() -> Self {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())
            .expect("a free port")
            .with_nodelay(Some(true));
        let address = incoming.local_addr().expect("an address").to_string();
        let store = Self {
            address,
            cell: Arc::new(Mutex::new(Cell {
                id: "cell-a".into(),
                lease_ms: 600,
                ..Cell::default()
            })),
        };
        tokio::spawn(
            tonic::transport::Server::builder()
                .serve_with_incoming(AgentsServer::new(store.clone()), incoming),
        );
        store
    }

    pub(crate) fn cell(&self) -> MutexGuard<'_, Cell> {
        self.cell.lock()
    }
}

impl Cell {
    pub(crate) fn place(&mut self, index: u32, template: v1::TaskTemplate) {
        self.live.insert(index, (Phase::Placed, template));
        self.publish(&[index], false);
    }

    pub(crate) fn stop(&mut self, index: u32) {
        self.live.get_mut(&index).expect("a live attempt").0 = Phase::Stopping;
        self.publish(&[index], false);
    }

    pub(crate) fn send(&self, kind: attach_response::Kind) {
        if let Some(stream) = &self.stream {
            stream.send(Ok(v1::AttachResponse { kind: Some(kind) })).ok();
        }
    }

    pub(crate) fn condition(&self, index: u32) -> Option<&v1::Condition> {
        self.conditions.get(&index)?.last()
    }

    fn hear(&mut self, v1::NodeHeartbeat { sequence }: v1::NodeHeartbeat) {
        self.heartbeats += 1;
        self.heartbeats_that_asked += usize::from(sequence > 0);
        if sequence > 0 && !self.withholds_acknowledgements {
            self.send(attach_response::Kind::HeartbeatAck(v1::HeartbeatAck { sequence }));
        }
    }

    fn publish(&mut self, indexes: &[u32], complete: bool) {
        self.revision += 1;
        let mut message =
            v1::Assignments { revision: self.revision, complete, ..Default::default() };
        for &index in indexes {
            let Some((phase, template)) = self.live.get(&index) else {
                message.removed.push(attempt(index));
                continue;
            };
            message.assignments.push(v1::Assignment {
                attempt: Some(attempt(index)),
                template: message.templates.len() as u32,
                phase: (*phase).into(),
                gpus: Vec::new(),
                condition: self.condition(index).cloned(),
                ports: template
                    .task
                    .iter()
                    .flat_map(|task| &task.ports)
                    .map(|port| port.number)
                    .collect(),
            });
            message.templates.push(template.clone());
        }
        self.send(attach_response::Kind::Assignments(message));
    }

    fn check(&self, session: Option<&v1::NodeSession>) -> Result<(), v1::Error> {
        let is_current =
            session.is_some_and(|session| session.epoch == self.epoch && session.key.len() >= 16);
        refuse((!is_current).then_some(Reason::SessionEnded))
    }
}

fn refuse(reason: Option<Reason>) -> Result<(), v1::Error> {
    reason.map_or(Ok(()), |reason| Err(v1::Error::new(reason, "refused by the test")))
}

#[tonic::async_trait]
impl Agents for Store {
    type AttachStream = UnboundedReceiverStream<Result<v1::AttachResponse, Status>>;

    async fn register_node(
        &self,
        request: Request<v1::RegisterNodeRequest>,
    ) -> Result<Response<v1::RegisterNodeResponse>, Status> {
        let mut cell = self.cell();
        refuse(cell.refuse_registration)?;
        cell.epoch += 1;
        cell.node = request.into_inner().node.unwrap_or_default();
        let session = v1::NodeSession {
            incarnation: "first".into(),
            epoch: cell.epoch,
            ..Default::default()
        };
        Ok(Response::new(v1::RegisterNodeResponse {
            session: Some(session),
            lease_ms: cell.lease_ms,
            cell_id: cell.id.clone(),
        }))
    }

    async fn attach(
        &self,
        request: Request<Streaming<v1::AttachRequest>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let mut upward = request.into_inner();
        let Some(attach_request::Kind::Hello(hello)) =
            upward.message().await?.and_then(|first| first.kind)
        else {
            return Err(Status::invalid_argument("no hello"));
        };
        let mut cell = self.cell();
        cell.check(hello.session.as_ref())?;
        let (stream, downward) = mpsc::unbounded_channel();
        (cell.stream, cell.hello) = (Some(stream), Some(hello));
        let all: Vec<_> = cell.live.keys().copied().collect();
        cell.publish(&all, true);

        let store = self.clone();
        tokio::spawn(async move {
            while let Ok(Some(message)) = upward.message().await {
                match message.kind {
                    Some(attach_request::Kind::LogData(data)) => store.cell().log_data = Some(data),
                    Some(attach_request::Kind::Heartbeat(beat)) => store.cell().hear(beat),
                    _ => {}
                }
            }
        });
        Ok(Response::new(downward.into()))
    }

    async fn report(
        &self,
        request: Request<v1::ReportRequest>,
    ) -> Result<Response<v1::ReportResponse>, Status> {
        let (request, mut cell) = (request.into_inner(), self.cell());
        cell.check(request.session.as_ref())?;
        refuse(cell.refuse_reports).inspect_err(|_| cell.reports_refused += 1)?;
        let mut ended = Vec::new();
        for report in request.reports {
            let index = report.attempt.unwrap_or_default().index;
            let known = cell.condition(index).map_or(0, |known| known.sequence);
            let newer = report.condition.clone().filter(|new| new.sequence > known);
            cell.conditions.entry(index).or_default().extend(newer);
            let Some((phase, _)) = cell.live.get_mut(&index) else { continue };
            *phase = report.phase().max(*phase);
            if *phase == Phase::Ended {
                cell.live.remove(&index);
                cell.ended.insert(index, report);
                ended.push(index);
            }
        }
        cell.publish(&ended, false);
        cell.has_left |= request.leaving;
        Ok(Response::new(v1::ReportResponse { revision: cell.revision }))
    }
}
