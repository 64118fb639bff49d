//! Which fields differ between two versions of a spec, and what each difference calls for.

use omega_proto::v1::{JobSpec, TaskSpec};

use super::Spec;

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

/// The paths of the fields that differ between two versions, and `config/NAME` or `secret/NAME` for
/// each object that both pin at different versions.
pub fn changed_fields(old: &Spec, new: &Spec) -> Vec<String> {
    let fields = changes(old.declared(), new.declared()).into_iter().map(|(path, _)| path.into());
    let moved = new.pins().iter().filter(|pin| {
        let same_object =
            |it: &&omega_proto::v1::ConfigVersion| (it.kind, &it.name) == (pin.kind, &pin.name);
        match old.pins().iter().find(same_object) {
            Some(was) => was.version != pin.version,
            None => old.imports().any(|it| (it.kind, &it.name) == (pin.kind, &pin.name)),
        }
    });
    let objects = moved.map(|pin| format!("{}/{}", crate::configs::noun(pin.kind()), pin.name));
    fields.chain(objects).collect()
}

/// The paths of the fields that differ.
pub(crate) fn changes(old: &JobSpec, new: &JobSpec) -> Vec<(&'static str, Impact)> {
    // With no `..`, a field that is added to the spec must be given a place here.
    #[rustfmt::skip]
    let JobSpec {
        name: _, namespace: _, labels, annotations, r#type, scheduler, parameters, tasks, priority, task,
        placement, after, retries, max_failures, time_limit_ms, deadline_ms, parallelism, gang, mapreduce,
        schedule, rollout, disruption_budget, on_cut_off, expose,
    } = new;
    let (old_task, task) = (old.task.clone().unwrap_or_default(), task.clone().unwrap_or_default());
    #[rustfmt::skip]
    let TaskSpec {
        command, env, workdir, resources, ports, stop_grace_ms, limits, health, imports, processes,
        stop_delay_ms, container, sandbox,
    } = task;
    let (mut old_work, mut work) =
        (old.mapreduce.clone().unwrap_or_default(), mapreduce.clone().unwrap_or_default());
    let workers = std::mem::take(&mut old_work.workers) != std::mem::take(&mut work.workers);
    let (mut old_container, mut container) =
        (old_task.container.unwrap_or_default(), container.unwrap_or_default());
    let image = std::mem::take(&mut old_container.image) != std::mem::take(&mut container.image);
    [
        ("labels", old.labels != *labels, DESCRIBES),
        ("annotations", old.annotations != *annotations, DESCRIBES),
        ("type", old.r#type != *r#type, REPLACES),
        ("scheduler", old.scheduler != *scheduler, DESCRIBES),
        ("parameters", old.parameters != *parameters, DESCRIBES),
        ("tasks", old.tasks != *tasks, DESCRIBES),
        ("priority", old.priority != *priority, Impact { tunes: true, replaces: true }),
        ("task.command", old_task.command != command, REPLACES),
        ("task.container.image", image, REPLACES),
        ("task.container", old_container != container, REPLACES),
        ("task.sandbox", old_task.sandbox != sandbox, REPLACES),
        ("task.env", old_task.env != env, REPLACES),
        ("task.workdir", old_task.workdir != workdir, REPLACES),
        ("task.resources", old_task.resources != resources, REPLACES),
        ("task.ports", old_task.ports != ports, REPLACES),
        ("task.limits", old_task.limits != limits, REPLACES),
        ("task.stop_grace_ms", old_task.stop_grace_ms != stop_grace_ms, REPLACES),
        ("task.stop_delay_ms", old_task.stop_delay_ms != stop_delay_ms, REPLACES),
        ("task.health", old_task.health != health, REPLACES),
        ("task.imports", old_task.imports != imports, REPLACES),
        ("task.processes", old_task.processes != processes, REPLACES),
        ("on_cut_off", old.on_cut_off != *on_cut_off, REPLACES),
        ("rollout", old.rollout != *rollout, DESCRIBES),
        ("disruption_budget", old.disruption_budget != *disruption_budget, TUNES),
        ("expose", old.expose != *expose, DESCRIBES),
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

/// The annotation that says what a job was made from, such as the kind of a Kubernetes workload.
pub const ORIGIN: &str = "omega/origin";

/// Why a spec is not that of a job with the same name, if it is not: the field, and what the job is.
pub fn namesake(job: &JobSpec, other: &JobSpec) -> Option<(&'static str, String)> {
    match (job.annotations.get(ORIGIN), other.annotations.get(ORIGIN)) {
        (Some(origin), Some(other)) if origin != other => Some(("name", format!("a {origin}"))),
        _ if job.r#type != other.r#type => {
            let kind = job.r#type().as_str_name().trim_start_matches("JOB_TYPE_").to_lowercase();
            Some(("type", format!("a {kind} job")))
        }
        _ => match (job.schedule.is_some(), other.schedule.is_some()) {
            (true, false) => Some(("schedule", "a schedule".into())),
            (false, true) => Some(("schedule", "a job with no schedule".into())),
            _ => None,
        },
    }
}
