//! The `Jobs` service.

use std::{collections::BTreeSet, mem::take, sync::Arc, time::Duration};

use omega_cell::{Cell, JobId};
use omega_proto::{
    internal::command::Action,
    v1::{document::Kind, jobs_server::Jobs, *},
};
use tonic::{Request, Response};

use super::{
    Api, Reply, Sink, answer,
    configs::seal_secrets,
    dry_run, logs,
    pages::{Selection, full_name, page},
    progress::{show_job, show_run},
    streams::{Stream, cut_off},
    tasks,
};
use crate::{
    access::Caller,
    member::{Member, off_thread},
    replica::no_leader,
};

/// Finding that a job fits no node asks every node, so one answer warns of only this many jobs.
const MAX_WARNED_JOBS: usize = 100;
/// A watch of jobs that change all the time skips to their latest state this often.
pub(super) const WATCH_PAUSE: Duration = Duration::from_millis(10);

#[tonic::async_trait]
impl Jobs for Api {
    async fn apply(&self, request: Request<ApplyRequest>) -> Reply<ApplyResponse> {
        let (caller, mut request) = Caller::of(request)?;
        for (at, document) in request.documents.iter().enumerate() {
            match &document.kind {
                Some(Kind::Job(job)) => caller.check_namespace(&job.namespace),
                Some(Kind::Alias(alias)) => caller.check_namespace(&alias.namespace),
                Some(Kind::Config(config) | Kind::Secret(config)) => {
                    caller.check_namespace(&config.namespace)
                }
                Some(Kind::Quota(_)) if caller.role() != Role::Admin => {
                    Err(Error::new(Reason::Forbidden, "only an admin may set a quota"))
                }
                _ => Ok(()),
            }
            .map_err(|error| error.within(format!("documents[{at}]")))?;
        }
        seal_secrets(&self.0.secrets_key, &mut request.documents)?;
        let is_alias = |document: &Document| matches!(document.kind, Some(Kind::Alias(_)));
        let aliases: Vec<_> = request.documents.iter().map(is_alias).collect();
        let (cell, mut response) = if request.dry_run {
            let (cell, forecast) = (self.0.view(&caller).await?.state.cell, self.0.forecast);
            off_thread(move || dry_run::run(cell, &caller, request, forecast)).await??
        } else {
            let outcome = self
                .0
                .write(caller.name(), take(&mut request.request_id), Action::Apply(request))
                .await?;
            (self.0.replica.cell(), answer!(Applied, outcome))
        };
        add_warnings(&cell, &mut response);
        for (result, _) in response.results.iter_mut().zip(aliases).filter(|(_, is)| *is) {
            let alias = cell.alias(&result.namespace, &result.name).and_then(|it| it.spec.as_ref());
            result
                .warnings
                .extend(alias.iter().flat_map(|it| omega_cell::alias_warnings(&cell, it)));
        }
        Ok(Response::new(response))
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Reply<CancelJobResponse> {
        let (caller, mut request) = Caller::of(request)?;
        self.check_may_change(&caller, request.job.as_ref())?;
        let outcome = self
            .0
            .write(caller.name(), take(&mut request.request_id), Action::CancelJob(request))
            .await?;
        Ok(Response::new(answer!(JobEnded, outcome)))
    }

    async fn delete_job(&self, request: Request<DeleteJobRequest>) -> Reply<DeleteJobResponse> {
        let (caller, mut request) = Caller::of(request)?;
        self.check_may_change(&caller, request.job.as_ref())?;
        let outcome = self
            .0
            .write(caller.name(), take(&mut request.request_id), Action::DeleteJob(request))
            .await?;
        let CancelJobResponse { revision, job_id, .. } = answer!(JobEnded, outcome);
        Ok(Response::new(DeleteJobResponse { revision, job_id }))
    }

    async fn hold_job(&self, request: Request<HoldJobRequest>) -> Reply<HoldJobResponse> {
        let (caller, mut request) = Caller::of(request)?;
        self.check_may_change(&caller, request.job.as_ref())?;
        let outcome = self
            .0
            .write(caller.name(), take(&mut request.request_id), Action::HoldJob(request))
            .await?;
        Ok(Response::new(HoldJobResponse { revision: answer!(Done, outcome) }))
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Reply<GetJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let job = show_run(&cell, caller.resolve(&cell, request.job.as_ref())?);
        Ok(Response::new(GetJobResponse { revision: cell.revision(), job: Some(job) }))
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        let (caller, request) = Caller::of(request)?;
        super::pages::check_name_token(&request.page_token)?;
        let selection = Selection::new(&caller, request.filter)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        let listing = off_thread(move || {
            let candidates = selection
                .jobs(&cell, &request.page_token)
                .map(|job| (job, Some(show_job(&cell, job))));
            let (jobs, next) = page(request.page_size, candidates);
            ListJobsResponse {
                revision: cell.revision(),
                jobs,
                next_page_token: next.map(full_name).unwrap_or_default(),
            }
        });
        Ok(Response::new(listing.await?))
    }

    async fn list_tasks(&self, request: Request<ListTasksRequest>) -> Reply<ListTasksResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, request.consistency).await?;
        Ok(Response::new(off_thread(move || tasks::list(&cell, &caller, &request)).await??))
    }

    type WatchJobsStream = Stream<WatchJobsResponse>;

    async fn watch_jobs(&self, request: Request<WatchJobsRequest>) -> Reply<Self::WatchJobsStream> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.view(&caller).await?.state.cell;
        let selection =
            request.jobs.is_empty().then(|| Selection::new(&caller, request.filter)).transpose()?;
        let named =
            request.jobs.iter().map(|job| Ok(JobId(caller.resolve(&cell, Some(job))?.job_id)));
        let watched = match &selection {
            Some(selection) => selection.jobs(&cell, "").map(|job| job.id()).collect(),
            None => named.collect::<Result<_, Error>>()?,
        };
        Ok(self.stream(&caller, &self.0.stopping, |member, sink| {
            follow_jobs(member, cell, watched, selection, sink)
        }))
    }

    async fn wait_job(&self, request: Request<WaitJobRequest>) -> Reply<WaitJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let mut cell = self.0.view(&caller).await?.state.cell;
        let run = JobRef {
            id: caller.resolve(&cell, request.job.as_ref())?.job_id,
            ..Default::default()
        };
        let waiting = async {
            let mut views = self.0.replica.views.clone();
            loop {
                let job = show_run(&cell, cell.resolve(&run)?);
                let is_stuck = cell.job(JobId(run.id)).is_some_and(|job| job.rollout_has_failed());
                if job.healthy
                    || is_stuck
                    || !matches!(job.state(), State::Pending | State::Running)
                {
                    return Ok(WaitJobResponse { revision: cell.revision(), job: Some(job) });
                }
                // Whether it is worth a look can be told without building the job's whole view.
                let worth_a_look = |view: &crate::core::View| {
                    let (next, id) = (&view.state.cell, JobId(run.id));
                    next.revision() > cell.revision()
                        && next.job(id).is_none_or(|job| {
                            !job.is_active()
                                || job.rollout_has_failed()
                                || job.spec().declared().schedule.is_some()
                                || (!job.spec().is_finite() && job.rollout().is_none())
                        })
                };
                let view = views
                    .wait_for(worth_a_look)
                    .await
                    .map_err(|_| no_leader("this member is stopping"))?;
                cell = view.state.cell.clone();
            }
        };
        tokio::select! {
            ended = waiting => ended.map(Response::new).map_err(|error: Error| error.into()),
            error = cut_off(&self.0, &caller) => Err(error.into()),
            () = self.0.stopping.cancelled() => Err(no_leader("this member is stopping").into()),
        }
    }

    type ReadLogsStream = Stream<ReadLogsResponse>;

    async fn read_logs(&self, request: Request<ReadLogsRequest>) -> Reply<Self::ReadLogsStream> {
        let (caller, request) = Caller::of(request)?;
        let (leader, cell) = (self.0.leader().await?, self.0.view(&caller).await?.state.cell);
        let reader = logs::Reader::new(&caller, cell, request)?;
        Ok(self.stream(&caller, &leader.over, |member, sink| reader.run(member, sink)))
    }

    async fn explain_job(&self, request: Request<ExplainJobRequest>) -> Reply<ExplainJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let (leader, cell) =
            (self.0.leader().await?, self.0.read(&caller, request.consistency).await?);
        let run = caller.resolve(&cell, request.job.as_ref())?;
        let present = !matches!(
            request.consistency.and_then(|it| it.at),
            Some(consistency::At::ExactRevision(_))
        );
        let explaining = off_thread(move || {
            let explanation = match cell.job(JobId(run.job_id)) {
                Some(job) => {
                    let said = leader
                        .sessions
                        .reason(&cell, job)
                        .filter(|_| present && job.counts().demand > 0);
                    Explanation {
                        scheduler_reason: said.unwrap_or_default(),
                        ..omega_cell::explain(&cell, job)
                    }
                }
                None => Explanation {
                    obstacle: Obstacle::None.into(),
                    summary: "the job has ended".into(),
                    ..Default::default()
                },
            };
            ExplainJobResponse { revision: cell.revision(), explanation: Some(explanation) }
        });
        Ok(Response::new(explaining.await?))
    }
}

