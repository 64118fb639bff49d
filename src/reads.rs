//! The reads that several commands make.

use anyhow::Result;
use omega_client::Client;
use omega_proto::v1::{
    Consistency, GetJobRequest, Job, JobRef, ListTasksRequest, State, Task, consistency::At,
};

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

/// Up to `most` of a job's tasks that are in a state, or in any if it is unspecified.
pub(crate) async fn first_tasks(
    client: &Client,
    job_id: u64,
    state: State,
    most: usize,
) -> Result<Vec<Task>> {
    let job = Some(run_with_id(job_id));
    let mut request = ListTasksRequest { job, state: state.into(), ..Default::default() };
    let mut tasks = Vec::new();
    loop {
        request.page_size = (most - tasks.len()) as u32;
        let page = client.list_tasks(request.clone()).await?;
        tasks.extend(page.tasks);
        if tasks.len() >= most || page.next_page_token.is_empty() {
            return Ok(tasks);
        }
        request.page_token = page.next_page_token;
    }
}
