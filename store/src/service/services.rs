//! The `Services` service.

use std::{collections::BTreeMap, mem::take, ptr, sync::Arc};

use omega_cell::{Attempt, Cell, JobId, spec::changed_fields};
use omega_proto::{
    internal::command::Action,
    v1::{services_server::Services, *},
};
use tonic::{Request, Response};

use super::{
    Api, Reply, Sink, answer,
    jobs::{WATCH_PAUSE, add_warnings},
    pages::{Selection, check_name_token, numbers_in, page},
    streams::Stream,
};
use crate::{
    access::Caller,
    member::{Member, off_thread},
    replica::no_leader,
};

#[tonic::async_trait]
impl Services for Api {
    async fn scale_job(&self, request: Request<ScaleJobRequest>) -> Reply<ReviseJobResponse> {
        let (caller, mut request) = Caller::of(request)?;
        self.check_may_change(&caller, request.job.as_ref())?;
        self.revise(&caller, take(&mut request.request_id), Action::ScaleJob(request)).await
    }

    async fn restart_job(&self, request: Request<RestartJobRequest>) -> Reply<ReviseJobResponse> {
        let (caller, mut request) = Caller::of(request)?;
        self.check_may_change(&caller, request.job.as_ref())?;
        self.revise(&caller, take(&mut request.request_id), Action::RestartJob(request)).await
    }

    async fn rollback_job(&self, request: Request<RollbackJobRequest>) -> Reply<ReviseJobResponse> {
        let (caller, mut request) = Caller::of(request)?;
        self.check_may_change(&caller, request.job.as_ref())?;
        self.revise(&caller, take(&mut request.request_id), Action::RollbackJob(request)).await
    }

    async fn list_versions(
        &self,
        request: Request<ListVersionsRequest>,
    ) -> Reply<ListVersionsResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let job = JobId(caller.resolve(&cell, request.job.as_ref())?.job_id);
        let [from] = numbers_in(&request.page_token)?;
        let listing = off_thread(move || {
            let rest = versions(&cell, job).skip_while(|&(version, _)| version < from);
            let (versions, next) = page(request.page_size, rest.map(|(at, it)| (at, Some(it))));
            let next_page_token = next.map(|version| version.to_string()).unwrap_or_default();
            ListVersionsResponse { revision: cell.revision(), versions, next_page_token }
        });
        Ok(Response::new(listing.await?))
    }

    async fn list_endpoints(
        &self,
        request: Request<ListEndpointsRequest>,
    ) -> Reply<ListEndpointsResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let job = JobId(caller.resolve(&cell, request.job.as_ref())?.job_id);
        let [index, number] = numbers_in(&request.page_token)?;
        let listing = off_thread(move || {
            let from = job.task(0, index);
            let rest = cell.unended_from(from).skip_while(|it| it.id() < from.attempt(number));
            let (endpoints, next) =
                page(request.page_size, rest.map(|it| (it.id(), endpoint(&cell, it))));
            let next = next.map(|id| format!("{} {}", id.task.index, id.number));
            let (revision, next_page_token) = (cell.revision(), next.unwrap_or_default());
            ListEndpointsResponse { revision, endpoints, next_page_token }
        });
        Ok(Response::new(listing.await?))
    }

    async fn list_aliases(
        &self,
        request: Request<ListAliasesRequest>,
    ) -> Reply<ListAliasesResponse> {
        let (caller, mut request) = Caller::of(request)?;
        check_name_token(&request.page_token)?;
        let selection = Selection::new(&caller, request.filter.take())?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let listing = off_thread(move || {
            let candidates = (selection.aliases(&cell, &request.page_token))
                .map(|(spec, alias)| (spec, alias.map(|alias| reach(&cell, alias))));
            let (aliases, next) = page(request.page_size, candidates);
            let next = next.map(|spec| format!("{}/{}", spec.namespace, spec.name));
            let (revision, next_page_token) = (cell.revision(), next.unwrap_or_default());
            ListAliasesResponse { revision, aliases, next_page_token }
        });
        Ok(Response::new(listing.await?))
    }

    async fn delete_alias(
        &self,
        request: Request<DeleteAliasRequest>,
    ) -> Reply<DeleteAliasResponse> {
        let (caller, mut request) = Caller::of(request)?;
        caller.check_namespace(&request.namespace)?;
        let request_id = take(&mut request.request_id);
        let outcome = self.0.write(caller.name(), request_id, Action::DeleteAlias(request)).await?;
        Ok(Response::new(DeleteAliasResponse { revision: answer!(Done, outcome) }))
    }

    type WatchEndpointsStream = Stream<WatchEndpointsResponse>;

    async fn watch_endpoints(
        &self,
        request: Request<WatchEndpointsRequest>,
    ) -> Reply<Self::WatchEndpointsStream> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let job = match (caller.resolve(&cell, request.job.as_ref()), request.job) {
            (Ok(_), Some(job)) => job,
            // A name may yet get a job.
            (Err(error), Some(job))
                if error.reason() == Reason::NotFound && job.id == 0 && !job.name.is_empty() =>
            {
                job
            }
            (resolved, _) => resolved.map(|_| JobRef::default())?,
        };
        Ok(self.stream(&caller, &self.0.stopping, |member, sink| {
            follow_endpoints(member, cell, job, sink)
        }))
    }
}

