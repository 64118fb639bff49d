//! The `Agents` service. An agent learns of its own node's attempts, and of nothing else.

use std::{collections::BTreeMap, mem::take, sync::Arc};

use omega_cell::{Cell, NodeId};
use omega_controllers::Holder;
use omega_proto::{
    internal::{RegisterNode, command::Action},
    v1::{agents_server::Agents, attach_request::Kind as Up, attach_response::Kind as Down, *},
};
use tokio::time::timeout;
use tonic::{Request, Response, Streaming};

use super::{Api, Reply, Sink, answer, progress::stage_size, streams::Stream};
use crate::{
    access::{Caller, hash},
    leader::{Leader, Link},
    limits::GREETING_WAIT,
    member::Member,
    replica::no_leader,
};

const MIN_KEY_BYTES: usize = 16;

#[tonic::async_trait]
impl Agents for Api {
    async fn register_node(
        &self,
        request: Request<RegisterNodeRequest>,
    ) -> Reply<RegisterNodeResponse> {
        let (caller, RegisterNodeRequest { node, key, request_id }) = Caller::of(request)?;
        caller.check_scope(Role::Node, node.as_ref().map_or("", |node| &node.name))?;
        if key.len() < MIN_KEY_BYTES {
            return Err(Error::new(
                Reason::Invalid,
                format!("give at least {MIN_KEY_BYTES} random bytes"),
            )
            .within("key")
            .into());
        }
        let outcome = self
            .0
            .write(
                caller.name(),
                request_id,
                Action::RegisterNode(RegisterNode { node, key_hash: hash(key).into() }),
            )
            .await?;
        let (lease_ms, cell_id) = (self.0.terms.node_ms, self.0.identity.cell_id.clone());
        Ok(Response::new(RegisterNodeResponse {
            session: Some(answer!(NodeSession, outcome)),
            lease_ms,
            cell_id,
        }))
    }

    type AttachStream = Stream<AttachResponse>;

    async fn attach(
        &self,
        request: Request<Streaming<AttachRequest>>,
    ) -> Reply<Self::AttachStream> {
        let (caller, mut requests) = Caller::of(request)?;
        let Ok(Ok(Some(AttachRequest { kind: Some(Up::Hello(hello)) }))) =
            timeout(GREETING_WAIT, requests.message()).await
        else {
            return Err(Error::new(Reason::Invalid, "the first message must be `hello`").into());
        };
        let (leader, cell) = (self.0.leader().await?, self.0.view(&caller).await?.state.cell);
        let session = own_session(&cell, &caller, hello.session)?;
        let (over, running) =
            (leader.over.clone(), hello.running.into_iter().map(Into::into).collect());
        Ok(self.stream(&caller, &over, |member, sink| async move {
            let (link, _attached) =
                member.links.attach(NodeId(session.node_id), sink.clone(), running);
            tokio::select! {
                () = listen(requests, &leader, &link, &session) => Ok(()),
                ended = assign(&member, &link, &session, sink) => ended,
            }
        }))
    }

    async fn report(&self, request: Request<ReportRequest>) -> Reply<ReportResponse> {
        let (caller, mut request) = Caller::of(request)?;
        request.session =
            Some(own_session(&self.0.replica.cell(), &caller, take(&mut request.session))?);
        let revision = answer!(
            Done,
            self.0.write(caller.name(), String::new(), Action::Report(request)).await?
        );
        Ok(Response::new(ReportResponse { revision }))
    }
}

/// Checks that a session is current and the caller's, and takes its key out, which must not be logged.
fn own_session(
    cell: &Cell,
    caller: &Caller,
    session: Option<NodeSession>,
) -> Result<NodeSession, Error> {
    let mut session = session.unwrap_or_default();
    let node = cell.node_of(&session)?;
    caller.check_scope(Role::Node, node.name())?;
    if hash(take(&mut session.key)) != node.key_hash() {
        return Err(Error::new(
            Reason::Forbidden,
            format!("another agent owns the node {}", node.name()),
        ));
    }
    Ok(session)
}

