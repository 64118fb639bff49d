//! Scales, restarts and rolls back services and system jobs. None of these brings new code or values,
//! so the tasks go on running as the user who wrote them.

use omega_proto::v1::{self, ApplyResponse, Effect, Error, JobRef, JobSpec, Reason, SpecVersion};

use super::{Edit, submit::check_revision, versions::NEW_TASKS};
use crate::{Job, Revision, Spec, configs::noun, limits::MAX_SERVICE_TASKS, spec::at_most};

impl Edit<'_> {
    pub(super) fn scale_job(
        &mut self,
        request: &v1::ScaleJobRequest,
    ) -> Result<ApplyResponse, Error> {
        let job = self.service(request.job.as_ref(), request.if_revision)?;
        if job.spec.is_system() {
            return Err(wrong_state(
                &job,
                "has one task on each matching node; change its selector instead",
            ));
        }
        at_most("tasks", request.tasks, MAX_SERVICE_TASKS, "tasks")?;
        let spec = JobSpec { tasks: Some(request.tasks), ..job.spec.declared().clone() };
        if spec.tasks() > job.spec.declared().tasks() {
            self.check_priority(&spec)?;
        }
        let cause = format!("scaled to {}", request.tasks);
        let next = SpecVersion { spec: Some(spec), cause, ..job.spec().into() };
        let effect = self.revise_if_changed(&job, next, "scaled")?;
        Ok(self.revised(&job, effect))
    }

    pub(super) fn restart_job(
        &mut self,
        request: &v1::RestartJobRequest,
    ) -> Result<ApplyResponse, Error> {
        let job = self.service(request.job.as_ref(), request.if_revision)?;
        let next =
            SpecVersion { task_version: NEW_TASKS, cause: "restarted".into(), ..job.spec().into() };
        self.revise(&job, next, "restarted")?;
        Ok(self.revised(&job, Effect::Updated))
    }

    pub(super) fn rollback_job(
        &mut self,
        request: &v1::RollbackJobRequest,
    ) -> Result<ApplyResponse, Error> {
        let job = self.service(request.job.as_ref(), request.if_revision)?;
        let target = self.rollback_target(&job, request.spec_version)?;
        self.check_priority(target.declared())?;
        let version = target.version();
        let effect = self.roll_back(&job, version, format!("rolled back to version {version}"))?;
        Ok(self.revised(&job, effect))
    }

    fn rollback_target(&self, job: &Job, version: u32) -> Result<&Spec, Error> {
        let mut kept = self.cell.versions(job.id());
        if version > 0 {
            return kept.find(|spec| spec.version() == version).ok_or_else(|| {
                let name = job.name();
                let message = format!(
                    "{name} keeps no version {version}; `omega history {name}` lists those it does"
                );
                Error::new(Reason::NotFound, message).within("spec_version")
            });
        }
        let will_do = |spec: &&Spec| {
            spec.task_version() != job.spec.task_version()
                && !job.status.failed_versions.contains(&spec.task_version())
        };
        let none = "has no earlier version with other tasks that did not fail";
        kept.rfind(will_do).ok_or_else(|| wrong_state(job, none))
    }

    /// Brings back a kept version, but for the number of tasks and what the job waits for.
    pub(super) fn roll_back(
        &mut self,
        job: &Job,
        version: u32,
        cause: String,
    ) -> Result<Effect, Error> {
        let target = self.cell.spec(job.id(), version).unwrap_or(job.spec());
        if let Some(pin) =
            target.pins().iter().find(|pin| self.cell.pinned(job.namespace(), pin).is_none())
        {
            let (noun, name) = (noun(pin.kind()), &pin.name);
            let why = format!(
                "cannot go back to version {version}, whose {noun} {name} has been deleted"
            );
            return Err(wrong_state(job, &why));
        }
        let JobSpec { tasks, after, .. } = job.spec.declared().clone();
        let spec = Some(JobSpec { tasks, after, ..target.declared().clone() });
        let next = SpecVersion { spec, cause, ..target.into() };
        self.all_or_nothing_from(|edit, before| {
            let effect = edit.revise_if_changed(job, next, "rolled-back")?;
            if edit
                .cell
                .job(job.id())
                .is_some_and(|it| it.spec.task_version() != job.spec.task_version())
            {
                edit.update_job(job.id(), |it| {
                    it.rollout.iter_mut().for_each(|it| it.rollback = true)
                });
            }
            edit.check_ports(job.id(), before).map(|()| effect)
        })
    }

    fn service(&self, job: Option<&JobRef>, if_revision: Option<Revision>) -> Result<Job, Error> {
        let job = self.resolve_active(job)?;
        check_revision(if_revision, job.status.revision)?;
        if job.spec.is_finite() {
            return Err(wrong_state(job, "is not a service or a system job"));
        }
        Ok(job.clone())
    }

    fn revised(&self, was: &Job, effect: Effect) -> ApplyResponse {
        let results = vec![self.show_revision(was, effect)];
        ApplyResponse { revision: self.resulting_revision(), results, placements: Vec::new() }
    }
}

fn wrong_state(job: &Job, why: &str) -> Error {
    Error::new(Reason::WrongState, format!("{} {why}", job.name()))
}
