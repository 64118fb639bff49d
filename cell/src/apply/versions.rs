//! Makes the versions of a job's spec, and keeps their history within bounds.

use std::{collections::BTreeSet, sync::Arc};

use omega_proto::v1::{self, Effect, Error, JobSpec, Phase, Reason, SpecVersion, State};

use super::Edit;
use crate::{
    Job, JobId, Spec,
    limits::{KEPT_SPEC_VERSIONS, MAX_CONTROL_WRITES, MAX_JOBS},
    ranges::{self, Set},
    records::Key,
    spec::{self, at_most},
};

/// As the task version of a version in the making: its tasks are like none before.
pub(super) const NEW_TASKS: u32 = 0;

impl Edit<'_> {
    /// Starts a run with the spec, pins, user and cause of a version.
    pub(super) fn create(&mut self, first: SpecVersion) -> Result<JobId, Error> {
        first.spec.iter().try_for_each(|spec| self.check_priority(spec))?;
        at_most("name", self.cell.jobs.len() + 1, MAX_JOBS, "jobs in the cell")?;
        self.info().last_job_id += 1;
        let id = JobId(self.cell.info.last_job_id);
        let spec = self.put_version(id, 1, SpecVersion { task_version: NEW_TASKS, ..first });
        let status = v1::JobStatus {
            id: id.0,
            spec_version: 1,
            revision: self.revision,
            state: State::Pending.into(),
            submitted_at_ms: self.now_ms,
            scheduled_through_ms: spec.declared().schedule.as_ref().map_or(0, |_| self.now_ms),
            rollout: self.new_rollout(&spec),
            ..Default::default()
        };
        self.job_event("created", &spec, format!("id {id}"));
        self.put_name(spec.job_name());
        self.put_job(status, spec);
        self.raise_fence(id);
        Ok(id)
    }

    fn put_version(&mut self, job: JobId, version: u32, draft: SpecVersion) -> Arc<Spec> {
        let spec = Arc::new(Spec::from(SpecVersion {
            job_id: job.0,
            version,
            task_version: if draft.task_version == NEW_TASKS {
                version
            } else {
                draft.task_version
            },
            created_at_ms: self.now_ms,
            actor: self.actor.into(),
            ..draft
        }));
        self.put_spec(spec.clone());
        spec
    }

    /// The task version of a kept version whose tasks a draft has, so that attempts that still run
    /// it can stay.
    pub(super) fn known_task_version(
        &self,
        job: JobId,
        spec: &JobSpec,
        draft: &SpecVersion,
    ) -> u32 {
        let same = |kept: &&Spec| {
            kept.unix_user() == draft.unix_user && self.has_tasks(kept, spec, &draft.pins)
        };
        self.cell.versions(job).rev().find(same).map_or(NEW_TASKS, Spec::task_version)
    }

    /// Whether a version's tasks run the same as those of a spec with some pins.
    pub(super) fn has_tasks(
        &self,
        kept: &Spec,
        spec: &JobSpec,
        pins: &[v1::ConfigVersion],
    ) -> bool {
        !spec::changes(kept.declared(), spec).iter().any(|(_, impact)| impact.replaces)
            && kept.imports().all(|import| self.imports_same(kept, import, pins))
    }

    pub(super) fn revise_if_changed(
        &mut self,
        job: &Job,
        next: SpecVersion,
        action: &str,
    ) -> Result<Effect, Error> {
        if next.task_version == job.spec.task_version()
            && next.spec.as_ref() == Some(job.spec.declared())
        {
            return Ok(Effect::Unchanged);
        }
        self.revise(job, next, action).map(|()| Effect::Updated)
    }

    /// Makes a draft an active job's current version.
    pub(super) fn revise(
        &mut self,
        job: &Job,
        next: SpecVersion,
        action: &str,
    ) -> Result<(), Error> {
        let id = job.id();
        let version = job.spec.version().checked_add(1).ok_or_else(|| {
            Error::new(Reason::WrongState, format!("{} has no versions left", job.name()))
        })?;
        let spec = self.put_version(id, version, next);
        let fields = spec::changed_fields(job.spec(), &spec).join(", ");
        let detail =
            format!("version {version}{}{fields}", if fields.is_empty() { "" } else { ": " });
        self.job_event(action, &spec, detail);

        let mut status = v1::JobStatus {
            spec_version: version,
            revision: self.revision,
            ..job.status().clone()
        };
        if spec.declared().schedule != job.spec.declared().schedule {
            // A new schedule has missed nothing.
            status.scheduled_through_ms = status.scheduled_through_ms.max(self.now_ms);
        }
        self.redirect_rollout(&mut status, job.spec(), &spec);
        self.put_job(status, spec.clone());
        self.release(id);
        for (set, range) in self.demand_ranges(id) {
            self.remove(Key::Range(set, range.end));
            self.add_tasks(Set { kind: ranges::Kind::Demand(version), ..set }, range);
        }
        if spec.is_stop_first() && !job.spec.is_stop_first() {
            self.raise_fence(id);
            self.withhold_fenced(id.task(0, 0));
        }
        self.drop_old_versions(id);
        Ok(())
    }

    /// What has become of a job since it was `was`.
    pub(super) fn show_revision(&self, was: &Job, effect: Effect) -> v1::Applied {
        let spec = self.cell.job(was.id()).map_or(was.spec(), Job::spec);
        v1::Applied {
            namespace: spec.namespace().into(),
            name: spec.name().into(),
            job_id: was.id().0,
            effect: effect.into(),
            changed_fields: spec::changed_fields(was.spec(), spec),
            spec_version: spec.version(),
            ..Default::default()
        }
    }

    fn drop_old_versions(&mut self, id: JobId) {
        let Some(job) = self.cell.job(id) else { return };
        let (most, mut tasks, mut old) =
            (KEPT_SPEC_VERSIONS as usize, BTreeSet::new(), BTreeSet::new());
        for (age, spec) in self.cell.versions(id).rev().enumerate() {
            let is_way_back = spec.task_version() == job.status.rolled_out_version;
            let stands_for_tasks =
                (tasks.len() <= most || is_way_back) && tasks.insert(spec.task_version());
            if age > most && !stands_for_tasks {
                old.insert(spec.version());
            }
        }
        if old.is_empty() {
            return;
        }
        // A service never ends, so the details of its past attempts go with their versions.
        let (mut past, mut in_use) = (Vec::new(), BTreeSet::new());
        for attempt in self.cell.attempts_of(id).filter(|it| old.contains(&it.spec.version())) {
            let is_past = attempt.phase == Phase::Ended && !attempt.spec.is_finite();
            if is_past && past.len() < MAX_CONTROL_WRITES {
                past.push(attempt.id);
            } else {
                in_use.insert(attempt.spec.version());
            }
        }
        past.into_iter().for_each(|attempt| self.remove(Key::Attempt(attempt)));
        old.difference(&in_use).for_each(|&version| self.drop_version(id, version));
    }

    pub(super) fn drop_version(&mut self, job: JobId, version: u32) {
        let Some(spec) = self.cell.specs.get(&(job, version)).cloned() else { return };
        self.remove(Key::Spec(job, version));
        self.unpin(&spec);
    }
}
