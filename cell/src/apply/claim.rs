//! Judges one claim, and places its task. The store trusts nothing that a scheduler says.

use std::collections::BTreeSet;

use omega_proto::v1::{
    Claim, ConflictMode, EndCause, Misfit as Rule, Phase, Refusal, RefusalReason as Why,
};

use super::Edit;
use crate::{
    Attempt, AttemptId, Cell, Fit, Job, Misfit, Node, NodeId, Revision, TaskId,
    attempt::Devices,
    limits::{MAX_ALTERNATES, MAX_TASKS_PER_NODE},
    priority,
    ranges::{Kind, Set},
};

/// Judges the claims of one transaction.
#[derive(Clone, Debug)]
pub(crate) struct Placer {
    pub(crate) fit: Fit,
    mode: ConflictMode,
    snapshot: Revision,
}

pub(crate) struct Placed {
    pub(crate) attempt: AttemptId,
    pub(super) node: NodeId,
    pub(super) evicted: u32,
}

/// The attempt that a claim would make, on whichever node.
struct Wanted {
    id: AttemptId,
    priority: u32,
    /// For a backup, the node of the attempt that it races.
    rival: Option<NodeId>,
}

pub(super) fn refusal(why: Why, message: String) -> Refusal {
    let invalid =
        matches!(why, Why::Malformed | Why::NotYourJob | Why::ForbiddenVictim | Why::PartialGang);
    Refusal { invalid, reason: why.into(), message, ..Default::default() }
}

impl Placer {
    pub(crate) fn new(
        cell: &Cell,
        job: &Job,
        mode: ConflictMode,
        snapshot: Revision,
        now_ms: u64,
    ) -> Self {
        Self { fit: Fit::for_spec(cell, job.spec.clone(), now_ms), mode, snapshot }
    }

    pub(crate) fn claim(&mut self, edit: &mut Edit, claim: &Claim) -> Result<Placed, Refusal> {
        let task = self.fit.spec().job().task(claim.stage, claim.index);
        self.check_form(edit.cell, claim)?;
        let wanted = self.check_task(edit.cell, task, claim)?;
        self.check_victims(edit.cell, claim, wanted.priority)?;

        let first =
            self.try_node(edit, &wanted, NodeId(claim.node_id), &claim.gpus, &claim.victims);
        first.or_else(|refusal| {
            let mut alternates = claim.alternates.iter();
            alternates
                .find_map(|&node| self.try_node(edit, &wanted, NodeId(node), &[], &[]).ok())
                .ok_or(refusal)
        })
    }

    /// What no state could make valid.
    fn check_form(&self, cell: &Cell, claim: &Claim) -> Result<(), Refusal> {
        let spec = self.fit.spec();
        let nodes = || claim.alternates.iter().chain([&claim.node_id]);
        let (devices, _) = spec.needs().gpu_shape();
        let distinct = || claim.gpus.iter().collect::<BTreeSet<_>>().len();
        let problem = if claim.stage as usize >= spec.stage_names().len() {
            format!("the job has no stage {}", claim.stage)
        } else if !(1..=spec.version()).contains(&claim.spec_version) {
            format!("the job has no spec version {}", claim.spec_version)
        } else if spec.is_finite()
            && spec.declared().tasks.is_some_and(|tasks| claim.index >= tasks)
        {
            format!("the job has no task {}", claim.index)
        } else if claim.backup
            && !(spec.allows_backups() && ["map", "reduce"].contains(&spec.stage_name(claim.stage)))
        {
            "only map and reduce tasks can have a backup, unless they are stop-first".into()
        } else if claim.backup && !claim.victims.is_empty() {
            "a backup evicts nothing".into()
        } else if claim.alternates.len() > MAX_ALTERNATES {
            format!("a claim has at most {MAX_ALTERNATES} alternates")
        } else if claim.victims.len() > MAX_TASKS_PER_NODE as usize {
            format!("a claim has at most {MAX_TASKS_PER_NODE} victims")
        } else if let Some(node) = nodes().find(|node| !(1..=cell.info.last_node_id).contains(node))
        {
            format!("there has never been a node {node}")
        } else if spec.is_system() && nodes().any(|&node| node != claim.index) {
            "a task of a system job runs only on the node whose id is its index".into()
        } else if claim.spec_version != spec.version() {
            // It was planned for another spec, so its demand is gone: a conflict, found next.
            return Ok(());
        } else if claim.priority() > spec.priority() {
            format!("a claim cannot raise the job's priority of {}", spec.priority())
        } else if !claim.gpus.is_empty() && (claim.gpus.len() != devices || distinct() != devices) {
            format!("the task needs {devices} different GPU devices")
        } else {
            return Ok(());
        };
        Err(refusal(Why::Malformed, problem))
    }

