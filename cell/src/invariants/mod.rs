//! Checks what must hold at every revision.
//!
//! It recomputes everything from the API records, and shares no bookkeeping and no rule with
//! `apply`, so that a fault in one does not hide in the other.

mod nodes;
mod services;

use std::collections::{BTreeMap, BTreeSet};

use omega_proto::v1::{self, JobSpec, JobType, NodeState, Phase, State, record::Kind};

use crate::{Cell, JobId, NodeId};

/// Something that must never be true of a cell.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(String);

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err(Violation(format!($($message)+)));
        }
    };
}

use ensure;

/// Checks a snapshot. It reads every record, so it is for tests and benchmarks.
pub fn check(cell: &Cell) -> Result<(), Violation> {
    let records: Vec<_> = cell.records().filter_map(|record| record.kind).collect();
    let facts = Facts::gather(&records)?;
    facts.check_tasks(cell)?;
    facts.check_nodes(cell)?;
    facts.check_ports()?;
    facts.check_placement()?;
    facts.check_reservations()?;
    facts.check_quotas()?;
    services::check(cell, &records, &facts)
}

type Totals<'a> = BTreeMap<&'a str, u64>;

/// The start and the end of a range of tasks, and what state they are in.
type Span = (u32, u32, &'static str);

#[derive(Default)]
struct Facts<'a> {
    nodes: BTreeMap<u32, &'a v1::NodeStatus>,
    jobs: BTreeMap<u64, (&'a v1::JobStatus, &'a JobSpec)>,
    latest_runs: BTreeMap<(&'a str, &'a str), u64>,
    quotas: Vec<&'a v1::Quota>,
    aliases: Vec<&'a v1::Alias>,
    reservations: Vec<&'a v1::Reservation>,
    /// Attempts that race the one before them or are outgoing, of which each task has at most one.
    backups: BTreeMap<(u64, u32), u32>,
    /// By job and stage.
    spans: BTreeMap<(u64, u32), Vec<Span>>,
    live: Vec<Live<'a>>,
}

struct Live<'a> {
    id: v1::AttemptId,
    attempt: &'a v1::Attempt,
    spec: &'a JobSpec,
    node: &'a v1::NodeSpec,
    /// Whether the node still declares what it did when the attempt was placed.
    node_unchanged: bool,
}

fn amounts(resources: Option<&v1::Resources>) -> impl Iterator<Item = (&str, u64)> {
    resources.into_iter().flat_map(|it| {
        let named = [("cpu", it.cpu_millis), ("memory", it.memory_bytes), ("gpu", it.gpu_millis)];
        let custom = it.custom.iter().map(|(name, &amount)| (name.as_str(), amount));
        named.into_iter().filter_map(|(name, amount)| Some((name, amount?))).chain(custom)
    })
}

impl<'a> Live<'a> {
    fn needs(&self) -> impl Iterator<Item = (&'a str, u64)> {
        amounts(self.spec.task.as_ref().and_then(|task| task.resources.as_ref()))
            .chain([("tasks", 1)])
    }

    fn domain(&self, label: &str) -> Option<&'a String> {
        if label.is_empty() { Some(&self.node.name) } else { self.node.labels.get(label) }
    }
}

fn sum<'a>(attempts: &[&Live<'a>]) -> Totals<'a> {
    let mut totals = Totals::new();
    attempts
        .iter()
        .flat_map(|live| live.needs())
        .for_each(|(name, amount)| *totals.entry(name).or_default() += amount);
    totals
}

