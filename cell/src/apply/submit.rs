//! Creates and updates what users declare.

use std::sync::Arc;

use omega_proto::v1::{
    self, ApplyRequest, ApplyResponse, Effect, Error, JobSpec, Reason, State, document::Kind,
};
use prost::Message;
use sha2::{Digest, Sha256};

use super::Edit;
use crate::{
    Job, JobId, Revision, Spec,
    limits::{KEPT_SPEC_VERSIONS, MAX_JOBS},
    ranges::{self, Set},
    records::Key,
    spec::{self, Impact, at_most, require},
};

impl Edit<'_> {
    pub(super) fn submit(&mut self, request: &ApplyRequest) -> Result<ApplyResponse, Error> {
        spec::check_together(&request.documents)?;
        let mut results = vec![v1::Applied::default(); request.documents.len()];
        self.all_or_nothing(|edit| {
            let documents = || request.documents.iter().enumerate();
            // Quotas come first and dependencies last, so the order of the documents means nothing.
            for (at, document) in documents() {
                if let Some(Kind::Quota(quota)) = &document.kind {
                    results[at] = edit
                        .submit_quota(quota, document.if_revision)
                        .map_err(within(at, "quota"))?;
                }
            }
            for (at, document) in documents() {
                if let Some(Kind::Job(job)) = &document.kind {
                    results[at] = edit
                        .submit_job(job, document.if_revision, request)
                        .map_err(within(at, "job"))?;
                }
            }
            for (at, result) in results.iter().enumerate() {
                if result.effect() == Effect::Created
                    || result.changed_fields.iter().any(|field| field == "after")
                {
                    edit.bind_dependencies(JobId(result.job_id)).map_err(within(at, "job"))?;
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(ApplyResponse { revision: self.resulting_revision(), results, placements: Vec::new() })
    }

    fn submit_quota(
        &mut self,
        spec: &v1::QuotaSpec,
        if_revision: Option<Revision>,
    ) -> Result<v1::Applied, Error> {
        spec::check_quota(spec)?;
        let old = self.cell.quota(&spec.namespace);
        check_revision(if_revision, old.map_or(0, |old| old.revision))?;
        let effect = match old {
            None => Effect::Created,
            Some(old) if old.spec.as_ref() == Some(spec) => Effect::Unchanged,
            Some(_) => Effect::Updated,
        };
        if effect != Effect::Unchanged {
            self.put_quota(spec.clone());
            self.event("set", format!("quota/{}", spec.namespace), &spec.namespace, String::new());
        }
        Ok(v1::Applied {
            namespace: spec.namespace.clone(),
            effect: effect.into(),
            ..Default::default()
        })
    }

    fn submit_job(
        &mut self,
        spec: &JobSpec,
        if_revision: Option<Revision>,
        &ApplyRequest { new_run, keep_succeeded, .. }: &ApplyRequest,
    ) -> Result<v1::Applied, Error> {
        let name = self
            .cell
            .job_name(spec::namespace_or_default(&spec.namespace), &spec.name)
            .cloned()
            .unwrap_or_default();
        let last = self.cell.job(JobId(name.job_id)).cloned();
        check_revision(if_revision, last.as_ref().map_or(0, |last| last.status.revision))?;

        let counted = spec.tasks.is_some();
        let mut spec = spec::complete(spec.clone())?;
        if let Some(last) =
            last.as_ref().filter(|last| !counted && last.is_active() && spec.tasks.is_some())
        {
            spec.tasks = last.spec.declared().tasks.or(spec.tasks);
        }
        let changes = last
            .as_ref()
            .map(|last| spec::changes(last.spec.declared(), &spec))
            .unwrap_or_default();
        let unchanged = match &name.cleaned_up {
            Some(run) => run.spec_hash == spec_hash(&spec),
            None => last.is_some() && changes.is_empty(),
        };
        let mut result = v1::Applied {
            namespace: spec.namespace.clone(),
            name: spec.name.clone(),
            job_id: name.job_id,
            changed_fields: changes.iter().map(|&(path, _)| path.into()).collect(),
            ..Default::default()
        };
        let effect = match last.clone().filter(Job::is_active) {
            Some(_) if new_run => {
                let message = format!(
                    "{} has not ended; wait for it, cancel it, or choose another name",
                    spec.name
                );
                return Err(Error::new(Reason::WrongState, message).within("name"));
            }
            _ if unchanged && !new_run => Effect::Unchanged,
            Some(running) => self.update(&running, spec, &changes).map(|()| Effect::Updated)?,
            None => {
                result.job_id = self.create(spec)?.0;
                if new_run && keep_succeeded {
                    self.keep_succeeded(JobId(result.job_id), last.as_ref())?;
                }
                Effect::Created
            }
        };
        result.set_effect(effect);
        Ok(result)
    }

    pub(super) fn create(&mut self, spec: JobSpec) -> Result<JobId, Error> {
        self.check_priority(&spec)?;
        at_most("name", self.cell.jobs.len() + 1, MAX_JOBS, "jobs in the cell")?;
        self.info().last_job_id += 1;
        let job_id = self.cell.info.last_job_id;
        let spec = Arc::new(Spec::from(v1::SpecVersion {
            job_id,
            version: 1,
            spec: Some(spec),
            task_version: 1,
            ..Default::default()
        }));
        let status = v1::JobStatus {
            id: job_id,
            spec_version: 1,
            revision: self.revision,
            state: State::Pending.into(),
            rolled_out_version: 1,
            submitted_at_ms: self.now_ms,
            scheduled_through_ms: spec.declared().schedule.as_ref().map_or(0, |_| self.now_ms),
            ..Default::default()
        };
        self.job_event("created", &spec, format!("id {job_id}"));
        self.put_name(spec.job_name());
        self.put_spec(spec.clone());
        self.put_job(status, spec);
        Ok(JobId(job_id))
    }

    fn update(
        &mut self,
        job: &Job,
        spec: JobSpec,
        changes: &[(&str, Impact)],
    ) -> Result<(), Error> {
        let refuse = |field: &str, why: &str| {
            Error::new(Reason::WrongState, format!("{} {why}", job.name())).within(field)
        };
        if spec.r#type != job.spec.declared().r#type {
            return Err(refuse("type", "is running as another type; cancel it first"));
        }
        let scheduled = spec.schedule.is_some();
        if scheduled != job.spec.declared().schedule.is_some() {
            return Err(refuse("schedule", "cannot gain or lose its schedule; cancel it first"));
        }
        if let Some((field, _)) =
            changes.iter().find(|(_, impact)| job.spec.is_finite() && !scheduled && !impact.tunes)
        {
            let why = "is still running, and accepts changes only to its priority, parallelism and time limits; \
                       wait for it or cancel it first";
            return Err(refuse(field, why));
        }
        self.check_priority(&spec)?;

        let version = job
            .spec
            .version()
            .checked_add(1)
            .ok_or_else(|| refuse("name", "has no versions left"))?;
        let replaces = changes.iter().any(|(_, impact)| impact.replaces);
        let task_version = if replaces { version } else { job.spec.task_version() };
        let spec = Arc::new(Spec::from(v1::SpecVersion {
            job_id: job.id().0,
            version,
            spec: Some(spec),
            task_version,
            ..Default::default()
        }));
        let fields = changes.iter().map(|(path, _)| *path).collect::<Vec<_>>().join(", ");
        self.job_event("updated", &spec, format!("version {version}: {fields}"));
        self.put_spec(spec.clone());
        self.put_job(
            v1::JobStatus {
                spec_version: version,
                revision: self.revision,
                ..job.status().clone()
            },
            spec,
        );

        self.release(job.id());
        if changes.iter().any(|&(field, _)| field == "schedule") {
            // A new schedule has missed nothing.
            let now_ms = self.now_ms;
            self.update_job(job.id(), |status| {
                status.scheduled_through_ms = status.scheduled_through_ms.max(now_ms)
            });
        }

        for (set, range) in self.demand_ranges(job.id()) {
            self.remove(Key::Range(set, range.end));
            self.add_tasks(Set { kind: ranges::Kind::Demand(version), ..set }, range);
        }
        self.drop_old_specs(job.id(), version.saturating_sub(KEPT_SPEC_VERSIONS));
        Ok(())
    }

    fn drop_old_specs(&mut self, job: JobId, before: u32) {
        let old: Vec<_> = self
            .cell
            .specs
            .range((job, 0)..(job, before))
            .map(|(&(_, version), _)| version)
            .collect();
        for version in old {
            if !self.cell.attempts_of(job).any(|attempt| attempt.spec.version() == version) {
                self.remove(Key::Spec(job, version));
            }
        }
    }

    fn check_priority(&self, spec: &JobSpec) -> Result<(), Error> {
        match self.cell.quota(&spec.namespace).and_then(|quota| quota.spec.as_ref()?.max_priority) {
            Some(highest) if spec.priority() > highest => {
                let (priority, namespace) = (spec.priority(), &spec.namespace);
                let message = format!(
                    "{priority} is above {highest}, the highest priority that {namespace} may use"
                );
                Err(Error::new(Reason::PriorityTooHigh, message).within("priority"))
            }
            _ => Ok(()),
        }
    }

    /// Binds the names in `after` to the ids of their latest runs, unless the job has begun.
    fn bind_dependencies(&mut self, id: JobId) -> Result<(), Error> {
        let Some(job) = self.cell.job(id).filter(|job| job.open_stage().is_none()) else {
            return Ok(());
        };
        let mut waiting_for = Vec::new();
        for (at, name) in job.spec.declared().after.iter().enumerate() {
            let field = format!("after[{at}]");
            let reference =
                v1::JobRef { namespace: job.namespace().into(), name: name.clone(), id: 0 };
            let run = self.cell.resolve(&reference).map_err(|error| error.within(&field))?;
            let dependency = self.cell.job(JobId(run.job_id));
            require!(
                dependency.is_none_or(
                    |job| job.spec.is_finite() && job.spec.declared().schedule.is_none()
                ),
                field,
                "{name} never ends, so nothing can run after it"
            );
            if dependency.map(Job::state).or(run.cleaned_up.map(|run| run.state()))
                != Some(State::Succeeded)
            {
                waiting_for.push(run.job_id);
            }
        }
        waiting_for.sort_unstable();
        waiting_for.dedup();
        if waiting_for != job.status.waiting_for {
            self.update_job(id, |status| status.waiting_for = waiting_for);
        }
        Ok(())
    }
}

fn within(at: usize, kind: &'static str) -> impl Fn(Error) -> Error {
    move |error| error.within(format!("documents[{at}].{kind}"))
}

pub(super) fn check_revision(wanted: Option<Revision>, is: Revision) -> Result<(), Error> {
    match wanted {
        Some(wanted) if wanted != is => Err(Error::new(
            Reason::RevisionChanged,
            format!("it is at revision {is}, not {wanted}; read it again"),
        )),
        _ => Ok(()),
    }
}

pub(super) fn spec_hash(spec: &JobSpec) -> Vec<u8> {
    Sha256::digest(spec.encode_to_vec()).to_vec()
}
