//! The kinds that run pods, each of which becomes a job.

use omega_cell::priority;

use super::{
    catalog::{Catalog, priority_of},
    metadata::heading,
    part::Part,
    pod::Pod,
    security,
    selector::{Labels, Selector, is_added_label},
    volumes::LOST,
};
use crate::{
    Error, Problem,
    yaml::{Draft, Node},
};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;
/// Kubernetes restarts such a pod for ever.
const ENDLESS_RETRIES: u32 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Workload {
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    Pod,
}

/// Where a workload keeps its settings and its pod.
pub(super) struct Parts<'a> {
    /// What has the `spec` with the count of pods.
    owner: Part<'a>,
    pub template: Part<'a>,
}

impl<'a> Parts<'a> {
    pub(super) fn of(root: &Part<'a>, kind: Workload) -> Result<Self, Error> {
        let owner = match kind {
            Workload::Pod => return Ok(Self { owner: root.clone(), template: root.clone() }),
            Workload::CronJob => root.need("spec")?.need("jobTemplate")?,
            _ => root.clone(),
        };
        Ok(Self { template: owner.need("spec")?.need("template")?, owner })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Restart {
    Always,
    OnFailure,
    Never,
}

const RESTARTS: [(&str, Restart); 3] =
    [("Always", Restart::Always), ("OnFailure", Restart::OnFailure), ("Never", Restart::Never)];

pub(super) fn job(root: &Part, kind: Workload, catalog: &Catalog) -> Result<Draft, Error> {
    let Parts { owner, template } = Parts::of(root, kind)?;
    let (spec, pod_spec) = (owner.need("spec")?, template.need("spec")?);
    let mut draft = heading(root, "job", &[&owner, &template])?;
    let restart = pod_spec.choice("restartPolicy", &RESTARTS)?.unwrap_or(Restart::Always);
    let is_finite = match kind {
        Workload::Pod => restart != Restart::Always,
        _ => matches!(kind, Workload::Job | Workload::CronJob),
    };
    let job_type = if kind == Workload::DaemonSet {
        "system"
    } else if is_finite {
        "batch"
    } else {
        "service"
    };
    draft.say("type", job_type);
    let labels = template.section("metadata")?.text_map("labels")?;
    if kind != Workload::Pod {
        check_selector(&spec, kind, &labels)?;
        pod_spec
            .only("restartPolicy", if is_finite { &["Never", "OnFailure"] } else { &["Always"] })?;
    }
    let tasks = match kind {
        Workload::Pod | Workload::DaemonSet => 1,
        Workload::Job | Workload::CronJob => count_completions(&mut draft, &spec)?,
        _ => {
            let replicas =
                spec.get("replicas")?.map(|it| Ok::<_, Error>((it.integer()?, it))).transpose()?;
            draft.set_some("tasks", replicas.as_ref().map(|(count, part)| part.as_text(count)));
            replicas.map_or(1, |it| it.0)
        }
    };
    let usual = if is_finite { priority::BATCH } else { priority::PRODUCTION };
    add_priority(&mut draft, &pod_spec, usual, catalog)?;

    let pod = Pod {
        spec: pod_spec.clone(),
        labels,
        annotations: template.section("metadata")?.text_map("annotations")?,
        namespace: catalog.namespace_of(root)?,
        name: root.section("metadata")?.text_of("name")?,
        claims: if kind == Workload::StatefulSet { claims(&spec)? } else { Vec::new() },
        is_alone: kind == Workload::Pod,
        is_finite,
        is_indexed: is_finite
            && spec.choice("completionMode", &[("NonIndexed", false), ("Indexed", true)])?
                == Some(true),
    };
    pod.add_to(&mut draft, catalog)?;
    security::note_annotations(&template)?;
    keep_from_other_services(&mut draft, root, &pod, catalog)?;
    match kind {
        Workload::Job | Workload::CronJob => add_ending(&mut draft, &spec)?,
        Workload::Pod if restart == Restart::OnFailure => draft.say("retries", ENDLESS_RETRIES),
        Workload::Pod => {}
        _ => add_rollout(&mut draft, &spec, kind)?,
    }
    if is_finite {
        draft.set_some("time_limit", pod_spec.seconds("activeDeadlineSeconds")?);
    }
    if kind != Workload::DaemonSet {
        draft.set_some("disruption_budget", catalog.budget(&pod.namespace, &pod.labels, tasks)?);
    }
    if kind == Workload::CronJob {
        add_schedule(&mut draft, &root.need("spec")?)?;
    }
    if matches!(kind, Workload::Job | Workload::CronJob) {
        let suspended = root.need("spec")?.boolean("suspend")?;
        let hold = if spec.number("parallelism")? == Some(0) { Some(true) } else { suspended };
        draft.set_some("hold", hold.map(|hold| root.as_text(hold)));
    }
    Ok(draft)
}

/// A job owns its tasks, so it needs no selector. But one that misses the workload's own pods is a
/// slip in one or the other, and Services and budgets go by the same labels.
fn check_selector(spec: &Part, kind: Workload, labels: &Labels) -> Result<(), Error> {
    let written = spec.section("selector")?;
    written.settle();
    let mut selector = match kind {
        Workload::ReplicationController => Selector::of_labels(spec, "selector")?,
        _ => Selector::read(&written)?,
    };
    if matches!(kind, Workload::Job | Workload::CronJob) {
        selector.0.retain(|requirement| !is_added_label(&requirement.label));
    }
    match selector.selects(labels) {
        true => Ok(()),
        false => Err(written.field.error(Problem::SelectsOtherPods(selector.spell()))),
    }
}

/// A job has its workload's labels too, which Kubernetes would not let a Service select.
fn keep_from_other_services(
    draft: &mut Draft,
    root: &Part,
    pod: &Pod,
    catalog: &Catalog,
) -> Result<(), Error> {
    let metadata = root.section("metadata")?;
    let all = metadata.text_map("labels")?.into_iter().chain(pod.labels.clone()).collect();
    if catalog.targets(&pod.namespace, &all).count()
        > catalog.targets(&pod.namespace, &pod.labels).count()
    {
        metadata.need("labels")?.ignore_for("a Service would select the job by them");
        let mut labels = metadata.draft();
        pod.labels.iter().for_each(|(label, value)| labels.say(label, value));
        draft.set("labels", labels);
    }
    Ok(())
}

fn add_priority(draft: &mut Draft, pod: &Part, usual: u32, catalog: &Catalog) -> Result<(), Error> {
    let given = pod.get("priority")?.map(|it| it.integer()).transpose()?;
    let value = match pod.get("priorityClassName")? {
        Some(name) => {
            let value = catalog.class(&name.text()?).or(given);
            if value.is_none() {
                name.ignore_for("its PriorityClass is not among the files");
            }
            value
        }
        None => given.or(catalog.default_class()),
    };
    if let Some(priority) = value.map(|value| priority_of(value, usual)).filter(|&it| it != usual) {
        draft.say("priority", priority);
    }
    pod.only("preemptionPolicy", &["PreemptLowerPriority"])?;
    if let Some(name) = pod.get("schedulerName")?
        && name.text()? != "default-scheduler"
    {
        draft.set("scheduler", name.node()?);
    }
    Ok(())
}

/// Without `completions`, the pods are workers that all run until they are done. Answers with how many
/// run at once.
fn count_completions(draft: &mut Draft, spec: &Part) -> Result<u32, Error> {
    let at_once = spec.number("parallelism")?.unwrap_or(1).max(1);
    let tasks = spec.number("completions")?.unwrap_or(at_once);
    draft.set("tasks", spec.section("completions")?.as_text(tasks));
    if at_once < tasks {
        draft.say("parallelism", at_once);
    }
    Ok(at_once.min(tasks))
}

fn add_ending(draft: &mut Draft, spec: &Part) -> Result<(), Error> {
    match spec.number("backoffLimitPerIndex")? {
        Some(retries) => {
            draft.say("retries", retries);
            draft.set_some("max_failures", spec.copy("maxFailedIndexes")?);
        }
        None => {
            draft.say("retries", spec.number("backoffLimit")?.unwrap_or(DEFAULT_BACKOFF_LIMIT));
            draft.say("max_failures", 0);
        }
    }
    draft.set_some("deadline", spec.seconds("activeDeadlineSeconds")?);
    Ok(())
}

fn add_schedule(draft: &mut Draft, spec: &Part) -> Result<(), Error> {
    let schedule = spec.need("schedule")?;
    let text = schedule.text()?.replace('?', "*");
    let zoned =
        text.trim_start_matches("CRON_").strip_prefix("TZ=").and_then(|it| it.split_once(' '));
    draft.set("schedule", schedule.as_text(zoned.map_or(&*text, |it| it.1)));
    draft.set_some("time_zone", spec.copy("timeZone")?.or(zoned.map(|it| schedule.as_text(it.0))));
    let overlaps = [("Allow", "allow"), ("Forbid", "skip"), ("Replace", "replace")];
    draft.say("overlap", spec.choice("concurrencyPolicy", &overlaps)?.unwrap_or("allow"));
    Ok(())
}

/// The names of a StatefulSet's volumes.
fn claims(spec: &Part) -> Result<Vec<String>, Error> {
    let name = |claim: &Part| {
        claim.endangers(LOST);
        super::metadata::name(claim)
    };
    spec.list("volumeClaimTemplates")?.iter().map(name).collect()
}

fn add_rollout(draft: &mut Draft, spec: &Part, kind: Workload) -> Result<(), Error> {
    let strategy =
        spec.section(if kind == Workload::Deployment { "strategy" } else { "updateStrategy" })?;
    let (pace, mut rollout) = (strategy.section("rollingUpdate")?, strategy.draft());
    if matches!(kind, Workload::Deployment | Workload::ReplicaSet | Workload::ReplicationController)
    {
        if strategy.choice("type", &[("RollingUpdate", false), ("Recreate", true)])? == Some(true) {
            rollout.say("max_surge", 0);
            rollout.say("max_unavailable", "100%");
        } else {
            rollout.set_some("max_surge", pace.get("maxSurge")?.map(|it| surge(&it)).transpose()?);
            rollout.set_some("max_unavailable", pace.copy("maxUnavailable")?);
        }
        rollout.set_some("progress_deadline", spec.seconds("progressDeadlineSeconds")?);
        spec.only("paused", &["false"])?;
    } else {
        strategy.only("type", &["RollingUpdate"])?;
        pace.only("partition", &["0"])?;
        rollout.say("max_unavailable", 1);
        if pace.only("maxSurge", &["0", "0%"])? {
            rollout.set_some("max_unavailable", pace.copy("maxUnavailable")?);
        }
    }
    spec.only("minReadySeconds", &["0"])?;
    // Kubernetes keeps trying until the deadline, and then leaves the update where it is.
    rollout.say("max_failures", 0);
    rollout.say("auto_rollback", false);
    draft.set("rollout", rollout);
    if kind == Workload::StatefulSet {
        draft.say("on_cut_off", "stop-first");
        spec.get("serviceName")?;
        spec.only("podManagementPolicy", &["Parallel"])?;
    }
    Ok(())
}

/// No task has more than one successor.
fn surge(surge: &Part) -> Result<Node, Error> {
    match surge.text()?.strip_suffix('%').map(str::parse::<u64>) {
        Some(Ok(101..)) => Ok(surge.as_text("100%")),
        _ => surge.node(),
    }
}
