//! Holds jobs, ends them, and removes their records.

use std::ops::Range;

use omega_proto::v1::{self, CancelJobResponse, Error, State};

use super::{
    Edit,
    submit::{check_revision, spec_hash},
};
use crate::{
    Job, JobId, Revision, Spec,
    limits::{MAX_BATCH, MAX_CLEANED_UP_NAMES},
    ranges::{Kind, Set},
    records::Key,
    state::full_name,
};

impl Edit<'_> {
    pub(super) fn cancel_job(
        &mut self,
        request: &v1::CancelJobRequest,
    ) -> Result<CancelJobResponse, Error> {
        let run = self.cancel(request.job.as_ref(), request.if_revision)?;
        Ok(self.ended(&run))
    }

    pub(super) fn delete_job(
        &mut self,
        request: &v1::DeleteJobRequest,
    ) -> Result<CancelJobResponse, Error> {
        let run = self.cancel(request.job.as_ref(), request.if_revision)?;
        let revision = self.revision;
        self.update_job(JobId(run.job_id), |status| {
            (status.deleted, status.revision) = (true, revision)
        });
        if self.is_latest(&run) {
            self.remove(Key::JobName(full_name(&run.namespace, &run.name).into()));
        }
        self.event(
            "deleted",
            format!("job/{}", run.name),
            &run.namespace,
            format!("id {}", run.job_id),
        );
        Ok(self.ended(&run))
    }

    pub(super) fn hold_job(&mut self, request: &v1::HoldJobRequest) -> Result<(), Error> {
        let job = self.resolve_active(request.job.as_ref())?.clone();
        self.set_held(&job, !request.release);
        Ok(())
    }

    /// The run that a user means, unless it has ended.
    pub(super) fn resolve_active(&self, job: Option<&v1::JobRef>) -> Result<&Job, Error> {
        let run = self.cell.resolve(job.unwrap_or(&Default::default()))?;
        self.active(run.job_id)
            .ok_or_else(|| Error::new(v1::Reason::WrongState, format!("{} has ended", run.name)))
    }

    /// Answers whether that changed anything.
    pub(super) fn set_held(&mut self, job: &Job, held: bool) -> bool {
        if job.status.held == held {
            return false;
        }
        let (revision, now_ms) = (self.revision, self.now_ms);
        self.release(job.id());
        self.update_job(job.id(), |status| {
            (status.held, status.revision) = (held, revision);
            // The times of a schedule that pass during a hold are not made up for.
            status.scheduled_through_ms =
                job.spec.declared().schedule.as_ref().map_or(0, |_| now_ms);
        });
        self.job_event(if held { "held" } else { "released" }, &job.spec, String::new());
        true
    }

    fn cancel(
        &mut self,
        job: Option<&v1::JobRef>,
        if_revision: Option<Revision>,
    ) -> Result<v1::JobName, Error> {
        let run = self.cell.resolve(job.unwrap_or(&Default::default()))?;
        let (id, revision) = (JobId(run.job_id), self.revision);
        check_revision(if_revision, self.cell.job(id).map_or(0, |job| job.status.revision))?;
        if self.cell.job(id).is_some_and(Job::is_active) {
            self.end_job(id, State::Cancelled, "cancelled by a user");
            self.update_job(id, |status| status.revision = revision);
        }
        Ok(run)
    }

    fn ended(&self, run: &v1::JobName) -> CancelJobResponse {
        let state = self
            .cell
            .job(JobId(run.job_id))
            .map(Job::state)
            .or(run.cleaned_up.as_ref().map(|run| run.state()));
        CancelJobResponse {
            revision: self.resulting_revision(),
            job_id: run.job_id,
            state: state.unwrap_or_default().into(),
        }
    }

    fn is_latest(&self, run: &v1::JobName) -> bool {
        self.cell
            .job_name(&run.namespace, &run.name)
            .is_some_and(|latest| latest.job_id == run.job_id)
    }

    /// Ends a job at once. Its live attempts may be many, so the controllers stop them.
    pub(super) fn end_job(&mut self, id: JobId, state: State, reason: &str) {
        let Some(spec) = self.cell.job(id).map(|job| job.spec.clone()) else { return };
        for (set, range) in self.demand_ranges(id) {
            self.remove(Key::Range(set, range.end));
        }
        let now_ms = self.now_ms;
        self.update_job(id, |status| {
            status.set_state(state);
            status.waiting_for.clear();
            (status.held, status.fenced, status.rollout) = (false, false, None);
            (status.reason, status.ended_at_ms) = (reason.into(), now_ms);
        });
        let (action, detail) = match state {
            State::Succeeded => ("succeeded", format!("id {id}")),
            State::Failed => ("failed", format!("id {id}: {reason}")),
            _ => ("cancelled", format!("id {id}")),
        };
        self.job_event(action, &spec, detail);
        self.release(id);
        if state == State::Succeeded && self.cell.job(id).is_some_and(|job| job.status.sweeps) {
            self.update_job(id, |status| status.deleted = true);
            self.remove(Key::JobName(full_name(spec.namespace(), spec.name()).into()));
        }
    }

    pub(super) fn job_event(&mut self, action: &str, spec: &Spec, detail: String) {
        self.event(action, format!("job/{}", spec.name()), spec.namespace(), detail);
    }

    pub(super) fn demand_ranges(&self, job: JobId) -> Vec<(Set, Range<u32>)> {
        self.cell
            .ranges
            .of_job(job)
            .filter(|(set, _)| matches!(set.kind, Kind::Demand(_)))
            .collect()
    }

    /// Removes one batch of an ended job's records, and with the last batch the job.
    pub(super) fn purge(&mut self, id: JobId) {
        let cell = &*self.cell;
        let done = |job: &&Job| {
            !job.is_active()
                && !job.occupies_nodes()
                && job.status.given_up_until_ms <= self.now_ms
                && cell.dependents(id).next().is_none()
        };
        let Some(job) = cell.job(id).filter(done).cloned() else { return };
        let keys: Vec<_> = (cell.attempts_of(id).map(|attempt| Key::Attempt(attempt.id)))
            .chain(cell.setbacks_of(id).map(|setback| Key::Setback(setback.last.task)))
            .chain(cell.ranges.of_job(id).map(|(set, range)| Key::Range(set, range.end)))
            .take(MAX_BATCH)
            .collect();
        let versions: Vec<_> = cell.versions(id).map(Spec::version).collect();
        let last_batch = keys.len() < MAX_BATCH;
        keys.into_iter().for_each(|key| self.remove(key));
        if !last_batch {
            return;
        }
        versions.into_iter().for_each(|version| self.drop_version(id, version));
        self.remove(Key::Job(id));

        let name = job.spec.job_name();
        if self.is_latest(&name) {
            let run = v1::CleanedUpRun {
                state: job.status.state,
                spec_hash: spec_hash(job.spec.declared()).into(),
            };
            self.put_name(v1::JobName { cleaned_up: Some(run), ..name });
        }
        let names = &self.cell.index.cleaned_up;
        if let Some((_, oldest)) = names.get_min().filter(|_| names.len() > MAX_CLEANED_UP_NAMES) {
            self.remove(Key::JobName(oldest.clone()));
        }
    }
}