async fn listen(
    mut requests: Streaming<AttachRequest>,
    leader: &Leader,
    link: &Link,
    session: &NodeSession,
) {
    let renew = || leader.sessions.renew(Holder::Node(NodeId(session.node_id), session.epoch));
    renew();
    while let Ok(Some(request)) = requests.message().await {
        match request.kind {
            Some(Up::LogData(data)) => link.deliver(data),
            _ => renew(),
        }
    }
}

async fn assign(
    member: &Member,
    link: &Arc<Link>,
    session: &NodeSession,
    sink: Sink<AttachResponse>,
) -> Result<(), Error> {
    let (node, mut access) = (NodeId(session.node_id), member.replica.access.clone());
    let mut told = None;
    loop {
        let cell = member.replica.cell();
        cell.node_of(session)?;
        if member.links.get(node).is_none_or(|current| !Arc::ptr_eq(&current, link)) {
            return Err(no_leader("a newer stream of this node has taken over"));
        }
        let (paused, complete) = (cell.info().paused, told.is_none());
        let news = (!paused)
            .then(|| Assignments { complete, ..news(&cell, node, told.get_or_insert_default()) });
        drop(cell);
        if let Some(news) =
            news.filter(|news| complete || !news.assignments.is_empty() || !news.removed.is_empty())
        {
            sink.send(AttachResponse { kind: Some(Down::Assignments(news)) }).await;
        }
        tokio::select! {
            () = link.news.notified() => {}
            Ok(()) = access.changed(), if paused => {}
        }
    }
}

/// What differs between a node's attempts and what its agent was told: which it has, and whether
/// each must stop. The agent then counts as told.
fn news(
    cell: &Cell,
    node: NodeId,
    told: &mut BTreeMap<omega_cell::AttemptId, bool>,
) -> Assignments {
    let mut news = Assignments { revision: cell.revision(), ..Default::default() };
    let (mut earlier, mut templates) = (take(told), BTreeMap::new());
    for attempt in cell.attempts_on(node) {
        let (id, stopping) = (attempt.id(), !attempt.is_live());
        told.insert(id, stopping);
        if earlier.remove(&id) == Some(stopping) {
            continue;
        }
        let template = *templates
            .entry((
                id.task.job,
                id.task.stage,
                attempt.spec().version(),
                attempt.spec().is_gang().then_some(id.number),
            ))
            .or_insert_with(|| {
                let tasks = cell.job(id.task.job).map_or(0, |job| stage_size(job, id.task.stage));
                let peers =
                    if attempt.spec().is_gang() { peers(cell, id, tasks) } else { Vec::new() };
                news.templates
                    .push(TaskTemplate { peers, ..attempt.spec().template(id.task.stage, tasks) });
                news.templates.len() as u32 - 1
            });
        let (gpus, ports) = (attempt.gpus().into(), attempt.ports().into());
        news.assignments.push(Assignment {
            attempt: Some(id.into()),
            template,
            phase: attempt.phase().into(),
            gpus,
            ports,
        });
    }
    news.removed = earlier.into_keys().map(Into::into).collect();
    news
}

/// Where each task of a gang is. They are placed together, so their attempts have the same number.
fn peers(cell: &Cell, one: omega_cell::AttemptId, tasks: u32) -> Vec<String> {
    let place = |index| {
        let attempt = cell.attempt(one.task.job.task(one.task.stage, index).attempt(one.number))?;
        let host = &cell.node(attempt.node())?.spec().address;
        Some(match attempt.ports().first() {
            Some(port) if host.contains(':') => format!("[{host}]:{port}"),
            Some(port) => format!("{host}:{port}"),
            None => host.clone(),
        })
    };
    (0..tasks).map(|index| place(index).unwrap_or_default()).collect()
}
