//! How a job went, with the evidence if it went badly.

use std::fmt;

use anyhow::{Result, bail};
use omega_client::Client;
use omega_proto::v1::{FailedRollout, Job, State};
use omega_views::job::{JobView, failed_update};
use serde_json::Value;

use super::{
    Awaited,
    evidence::{FailedTask, failed_tasks},
};
use crate::output::{Json, elapsed, indented, lines, warn, word};

pub(crate) struct Outcome {
    pub(crate) job: Job,
    /// Why the wait was given up, for a job that had not settled.
    dead_end: Option<String>,
    /// The update that was waited for, if it failed.
    failed_update: Option<FailedRollout>,
    failed_tasks: Vec<FailedTask>,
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
        if !outcome.is_good() {
            let update = outcome.failed_update.as_ref();
            outcome.failed_tasks = failed_tasks(client, &outcome.job, update).await?;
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
