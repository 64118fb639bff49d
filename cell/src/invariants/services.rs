//! What must hold of surges, health, exposed ports, stop-first jobs and pins.

use std::collections::{BTreeMap, BTreeSet};

use omega_proto::v1::{self, CutOff, JobType, Phase, State, record::Kind};

use super::{Facts, Live, Violation, ensure};
use crate::{Cell, JobId};

type Versions<'a> = BTreeMap<(u64, u32), &'a v1::SpecVersion>;

pub(super) fn check(cell: &Cell, records: &[Kind], facts: &Facts) -> Result<(), Violation> {
    let mut versions = Versions::new();
    for record in records {
        if let Kind::Spec(it) = record {
            versions.insert((it.job_id, it.version), it);
        }
    }
    check_surges(facts)?;
    check_health(cell, facts, &versions)?;
    check_exposed(facts)?;
    check_stop_first(records, facts, &versions)?;
    // Only a member's own state has events, and configs.
    if cell.events().next().is_some() { check_pins(cell, facts, &versions) } else { Ok(()) }
}

fn is_active(job: &v1::JobStatus) -> bool {
    matches!(job.state(), State::Pending | State::Running)
}

fn keeps_running(spec: &v1::JobSpec) -> bool {
    matches!(spec.r#type(), JobType::Service | JobType::System)
}

fn is_healthy(live: &Live) -> bool {
    live.attempt.phase() == Phase::Ready
        && !live.attempt.condition.as_ref().is_some_and(|it| it.unready)
}

/// An outgoing attempt is a service's, has been healthy, and goes when its successor is.
fn check_surges(facts: &Facts) -> Result<(), Violation> {
    for attempts in facts.live_by(|live| (live.id.job_id, live.id.stage, live.id.index)).values() {
        for (at, live) in attempts.iter().enumerate().filter(|(_, live)| live.attempt.outgoing) {
            let is_service = live.spec.r#type() == JobType::Service;
            let id = live.id;
            ensure!(
                at == 0 && is_service && live.attempt.phase() == Phase::Ready,
                "{id:?} cannot be outgoing"
            );
            ensure!(
                !attempts[1..].iter().any(|it| is_healthy(it)),
                "{id:?} has outlived a healthy successor"
            );
        }
    }
    Ok(())
}

/// The counts by which rollouts go are right, and a job that is not rolled out knows it.
fn check_health(cell: &Cell, facts: &Facts, versions: &Versions) -> Result<(), Violation> {
    let by_job = facts.live_by(|live| live.id.job_id);
    let tasks_of = |job, version| versions.get(&(job, version)).map(|it| it.task_version);
    for (&id, &(job, _)) in facts.jobs.iter().filter(|(_, (_, spec))| keeps_running(spec)) {
        let (live, current) =
            (by_job.get(&id).map_or(&[][..], Vec::as_slice), tasks_of(id, job.spec_version));
        let is_current = |it: &Live| tasks_of(id, it.attempt.spec_version) == current;
        let healthy = || live.iter().filter(|it| is_healthy(it));
        let counted =
            [healthy().count(), healthy().filter(|it| is_current(it)).count()].map(|it| it as u32);
        let kept = cell.job(JobId(id)).map(|job| [job.counts().ready, cell.up_to_date(job)]);
        ensure!(
            kept == Some(counted),
            "job {id} counts {kept:?} healthy and up to date, not {counted:?}"
        );
        let knows = match job.rollout {
            Some(rollout) => Some(rollout.task_version) == current,
            None => Some(job.rolled_out_version) == current && live.iter().all(|it| is_current(it)),
        };
        ensure!(
            knows || !is_active(job),
            "job {id} is not rolled out, and has no rollout to its spec"
        );
    }
    Ok(())
}

/// An exposed port has one job or alias, and no task.
fn check_exposed(facts: &Facts) -> Result<(), Violation> {
    let active = || facts.jobs.values().filter(|(job, _)| is_active(job)).map(|(_, spec)| spec);
    let mut exposed = BTreeSet::new();
    let of_aliases = facts.aliases.iter().flat_map(|alias| alias.exposed.values());
    for &port in active().flat_map(|spec| spec.expose.values()).chain(of_aliases) {
        ensure!(exposed.insert(port), "port {port} is exposed twice");
    }
    let fixed =
        active().flat_map(|spec| &spec.task).flat_map(|task| &task.ports).map(|port| &port.number);
    for port in facts.live.iter().flat_map(|live| &live.attempt.ports).chain(fixed) {
        ensure!(!exposed.contains(port), "port {port} is exposed, and is also a task's");
    }
    Ok(())
}

/// Neither a stop-first attempt nor the demand for one comes while an earlier attempt has not ended, in
/// its task or in an earlier run of its name.
fn check_stop_first(records: &[Kind], facts: &Facts, versions: &Versions) -> Result<(), Violation> {
    let (mut tasks, mut first_runs) = (BTreeSet::new(), BTreeMap::new());
    for record in records {
        let Kind::Attempt(attempt) = record else { continue };
        let id = attempt.id.unwrap_or_default();
        let spec = versions.get(&(id.job_id, attempt.spec_version)).and_then(|it| it.spec.as_ref());
        let Some(spec) = spec.filter(|_| attempt.phase() != Phase::Ended) else { continue };
        let stop_first = spec.on_cut_off() == CutOff::StopFirst;
        let is_alone = tasks.insert((id.job_id, id.stage, id.index));
        ensure!(is_alone || !stop_first, "the stop-first {id:?} overlaps an earlier attempt");
        if stop_first || keeps_running(spec) {
            let first = *first_runs.entry((&spec.namespace, &spec.name)).or_insert(id.job_id);
            ensure!(
                first == id.job_id || !stop_first,
                "the stop-first {id:?} overlaps the run {first}"
            );
        }
    }
    for record in records {
        let Kind::Demand(it) = record else { continue };
        let stop_first =
            facts.jobs.get(&it.job_id).is_some_and(|job| job.1.on_cut_off() == CutOff::StopFirst);
        let mut busy = tasks.range((it.job_id, it.stage, it.start)..(it.job_id, it.stage, it.end));
        ensure!(!stop_first || busy.next().is_none(), "the stop-first {it:?} comes too early");
    }
    Ok(())
}

/// What an active job would start with is there, and an old version is kept only while it is pinned.
fn check_pins(cell: &Cell, facts: &Facts, versions: &Versions) -> Result<(), Violation> {
    let configs: Vec<_> = cell.configs.versions.values().collect();
    let mut kept = BTreeMap::new();
    for (config, spec) in configs.iter().filter_map(|it| Some((it, it.spec.as_ref()?))) {
        kept.insert((config.kind, &spec.namespace, &spec.name, config.version), config.current);
    }
    let mut unused: BTreeSet<_> =
        kept.iter().filter(|(_, current)| !**current).map(|(key, _)| *key).collect();
    for (version, spec) in versions.values().filter_map(|it| Some((it, it.spec.as_ref()?))) {
        let job = facts.jobs.get(&version.job_id).map(|(job, _)| job);
        // A sweeper is started for a job that has ended, whose configs may have gone since.
        let is_needed = job.is_some_and(|job| {
            is_active(job) && !job.sweeps && job.spec_version == version.version
        });
        for pin in &version.pins {
            let key = (pin.kind, &spec.namespace, &pin.name, pin.version);
            ensure!(
                !is_needed || kept.contains_key(&key),
                "job {} pins the missing {pin:?}",
                version.job_id
            );
            unused.remove(&key);
        }
    }
    ensure!(unused.is_empty(), "nothing pins {unused:?}");
    Ok(())
}
