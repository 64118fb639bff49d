//! A job and the progress of its stages.

use omega_proto::v1::{FailedRollout, Job, JobSpec, JobType, Schedule, StageProgress, State};
use serde_json::{Value, json};

use super::given;
use crate::form::{Json, Row, elapsed, joined, timestamp, word};

pub fn title(namespace: &str, name: &str) -> String {
    super::title("job", namespace, name)
}

/// Says which update failed, what was done about it, and why it failed.
pub fn failed_update(failed: &FailedRollout) -> String {
    let FailedRollout { spec_version, reason, .. } = failed;
    match failed.rolled_back_to {
        0 => format!("version {spec_version} failed, and its rollout has stopped: {reason}"),
        to => {
            format!("version {spec_version} failed, and was rolled back to version {to}: {reason}")
        }
    }
}

/// What several commands ask of a job.
pub trait JobView {
    fn title(&self) -> String;
    /// Unknown for a run that has been cleaned up.
    fn kind(&self) -> Option<JobType>;
    fn schedule(&self) -> Option<&Schedule>;
    fn has_ended(&self) -> bool;
    /// Whether it is a service or a system job.
    fn is_endless(&self) -> bool;
    /// Whether it has ended, is a service that is healthy or whose update has failed and stopped, or
    /// has a schedule in force.
    fn is_settled(&self) -> bool;
    /// How many tasks of the open stage are done or ready, and how many it has.
    fn fraction(&self) -> (u32, u32);
    /// That in words: `3/3 ready`, `120/500 done`, `12/12 map, 1/4 reduce`.
    fn progress(&self) -> String;
    /// What else a line about it should say: its next run, or why it is as it is.
    fn remark(&self) -> String;
}

impl JobView for Job {
    fn title(&self) -> String {
        title(&self.namespace, &self.name)
    }

    fn kind(&self) -> Option<JobType> {
        self.spec.as_ref().map(JobSpec::r#type)
    }

    fn schedule(&self) -> Option<&Schedule> {
        self.spec.as_ref()?.schedule.as_ref()
    }

    fn has_ended(&self) -> bool {
        matches!(self.state(), State::Succeeded | State::Failed | State::Cancelled)
    }

    fn is_endless(&self) -> bool {
        matches!(self.kind(), Some(JobType::Service | JobType::System))
    }

    fn is_settled(&self) -> bool {
        let has_stopped = self.failed_rollout.as_ref().is_some_and(|it| it.rolled_back_to == 0);
        self.has_ended() || self.healthy || has_stopped
    }

    fn fraction(&self) -> (u32, u32) {
        match (self.stages.last(), self.kind()) {
            (None, _) => (0, self.spec.as_ref().map_or(0, JobSpec::tasks)),
            (Some(stage), Some(JobType::Service | JobType::System)) => (stage.ready, stage.tasks),
            (Some(stage), _) => (stage.succeeded, stage.tasks),
        }
    }

    fn progress(&self) -> String {
        let (done, tasks) = self.fraction();
        match self.kind().filter(|_| self.schedule().is_none()) {
            None => String::new(),
            Some(JobType::Service | JobType::System) => format!("{done}/{tasks} ready"),
            Some(JobType::Mapreduce) => progress_by_stage(&self.stages),
            Some(_) => format!("{done}/{tasks} done"),
        }
    }

    fn remark(&self) -> String {
        match self.next_run_at_ms {
            0 if self.held && self.reason.is_empty() => "held by a user".into(),
            0 => self.reason.clone(),
            at_ms => format!("next run at {}", timestamp(at_ms)),
        }
    }
}

/// The stages before the map and after the reduce are of interest only until they are done.
fn progress_by_stage(stages: &[StageProgress]) -> String {
    let is_shown = |stage: &&StageProgress| {
        matches!(&*stage.name, "map" | "reduce") || stage.succeeded < stage.tasks
    };
    let fraction =
        |stage: &StageProgress| format!("{}/{} {}", stage.succeeded, stage.tasks, stage.name);
    joined(", ", stages.iter().filter(is_shown).map(fraction))
}

impl Json for Job {
    fn json(&self) -> Value {
        let spec = self.spec.as_ref();
        json!({
            "name": self.name,
            "id": self.id,
            "namespace": self.namespace,
            "type": self.kind().map(word),
            "state": word(self.state()),
            "reason": self.reason,
            "healthy": self.healthy,
            "held": self.held,
            "schedule": self.schedule().map(Json::json),
            "next_run_at_ms": given(&self.next_run_at_ms),
            "priority": spec.map(JobSpec::priority),
            "scheduler": spec.map(|spec| &spec.scheduler),
            "labels": spec.map(|spec| &spec.labels),
            "stages": self.stages.json(),
            "spec_version": self.spec_version,
            "failed_rollout": self.failed_rollout.json(),
            "revision": self.revision,
            "submitted_at_ms": given(&self.submitted_at_ms),
            "started_at_ms": given(&self.started_at_ms),
            "ended_at_ms": given(&self.ended_at_ms),
        })
    }
}

impl Json for FailedRollout {
    fn json(&self) -> Value {
        json!({
            "spec_version": self.spec_version,
            "reason": self.reason,
            "rolled_back_to": given(&self.rolled_back_to),
        })
    }
}

impl Row for Job {
    const HEADINGS: &[&str] = &["NAME", "ID", "TYPE", "STATE", "AGE", "TASKS", "REASON"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.id.to_string(),
            self.kind().map(word).unwrap_or_default(),
            word(self.state()),
            elapsed(self.submitted_at_ms, 0),
            self.progress(),
            self.remark(),
        ]
    }
}

impl Json for StageProgress {
    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "tasks": self.tasks,
            "pending": self.pending,
            "running": self.running,
            "succeeded": self.succeeded,
            "failed": self.failed,
            "cancelled": self.cancelled,
            "ready": self.ready,
            "up_to_date": self.up_to_date,
            "unplaced": self.unplaced,
        })
    }
}

impl Row for StageProgress {
    const HEADINGS: &[&str] =
        &["STAGE", "TASKS", "PENDING", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"];

    fn cells(&self) -> Vec<String> {
        let counts =
            [self.tasks, self.pending, self.running, self.succeeded, self.failed, self.cancelled];
        [self.name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()
    }
}
