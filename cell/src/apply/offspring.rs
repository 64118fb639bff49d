//! Runs that come of other jobs: from a schedule, to sweep up, or to redo what failed.

use omega_proto::{
    internal::RunSchedule,
    v1::{Error, JobSpec, Overlap, Reason, SpecVersion, StageStatus, State},
};

use super::Edit;
use crate::{
    Job, JobId,
    limits::MAX_CONTROL_WRITES,
    ranges::{Kind, Set},
    spec::{self, at_most},
};

/// Names the job whose schedule started a run.
const SCHEDULE_LABEL: &str = "omega/schedule";

impl Edit<'_> {
    pub(super) fn run_schedule(
        &mut self,
        &RunSchedule { job_id, spec_version, at_ms }: &RunSchedule,
    ) -> Option<()> {
        let is_due = |job: &&Job| {
            job.is_active()
                && !job.status.held
                && job.spec.version() == spec_version
                && job.status.scheduled_through_ms < at_ms
        };
        let job = self.cell.job(JobId(job_id)).filter(is_due)?.clone();
        let mut run = job.spec.declared().clone();
        let overlap = run.schedule.take()?.overlap();
        run.name = format!("{}-{}", job.name(), at_ms / 60_000);
        run.labels.insert(SCHEDULE_LABEL.into(), job.name().into());

        let last = self.cell.job(JobId(job.status.last_run_id)).filter(|last| last.is_active());
        let started = match (last.map(|last| (last.id(), last.name().to_owned())), overlap) {
            (Some((_, name)), Overlap::Unspecified | Overlap::Skip) => {
                Err(format!("{name} has not ended"))
            }
            (last, overlap) => self.start_offspring(&job, run, "scheduled").inspect(|_| {
                if let Some((last, _)) = last.filter(|_| overlap == Overlap::Replace) {
                    self.end_job(
                        last,
                        State::Cancelled,
                        "the next run of its schedule replaced it",
                    );
                }
            }),
        };
        let last_run_id = started
            .map_err(|why| self.job_event("skipped", &job.spec, why))
            .map_or(job.status.last_run_id, |id| id.0);
        self.update_job(job.id(), |status| {
            (status.scheduled_through_ms, status.last_run_id) = (at_ms, last_run_id)
        });
        Some(())
    }

    pub(super) fn sweep(&mut self, id: JobId) -> Option<()> {
        let job = self.cell.job(id).filter(|job| job.needs_sweeping())?.clone();
        let sweeper = job.spec.sweeper()?;
        self.update_job(id, |status| status.swept = true);
        let sweeper = self.start_offspring(&job, sweeper, "sweeping up").ok()?;
        self.update_job(sweeper, |status| status.sweeps = true);
        Some(())
    }

    /// It runs what its parent's author wrote, so it has that user and those pins.
    fn start_offspring(
        &mut self,
        parent: &Job,
        spec: JobSpec,
        cause: &str,
    ) -> Result<JobId, String> {
        if self.cell.job_named(&spec.namespace, &spec.name).is_some_and(Job::is_active) {
            return Err(format!("the name {} is in use", spec.name));
        }
        let first =
            |spec| SpecVersion { spec: Some(spec), cause: cause.into(), ..parent.spec().into() };
        spec::complete(spec)
            .and_then(|spec| self.create(first(spec)))
            .map_err(|error| error.message)
    }

    /// Opens a new run's stage with the tasks that succeeded in the last run already finished.
    pub(super) fn keep_succeeded(&mut self, id: JobId, last: Option<&Job>) -> Result<(), Error> {
        let refuse = |why: &str| Err(Error::new(Reason::WrongState, why).within("name"));
        let Some((last, job)) = last.zip(self.cell.job(id)) else {
            return refuse(
                "its last run is not known, so neither is what failed; run all of it again",
            );
        };
        let tasks = job.spec.declared().tasks;
        if last.state() == State::Succeeded {
            return refuse("no task of its last run failed");
        } else if spec::changes(last.spec.declared(), job.spec.declared())
            .iter()
            .any(|(field, _)| ["type", "tasks", "after", "schedule"].contains(field))
        {
            return refuse("its last run had another type, number of tasks, `after` or schedule");
        }
        // A gang runs as one, a MapReduce job's shuffle data is gone, and a service finishes nothing.
        let kept = |(set, range): (Set, _)| {
            (set.kind == Kind::Succeeded && !job.spec.is_gang()).then_some(range)
        };
        let succeeded: Vec<_> = self
            .cell
            .ranges
            .of_job(last.id())
            .filter_map(kept)
            .take(MAX_CONTROL_WRITES + 1)
            .collect();
        let Some(tasks) = tasks.filter(|_| !succeeded.is_empty()) else { return Ok(()) };
        at_most("name", succeeded.len(), MAX_CONTROL_WRITES, "separate ranges of failed tasks")?;

        self.update_job(id, |status| {
            status.stages.push(StageStatus { tasks, spec_version: 1, result: String::new() })
        });
        let demand = Set { job: id, stage: 0, kind: Kind::Demand(1) };
        self.add_tasks(demand, 0..tasks);
        for range in succeeded {
            self.take_tasks(demand, range.clone());
            self.add_tasks(Set { kind: Kind::Succeeded, ..demand }, range);
        }
        Ok(())
    }
}
