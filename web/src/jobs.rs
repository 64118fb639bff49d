//! The routes that read and change jobs.

use omega_proto::v1::*;
use omega_views::{
    applied::Applied,
    form::{Json, word},
};
use serde_json::json;

use crate::{
    answer::{Answer, Refusal, answer, page},
    call::Call,
};

pub(crate) async fn list(mut call: Call) -> Answer {
    let (filter, consistency) = (call.filter()?, call.consistency()?);
    let (page_size, page_token) = call.page()?;
    let request = ListJobsRequest { filter, consistency, page_size, page_token };
    let found = call.jobs()?.list_jobs(request).await?.into_inner();
    page(found.revision, "jobs", found.jobs, found.next_page_token)
}

pub(crate) async fn get(mut call: Call) -> Answer {
    let request = GetJobRequest { job: call.job(), consistency: call.consistency()? };
    with_spec(call.jobs()?.get_job(request).await?.into_inner().job)
}

pub(crate) async fn wait(mut call: Call) -> Answer {
    let request = WaitJobRequest { job: call.job() };
    with_spec(call.jobs()?.wait_job(request).await?.into_inner().job)
}

fn with_spec(job: Option<Job>) -> Answer {
    let job = job.unwrap_or_default();
    let mut json = job.json();
    json["spec"] = job.spec.json();
    answer(json)
}

pub(crate) async fn explain(mut call: Call) -> Answer {
    let request = ExplainJobRequest { job: call.job(), consistency: call.consistency()? };
    answer(call.jobs()?.explain_job(request).await?.into_inner().explanation.json())
}

/// Those of one job, or with none in the path of all that match.
pub(crate) async fn tasks(mut call: Call) -> Answer {
    let (job, filter) =
        if call.name.is_empty() { (None, call.filter()?) } else { (call.job(), None) };
    let state = call.parsed("state", |text| {
        State::from_str_name(&format!("STATE_{}", text.to_uppercase()))
            .ok_or("use pending, running, succeeded, failed or cancelled")
    })?;
    let (state, consistency) = (state.unwrap_or_default().into(), call.consistency()?);
    let (page_size, page_token) = call.page()?;
    let request = ListTasksRequest { job, filter, state, consistency, page_size, page_token };
    let found = call.jobs()?.list_tasks(request).await?.into_inner();
    page(found.revision, "tasks", found.tasks, found.next_page_token)
}

pub(crate) async fn versions(mut call: Call) -> Answer {
    let (job, consistency, (page_size, page_token)) =
        (call.job(), call.consistency()?, call.page()?);
    let request = ListVersionsRequest { job, consistency, page_size, page_token };
    let found = call.services()?.list_versions(request).await?.into_inner();
    page(found.revision, "versions", found.versions, found.next_page_token)
}

pub(crate) async fn endpoints(mut call: Call) -> Answer {
    let (job, consistency, (page_size, page_token)) =
        (call.job(), call.consistency()?, call.page()?);
    let request = ListEndpointsRequest { job, consistency, page_size, page_token };
    let found = call.services()?.list_endpoints(request).await?.into_inner();
    page(found.revision, "endpoints", found.endpoints, found.next_page_token)
}

pub(crate) async fn cancel(mut call: Call) -> Answer {
    let (job, (request_id, if_revision)) = (call.job(), call.guards()?);
    let request = CancelJobRequest { job, request_id, if_revision };
    let done = call.jobs()?.cancel_job(request).await?.into_inner();
    answer(json!({"revision": done.revision, "id": done.job_id, "state": word(done.state())}))
}

pub(crate) async fn delete(mut call: Call) -> Answer {
    let (job, (request_id, if_revision)) = (call.job(), call.guards()?);
    let request = DeleteJobRequest { job, request_id, if_revision };
    let done = call.jobs()?.delete_job(request).await?.into_inner();
    answer(json!({"revision": done.revision, "id": done.job_id}))
}

pub(crate) async fn hold(mut call: Call, release: bool) -> Answer {
    let request = HoldJobRequest { job: call.job(), request_id: call.text("request_id"), release };
    answer(json!({"revision": call.jobs()?.hold_job(request).await?.get_ref().revision}))
}

pub(crate) async fn scale(mut call: Call) -> Answer {
    let (job, (request_id, if_revision)) = (call.job(), call.guards()?);
    let tasks = call.number("tasks")?;
    let tasks = tasks.ok_or_else(|| Refusal::invalid("tasks", "give it, as in ?tasks=3"))?;
    let request = ScaleJobRequest { job, request_id, if_revision, tasks };
    revised(call.services()?.scale_job(request).await?)
}

pub(crate) async fn restart(mut call: Call) -> Answer {
    let (job, (request_id, if_revision)) = (call.job(), call.guards()?);
    revised(call.services()?.restart_job(RestartJobRequest { job, request_id, if_revision }).await?)
}

pub(crate) async fn rollback(mut call: Call) -> Answer {
    let (job, (request_id, if_revision)) = (call.job(), call.guards()?);
    let spec_version = call.number("to")?.unwrap_or(0);
    let request = RollbackJobRequest { job, request_id, if_revision, spec_version };
    revised(call.services()?.rollback_job(request).await?)
}

fn revised(response: tonic::Response<ReviseJobResponse>) -> Answer {
    answer(Applied::revised(response.into_inner()).json())
}