impl Api {
    async fn revise(
        &self,
        caller: &Caller,
        request_id: String,
        action: Action,
    ) -> Reply<ReviseJobResponse> {
        let mut applied = answer!(Applied, self.0.write(caller.name(), request_id, action).await?);
        add_warnings(&self.0.replica.cell(), &mut applied);
        let (revision, result) = (applied.revision, applied.results.pop());
        Ok(Response::new(ReviseJobResponse { revision, result }))
    }
}

fn reach(cell: &Cell, alias: &Alias) -> AliasReach {
    let jobs = || alias.spec.iter().flat_map(|spec| cell.aliased(spec));
    AliasReach {
        alias: Some(alias.clone()),
        jobs: jobs().map(|job| job.name().into()).collect(),
        endpoints: jobs().map(|job| job.counts().ready).sum(),
    }
}

/// Each with its number.
fn versions(cell: &Cell, job: JobId) -> impl Iterator<Item = (u32, JobVersion)> {
    let mut live = BTreeMap::<u32, u32>::new();
    for attempt in cell.attempts_of(job).filter(|attempt| attempt.is_live()) {
        *live.entry(attempt.spec().version()).or_default() += 1;
    }
    let mut before = None;
    let mut show = move |spec| JobVersion {
        version: Some(SpecVersion::from(spec)),
        changed_fields: before
            .replace(spec)
            .map(|old| changed_fields(old, spec))
            .unwrap_or_default(),
        attempts: live.get(&spec.version()).copied().unwrap_or(0),
    };
    cell.versions(job).map(move |spec| (spec.version(), show(spec)))
}

/// None for an attempt that is not healthy.
fn endpoint(cell: &Cell, attempt: &Attempt) -> Option<Endpoint> {
    let node = cell.node(attempt.node()).filter(|_| attempt.is_healthy())?;
    Some(Endpoint {
        index: attempt.id().task.index,
        attempt: attempt.id().number,
        node: node.name().into(),
        address: node.spec().address.clone(),
        ports: super::tasks::ports(attempt),
    })
}

fn endpoints(cell: &Cell, job: Option<JobId>) -> WatchEndpointsResponse {
    let healthy = job.into_iter().flat_map(|job| cell.endpoints(job));
    let endpoints = healthy.filter_map(|attempt| endpoint(cell, attempt)).collect();
    WatchEndpointsResponse { revision: cell.revision(), endpoints }
}

async fn follow_endpoints(
    member: Arc<Member>,
    mut cell: Cell,
    job: JobRef,
    sink: Sink<WatchEndpointsResponse>,
) -> Result<(), Error> {
    let (mut views, mut sent) = (member.replica.views.clone(), None);
    loop {
        let (snapshot, id) = (cell.clone(), latest_run(&cell, &job).map(omega_cell::Job::id));
        let news = off_thread(move || endpoints(&snapshot, id)).await?;
        if sent.as_ref() != Some(&news.endpoints) {
            sent = Some(news.endpoints.clone());
            sink.send(news).await;
        }
        // A job's record is written anew whenever one of its attempts changes.
        let mut is_same = true;
        while is_same {
            tokio::time::sleep(WATCH_PAUSE).await;
            let next = views.wait_for(|view| view.state.cell.revision() > cell.revision()).await;
            let next = next.map_err(|_| no_leader("this member is stopping"))?.state.cell.clone();
            is_same = latest_run(&cell, &job).map(ptr::from_ref)
                == latest_run(&next, &job).map(ptr::from_ref);
            cell = next;
        }
    }
}

fn latest_run<'a>(cell: &'a Cell, job: &JobRef) -> Option<&'a omega_cell::Job> {
    cell.job(JobId(cell.resolve(job).ok()?.job_id))
}
