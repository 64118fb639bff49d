//! Specs: their defaults, their checks, and the form in which the cell keeps them.

mod alias;
mod changes;
mod config;
mod containers;
mod documents;
mod fields;
mod health;
mod imports;
mod job;
mod labels;
mod names;
mod node;
mod placement;
mod quota;
mod rollout;
mod schedule;
mod stages;
mod task;

use std::sync::Arc;

pub use labels::meets;
use omega_proto::v1::{self, JobType};
#[doc(hidden)]
pub use {
    alias::complete_alias,
    changes::{ORIGIN, changed_fields, namesake},
    config::complete_config,
    documents::check_together,
    job::complete,
    labels::{show_requirement, show_selectors},
    names::{check_label, namespace_or_default},
    node::complete_node,
    quota::check_quota,
    schedule::Schedule,
    task::has_own_process,
};
pub(crate) use {
    changes::{Impact, changes},
    containers::containers_of,
    fields::{at_most, invalid, require},
    imports::all as imports_of,
    names::{check_name, check_unix_user},
};

use crate::{Abilities, JobId, Resources};

/// One version of a job's spec, with the defaults filled in. It never changes.
#[derive(Debug)]
pub struct Spec {
    job: JobId,
    version: u32,
    task_version: u32,
    declared: v1::JobSpec,
    pins: Vec<v1::ConfigVersion>,
    unix_user: String,
    created_at_ms: u64,
    actor: String,
    cause: String,
    needs: Resources,
    abilities: Abilities,
    pub(crate) namespace: Arc<str>,
    pub(crate) scheduler: Arc<str>,
}

impl Spec {
    /// The job.
    pub fn job(&self) -> JobId {
        self.job
    }

    /// 1 for the first version, and one more for each update.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The first version whose tasks are the same as this one's. A rollback brings back an earlier
    /// one, so compare these only for equality.
    pub fn task_version(&self) -> u32 {
        self.task_version
    }

    /// Every field.
    pub fn declared(&self) -> &v1::JobSpec {
        &self.declared
    }

    /// The versions of the configs and secrets that its tasks get.
    pub(crate) fn pins(&self) -> &[v1::ConfigVersion] {
        &self.pins
    }

    /// What its task and each of its processes import.
    pub(crate) fn imports(&self) -> impl Iterator<Item = &v1::Import> {
        imports::all(&self.declared).map(|(_, import)| import)
    }

    /// The Unix user that the author of its tasks is bound to. Empty if there is none.
    #[doc(hidden)]
    pub fn unix_user(&self) -> &str {
        &self.unix_user
    }

    /// Whether two attempts of a task must never run at once.
    pub fn is_stop_first(&self) -> bool {
        self.declared.on_cut_off() == v1::CutOff::StopFirst
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        &self.declared.name
    }

    /// The job's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The scheduler that places the job.
    pub fn scheduler(&self) -> &str {
        &self.scheduler
    }

    /// A free-form setting for that scheduler.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.declared.parameters.get(name).map(String::as_str)
    }

    /// The job's priority.
    pub fn priority(&self) -> u32 {
        self.declared.priority()
    }

    /// Whether the job ends by itself.
    pub fn is_finite(&self) -> bool {
        is_finite(self.declared.r#type())
    }

    /// Whether what its tasks run can change while it is active: all but finite jobs that run.
    pub(crate) fn takes_updates(&self) -> bool {
        !self.is_finite() || self.declared.schedule.is_some()
    }

    /// Whether the job has one task on each matching node. A task's index is its node's id.
    pub fn is_system(&self) -> bool {
        self.declared.r#type() == JobType::System
    }

    /// When the job starts runs of itself, if it is such a pattern. It then has no tasks of its own.
    #[doc(hidden)]
    pub fn schedule(&self) -> Option<Schedule> {
        Schedule::new(self.declared.schedule.as_ref()?).ok()
    }

    /// Whether a second attempt may race a task's first. Only MapReduce is safe for that.
    pub fn allows_backups(&self) -> bool {
        self.declared.mapreduce.is_some() && !self.is_stop_first()
    }

    /// Whether it can matter that an attempt older than its task's latest has yet to end.
    #[doc(hidden)]
    pub fn tracks_overlap(&self) -> bool {
        !self.is_finite() || self.is_stop_first()
    }

    /// Whether its tasks start together or not at all.
    pub fn is_gang(&self) -> bool {
        self.declared.gang
    }

    /// What one task reserves.
    pub fn needs(&self) -> &Resources {
        &self.needs
    }

    /// What its containers need of a node.
    pub fn abilities(&self) -> Abilities {
        self.abilities
    }

    /// The ports that one task reserves.
    pub fn ports(&self) -> &[v1::Port] {
        self.declared.task.as_ref().map_or(&[], |task| &task.ports)
    }

    /// Where its tasks may run.
    pub fn placement(&self) -> &v1::Placement {
        static ANYWHERE: std::sync::LazyLock<v1::Placement> =
            std::sync::LazyLock::new(Default::default);
        self.declared.placement.as_ref().unwrap_or(&ANYWHERE)
    }

    /// Whether its tasks may run on a node that has a taint.
    pub fn tolerates(&self, taint: &str, value: &str) -> bool {
        self.placement().tolerations.iter().any(|it| {
            (it.taint == "*" || it.taint == taint) && it.value.as_ref().is_none_or(|it| it == value)
        })
    }

    pub(crate) fn job_name(&self) -> v1::JobName {
        let (namespace, name) = (self.namespace().into(), self.name().into());
        v1::JobName { namespace, name, job_id: self.job.0, cleaned_up: None }
    }
}

impl From<v1::SpecVersion> for Spec {
    fn from(record: v1::SpecVersion) -> Self {
        let declared = record.spec.unwrap_or_default();
        let resources = declared.task.as_ref().and_then(|task| task.resources.as_ref());
        Self {
            job: JobId(record.job_id),
            version: record.version,
            task_version: record.task_version,
            pins: record.pins,
            unix_user: record.unix_user,
            created_at_ms: record.created_at_ms,
            actor: record.actor,
            cause: record.cause,
            needs: resources.map(Resources::from).unwrap_or_default(),
            abilities: declared.task.as_ref().map(Abilities::of_task).unwrap_or_default(),
            namespace: declared.namespace.as_str().into(),
            scheduler: declared.scheduler.as_str().into(),
            declared,
        }
    }
}

impl From<&Spec> for v1::SpecVersion {
    fn from(spec: &Spec) -> Self {
        Self {
            job_id: spec.job.0,
            version: spec.version,
            spec: Some(spec.declared.clone()),
            task_version: spec.task_version,
            pins: spec.pins.clone(),
            unix_user: spec.unix_user.clone(),
            created_at_ms: spec.created_at_ms,
            actor: spec.actor.clone(),
            cause: spec.cause.clone(),
        }
    }
}

fn is_finite(kind: JobType) -> bool {
    matches!(kind, JobType::Batch | JobType::Mapreduce)
}