    fn check_task(&self, cell: &Cell, task: TaskId, claim: &Claim) -> Result<Wanted, Refusal> {
        let ended = cell.setback(task).map_or(0, |setback| setback.last.number);
        let mut original = None;
        if claim.backup {
            let mut live = cell
                .live_attempts(task)
                .filter(|_| claim.spec_version == self.fit.spec().version());
            let alone =
                live.next().filter(|attempt| attempt.id.number > ended && live.next().is_none());
            let message = || format!("task {} has no attempt that could get a backup", task.index);
            original = Some(alone.ok_or_else(|| refusal(Why::NotInDemand, message()))?);
        } else if !cell.ranges.contains(Set::of(task, Kind::Demand(claim.spec_version)), task.index)
        {
            let message = format!(
                "task {} is not in demand at spec version {}",
                task.index, claim.spec_version
            );
            return Err(refusal(Why::NotInDemand, message));
        }
        let priority = claim.priority.unwrap_or(self.fit.spec().priority());
        if cell.job(task.job).is_none_or(|job| job.headroom(priority) == 0) {
            return Err(refusal(
                Why::Parallelism,
                "the job is held or fenced, or already runs as many tasks at once as it may".into(),
            ));
        }
        // A service's task can be in demand beside its outgoing attempt.
        let outgoing = || cell.live_attempts(task).next().filter(|attempt| attempt.outgoing);
        let beside = original.or_else(|| (!self.fit.spec().is_finite()).then(outgoing)?);
        let number = beside.map_or(0, |attempt| attempt.id.number).max(ended).saturating_add(1);
        Ok(Wanted { id: task.attempt(number), priority, rival: original.map(Attempt::node) })
    }

    /// A victim that has gone is no fault: its room is simply free.
    fn check_victims(&self, cell: &Cell, claim: &Claim, priority: u32) -> Result<(), Refusal> {
        let spec = self.fit.spec();
        for victim in claim.victims.iter().filter_map(|&id| cell.attempt(id.into())) {
            if victim.node.0 != claim.node_id {
                return Err(refusal(
                    Why::Malformed,
                    format!("the victim {} is on another node", victim.id),
                ));
            }
            let own_gang = spec.is_gang() && victim.id.task.job == spec.job();
            if own_gang || !priority::may_evict(priority, victim.priority) {
                let message = format!(
                    "priority {priority} may not evict {}, of priority {}",
                    victim.id, victim.priority
                );
                return Err(refusal(Why::ForbiddenVictim, message));
            }
        }
        Ok(())
    }

