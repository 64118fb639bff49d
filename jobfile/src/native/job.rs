//! Reads a job document.

use omega_proto::v1::{JobSpec, JobType, MapReduceSpec};

use super::{
    Reader, container, keys,
    processes::has_image,
    record::{Record, parsed, positive, unless_empty},
    schedule::schedule,
    service::{CUT_OFFS, expose, portion},
};
use crate::{
    Error, Problem,
    folder::Folder,
    parse::{duration_ms, priority, size, small_count},
    yaml::Field,
};

impl Reader<'_> {
    pub(super) fn job(&self, document: &Field) -> Result<JobSpec, Error> {
        for (key, field) in document.entries()? {
            keys::check_level(key).map_err(|problem| field.error(problem))?;
        }
        let job =
            self.record(document, &[keys::JOB, &container::KEYS, &container::SANDBOX].concat())?;
        self.is_contained.set(has_image(&job)?);
        let declared_type = job.optional("type", |field| field.choice(&keys::TYPES))?;
        let job_type = declared_type.unwrap_or(JobType::Batch);
        job.check_keys(|key| keys::check_applies(key, job_type))?;

        Ok(JobSpec {
            name: job.required("job", Field::filled_text)?,
            namespace: job.get("namespace", Field::filled_text)?,
            labels: job.get("labels", Field::text_map)?,
            annotations: job.get("annotations", Field::text_map)?,
            r#type: declared_type.unwrap_or_default().into(),
            scheduler: job.get("scheduler", Field::filled_text)?,
            parameters: job.get("parameters", Field::text_map)?,
            tasks: job.optional("tasks", parsed(small_count))?,
            priority: job.optional("priority", parsed(priority))?,
            task: unless_empty(self.task(&job, job_type)?),
            placement: unless_empty(self.placement(&job)?),
            after: job.get("after", |field| field.each(Field::filled_text))?,
            retries: job.get("retries", parsed(small_count))?,
            max_failures: job.optional("max_failures", parsed(small_count))?,
            time_limit_ms: job.get("time_limit", parsed(duration_ms))?,
            deadline_ms: job.get("deadline", parsed(duration_ms))?,
            parallelism: job.get("parallelism", parsed(small_count))?,
            gang: job.get("gang", Field::boolean)?,
            mapreduce: (job_type == JobType::Mapreduce)
                .then(|| self.mapreduce(&job))
                .transpose()?,
            schedule: schedule(&job)?,
            rollout: unless_empty(job.get("rollout", |field| self.rollout(field))?),
            disruption_budget: job.optional("disruption_budget", parsed(portion))?,
            on_cut_off: job.get("on_cut_off", |field| field.choice(&CUT_OFFS))?.into(),
            expose: job.get("expose", expose)?,
        })
    }

    fn mapreduce(&self, job: &Record) -> Result<MapReduceSpec, Error> {
        Ok(MapReduceSpec {
            input: job.get("input", |field| field.each(|item| self.data(item, Folder::pattern)))?,
            map: job.get("map", |field| self.command(field))?,
            combine: job.get("combine", |field| self.command(field))?,
            reduce: job.get("reduce", |field| self.command(field))?,
            split_size_bytes: job.get("split_size", positive(size))?,
            reducers: job.get("reducers", positive(small_count))?,
            workers: job.get("workers", parsed(small_count))?,
            output: job.get("output", |field| self.data(field, Folder::path))?,
            overwrite: job.get("overwrite", Field::boolean)?,
        })
    }

    pub(super) fn path(&self, field: &Field) -> Result<String, Error> {
        self.file.folder.path(&field.filled_text()?).map_err(|problem| field.error(problem))
    }

    /// Where a MapReduce job's data is: in S3, or at a path that `absolute` completes.
    fn data(
        &self,
        field: &Field,
        absolute: fn(&Folder, &str) -> Result<String, Problem>,
    ) -> Result<String, Error> {
        let place = field.filled_text()?;
        if place.starts_with("s3://") {
            return Ok(place);
        }
        absolute(&self.file.folder, &place).map_err(|problem| field.error(problem))
    }
}
