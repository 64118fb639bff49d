//! Creates and updates what users declare.

use omega_proto::v1::{
    self, ApplyRequest, ApplyResponse, Effect, Error, JobSpec, Reason, SpecVersion, State,
    document::Kind,
};
use prost::Message;
use sha2::{Digest, Sha256};

use super::Edit;
use crate::{
    Job, JobId, Revision,
    spec::{self, Impact, require},
};

impl Edit<'_> {
    pub(super) fn submit(&mut self, request: &ApplyRequest) -> Result<ApplyResponse, Error> {
        spec::check_together(&request.documents)?;
        let mut results = vec![v1::Applied::default(); request.documents.len()];
        self.all_or_nothing_from(|edit, before| {
            let documents = || request.documents.iter().enumerate();
            // Quotas and configs come first, and what relates jobs to each other last, so the order
            // of the documents means nothing.
            for (at, document) in documents() {
                if let Some(Kind::Quota(quota)) = &document.kind {
                    results[at] = edit
                        .submit_quota(quota, document.if_revision)
                        .map_err(within(at, "quota"))?;
                }
            }
            let offered = edit.submit_configs(&request.documents, &mut results)?;
            for (at, document) in documents() {
                if let Some(Kind::Job(job)) = &document.kind {
                    results[at] = edit
                        .submit_job(job, document.if_revision, request)
                        .map_err(within(at, "job"))?;
                    edit.submit_hold(&mut results[at], document.held);
                }
            }
            for (at, document) in documents() {
                if let Some(Kind::Alias(alias)) = &document.kind {
                    results[at] = edit
                        .submit_alias(alias, document.if_revision, before)
                        .map_err(within(at, "alias"))?;
                }
            }
            edit.adopt_configs(&offered, &mut results, before)?;
            for (at, result) in results.iter().enumerate() {
                edit.check_ports(JobId(result.job_id), before).map_err(within(at, "job"))?;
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
            Some(running) => {
                let next = self.update(&running, spec, &changes)?;
                let effect = self.revise_if_changed(&running, next, "updated")?;
                return Ok(self.show_revision(&running, effect));
            }
            None if unchanged && !new_run => Effect::Unchanged,
            None => {
                let first = SpecVersion {
                    pins: self.pin(&spec, |_| None)?,
                    unix_user: self.unix_user(),
                    cause: "applied".into(),
                    spec: Some(spec),
                    ..Default::default()
                };
                result.job_id = self.create(first)?.0;
                if new_run && keep_succeeded {
                    self.keep_succeeded(JobId(result.job_id), last.as_ref())?;
                }
                Effect::Created
            }
        };
        result.set_effect(effect);
        result.spec_version =
            self.cell.job(JobId(result.job_id)).map_or(0, |job| job.spec.version());
        Ok(result)
    }

    fn submit_hold(&mut self, result: &mut v1::Applied, held: Option<bool>) {
        let job = self.cell.job(JobId(result.job_id)).filter(|job| job.is_active()).cloned();
        if let (Some(job), Some(held)) = (job, held)
            && self.set_held(&job, held)
            && result.effect() != Effect::Created
        {
            result.set_effect(Effect::Updated);
            result.changed_fields.push("held".into());
        }
    }

    fn unix_user(&self) -> String {
        self.token().map(|token| token.unix_user.clone()).unwrap_or_default()
    }

    /// What applying a spec makes of an active job.
    fn update(
        &self,
        job: &Job,
        spec: JobSpec,
        changes: &[(&str, Impact)],
    ) -> Result<SpecVersion, Error> {
        check_changes(job, &spec, changes)?;
        if !changes.is_empty() {
            self.check_priority(&spec)?;
        }
        let mut next = SpecVersion { cause: "applied".into(), ..job.spec().into() };
        if job.spec.takes_updates() {
            let pins = self.pin(&spec, |_| None)?;
            if !self.has_tasks(job.spec(), &spec, &pins) {
                // Whoever changes what the tasks run becomes their author.
                (next.pins, next.unix_user) = (pins, self.unix_user());
                next.task_version = self.known_task_version(job.id(), &spec, &next);
            }
        }
        Ok(SpecVersion { spec: Some(spec), ..next })
    }

    pub(super) fn check_priority(&self, spec: &JobSpec) -> Result<(), Error> {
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

fn check_changes(job: &Job, spec: &JobSpec, changes: &[(&str, Impact)]) -> Result<(), Error> {
    let refuse = |field: &str, why: &str| {
        Err(Error::new(Reason::WrongState, format!("{} {why}", job.name())).within(field))
    };
    if let Some((field, what)) = spec::namesake(job.spec.declared(), spec) {
        return refuse(
            field,
            &format!("is running as {what}; choose another name, or cancel that"),
        );
    }
    match changes.iter().find(|(_, impact)| !job.spec.takes_updates() && !impact.tunes) {
        Some((field, _)) => refuse(
            field,
            "is still running, and accepts changes only to its priority, parallelism, time limits and \
             disruption budget; wait for it or cancel it first",
        ),
        None => Ok(()),
    }
}

pub(super) fn within(at: usize, kind: &'static str) -> impl Fn(Error) -> Error {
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
