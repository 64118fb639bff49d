//! Turns a workload's jobs into specs, and submits them when their times come.

use omega_cell::{JobId, Resources, TaskId, priority};
use omega_jobfile::Declarations;
use omega_proto::{
    internal::{command::Action, outcome::Kind},
    v1::{ApplyRequest, Document, JobSpec, JobType, MapReduceSpec, Placement, TaskSpec, document},
};

use super::{Engine, world::World};
use crate::{
    Error, Settings,
    workload::{self, Class, Durations, FOREVER},
};

/// Keeps a workload's names apart from those of a backup.
pub(super) const NAMESPACE: &str = "lab";
const REDUCE_STAGE: u32 = 2;

/// What the simulator knows of a job, and schedulers do not: some tasks of a workload's job.
#[derive(Clone, Copy)]
pub(super) struct Script<'a> {
    job: &'a workload::Job,
    first: u32,
    tasks: u32,
    is_gang: bool,
}

impl<'a> Script<'a> {
    /// The whole job, or each of the gangs that it is cut into.
    fn all_of(job: &'a workload::Job, gang_size: Option<u32>) -> impl Iterator<Item = Self> {
        let gang_size = gang_size.filter(|_| job.class != Class::MapReduce);
        let size = gang_size.unwrap_or(job.tasks).max(1);
        (0..job.tasks).step_by(size as usize).map(move |first| Self {
            job,
            first,
            tasks: size.min(job.tasks - first),
            is_gang: job.gang || gang_size.is_some(),
        })
    }

    pub(super) fn tasks(self) -> u32 {
        self.tasks
    }

    pub(super) fn duration_us(self, task: TaskId) -> u64 {
        match &self.job.mapreduce {
            Some(work) if task.stage == REDUCE_STAGE && work.reducers == 0 => 0,
            Some(work) if task.stage == REDUCE_STAGE => work.reduce_durations.of(task.index),
            _ => self.job.durations.of(self.first + task.index),
        }
    }

    /// Whether a run with no horizon waits for its end.
    pub(super) fn is_awaited(self) -> bool {
        self.job.class != Class::Service && self.job.durations != Durations::All(FOREVER)
    }

    /// A service of a workload has a duration, so to the cell it is a batch job.
    fn spec(self, name: String, settings: &Settings) -> JobSpec {
        let job = self.job;
        // The paper's model has no priorities.
        let is_production = job.class == Class::Service && settings.is_live();
        let usual = if is_production { priority::PRODUCTION } else { priority::BATCH };
        let mut spec = JobSpec {
            scheduler: job.class.name().into(),
            priority: Some(job.priority.unwrap_or(usual)),
            time_limit_ms: job.limit_us.map_or(0, |limit_us| limit_us.div_ceil(1000)),
            placement: job
                .gpu_models
                .as_ref()
                .map(|models| Placement { gpu_models: models.to_vec(), ..Placement::default() }),
            gang: self.is_gang,
            ..array(name, self.tasks, &job.needs.into())
        };
        if job.user > 0 {
            spec.labels.insert("user".into(), job.user.to_string());
        }
        if job.user > 0 && settings.fair_share {
            spec.namespace = format!("user-{}", job.user);
        }
        if let Some(work) = &job.mapreduce {
            let program = std::mem::take(&mut spec.task.get_or_insert_default().command);
            (spec.r#type, spec.tasks) = (JobType::Mapreduce.into(), None);
            spec.mapreduce = Some(MapReduceSpec {
                input: vec!["/input".into()],
                output: "/output".into(),
                map: program.clone(),
                reduce: program,
                reducers: work.reducers,
                workers: work.workers,
                ..MapReduceSpec::default()
            });
            widen(&mut spec, settings);
        }
        spec
    }
}

impl Engine<'_> {
    /// When the workload's next job arrives.
    pub(super) fn next_arrival_us(&self) -> Option<u64> {
        self.arrivals.first().map(|job| self.under_load(job.submit_us))
    }

    /// A workload's time as the run's.
    pub(super) fn under_load(&self, at_us: u64) -> u64 {
        (at_us as f64 / self.settings.load).round() as u64
    }

    pub(super) fn submit_arrivals(&mut self) -> Result<(), Error> {
        while self.next_arrival_us().is_some_and(|at_us| at_us <= self.world.now_us)
            && let Some(job) = self.arrivals.split_off_first()
        {
            for script in Script::all_of(job, self.settings.gang_size) {
                self.submitted += 1;
                let spec = script.spec(format!("job-{}", self.submitted), self.settings);
                let id = self.world.submit(spec)?;
                self.adopt(id, Some(script))?;
            }
        }
        Ok(())
    }

    pub(super) fn apply_job_files(&mut self, files: &Declarations) -> Result<(), Error> {
        let mut documents = files.documents();
        for document in &mut documents {
            if let Some(document::Kind::Job(spec)) = &mut document.kind
                && spec.mapreduce.is_some()
                && self.world.cell.job_named(namespace_of(spec), &spec.name).is_none()
            {
                widen(spec, self.settings);
            }
        }
        let request = ApplyRequest { documents, ..Default::default() };
        let applied = self.world.request(Action::Apply(request));
        applied.map(drop).map_err(|error| Error::invalid(files.explain(error)))
    }
}

impl World {
    pub(crate) fn submit(&mut self, spec: JobSpec) -> Result<JobId, Error> {
        let name = spec.name.clone();
        let documents =
            vec![Document { kind: Some(document::Kind::Job(spec)), ..Default::default() }];
        let request = ApplyRequest { documents, new_run: true, ..Default::default() };
        match self.request(Action::Apply(request)) {
            Ok(Kind::Applied(_)) => Ok(JobId(self.cell.info().last_job_id)),
            Ok(other) => unreachable!("applying answered {other:?}"),
            Err(error) => Err(Error::Invalid(format!("a cell would refuse {name}: {error}"))),
        }
    }
}

/// A batch job whose command does not matter.
pub(crate) fn array(name: String, tasks: u32, needs: &Resources) -> JobSpec {
    let (command, resources) = (vec!["work".into()], Some(needs.into()));
    JobSpec {
        name,
        namespace: NAMESPACE.into(),
        tasks: Some(tasks),
        task: Some(TaskSpec { command, resources, ..TaskSpec::default() }),
        ..JobSpec::default()
    }
}

fn namespace_of(spec: &JobSpec) -> &str {
    omega_cell::spec::namespace_or_default(&spec.namespace)
}

fn widen(spec: &mut JobSpec, settings: &Settings) {
    spec.parameters.entry("widen".into()).or_insert_with(|| settings.widen.to_string());
}
