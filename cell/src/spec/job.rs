//! The defaults and checks of a job's spec.

use omega_proto::v1::{Error, JobSpec, JobType, MapReduceSpec};
use prost::Message;

use super::{
    at_most, check_label, check_name,
    fields::{check_command, check_path},
    is_finite,
    labels::check_labels,
    names::check_key,
    namespace_or_default,
    placement::complete_placement,
    require,
    rollout::complete_upkeep,
    task::complete_task,
};
use crate::{limits::*, priority};

const DEFAULT_SPLIT_BYTES: u64 = 64 << 20;

/// Fills in a job's defaults and checks it. An error names the field at fault.
pub fn complete(mut spec: JobSpec) -> Result<JobSpec, Error> {
    at_most("task", spec.encoded_len(), MAX_SPEC_BYTES, "bytes of spec")?;
    spec.namespace = namespace_or_default(&spec.namespace).into();
    check_name("name", &spec.name)?;
    check_label("namespace", &spec.namespace)?;
    check_labels("labels", &spec.labels)?;
    spec.annotations.keys().try_for_each(|key| check_key("annotations", key))?;
    spec.parameters.keys().try_for_each(|key| check_key("parameters", key))?;

    require!(JobType::try_from(spec.r#type).is_ok(), "type", "this type is not known");
    if spec.r#type() == JobType::Unspecified {
        spec.set_type(JobType::Batch);
    }
    let kind = spec.r#type();
    if spec.scheduler.is_empty() {
        spec.scheduler = default_scheduler(kind).into();
    }
    check_name("scheduler", &spec.scheduler)?;
    let priority = *spec.priority.get_or_insert(if is_finite(kind) {
        priority::BATCH
    } else {
        priority::PRODUCTION
    });
    require!(
        priority <= priority::MAX,
        "priority",
        "{priority} is above the highest priority, {}",
        priority::MAX
    );

    complete_count(&mut spec)?;
    check_ending(&spec)?;
    super::schedule::complete_schedule(&mut spec)?;
    at_most("after", spec.after.len(), MAX_BATCH, "entries")?;
    for (at, name) in spec.after.iter().enumerate() {
        check_name(&format!("after[{at}]"), name)?;
    }

    let task = spec.task.get_or_insert_default();
    if kind == JobType::Mapreduce {
        require!(
            task.command.is_empty(),
            "task.command",
            "a mapreduce job has `map` and `reduce` in place of a command"
        );
        complete_mapreduce(spec.mapreduce.get_or_insert_default())
            .map_err(|error| error.within("mapreduce"))?;
    } else {
        require!(spec.mapreduce.is_none(), "mapreduce", "this is only for jobs of type mapreduce");
    }
    complete_task(task, kind).map_err(|error| error.within("task"))?;

    let wants_gpu = task.resources.as_ref().is_some_and(|resources| resources.gpu_millis.is_some());
    spec.placement.take_if(|placement| placement.encoded_len() == 0);
    if let Some(placement) = &mut spec.placement {
        complete_placement(placement).map_err(|error| error.within("placement"))?;
        require!(
            wants_gpu || placement.gpu_models.is_empty(),
            "placement.gpu_models",
            "the job asks for no GPU"
        );
    }
    complete_upkeep(&mut spec)?;
    Ok(spec)
}

fn default_scheduler(kind: JobType) -> &'static str {
    match kind {
        JobType::Service | JobType::System => "service",
        JobType::Unspecified | JobType::Batch => "batch",
        JobType::Mapreduce => "mapreduce",
    }
}

fn complete_count(spec: &mut JobSpec) -> Result<(), Error> {
    let kind = spec.r#type();
    require!(!spec.gang || kind == JobType::Batch, "gang", "only a batch job can be a gang");
    require!(!spec.gang || spec.parallelism == 0, "parallelism", "all tasks of a gang run at once");
    match kind {
        JobType::Service => {
            at_most("tasks", *spec.tasks.get_or_insert(1), MAX_SERVICE_TASKS, "tasks")?
        }
        JobType::Unspecified | JobType::Batch => {
            let limit = if spec.gang { MAX_CLAIMS as u32 } else { MAX_ARRAY_TASKS };
            at_most("tasks", *spec.tasks.get_or_insert(1), limit, "tasks")?;
            require!(spec.tasks() > 0, "tasks", "a batch job needs at least one task");
        }
        JobType::Mapreduce => require!(
            spec.tasks.is_none(),
            "tasks",
            "a mapreduce job has one map task for each split"
        ),
        JobType::System => require!(
            spec.tasks.is_none(),
            "tasks",
            "a system job has one task on each matching node"
        ),
    }
    Ok(())
}

fn check_ending(spec: &JobSpec) -> Result<(), Error> {
    for (field, given) in [
        ("retries", spec.retries > 0),
        ("max_failures", spec.max_failures.is_some()),
        ("time_limit_ms", spec.time_limit_ms > 0),
        ("deadline_ms", spec.deadline_ms > 0),
        ("parallelism", spec.parallelism > 0),
    ] {
        require!(
            !given || is_finite(spec.r#type()),
            field,
            "this is only for batch and mapreduce jobs"
        );
    }
    at_most("time_limit_ms", spec.time_limit_ms, MAX_DURATION_MS, "ms")?;
    at_most("deadline_ms", spec.deadline_ms, MAX_DURATION_MS, "ms")
}

fn complete_mapreduce(job: &mut MapReduceSpec) -> Result<(), Error> {
    require!(!job.input.is_empty(), "input", "name the files to read");
    for (at, pattern) in job.input.iter().enumerate() {
        check_location(&format!("input[{at}]"), pattern)?;
    }
    check_command("map", &job.map)?;
    check_command("reduce", &job.reduce)?;
    require!(!job.output.is_empty(), "output", "name the folder to write");
    check_location("output", &job.output)?;
    if !job.combine.is_empty() {
        check_command("combine", &job.combine)?;
    }
    if job.split_size_bytes == 0 {
        job.split_size_bytes = DEFAULT_SPLIT_BYTES;
    }
    job.reducers = job.reducers.max(1);
    at_most("reducers", job.reducers, MAX_REDUCERS, "reducers")
}

/// A path, or a place in S3.
fn check_location(field: &str, location: &str) -> Result<(), Error> {
    let Some(place) = location.strip_prefix("s3://") else { return check_path(field, location) };
    let named =
        place.split_once('/').is_some_and(|(bucket, key)| !bucket.is_empty() && !key.is_empty());
    require!(
        named && !place.contains('\0'),
        field,
        "{location:?} is not of the form s3://bucket/key"
    );
    Ok(())
}