impl<'a> Facts<'a> {
    fn gather(records: &'a [Kind]) -> Result<Self, Violation> {
        let mut facts = Self::default();
        let mut specs = BTreeMap::new();
        let missing = |what: &str, of: &dyn std::fmt::Debug| {
            Violation(format!("the {what} of {of:?} is missing"))
        };
        for record in records {
            match record {
                Kind::Node(node) => _ = facts.nodes.insert(node.id, node),
                Kind::Quota(quota) => facts.quotas.push(quota),
                Kind::Alias(alias) => facts.aliases.push(alias),
                Kind::Reservation(reservation) => facts.reservations.push(reservation),
                Kind::Spec(it) => {
                    specs.extend(it.spec.as_ref().map(|spec| ((it.job_id, it.version), spec)))
                }
                Kind::JobName(it) => {
                    _ = facts.latest_runs.insert((&it.namespace, &it.name), it.job_id)
                }
                Kind::Job(job) => {
                    let spec = specs
                        .get(&(job.id, job.spec_version))
                        .ok_or_else(|| missing("spec", &job.id))?;
                    facts.jobs.insert(job.id, (job, spec));
                }
                Kind::Demand(it) => {
                    let current = facts
                        .jobs
                        .get(&it.job_id)
                        .is_some_and(|(job, _)| job.spec_version == it.spec_version);
                    ensure!(current, "{it:?} is not for a current spec");
                    facts
                        .spans
                        .entry((it.job_id, it.stage))
                        .or_default()
                        .push((it.start, it.end, "demand"));
                }
                Kind::Finished(it) => {
                    let what = if it.succeeded { "succeeded" } else { "failed" };
                    facts
                        .spans
                        .entry((it.job_id, it.stage))
                        .or_default()
                        .push((it.start, it.end, what));
                }
                Kind::Attempt(attempt) => {
                    let id = attempt.id.unwrap_or_default();
                    let spec = specs
                        .get(&(id.job_id, attempt.spec_version))
                        .ok_or_else(|| missing("spec", &id))?;
                    if attempt.phase() == Phase::Ended {
                        continue;
                    }
                    let status =
                        facts.nodes.get(&attempt.node_id).ok_or_else(|| missing("node", &id))?;
                    ensure!(
                        status.state() == NodeState::Ready,
                        "{id:?} has not ended, but its node is lost"
                    );
                    if attempt.phase() != Phase::Stopping {
                        let node = status.spec.as_ref().ok_or_else(|| missing("node", &id))?;
                        facts.live.push(Live {
                            id,
                            attempt,
                            spec,
                            node,
                            node_unchanged: status.epoch < attempt.placed_revision,
                        });
                        facts.add_latest_live();
                    }
                }
                Kind::Cell(_)
                | Kind::Member(_)
                | Kind::Scheduler(_)
                | Kind::NodeStamps(_)
                | Kind::NodeFailures(_)
                | Kind::Setback(_) => {}
            }
        }
        facts.spans.values_mut().for_each(|spans| spans.sort_unstable());
        Ok(facts)
    }

    /// MapReduce lets two attempts of a task overlap on two nodes. An outgoing attempt leaves its task
    /// free to be in another state.
    fn add_latest_live(&mut self) {
        let same_task = |a: &Live, b: &Live| {
            (a.id.job_id, a.id.stage, a.id.index) == (b.id.job_id, b.id.stage, b.id.index)
        };
        let Some((new, earlier)) = self.live.split_last() else { return };
        let rivals: Vec<_> =
            earlier.iter().rev().take_while(|other| same_task(other, new)).collect();
        let (id, stage) = (new.id, (new.id.job_id, new.id.stage));
        self.spans.entry(stage).or_default();
        match rivals[..] {
            [] if new.attempt.outgoing => *self.backups.entry(stage).or_default() += 1,
            [rival]
                if new.spec.mapreduce.is_some() && rival.attempt.node_id != new.attempt.node_id =>
            {
                *self.backups.entry(stage).or_default() += 1;
            }
            _ => self.spans.entry(stage).or_default().push((id.index, id.index + 1, "live")),
        }
    }

    /// Reservations are for waiting jobs and ready nodes, and never overlap.
    fn check_reservations(&self) -> Result<(), Violation> {
        let mut reserved = BTreeMap::<u32, Totals>::new();
        for reservation in &self.reservations {
            let id = reservation.job_id;
            let waits = |job: &v1::JobStatus| {
                matches!(job.state(), State::Pending | State::Running) && !job.held
            };
            let spec = self.jobs.get(&id).filter(|(job, _)| waits(job)).map(|(_, spec)| spec);
            let spec = spec.ok_or_else(|| {
                Violation(format!("job {id} has a reservation, but does not wait"))
            })?;
            for room in &reservation.rooms {
                for (name, amount) in
                    amounts(spec.task.as_ref().and_then(|task| task.resources.as_ref()))
                {
                    *reserved.entry(room.node_id).or_default().entry(name).or_default() +=
                        amount * u64::from(room.tasks);
                }
            }
        }
        for (id, totals) in reserved {
            let node = self
                .nodes
                .get(&id)
                .filter(|node| node.state() == NodeState::Ready)
                .and_then(|node| node.spec.as_ref());
            let node =
                node.ok_or_else(|| Violation(format!("node {id} is reserved, but not ready")))?;
            let capacity: Totals = amounts(node.capacity.as_ref()).collect();
            for (resource, amount) in totals {
                ensure!(
                    amount <= capacity.get(resource).copied().unwrap_or(0),
                    "reservations of {resource} overlap on {}",
                    node.name
                );
            }
        }
        Ok(())
    }

