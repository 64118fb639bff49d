//! Which fields differ between two versions of a spec, and what each difference calls for.

use omega_proto::v1::JobSpec;

/// What changing a field does to a job that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Impact {
    /// A finite job accepts the change while it runs.
    pub(crate) tunes: bool,
    /// A service's tasks must be replaced.
    pub(crate) replaces: bool,
}

const TUNES: Impact = Impact { tunes: true, replaces: false };
const DESCRIBES: Impact = Impact { tunes: false, replaces: false };
const REPLACES: Impact = Impact { tunes: false, replaces: true };

/// The paths of the fields that differ.
pub(crate) fn changes(old: &JobSpec, new: &JobSpec) -> Vec<(&'static str, Impact)> {
    // With no `..`, a field that is added to the spec must be given a place here.
    #[rustfmt::skip]
    let JobSpec {
        name: _, namespace: _, labels, annotations, r#type, scheduler, parameters, tasks, priority, task,
        placement, after, retries, max_failures, time_limit_ms, deadline_ms, parallelism, gang, mapreduce,
        schedule,
    } = new;
    let (old_task, task) = (old.task.clone().unwrap_or_default(), task.clone().unwrap_or_default());
    let (mut old_work, mut work) =
        (old.mapreduce.clone().unwrap_or_default(), mapreduce.clone().unwrap_or_default());
    let workers = std::mem::take(&mut old_work.workers) != std::mem::take(&mut work.workers);
    [
        ("labels", old.labels != *labels, DESCRIBES),
        ("annotations", old.annotations != *annotations, DESCRIBES),
        ("type", old.r#type != *r#type, REPLACES),
        ("scheduler", old.scheduler != *scheduler, DESCRIBES),
        ("parameters", old.parameters != *parameters, DESCRIBES),
        ("tasks", old.tasks != *tasks, DESCRIBES),
        ("priority", old.priority != *priority, Impact { tunes: true, replaces: true }),
        ("task.command", old_task.command != task.command, REPLACES),
        ("task.env", old_task.env != task.env, REPLACES),
        ("task.workdir", old_task.workdir != task.workdir, REPLACES),
        ("task.resources", old_task.resources != task.resources, REPLACES),
        ("task.ports", old_task.ports != task.ports, REPLACES),
        ("task.limits", old_task.limits != task.limits, REPLACES),
        ("task.stop_grace_ms", old_task.stop_grace_ms != task.stop_grace_ms, REPLACES),
        ("placement", old.placement != *placement, REPLACES),
        ("after", old.after != *after, DESCRIBES),
        ("retries", old.retries != *retries, DESCRIBES),
        ("max_failures", old.max_failures != *max_failures, DESCRIBES),
        ("time_limit_ms", old.time_limit_ms != *time_limit_ms, TUNES),
        ("deadline_ms", old.deadline_ms != *deadline_ms, TUNES),
        ("parallelism", old.parallelism != *parallelism, TUNES),
        ("gang", old.gang != *gang, REPLACES),
        ("schedule", old.schedule != *schedule, DESCRIBES),
        ("mapreduce", old_work != work, REPLACES),
        ("mapreduce.workers", workers, TUNES),
    ]
    .into_iter()
    .filter_map(|(path, differs, impact)| differs.then_some((path, impact)))
    .collect()
}