impl Api {
    /// A job that is gone is no reason to refuse: the request may be a repeat of the one that
    /// deleted it, whose answer the log remembers.
    pub(super) fn check_may_change(
        &self,
        caller: &Caller,
        job: Option<&JobRef>,
    ) -> Result<(), Error> {
        let cell = self.0.replica.cell();
        match (caller.resolve(&cell, job), job) {
            (Err(error), Some(job)) if error.reason() == Reason::NotFound => {
                let cannot_appear = job.id <= cell.info().last_job_id && cell.resolve(job).is_err();
                if cannot_appear { Ok(()) } else { Err(error) }
            }
            (resolved, _) => resolved.map(drop),
        }
    }
}

pub(super) fn add_warnings(cell: &Cell, response: &mut ApplyResponse) {
    let mut warned = 0;
    for result in &mut response.results {
        let Some(job) = cell.job(JobId(result.job_id)).filter(|_| warned < MAX_WARNED_JOBS) else {
            continue;
        };
        let how = if job.state() == State::Failed { "failed" } else { "was cancelled" };
        result.warnings = match job.state() {
            State::Failed | State::Cancelled if result.effect() == Effect::Unchanged => {
                vec![format!("its last run {how}; `omega rerun {}` starts another", job.name())]
            }
            State::Pending | State::Running => omega_cell::warnings(cell, job),
            _ => Vec::new(),
        };
        warned += usize::from(!result.warnings.is_empty());
    }
}