    fn live_by<K: Ord>(&self, key: impl Fn(&Live<'a>) -> K) -> BTreeMap<K, Vec<&Live<'a>>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.live.iter().for_each(|live| groups.entry(key(live)).or_default().push(live));
        groups
    }

    /// A task is in at most one state, and a job keeps to its own bounds.
    fn check_tasks(&self, cell: &Cell) -> Result<(), Violation> {
        for (&(id, stage), spans) in &self.spans {
            let Some(&(job, spec)) = self.jobs.get(&id) else {
                return Err(Violation(format!("job {id} is gone, but has tasks")));
            };
            let Some(tasks) = job.stages.get(stage as usize).map(|stage| stage.tasks) else {
                return Err(Violation(format!(
                    "job {id} has tasks in stage {stage}, which is not open"
                )));
            };
            for pair in spans.windows(2) {
                ensure!(
                    pair[0].1 <= pair[1].0,
                    "task {} of job {id} is both {} and {}",
                    pair[1].0,
                    pair[0].2,
                    pair[1].2
                );
            }
            let count = |what| {
                spans.iter().filter(|span| span.2 == what).map(|span| span.1 - span.0).sum::<u32>()
            };
            let mut counted = ["demand", "live", "succeeded", "failed"].map(count);
            counted[1] += self.backups.get(&(id, stage)).unwrap_or(&0);
            let kept = cell.job(JobId(id)).map(|job| job.counts_of(stage)).unwrap_or_default();
            ensure!(
                counted == [kept.demand, kept.live, kept.succeeded, kept.failed],
                "job {id} counts {kept:?}, not {counted:?}"
            );

            let [demand, live, succeeded, failed] = counted;
            let active = matches!(job.state(), State::Pending | State::Running);
            let finite = matches!(spec.r#type(), JobType::Batch | JobType::Mapreduce);
            ensure!(active || demand == 0, "job {id} has ended, but has demand");
            ensure!(job.waiting_for.is_empty(), "job {id} has tasks, but waits for another");
            ensure!(
                !finite || spans.iter().all(|span| span.1 <= tasks),
                "job {id} has a task beyond its {tasks}"
            );
            ensure!(
                !active || stage as usize + 1 == job.stages.len() || succeeded == tasks,
                "job {id} left stage {stage} unfinished"
            );
            ensure!(
                !(active && spec.gang) || live == 0 || live + succeeded + failed == tasks,
                "the gang {id} is partly placed"
            );
        }
        for (id, attempts) in self.live_by(|live| live.id.job_id) {
            let cap = newest(&attempts).map_or(0, |live| live.spec.parallelism) as usize;
            ensure!(
                cap == 0 || attempts.len() <= cap,
                "job {id} runs {} tasks with a parallelism of {cap}",
                attempts.len()
            );
        }
        Ok(())
    }

    /// No node and no GPU is over its capacity.
    fn check_nodes(&self, cell: &Cell) -> Result<(), Violation> {
        let by_node = self.live_by(|live| live.attempt.node_id);
        for (id, node) in
            self.nodes.iter().filter_map(|(id, status)| Some((id, status.spec.as_ref()?)))
        {
            let (name, attempts) = (&node.name, by_node.get(id).map_or(&[][..], Vec::as_slice));
            let capacity: Totals =
                amounts(node.capacity.as_ref()).chain([("tasks", node.max_tasks.into())]).collect();
            let mut used = sum(attempts);
            used.retain(|_, amount| *amount > 0);
            for (resource, &amount) in &used {
                let has = capacity.get(resource).copied().unwrap_or(0);
                ensure!(
                    amount <= has,
                    "{name} is over capacity: {amount} {resource} in use, of {has}"
                );
            }
            let kept = cell.node(NodeId(*id)).into_iter().flat_map(|node| {
                node.used()
                    .resources()
                    .iter()
                    .chain(Some(("tasks", node.used().tasks().into())).filter(|it| it.1 > 0))
            });
            ensure!(
                kept.collect::<Totals>() == used,
                "{name} has lost count of what is in use, which is {used:?}"
            );

            let mut devices = BTreeMap::<u32, u64>::new();
            for live in attempts {
                let (need, gpus) = (
                    live.needs().find(|it| it.0 == "gpu").map_or(0, |it| it.1),
                    &live.attempt.gpus,
                );
                ensure!(
                    gpus.len() as u64 == need.div_ceil(1000),
                    "{:?} needs {need} milli-GPUs, but has {gpus:?}",
                    live.id
                );
                gpus.iter()
                    .for_each(|&device| *devices.entry(device).or_default() += need.min(1000));
            }
            for (device, millis) in devices {
                let exists =
                    u64::from(device) < capacity.get("gpu").map_or(0, |millis| millis / 1000);
                ensure!(
                    exists && millis <= 1000,
                    "GPU {device} of {name} is over capacity: {millis} thousandths in use"
                );
            }
        }
        Ok(())
    }

    /// No port of a machine is held twice.
    fn check_ports(&self) -> Result<(), Violation> {
        let mut held = BTreeSet::new();
        for live in &self.live {
            let wanted = live.spec.task.as_ref().map_or(&[][..], |task| &task.ports);
            ensure!(wanted.len() == live.attempt.ports.len(), "{:?} lacks a port", live.id);
            let machine = (
                &live.node.address,
                if live.node.address.is_empty() { live.attempt.node_id } else { 0 },
            );
            for (port, &number) in wanted.iter().zip(&live.attempt.ports) {
                ensure!(
                    port.number == 0 || port.number == number,
                    "{:?} has port {number}, not {}",
                    live.id,
                    port.number
                );
                ensure!(
                    held.insert((machine, number)),
                    "port {number} of {} is held twice",
                    live.node.name
                );
            }
        }
        Ok(())
    }

    /// The hard rules that stay true once a task is placed. Near and spread hold only at that moment.
    fn check_placement(&self) -> Result<(), Violation> {
        let by_job = self.live_by(|live| live.id.job_id);
        for live in self.live.iter().filter(|live| live.node_unchanged) {
            let (id, rules, node) =
                (live.id, live.spec.placement.clone().unwrap_or_default(), live.node);
            ensure!(
                live.attempt.priority <= live.spec.priority(),
                "{id:?} is above its job's priority"
            );
            ensure!(
                live.spec.r#type() != JobType::System || id.index == live.attempt.node_id,
                "{id:?} is on another node"
            );
            ensure!(
                rules.gpu_models.is_empty() || rules.gpu_models.contains(&node.gpu_model),
                "{id:?} has the wrong GPU model"
            );
            nodes::check_labels(&rules, node)
                .map_err(|what| Violation(format!("{id:?} {what}")))?;
            nodes::check_driver(live.spec, node)
                .map_err(|what| Violation(format!("{id:?} {what}")))?;
            for (taint, value) in &node.taints {
                let mut named =
                    rules.tolerations.iter().filter(|it| ["*", taint].contains(&it.taint.as_str()));
                ensure!(
                    named.any(|it| it.value.is_none() || it.value() == value),
                    "{id:?} does not tolerate {taint}"
                );
            }
            for rule in rules.avoid.iter().filter(|rule| !rule.soft) {
                let others = self
                    .latest_runs
                    .get(&(&live.spec.namespace, &rule.job))
                    .and_then(|job| by_job.get(job));
                for other in others
                    .into_iter()
                    .flatten()
                    .filter(|other| other.id != id && other.node_unchanged)
                {
                    let together = live
                        .domain(&rule.label)
                        .is_some_and(|domain| other.domain(&rule.label) == Some(domain));
                    ensure!(!together, "{id:?} avoids {}, but is with {:?}", rule.job, other.id);
                }
            }
        }
        for ((job, node), attempts) in self.live_by(|live| (live.id.job_id, live.attempt.node_id)) {
            let cap = newest(&attempts)
                .and_then(|live| live.spec.placement.as_ref())
                .map_or(0, |it| it.max_per_node) as usize;
            ensure!(
                cap == 0 || attempts.len() <= cap,
                "job {job} has {} tasks on node {node}, over its cap",
                attempts.len()
            );
        }
        Ok(())
    }

    /// A quota can be set below what is in use, but nothing that it limits is placed until it holds.
    fn check_quotas(&self) -> Result<(), Violation> {
        let by_band = self.live_by(|live| {
            (live.spec.namespace.as_str(), (live.attempt.priority / 100 + 1) as i32)
        });
        for (quota, spec) in
            self.quotas.iter().filter_map(|quota| Some((quota, quota.spec.as_ref()?)))
        {
            for limit in &spec.limits {
                let Some(attempts) = by_band.get(&(spec.namespace.as_str(), limit.band)) else {
                    continue;
                };
                let used = sum(attempts);
                for (resource, most) in amounts(limit.resources.as_ref())
                    .chain(limit.tasks.map(|tasks| ("tasks", tasks)))
                {
                    let mut since = attempts
                        .iter()
                        .filter(|live| live.attempt.placed_revision > quota.revision);
                    let placed_since = since.any(|live| {
                        live.needs().any(|(name, amount)| name == resource && amount > 0)
                    });
                    ensure!(
                        !placed_since || used[resource] <= most,
                        "{} is over its quota of {most} {resource}",
                        spec.namespace
                    );
                }
            }
        }
        Ok(())
    }
}

/// The others were all live when this one was placed, so its spec's bounds must hold for them all.
fn newest<'a, 'b>(attempts: &[&'b Live<'a>]) -> Option<&'b Live<'a>> {
    attempts.iter().copied().max_by_key(|live| live.attempt.placed_revision)
}
