//! Short ways to write what schedulers, agents and controllers send, and to read a verdict.

use super::*;

/// A claim of one task on one node.
pub(crate) fn on(index: u32, node_id: u32) -> Claim {
    Claim { index, node_id, ..Default::default() }
}

pub(crate) trait ClaimOptions {
    fn or(self, alternates: &[u32]) -> Self;
    fn evicting(self, victims: &[AttemptId]) -> Self;
    fn lowered_to(self, priority: u32) -> Self;
}

impl ClaimOptions for Claim {
    fn or(self, alternates: &[u32]) -> Self {
        Self { alternates: alternates.into(), ..self }
    }

    fn evicting(self, victims: &[AttemptId]) -> Self {
        Self { victims: victims.iter().map(|&id| id.into()).collect(), ..self }
    }

    fn lowered_to(self, priority: u32) -> Self {
        Self { priority: Some(priority), ..self }
    }
}

/// Claims that name no spec version get the job's current one.
pub(crate) fn transaction(snapshot: &Cell, job: &Job, mut claims: Vec<Claim>) -> Transaction {
    for claim in claims.iter_mut().filter(|claim| claim.spec_version == 0) {
        claim.spec_version = job.spec().version();
    }
    let (job_id, snapshot_revision) = (job.id().0, snapshot.revision());
    Transaction { job_id, snapshot_revision, claims, ..Default::default() }
}

pub(crate) fn commit(
    session: &SchedulerSession,
    sequence: u64,
    transactions: Vec<Transaction>,
) -> Action {
    Action::Commit(CommitRequest { session: Some(session.clone()), sequence, transactions })
}

/// A transaction's result on one line.
pub(crate) fn verdict(result: &TransactionResult) -> String {
    let mut parts = vec![format!("accepted {}", result.accepted)];
    parts.extend((result.evicted > 0).then(|| format!("evicted {}", result.evicted)));
    let rescue = |it: &Rescue| format!("claim {} rescued on n{}", it.claim, it.node_id);
    parts.extend(result.rescues.iter().map(rescue).chain(result.refusals.iter().map(show_refusal)));
    parts.join("; ")
}

fn show_refusal(refusal: &Refusal) -> String {
    let what = match refusal.claim {
        Some(claim) => format!("claim {claim} on n{}", refusal.node_id),
        None => "all".into(),
    };
    let class = if refusal.invalid { "invalid" } else { "conflict" };
    let mut text = format!("{what}: {class} {:?}", refusal.reason());
    if refusal.misfit() != Misfit::Unspecified {
        text += &format!(" {:?}({})", refusal.misfit(), refusal.subject);
    } else if !refusal.subject.is_empty() {
        text += &format!("({})", refusal.subject);
    }
    if !refusal.winner.is_empty() {
        text += &format!(", won by {}", refusal.winner);
    }
    if refusal.snapshot_age_revisions > 0 {
        text += &format!(", age {}", refusal.snapshot_age_revisions);
    }
    text
}

pub(crate) fn registration(node: NodeSpec) -> Action {
    let key_hash = node.name.clone().into_bytes().into();
    Action::RegisterNode(internal::RegisterNode { node: Some(node), key_hash })
}

/// Reports from a node's current session.
pub(crate) fn reports(cell: &Cell, node: NodeId, reports: Vec<AttemptReport>) -> Action {
    let session = NodeSession {
        incarnation: cell.info().incarnation.clone(),
        node_id: node.0,
        epoch: cell.node(node).map_or(0, Node::epoch),
        ..Default::default()
    };
    Action::Report(ReportRequest { session: Some(session), reports, leaving: false })
}

pub(crate) fn reached(id: AttemptId, phase: Phase) -> AttemptReport {
    AttemptReport { attempt: Some(id.into()), phase: phase.into(), ..Default::default() }
}

pub(crate) fn exited(id: AttemptId, code: i32) -> AttemptReport {
    let ending =
        Ending { cause: EndCause::Exited.into(), exit_code: Some(code), ..Default::default() };
    AttemptReport { ending: Some(ending), ..reached(id, Phase::Ended) }
}

pub(crate) fn control(operations: impl IntoIterator<Item = Op>) -> Action {
    let operations = operations.into_iter().map(|kind| internal::Operation { kind: Some(kind) });
    Action::Control(internal::Control { operations: operations.collect() })
}

pub(crate) fn open(job: &Job, stage: u32, tasks: u32) -> Op {
    let (job_id, spec_version) = (job.id().0, job.spec().version());
    Op::SetStage(internal::SetStage { job_id, spec_version, stage, tasks })
}

pub(crate) fn stop(job: &Job, attempt: AttemptId, cause: EndCause) -> Op {
    let (attempt, spec_version) = (Some(attempt.into()), job.spec().version());
    Op::Stop(internal::Stop { attempt, cause: cause.into(), spec_version })
}

pub(crate) fn end(job: &Job, state: State) -> Op {
    let (job_id, spec_version) = (job.id().0, job.spec().version());
    Op::EndJob(internal::EndJob { job_id, spec_version, state: state.into(), reason: "so".into() })
}

pub(crate) fn resume(incarnation: &str) -> Action {
    Action::Resume(internal::Resume { incarnation: incarnation.into(), node_lease_ms: 12_000 })
}

pub(crate) fn scale(job: JobId, tasks: u32) -> Action {
    Action::ScaleJob(ScaleJobRequest { job: Some(by_id(job)), tasks, ..Default::default() })
}

pub(crate) fn restart(job: JobId) -> Action {
    Action::RestartJob(RestartJobRequest { job: Some(by_id(job)), ..Default::default() })
}

pub(crate) fn rollback(job: JobId, spec_version: u32) -> Action {
    Action::RollbackJob(RollbackJobRequest {
        job: Some(by_id(job)),
        spec_version,
        ..Default::default()
    })
}

pub(crate) fn applying(documents: impl IntoIterator<Item = Document>) -> Action {
    Action::Apply(ApplyRequest { documents: documents.into_iter().collect(), ..Default::default() })
}

pub(crate) fn delete_secret(name: &str) -> Action {
    let config =
        ConfigRef { kind: ConfigKind::Secret.into(), name: name.into(), ..Default::default() };
    Action::DeleteConfig(DeleteConfigRequest { config: Some(config), ..Default::default() })
}

pub(crate) fn condition(
    id: AttemptId,
    phase: Phase,
    sequence: u32,
    unready: bool,
) -> AttemptReport {
    let condition = Some(Condition { sequence, unready, message: "so".into() });
    AttemptReport { condition, ..reached(id, phase) }
}
