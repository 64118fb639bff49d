//! What must be true of a commit and cannot be seen in the state that it leaves.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{Attempt, Fit, Node, Spec};

use crate::world::*;

/// A claim that the store says it accepted.
struct Accepted<'a> {
    transaction: &'a Transaction,
    claim: &'a Claim,
    spec: &'a Spec,
    node: &'a Node,
}

pub(super) fn check(
    before: &Cell,
    after: &Cell,
    request: &CommitRequest,
    response: &CommitResponse,
    reached: &mut BTreeSet<String>,
) {
    let mut accepted = Vec::new();
    for (transaction, result) in request.transactions.iter().zip(&response.results) {
        accepted.extend(accepted_claims(before, transaction, result));
        note(before, transaction, result, reached);
    }
    let all = after.jobs().flat_map(|job| after.attempts_of(job.id()));
    let made = all.filter(|attempt| attempt.placed_revision() == after.revision());
    let mut told = Vec::from_iter(
        accepted
            .iter()
            .map(|it| (it.spec.job().task(it.claim.stage, it.claim.index), it.node.id())),
    );
    told.sort();
    assert_eq!(Vec::from_iter(made.map(|it| (it.id().task, it.node()))), told);

    accepted.iter().for_each(|claim| check_race(before, claim));
    let (kept, gone): (Vec<_>, Vec<_>) =
        live(before).partition(|it| after.attempt(it.id()).unwrap().is_live());
    gone.iter().for_each(|victim| check_eviction(victim, &accepted));

    // Otherwise the result does not tell which claims came before an eviction.
    if accepted.len() == 1 || response.results.iter().all(|result| result.evicted == 0) {
        let site = |it: &&Attempt| (it.id().task.job, before.node(it.node()).unwrap());
        let mut placed = Vec::from_iter(kept.iter().map(site));
        let mut staying = Vec::from_iter(kept.iter().filter(|it| !it.is_outgoing()).map(site));
        for claim in &accepted {
            check_near(before, &placed, claim, reached);
            check_spread(before, &staying, claim, reached);
            placed.push((claim.spec.job(), claim.node));
            staying.push((claim.spec.job(), claim.node));
        }
    }
}

fn accepted_claims<'a>(
    cell: &'a Cell,
    transaction: &'a Transaction,
    result: &TransactionResult,
) -> Vec<Accepted<'a>> {
    if result.accepted == 0 {
        assert!(transaction.claims.is_empty() || !result.refusals.is_empty());
        assert!(result.evicted == 0 && result.rescues.is_empty());
        return Vec::new();
    }
    let spec = cell.job(JobId(transaction.job_id)).unwrap().spec();
    let atomic = spec.is_gang() || transaction.commit_mode() == CommitMode::Atomic;
    assert!(!atomic || result.refusals.is_empty(), "an atomic commit was partly accepted");
    let refused = result.refusals.iter().filter(|refusal| refusal.claim.is_some()).count();
    assert_eq!(result.accepted as usize + refused, transaction.claims.len());
    let claims = (0..).zip(&transaction.claims);
    let passed = claims.filter(|&(at, _)| result.refusals.iter().all(|it| it.claim != Some(at)));
    let accept = |(at, claim): (u32, &'a Claim)| {
        let rescue = result.rescues.iter().find(|rescue| rescue.claim == at);
        let node = cell.node(NodeId(rescue.map_or(claim.node_id, |it| it.node_id))).unwrap();
        Accepted { transaction, claim, spec, node }
    };
    passed.map(accept).collect()
}

