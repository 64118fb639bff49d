//! Finds the attempt that a task had last, apart from the one that stands for it.

use omega_client::{Client, Error};
use omega_proto::v1::{ReadLogsRequest, Reason, Task};

use crate::reads::run_with_id;

/// Each costs a call. An update mostly gives up on a task after three.
const SUCCESSORS_SOUGHT: u32 = 100;

/// Mostly that is the one before. But the healthy attempt of a service outlasts the successors that
/// a failed update started beside it, and only asking for their logs shows that they were there.
pub(crate) async fn previous_attempt(client: &Client, task: &Task) -> Result<Option<u32>, Error> {
    let mut previous = task.attempt.saturating_sub(1);
    let sought = if task.healthy { SUCCESSORS_SOUGHT } else { 0 };
    for attempt in (1..=sought).map(|later| task.attempt.saturating_add(later)) {
        let request = ReadLogsRequest { tail_lines: Some(0), ..request_for(task, attempt) };
        match client.read_logs(request).await {
            Ok(_) => previous = attempt,
            Err(error) if error.reason() == Reason::NotFound => break,
            Err(error) => return Err(error),
        }
    }
    Ok((previous > 0).then_some(previous))
}

/// Asks for the whole log of one attempt.
pub(crate) fn request_for(task: &Task, attempt: u32) -> ReadLogsRequest {
    ReadLogsRequest {
        job: Some(run_with_id(task.job_id)),
        stage: task.stage.clone(),
        index: Some(task.index),
        attempt,
        ..Default::default()
    }
}
