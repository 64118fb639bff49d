//! The `Agents` service. An agent learns of its own node's attempts and of the cell's routes, and
//! of nothing else.

use std::{collections::VecDeque, mem::take, sync::Arc};

use imbl::ordmap::DiffItem;
use omega_cell::{Cell, NodeId};
use omega_controllers::Holder;
use omega_proto::{
    internal::{RegisterNode, command::Action},
    v1::{agents_server::Agents, attach_request::Kind as Up, attach_response::Kind as Down, *},
};
use prost::Message;
use tokio::{sync::watch, time::timeout};
use tonic::{Request, Response, Streaming};

use super::{Api, Reply, Sink, answer, assignments::Told, streams::Stream};
use crate::{
    access::{Caller, hash},
    leader::{Leader, Link, RouteTable},
    limits::{GREETING_WAIT, PAGE_BYTES},
    member::Member,
    replica::no_leader,
};

/// Whoever guesses an agent's key can take its node's name.
const MIN_KEY_BYTES: usize = 16;

#[tonic::async_trait]
impl Agents for Api {
    async fn register_node(
        &self,
        request: Request<RegisterNodeRequest>,
    ) -> Reply<RegisterNodeResponse> {
        let (caller, RegisterNodeRequest { node, key, request_id }) = Caller::of(request)?;
        let name = node.as_ref().map_or("", |node| &node.name);
        caller.check_scope(Role::Node, name)?;
        let lease_ms = lease_ms(&self.0, name);
        let node = node.map(|node| NodeSpec { lease_ms, ..node });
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
        let cell_id = self.0.identity.cell_id.clone();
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
        // Containers can outlive their engine.
        let node = cell.node_of(&session)?;
        let with_names = node.abilities().has_containers()
            || cell.attempts_on(node.id()).any(|it| it.spec().abilities().has_containers());
        let (over, running) =
            (leader.over.clone(), hello.running.into_iter().map(Into::into).collect());
        Ok(self.stream(&caller, &over, |member, sink| async move {
            let (link, _attached) =
                member.links.attach(NodeId(session.node_id), sink.clone(), running);
            let (renewed, to_acknowledge) = watch::channel(0);
            tokio::select! {
                () = listen(requests, &leader, &link, &session, renewed) => Ok(()),
                ended = assign(&member, &link, &session, &sink) => ended,
                ended = acknowledge(&member, &leader, &session, to_acknowledge, &sink) => ended,
                () = tell_routes(&leader, with_names, &sink) => Ok(()),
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

/// The lease to promise an agent. Its stop-first tasks may still count on a longer one that it had.
fn lease_ms(member: &Member, name: &str) -> u64 {
    let cell = member.replica.cell();
    let is_counted_on = |node: &&omega_cell::Node| {
        cell.info().paused || cell.attempts_on(node.id()).any(|it| it.spec().is_stop_first())
    };
    let earlier = cell.node_named(name).filter(is_counted_on);
    earlier.map_or(0, |node| node.spec().lease_ms).max(member.terms.node_ms)
}

/// `renewed` is given the number of each heartbeat that has renewed the lease and asks for an answer.
async fn listen(
    mut requests: Streaming<AttachRequest>,
    leader: &Leader,
    link: &Link,
    session: &NodeSession,
    renewed: watch::Sender<u64>,
) {
    let renew = || leader.sessions.renew(Holder::Node(NodeId(session.node_id), session.epoch));
    renew();
    while let Ok(Some(request)) = requests.message().await {
        match request.kind {
            Some(Up::LogData(data)) => link.deliver(data.read_id, Up::LogData(data)),
            Some(Up::UsageData(data)) => link.deliver(data.read_id, Up::UsageData(data)),
            Some(Up::Heartbeat(NodeHeartbeat { sequence })) => {
                if renew() && sequence > 0 {
                    renewed.send_replace(sequence);
                }
            }
            Some(Up::Hello(_)) | None => {}
        }
    }
}

/// A paused cell acknowledges nothing: a stop-first attempt that it does not know must stop.
async fn acknowledge(
    member: &Member,
    leader: &Leader,
    session: &NodeSession,
    mut renewed: watch::Receiver<u64>,
    sink: &Sink<AttachResponse>,
) -> Result<(), Error> {
    while renewed.changed().await.is_ok() {
        let sequence = *renewed.borrow_and_update();
        leader.confirmations.next().await;
        let paused = {
            let cell = member.replica.cell();
            cell.node_of(session)?;
            cell.info().paused
        };
        if !paused {
            let kind = Some(Down::HeartbeatAck(HeartbeatAck { sequence }));
            sink.send(AttachResponse { kind }).await;
        }
    }
    Ok(())
}

async fn assign(
    member: &Member,
    link: &Arc<Link>,
    session: &NodeSession,
    sink: &Sink<AttachResponse>,
) -> Result<(), Error> {
    let (node, mut access) = (NodeId(session.node_id), member.replica.access.clone());
    let mut told = Told::default();
    loop {
        let cell = member.replica.cell();
        cell.node_of(session)?;
        if member.links.get(node).is_none_or(|current| !Arc::ptr_eq(&current, link)) {
            return Err(no_leader("a newer stream of this node has taken over"));
        }
        let paused = cell.info().paused;
        if !paused {
            for news in told.news(&cell, node, &member.secrets_key) {
                sink.send(AttachResponse { kind: Some(Down::Assignments(news)) }).await;
            }
        }
        drop(cell);
        tokio::select! {
            () = link.news.notified() => {}
            Ok(()) = access.changed(), if paused => {}
        }
    }
}

async fn tell_routes(leader: &Leader, with_names: bool, sink: &Sink<AttachResponse>) {
    let routes = if with_names { &leader.routes.all } else { &leader.routes.exposed };
    let (mut tables, mut told) = (routes.subscribe(), None);
    loop {
        let latest = tables.borrow_and_update().clone();
        if let Some(table) = latest {
            for news in route_news(told.replace(table.clone()), &table) {
                sink.send(AttachResponse { kind: Some(Down::Routes(news)) }).await;
            }
        }
        if tables.changed().await.is_err() {
            return;
        }
    }
}

/// The messages that say what differs between the routes and what an agent was told.
fn route_news(
    told: Option<RouteTable>,
    table: &RouteTable,
) -> impl Iterator<Item = Routes> + use<> {
    let (complete, mut changed, mut removed) = (told.is_none(), VecDeque::new(), Vec::new());
    for difference in told.unwrap_or_default().diff(table) {
        match difference {
            DiffItem::Add(_, route) | DiffItem::Update { new: (_, route), .. } => {
                changed.push_back(route.clone())
            }
            DiffItem::Remove((host, port), _) => {
                removed.push(Route { host: host.clone(), port: *port, ..Default::default() })
            }
        }
    }
    let mut more = complete || !changed.is_empty() || !removed.is_empty();
    std::iter::from_fn(move || {
        more.then(|| {
            let (mut routes, mut bytes) = (Vec::new(), 0);
            while let Some(route) = changed.pop_front_if(|_| bytes < PAGE_BYTES) {
                bytes += route.encoded_len();
                routes.push(Route::clone(&route));
            }
            more = !changed.is_empty();
            Routes { complete, routes, removed: take(&mut removed), more }
        })
    })
}