    fn try_node(
        &mut self,
        edit: &mut Edit,
        wanted: &Wanted,
        node: NodeId,
        gpus: &[u32],
        victims: &[omega_proto::v1::AttemptId],
    ) -> Result<Placed, Refusal> {
        self.check_race(edit, node)?;
        let (devices, evicted) = match judge(&self.fit, edit.cell, wanted, node, gpus) {
            Ok(devices) => (devices, 0),
            Err(refusal) if victims.is_empty() => return Err(refusal),
            Err(mut refusal) => edit.all_or_nothing(|edit| {
                let spec = self.fit.spec().clone();
                let mut evicted = 0;
                for &victim in victims {
                    // A job's name is not for other namespaces to see.
                    let neighbour = edit
                        .cell
                        .attempt(victim.into())
                        .is_some_and(|it| it.spec.namespace() == spec.namespace());
                    let whom = if neighbour { spec.name() } else { "a job in another namespace" };
                    let message = format!("evicted for {whom}, of priority {}", wanted.priority);
                    match edit.stop(victim.into(), EndCause::Evicted, message) {
                        0 => continue,
                        stopped => evicted += stopped,
                    }
                    let fit = Fit::for_spec(edit.cell, spec.clone(), edit.now_ms);
                    match judge(&fit, edit.cell, wanted, node, gpus) {
                        Ok(devices) => {
                            self.fit = fit;
                            return Ok((devices, evicted));
                        }
                        Err(still) => refusal = still,
                    }
                }
                Err(refusal)
            })?,
        };
        self.place(edit, wanted, node, devices);
        Ok(Placed { attempt: wanted.id, node, evicted })
    }

    fn check_race(&self, edit: &Edit, node: NodeId) -> Result<(), Refusal> {
        let what = match (self.mode, edit.stamps_before(node)) {
            (ConflictMode::Node, Some(stamps)) if stamps.placed > self.snapshot => {
                "a task was placed on the node"
            }
            (ConflictMode::Strict, Some(stamps)) if stamps.changed > self.snapshot => {
                "the node changed"
            }
            _ => return Ok(()),
        };
        Err(refusal(Why::NodeChanged, format!("{what} after revision {}", self.snapshot)))
    }

    fn place(&mut self, edit: &mut Edit, wanted: &Wanted, node: NodeId, devices: Devices) {
        let (spec, task) = (self.fit.spec().clone(), wanted.id.task);
        edit.take_tasks(Set::of(task, Kind::Demand(spec.version())), task.index..task.index + 1);
        edit.stamp(node, Some(&spec.scheduler));
        edit.release(task.job);
        edit.put_attempt(Attempt {
            id: wanted.id,
            spec,
            node,
            priority: wanted.priority,
            phase: Phase::Placed,
            devices: devices.shared(),
            placed_revision: edit.revision,
            placed_at_ms: edit.now_ms,
            started_at_ms: 0,
            ending: None,
            condition: None,
            outgoing: false,
        });
        if let Some(node) = edit.cell.node(node) {
            self.fit.note_placed(node);
        }
    }
}

fn judge(
    fit: &Fit,
    cell: &Cell,
    wanted: &Wanted,
    node: NodeId,
    gpus: &[u32],
) -> Result<Devices, Refusal> {
    if let Some(resource) = Fit::over_quota(cell, fit.spec(), wanted.priority, 1) {
        return Err(quota_refusal(fit.spec().namespace(), resource));
    }
    let node = cell
        .node(node)
        .ok_or_else(|| refusal(Why::NodeGone, format!("node {node} has been deleted")))?;
    let apart = if wanted.rival == Some(node.id()) {
        Err(Misfit::new(Rule::Avoid, "the attempt that it backs up"))
    } else {
        Ok(())
    };
    apart
        .and_then(|()| fit.check_at(cell, node, wanted.priority))
        .and_then(|()| fit.pick_devices(cell, node, wanted.id, gpus))
        .map_err(|misfit| misfit_refusal(node, misfit))
}

pub(super) fn quota_refusal(namespace: &str, resource: &str) -> Refusal {
    let message = format!("the quota of {namespace} has too little {resource} left");
    Refusal { subject: resource.into(), ..refusal(Why::Quota, message) }
}

pub(super) fn misfit_refusal(node: &Node, misfit: Misfit) -> Refusal {
    let message = format!("{}: {misfit}", node.name());
    Refusal {
        misfit: misfit.rule.into(),
        subject: misfit.subject.into(),
        ..refusal(Why::Misfit, message)
    }
}
