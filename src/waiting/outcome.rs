//! How a job went, with the evidence if it went badly.

use std::fmt;

use anyhow::{Result, bail};
use omega_client::Client;
use omega_proto::v1::{FailedRollout, Job, State, Task};
use serde_json::Value;

use super::Awaited;
use crate::{
    logs,
    output::{Json, elapsed, indented, lines, printable, warn, word},
    reads::first_tasks,
    views::{
        job::{JobView, failed_update},
        task,
    },
};

/// Tasks mostly fail for one reason, so a few show it and more would bury it.
const FAILED_TASKS_SHOWN: usize = 3;
/// How far to look for tasks that keep crashing, which the API cannot select.
const TASKS_SEARCHED: usize = 1000;

pub(crate) struct Outcome {
    pub(crate) job: Job,
    /// Why the wait was given up, for a job that had not settled.
    dead_end: Option<String>,
    /// The update that was waited for, if it failed.
    failed_update: Option<FailedRollout>,
    failed_tasks: Vec<FailedTask>,
}

struct FailedTask {
    task: Task,
    last_output: String,
}

impl Outcome {
    pub(crate) async fn of(
        client: &Client,
        awaited: Awaited,
        job: Job,
        dead_end: Option<String>,
    ) -> Result<Self> {
        let failure = awaited.failure(&job).filter(|_| !job.has_ended());
        if let (Some(past), None) = (&job.failed_rollout, &failure) {
            warn(format_args!("{}: earlier, {}", job.title(), failed_update(past)));
        }
        let mut outcome = Self { job, dead_end, failed_update: failure, failed_tasks: Vec::new() };
        // After a rollback, the latest attempts are not the ones that failed.
        if !outcome.is_good() && !outcome.job.healthy {
            for task in failed_tasks(client, &outcome.job).await? {
                let last_output =
                    logs::last_output(client, task.job_id, &task.stage, task.index).await;
                outcome.failed_tasks.push(FailedTask { task, last_output });
            }
        }
        Ok(outcome)
    }

    pub(crate) async fn of_all(
        client: &Client,
        awaited: &[Awaited],
        jobs: Vec<Job>,
    ) -> Result<Vec<Self>> {
        let mut outcomes = Vec::new();
        for (&awaited, job) in awaited.iter().zip(jobs) {
            outcomes.push(Self::of(client, awaited, job, None).await?);
        }
        Ok(outcomes)
    }

    pub(crate) fn is_good(&self) -> bool {
        self.dead_end.is_none()
            && self.failed_update.is_none()
            && !matches!(self.job.state(), State::Failed | State::Cancelled)
    }

    /// In a word or two.
    pub(crate) fn verdict(&self) -> String {
        match self.dead_end {
            Some(_) => "stuck".into(),
            None if self.failed_update.is_some() && self.job.healthy => "rolled back".into(),
            None if self.failed_update.is_some() => "stuck".into(),
            None if self.job.has_ended() => word(self.job.state()),
            None if self.job.schedule().is_some() => "scheduled".into(),
            None => "healthy".into(),
        }
    }

    /// Fails with the evidence, unless every job went well.
    pub(crate) fn check<'a>(outcomes: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let bad = outcomes.into_iter().filter(|outcome| !outcome.is_good());
        let evidence = lines(bad.map(Self::evidence));
        if !evidence.is_empty() {
            bail!(evidence);
        }
        Ok(())
    }

    fn evidence(&self) -> String {
        let job = &self.job;
        let cause = match (&self.dead_end, &self.failed_update) {
            (Some(dead_end), _) => format!("{} {dead_end}", job.title()),
            (_, Some(failed)) => format!("{}: {}", job.title(), failed_update(failed)),
            _ if job.reason.is_empty() => format!("{} {}", job.title(), self.verdict()),
            _ => format!("{} {}: {}", job.title(), self.verdict(), job.reason),
        };
        let mut evidence = vec![cause];
        evidence.extend(self.failed_tasks.iter().map(|task| indented("  ", &task.to_string())));
        let failed = job.stages.iter().map(|stage| stage.failed as usize).sum::<usize>();
        if failed > self.failed_tasks.len() {
            evidence.push(format!("  `omega get tasks --job {}` lists all {failed}", job.name));
        }
        lines(evidence)
    }
}

/// The first few tasks that failed for good or, in a job that goes on, have failed before or
/// run without being healthy.
async fn failed_tasks(client: &Client, job: &Job) -> Result<Vec<Task>> {
    if job.has_ended() {
        return first_tasks(client, job, State::Failed, FAILED_TASKS_SHOWN).await;
    }
    let tasks = first_tasks(client, job, State::Unspecified, TASKS_SEARCHED).await?;
    let ails = |task: &Task| {
        let is_unhealthy = job.is_endless() && task.state() == State::Running;
        !task.healthy && (task.failures > 0 || is_unhealthy)
    };
    Ok(tasks.into_iter().filter(ails).take(FAILED_TASKS_SHOWN).collect())
}

/// One line.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (job, verdict) = (&self.job, self.verdict());
        let detail = if job.schedule().is_some() { job.remark() } else { job.progress() };
        match elapsed(job.submitted_at_ms, job.ended_at_ms) {
            _ if !job.has_ended() => write!(f, "{} is {verdict}, {detail}", job.title()),
            time if time.is_empty() => write!(f, "{} {verdict}", job.title()),
            time => write!(f, "{} {verdict} after {time}", job.title()),
        }
    }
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

impl Json for Outcome {
    fn json(&self) -> Value {
        let mut json = self.job.json();
        if let Some(dead_end) = &self.dead_end {
            json["reason"] = dead_end.as_str().into();
        }
        json["failed_tasks"] = self.failed_tasks.json();
        json
    }
}

impl Json for FailedTask {
    fn json(&self) -> Value {
        let mut json = self.task.json();
        json["last_output"] = self.last_output.as_str().into();
        json
    }
}