/// With a selection, jobs join and leave `watched` as they come to match it or cease to.
async fn follow_jobs(
    member: Arc<Member>,
    mut cell: Cell,
    mut watched: BTreeSet<JobId>,
    selection: Option<Selection>,
    sink: Sink<WatchJobsResponse>,
) -> Result<(), Error> {
    let (mut views, mut changed) =
        (member.replica.views.clone(), Vec::from_iter(watched.iter().copied()));
    let mut first = true;
    loop {
        let show = |id: JobId| match &selection {
            Some(selection) => {
                cell.job(id).filter(|job| selection.includes(job)).map(|job| show_job(&cell, job))
            }
            None => cell
                .resolve(&JobRef { id: id.0, ..Default::default() })
                .ok()
                .map(|run| show_run(&cell, run)),
        };
        let mut removed = Vec::new();
        let jobs = changed.iter().filter_map(|&id| {
            let job = show(id);
            if job.is_some() {
                watched.insert(id);
            } else if watched.remove(&id) {
                removed.push(id.0);
            }
            job
        });
        for jobs in Cell::chunked(jobs) {
            sink.send(WatchJobsResponse { revision: cell.revision(), jobs, removed: Vec::new() })
                .await;
            first = false;
        }
        if take(&mut first) || !removed.is_empty() {
            sink.send(WatchJobsResponse { revision: cell.revision(), jobs: Vec::new(), removed })
                .await;
        }

        tokio::time::sleep(WATCH_PAUSE).await;
        let next = views.wait_for(|view| view.state.cell.revision() > cell.revision()).await;
        let next = next.map_err(|_| no_leader("this member is stopping"))?.state.cell.clone();
        changed = next
            .changed_jobs(&cell)
            .filter(|id| selection.is_some() || watched.contains(id))
            .collect();
        cell = next;
    }
}
