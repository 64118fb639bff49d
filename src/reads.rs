//! The reads that several commands make.

use std::time::Duration;

use anyhow::Result;
use omega_client::Client;
use omega_proto::v1::{
    Config, ConfigRef, Consistency, GetConfigRequest, GetJobRequest, Job, JobRef, ListTasksRequest,
    StageProgress, State, Task, consistency::At,
};

/// The time between a stream's breaking and the next try.
pub(crate) const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) fn run_with_id(id: u64) -> JobRef {
    JobRef { id, ..Default::default() }
}

/// Reads the past if given a revision, and else the present.
pub(crate) fn at_revision(revision: Option<u64>) -> Option<Consistency> {
    revision.map(|revision| Consistency { at: Some(At::ExactRevision(revision)) })
}

pub(crate) async fn read_job(client: &Client, job: JobRef) -> Result<Job> {
    let response = client.get_job(GetJobRequest { job: Some(job), consistency: None }).await?;
    Ok(response.job.unwrap_or_default())
}

pub(crate) async fn read_config(
    client: &Client,
    config: ConfigRef,
    consistency: Option<Consistency>,
) -> Result<Config> {
    let response =
        client.get_config(GetConfigRequest { config: Some(config), consistency }).await?;
    Ok(response.config.unwrap_or_default())
}

/// Up to `most` of a job's tasks that are in a state, or in any if it is unspecified.
pub(crate) async fn first_tasks(
    client: &Client,
    job: &Job,
    state: State,
    most: usize,
) -> Result<Vec<Task>> {
    let in_state = |stage: &StageProgress| match state {
        State::Unspecified => stage.tasks,
        State::Pending => stage.pending,
        State::Running => stage.running,
        State::Succeeded => stage.succeeded,
        State::Failed => stage.failed,
        State::Cancelled => stage.cancelled,
    } as usize;
    // To ask for more than there are is to search all of an array, which may have millions.
    let most = most.min(job.stages.iter().map(in_state).sum());
    let request = ListTasksRequest {
        job: Some(run_with_id(job.id)),
        state: state.into(),
        ..Default::default()
    };
    tasks_up_to(client, request, most).await
}

/// The first of the tasks that a request selects.
pub(crate) async fn tasks_up_to(
    client: &Client,
    mut request: ListTasksRequest,
    most: usize,
) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    while tasks.len() < most {
        request.page_size = (most - tasks.len()).try_into().unwrap_or(u32::MAX);
        let page = client.list_tasks(request.clone()).await?;
        tasks.extend(page.tasks);
        if page.next_page_token.is_empty() {
            break;
        }
        request.page_token = page.next_page_token;
    }
    Ok(tasks)
}