fn note(
    cell: &Cell,
    transaction: &Transaction,
    result: &TransactionResult,
    reached: &mut BTreeSet<String>,
) {
    for refusal in &result.refusals {
        reached.extend([format!("{:?}", refusal.reason()), format!("{:?}", refusal.misfit())]);
    }
    let gang = cell.job(JobId(transaction.job_id)).is_some_and(|job| job.spec().is_gang());
    let first_passed = result.refusals.first().is_some_and(|refusal| refusal.claim() > 0);
    let happened = [
        ("reserved", transaction.reserve.is_some() && result.refusals.is_empty()),
        ("rescue", !result.rescues.is_empty()),
        ("eviction", result.evicted > 0),
        ("winner", result.refusals.iter().any(|refusal| !refusal.winner.is_empty())),
        ("atomic-undone", result.accepted == 0 && first_passed),
        ("gang-placed", result.accepted > 0 && gang),
    ];
    reached.extend(happened.into_iter().filter(|it| it.1).map(|it| it.0.into()));
}

fn check_race(before: &Cell, &Accepted { transaction, node, .. }: &Accepted) {
    let (mode, snapshot) = (transaction.conflict_mode(), transaction.snapshot_revision);
    let placed_since = before.attempts_on(node.id()).any(|it| it.placed_revision() > snapshot);
    assert!(mode < ConflictMode::Node || !placed_since, "a rival's placement went unnoticed");
    assert!(mode < ConflictMode::Strict || node.epoch() <= snapshot, "a change went unnoticed");
}

/// The victim, or one of its gang, was named by an accepted claim that outranks it.
fn check_eviction(victim: &Attempt, accepted: &[Accepted]) {
    let names = |id: &omega_proto::v1::AttemptId| match victim.spec().is_gang() {
        true => id.job_id == victim.id().task.job.0,
        false => AttemptId::from(*id) == victim.id(),
    };
    let outranks = |priority: u32| match victim.priority() {
        ..200 => priority > victim.priority(),
        _ => priority / 100 > victim.priority() / 100,
    };
    let justified = accepted.iter().any(|it| {
        it.claim.victims.iter().any(names)
            && outranks(it.claim.priority.unwrap_or(it.spec.priority()))
    });
    assert!(justified, "{} was evicted for nothing", victim.id());
}

fn domain<'a>(node: &'a Node, label: &str) -> Option<&'a str> {
    if label.is_empty() { Some(node.name()) } else { node.labels().get(label).map(String::as_str) }
}

fn check_near(
    cell: &Cell,
    placed: &[(JobId, &Node)],
    &Accepted { spec, node, .. }: &Accepted,
    reached: &mut BTreeSet<String>,
) {
    for rule in spec.placement().near.iter().filter(|rule| !rule.soft) {
        let other = cell.job_named(spec.namespace(), &rule.job).unwrap().id();
        let theirs = placed.iter().filter(|it| it.0 == other);
        let domains = Vec::from_iter(theirs.filter_map(|it| domain(it.1, &rule.label)));
        let ours = domain(node, &rule.label).unwrap();
        if other != spec.job() || !domains.is_empty() {
            assert!(domains.contains(&ours), "{} is not near {}", spec.name(), rule.job);
            reached.insert("near-held".into());
        }
    }
}

fn check_spread(
    cell: &Cell,
    placed: &[(JobId, &Node)],
    &Accepted { spec, node, .. }: &Accepted,
    reached: &mut BTreeSet<String>,
) {
    let rules = || spec.placement().spread.iter().filter(|rule| !rule.soft);
    let eligible = |node: &&Node| {
        Fit::check_empty(spec, node).is_ok()
            && (node.cordon().is_none() || spec.is_system())
            && rules().all(|it| domain(node, &it.label).is_some())
    };
    for Spread { label, max_skew, .. } in rules() {
        let count = |node| {
            let here = domain(node, label);
            (
                here,
                placed
                    .iter()
                    .filter(|it| it.0 == spec.job() && domain(it.1, label) == here)
                    .count(),
            )
        };
        let counts: BTreeMap<_, _> = cell.nodes().filter(eligible).map(count).collect();
        let skew = counts[&domain(node, label)] + 1 - counts.values().min().unwrap();
        assert!(skew <= *max_skew as usize, "{} is spread {counts:?}", spec.name());
        reached.insert("spread-held".into());
    }
}
