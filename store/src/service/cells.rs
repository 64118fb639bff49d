//! The `Cells` service.

use std::{sync::Arc, time::Duration};

use omega_cell::{Cell, spec::meets};
use omega_proto::{
    MAX_MESSAGE_BYTES,
    v1::{cells_server::Cells, *},
};
use prost::Message;
use tonic::{Request, Response};

use super::{
    Api, Reply, Sink, conflicts, events,
    pages::{page, page_by_name},
    status,
    streams::Stream,
    usage,
};
use crate::{
    access::Caller,
    core::{View, Watcher},
    member,
    replica::no_leader,
};

/// A quiet watch is told this often that it has missed nothing.
const MARK_EVERY: Duration = Duration::from_secs(5);

#[tonic::async_trait]
impl Cells for Api {
    type WatchStream = Stream<WatchResponse>;

    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let (caller, request) = Caller::of(request)?;
        let watcher = Watcher::new(&request, &self.0.view(&caller).await?);
        Ok(self
            .stream(&caller, &self.0.stopping, |member, sink| follow_cell(member, watcher, sink)))
    }

    async fn list_nodes(&self, request: Request<ListNodesRequest>) -> Reply<ListNodesResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        Ok(Response::new(member::off_thread(move || nodes(&cell, &request)).await?))
    }

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let store = Some(self.store(&cell));
        let summing = member::off_thread(move || GetStatusResponse {
            revision: cell.revision(),
            store,
            nodes: Some(status::nodes(&cell)),
            jobs: Some(status::jobs(&cell)),
            schedulers: status::schedulers(&cell),
        });
        Ok(Response::new(summing.await?))
    }

    async fn read_usage(&self, request: Request<ReadUsageRequest>) -> Reply<ReadUsageResponse> {
        let (caller, request) = Caller::of(request)?;
        Ok(Response::new(usage::read(&self.0, caller, request).await?))
    }

    async fn list_schedulers(
        &self,
        request: Request<ListSchedulersRequest>,
    ) -> Reply<ListSchedulersResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let all = cell.schedulers().map(|scheduler| (scheduler.name.as_str(), scheduler));
        let (schedulers, next_page_token) =
            page_by_name(request.page_size, &request.page_token, all, Clone::clone);
        let revision = cell.revision();
        Ok(Response::new(ListSchedulersResponse { revision, schedulers, next_page_token }))
    }

    async fn list_members(
        &self,
        request: Request<ListMembersRequest>,
    ) -> Reply<ListMembersResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        Ok(Response::new(self.store(&cell)))
    }

    async fn list_quotas(&self, request: Request<ListQuotasRequest>) -> Reply<ListQuotasResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let all = cell.quotas().filter_map(|it| Some((it.spec.as_ref()?.namespace.as_str(), it)));
        let seen = all.filter(|(namespace, _)| caller.sees(namespace));
        let show = |quota| quota_usage(&cell, quota);
        let (quotas, next_page_token) =
            page_by_name(request.page_size, &request.page_token, seen, show);
        Ok(Response::new(ListQuotasResponse { revision: cell.revision(), quotas, next_page_token }))
    }

    async fn list_events(&self, request: Request<ListEventsRequest>) -> Reply<ListEventsResponse> {
        let (caller, request) = Caller::of(request)?;
        if !request.namespace.is_empty() {
            caller.check_namespace(&request.namespace)?;
        }
        let view = self.0.view(&caller).await?;
        let events = member::off_thread(move || ListEventsResponse {
            revision: view.state.cell.revision(),
            events: events::latest(&view, &caller, &request),
        });
        Ok(Response::new(events.await?))
    }

    async fn get_conflicts(
        &self,
        request: Request<GetConflictsRequest>,
    ) -> Reply<GetConflictsResponse> {
        let (caller, request) = Caller::of(request)?;
        let view = self.0.view(&caller).await?;
        let report = move || conflicts::report(&view, &caller, &request, crate::now_ms());
        Ok(Response::new(member::off_thread(report).await??))
    }
}

impl Api {
    fn store(&self, cell: &Cell) -> ListMembersResponse {
        let leader_id = self.0.replica.standing.borrow().leader.unwrap_or(0);
        ListMembersResponse {
            revision: cell.revision(),
            members: self.members(cell),
            leader_id,
            cell: Some(cell.info().clone()),
            silent_ids: self.0.silent.lock().clone(),
            term: self.0.replica.standing.borrow().term,
            log_index: self.0.replica.views.borrow().state.point.index,
        }
    }

    /// The members, at the addresses that they are reached by.
    pub(super) fn members(&self, cell: &Cell) -> Vec<Member> {
        let addressed = |member: &Member| Member {
            address: self.0.peers.address(cell, member.id).unwrap_or_default(),
            ..member.clone()
        };
        cell.members().map(addressed).collect()
    }
}

async fn follow_cell(
    member: Arc<member::Member>,
    mut watcher: Watcher,
    sink: Sink<WatchResponse>,
) -> Result<(), Error> {
    let mut views = member.replica.views.clone();
    loop {
        let view = views.borrow_and_update().clone();
        while !catch_up(&mut watcher, &view, &sink).await {
            watcher = Watcher::new(&WatchRequest::default(), &view);
        }
        drop(view);
        match tokio::time::timeout(MARK_EVERY, views.changed()).await {
            Ok(changed) => changed.map_err(|_| no_leader("this member is stopping"))?,
            Err(_) => sink.send(watcher.mark()).await,
        }
    }
}

/// Answers false at a change that no message can hold, such as the removal of many large specs.
/// Only a snapshot gets the watcher past that.
async fn catch_up(watcher: &mut Watcher, view: &View, sink: &Sink<WatchResponse>) -> bool {
    for response in watcher.catch_up(view) {
        if !response.changes.is_empty() && response.encoded_len() > MAX_MESSAGE_BYTES {
            return false;
        }
        sink.send(response).await;
    }
    true
}

fn quota_usage(cell: &Cell, quota: &Quota) -> QuotaUsage {
    let spec = quota.spec.clone().unwrap_or_default();
    let used = spec.limits.iter().map(|limit| {
        let usage = cell.usage(&spec.namespace, limit.band()).cloned().unwrap_or_default();
        let (resources, tasks) = (Some(usage.resources().into()), Some(usage.tasks().into()));
        BandLimit { band: limit.band, resources, tasks }
    });
    QuotaUsage { quota: Some(quota.clone()), used: used.collect() }
}

fn nodes(cell: &Cell, request: &ListNodesRequest) -> ListNodesResponse {
    let show = |node| match request.by_scheduler {
        true => {
            Node { tasks_by_scheduler: status::tasks_by_scheduler(cell, node), ..show_node(node) }
        }
        false => show_node(node),
    };
    // A page's token is the name before its first node.
    let mut previous = request.page_token.as_str();
    let candidates = cell.nodes_after(&request.page_token).map(|node| {
        let selected = request.selector.iter().all(|requirement| meets(node.labels(), requirement));
        (std::mem::replace(&mut previous, node.name()), selected.then(|| show(node)))
    });
    let (nodes, next) = page(request.page_size, candidates);
    let next_page_token = next.unwrap_or_default().into();
    ListNodesResponse { revision: cell.revision(), nodes, next_page_token }
}

pub(super) fn show_node(node: &omega_cell::Node) -> Node {
    let (spec, used) = (Some(node.spec().clone()), node.used());
    Node {
        id: node.id().0,
        spec,
        state: node.state().into(),
        reserved: Some(used.resources().into()),
        tasks: used.tasks(),
        cordon: node.cordon().cloned(),
        tasks_by_scheduler: Default::default(),
    }
}
