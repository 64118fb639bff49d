//! The keys of a job, the types that each applies to, and what an unknown key was meant to be.

use omega_proto::v1::JobType::{self, Batch, Mapreduce, Service, System};

use crate::Problem;

/// The name of each type of job.
pub(super) const TYPES: [(&str, JobType); 4] =
    [("service", Service), ("batch", Batch), ("mapreduce", Mapreduce), ("system", System)];

/// Every key of a job, but those of its container.
#[rustfmt::skip]
pub(super) const JOB: &[&str] = &[
    "job", "namespace", "labels", "annotations", "type", "scheduler", "parameters", "tasks", "priority",
    "command", "env", "workdir", "resources", "limits", "ports", "stop_grace", "stop_delay",
    "env_from", "files", "init", "sidecars", "processes", "health", "liveness", "startup",
    "expose", "rollout", "disruption_budget", "on_cut_off",
    "after", "retries", "max_failures", "time_limit", "deadline", "parallelism", "gang",
    "schedule", "time_zone", "overlap",
    "input", "map", "combine", "reduce", "split_size", "reducers", "workers", "output", "overwrite",
    "selector", "prefer", "tolerate", "spread", "near", "avoid", "max_per_node", "gpu_models", "any_of",
    "volumes", "pull_secrets", "hold", "generate_name",
];

/// Words from other systems, which no edit distance leads back to ours.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("job", &["name"]),
    ("type", &["kind"]),
    ("tasks", &["replicas", "count", "completions"]),
    ("command", &["cmd", "entrypoint", "run", "script", "exec"]),
    ("env", &["environment"]),
    ("workdir", &["cwd", "working_dir", "workingdir"]),
    ("resources", &["requests"]),
    ("env_from", &["secrets", "configs", "env_file", "imports"]),
    ("mounts", &["volumemounts"]),
    ("pull", &["pull_policy", "imagepullpolicy"]),
    ("pull_secrets", &["imagepullsecrets"]),
    ("hold", &["suspend"]),
    ("init", &["init_containers", "initcontainers"]),
    ("processes", &["containers", "pids"]),
    ("health", &["readiness", "readinessprobe", "healthcheck", "health_check", "check"]),
    ("liveness", &["livenessprobe"]),
    ("startup", &["startupprobe"]),
    ("http", &["path", "httpget", "url"]),
    ("tcp", &["tcpsocket"]),
    ("delay", &["initial_delay", "initialdelayseconds"]),
    ("interval", &["period", "periodseconds", "every"]),
    ("timeout", &["timeoutseconds"]),
    ("failures", &["failure_threshold", "failurethreshold", "retries"]),
    ("successes", &["success_threshold", "successthreshold"]),
    ("rollout", &["strategy", "update"]),
    ("max_surge", &["surge"]),
    ("progress_deadline", &["deadline", "timeout"]),
    ("auto_rollback", &["rollback", "auto_revert"]),
    ("data", &["stringdata", "values"]),
    ("after", &["depends_on", "needs"]),
    ("retries", &["retry", "max_retries"]),
    ("time_limit", &["timeout"]),
    ("schedule", &["cron"]),
    ("time_zone", &["tz"]),
    ("overlap", &["concurrency_policy", "concurrencypolicy"]),
    ("selector", &["node_selector", "nodeselector", "constraints"]),
    ("tolerate", &["tolerations"]),
];

/// Refuses a job's key that belongs one level down.
pub(super) fn check_level(key: &str) -> Result<(), Problem> {
    match key {
        "cpu" | "memory" | "gpu" => Err(Problem::ResourceAtTop(key.to_owned())),
        _ => Ok(()),
    }
}

/// Refuses a key that means nothing to this type of job, whatever its value.
pub(super) fn check_applies(key: &str, job_type: JobType) -> Result<(), Problem> {
    let types: &[JobType] = match key {
        "tasks" => &[Service, Batch],
        "command" | "processes" | "image" => &[Service, Batch, System],
        "health" | "expose" | "rollout" | "stop_delay" => &[Service, System],
        "retries" | "max_failures" | "time_limit" | "deadline" | "parallelism" | "schedule"
        | "time_zone" | "overlap" => &[Batch, Mapreduce],
        "gang" => &[Batch],
        "input" | "map" | "combine" | "reduce" | "split_size" | "reducers" | "workers"
        | "output" | "overwrite" => &[Mapreduce],
        _ => return Ok(()),
    };
    if types.contains(&job_type) {
        return Ok(());
    }
    let applies_to = types.iter().copied().map(type_name).collect::<Vec<_>>().join(" or ");
    Err(Problem::NotForType { applies_to, job_type: type_name(job_type) })
}

fn type_name(job_type: JobType) -> &'static str {
    TYPES.iter().find(|(_, known)| *known == job_type).map_or("", |(name, _)| name)
}

/// The known key that `key` was probably meant to be.
pub fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let key = key.to_lowercase().replace('-', "_");
    let synonym = SYNONYMS
        .iter()
        .find(|(ours, theirs)| theirs.contains(&key.as_str()) && known.contains(ours));
    synonym.map(|(ours, _)| *ours).or_else(|| {
        let distances = known.iter().map(|&name| (strsim::osa_distance(&key, name), name));
        distances
            .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
            .min()
            .map(|(_, name)| name)
    })
}
