//! The tasks that show why a job went badly, with the end of their output.

use std::{cmp::Reverse, fmt};

use anyhow::Result;
use omega_client::Client;
use omega_proto::v1::{FailedRollout, Job, State, Task};
use omega_views::{job::JobView, task};
use serde_json::Value;

use crate::{
    logs,
    output::{Json, indented, printable},
    reads::first_tasks,
};

/// Tasks mostly fail for one reason, so a few show it and more would bury it.
const FAILED_TASKS_SHOWN: usize = 3;
/// How far to look for tasks that keep crashing, which the API cannot select.
const TASKS_SEARCHED: usize = 1000;
/// How many healthy tasks are asked whether a failed update tried them. Each costs a few calls.
const SURVIVORS_ASKED: usize = 10;

pub(super) struct FailedTask {
    task: Task,
    last_output: String,
}

/// The first few tasks that failed for good or, in a job that goes on, have failed before or run
/// without being healthy. If an update failed and all are healthy, an attempt that it started.
pub(super) async fn failed_tasks(
    client: &Client,
    job: &Job,
    update: Option<&FailedRollout>,
) -> Result<Vec<FailedTask>> {
    let ails = |task: &Task| {
        let is_unhealthy = job.is_endless() && task.state() == State::Running;
        job.has_ended() || (!task.healthy && (task.failures > 0 || is_unhealthy))
    };
    let tasks = match job.has_ended() {
        true => first_tasks(client, job, State::Failed, FAILED_TASKS_SHOWN).await?,
        false => first_tasks(client, job, State::Unspecified, TASKS_SEARCHED).await?,
    };
    let (mut ailing, others): (Vec<_>, _) = tasks.into_iter().partition(ails);
    let is_past = ailing.is_empty();
    if let Some(update) = update.filter(|_| is_past) {
        ailing.extend(attempt_of(client, update, others).await?);
    }
    let mut failed = Vec::new();
    for task in ailing.into_iter().take(FAILED_TASKS_SHOWN) {
        // 0 asks for the latest, which in a rollout is the successor.
        let request = logs::request_for(&task, if is_past { task.attempt } else { 0 });
        let last_output = logs::last_output(client, task.job_id, request).await;
        failed.push(FailedTask { task, last_output });
    }
    Ok(failed)
}

/// An attempt of the update ran beside a task's present one, or else the rollback replaced it.
async fn attempt_of(
    client: &Client,
    update: &FailedRollout,
    mut tasks: Vec<Task>,
) -> Result<Option<Task>> {
    tasks.sort_by_key(|task| Reverse(task.failures));
    for task in tasks.into_iter().take(SURVIVORS_ASKED) {
        let was_replaced = task.spec_version > update.spec_version;
        let previous = logs::previous_attempt(client, &task).await?;
        if let Some(attempt) = previous.filter(|&it| it > task.attempt || was_replaced) {
            return Ok(Some(Task {
                job: task.job,
                job_id: task.job_id,
                namespace: task.namespace,
                stage: task.stage,
                index: task.index,
                attempt,
                state: State::Failed.into(),
                reason: format!("attempt {attempt} was given up"),
                ..Default::default()
            }));
        }
    }
    Ok(None)
}

impl fmt::Display for FailedTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Task { job, stage, index, node, reason, .. } = &self.task;
        write!(f, "{}", task::title(job, stage, *index))?;
        if !node.is_empty() {
            write!(f, " on {node}")?;
        }
        write!(f, ": {}", printable(reason))?;
        // The log of a task that could not start holds only the same reason.
        if self.task.started_at_ms > 0 || !self.last_output.trim_end().ends_with(reason) {
            write!(f, "\n{}", indented("  | ", &self.last_output))?;
        }
        Ok(())
    }
}

impl Json for FailedTask {
    fn json(&self) -> Value {
        let mut json = self.task.json();
        json["last_output"] = self.last_output.as_str().into();
        json
    }
}
