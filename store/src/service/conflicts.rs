//! Sums up a member's record of conflicts for one caller.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use omega_cell::{Cell, NodeId};
use omega_proto::v1::*;
use prost::Message;

use crate::{
    access::Caller,
    core::{
        View,
        conflicts::{Loss, Slice, add_activity},
    },
    limits::{MAX_PAGE_ITEMS, MAX_PERIOD_TALLIES, MAX_RANKED},
};

pub(super) fn report(
    view: &View,
    caller: &Caller,
    request: &GetConflictsRequest,
    now_ms: u64,
) -> Result<GetConflictsResponse, Error> {
    let (cell, only) = (&view.state.cell, request.scheduler.as_str());
    check_scheduler(cell, only)?;
    let to_ms = now_ms.max(cell.time_ms());
    let asked_ms = if request.within_ms == 0 { 0 } else { to_ms.saturating_sub(request.within_ms) };
    let (from_ms, slices) = view.conflicts.since(asked_ms);
    let to_ms = slices.last().map_or(to_ms, |last| last.to_ms.max(to_ms));

    let losses = slices.iter().flat_map(|slice| &slice.losses);
    let losses = losses.filter(|loss| is_chosen(&loss.loser, only));
    let latest = losses.clone().rev().flat_map(|loss| {
        refusals(loss).into_iter().rev().map(|refusal| show(cell, caller, loss, refusal))
    });
    let mut latest: Vec<_> = latest.take(MAX_PAGE_ITEMS.min(request.latest as usize)).collect();
    latest.reverse();

    let running = cell.schedulers().filter(|it| !it.instances.is_empty());
    Ok(GetConflictsResponse {
        revision: cell.revision(),
        started_at_ms: from_ms,
        ended_at_ms: to_ms,
        schedulers: sum(&slices, only, running.map(|scheduler| scheduler.name.as_str())),
        latest,
        periods: periods(&slices, only, from_ms..to_ms, request.periods),
        ..rank(cell, losses)
    })
}

fn check_scheduler(cell: &Cell, name: &str) -> Result<(), Error> {
    if name.is_empty() || cell.scheduler(name).is_some() {
        return Ok(());
    }
    let message = format!("there is no scheduler {name:?}; `omega get schedulers` lists them");
    Err(Error::new(Reason::NotFound, message))
}

fn is_chosen(scheduler: &str, only: &str) -> bool {
    only.is_empty() || scheduler == only
}

fn refusals(loss: &Loss) -> Vec<Refusal> {
    TransactionResult::decode(&loss.result[..]).unwrap_or_default().refusals
}

/// Other subjects name a job, or quote its spec.
fn resource(refusal: &Refusal) -> &str {
    let is_resource = refusal.reason() == RefusalReason::Quota
        || matches!(refusal.misfit(), Misfit::Full | Misfit::TooSmall);
    if is_resource { &refusal.subject } else { "" }
}

fn node_name(cell: &Cell, id: u32) -> String {
    cell.node(NodeId(id)).map(|node| node.name().into()).unwrap_or_default()
}

fn show(cell: &Cell, caller: &Caller, loss: &Loss, mut refusal: Refusal) -> Conflict {
    let job = loss.job.clone().filter(|job| caller.sees(&job.namespace));
    if job.is_none() {
        (refusal.subject, refusal.message) = (resource(&refusal).into(), String::new());
    }
    Conflict {
        revision: loss.revision,
        occurred_at_ms: loss.time_ms,
        loser: loss.loser.clone(),
        job,
        node: node_name(cell, refusal.node_id),
        refusal: Some(refusal),
        snapshot_age_ms: loss.snapshot_age_ms,
    }
}

/// Fills in who lost to whom, where, over what, and from how stale a snapshot.
fn rank<'a>(cell: &Cell, losses: impl Iterator<Item = &'a Loss>) -> GetConflictsResponse {
    let (mut pairs, mut nodes, mut causes) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let (mut revisions, mut ms) = (Vec::new(), Vec::new());
    for loss in losses {
        let refusals = refusals(loss);
        revisions.extend(refusals.first().map(|refusal| refusal.snapshot_age_revisions));
        ms.push(loss.snapshot_age_ms);
        for refusal in refusals {
            let cause = (refusal.reason, refusal.misfit, resource(&refusal).to_owned());
            *causes.entry(cause).or_default() += 1;
            *nodes.entry(refusal.node_id).or_default() += 1;
            *pairs.entry((loss.loser.as_str(), refusal.winner)).or_default() += 1;
        }
    }
    nodes.remove(&0);
    GetConflictsResponse {
        rivalries: commonest(pairs, MAX_PAGE_ITEMS, |(loser, winner), refusals| Rivalry {
            loser: loser.into(),
            winner,
            refusals,
        }),
        nodes: commonest(nodes, MAX_RANKED, |node_id, refusals| ContestedNode {
            node_id,
            node: node_name(cell, node_id),
            refusals,
        }),
        causes: commonest(causes, MAX_RANKED, |(reason, misfit, resource), refusals| {
            ConflictCause { reason, misfit, resource, refusals }
        }),
        staleness: quantiles(ms)
            .map(|ms| Staleness { revisions: quantiles(revisions), ms: Some(ms) }),
        ..Default::default()
    }
}

fn commonest<K, T>(counts: BTreeMap<K, u64>, most: usize, show: impl Fn(K, u64) -> T) -> Vec<T> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter().take(most).map(|(key, count)| show(key, count)).collect()
}

fn quantiles(mut values: Vec<u64>) -> Option<Quantiles> {
    values.sort_unstable();
    let (&max, at) = (values.last()?, |percent| values[values.len() * percent / 100]);
    Some(Quantiles { p50: at(50), p99: at(99), max })
}

/// The schedulers in `also` get a tally even if they did nothing.
fn sum<'a>(
    slices: &'a [Arc<Slice>],
    only: &str,
    also: impl IntoIterator<Item = &'a str>,
) -> Vec<SchedulerTally> {
    let mut sums: BTreeMap<_, _> = also.into_iter().map(|it| (it, Default::default())).collect();
    for tally in slices.iter().flat_map(|slice| &slice.tallies) {
        let sum: &mut SchedulerTally = sums.entry(tally.scheduler.as_str()).or_default();
        sum.commits += tally.commits;
        sum.conflicts += tally.conflicts;
        sum.invalid += tally.invalid;
        sum.claims_accepted += tally.claims_accepted;
        sum.claims_refused += tally.claims_refused;
        sum.rescues += tally.rescues;
        sum.jobs_placed += tally.jobs_placed;
        sum.wait_ms += tally.wait_ms;
        tally.activity.into_iter().for_each(|activity| add_activity(sum, activity));
    }
    let chosen = sums.into_iter().filter(|(name, _)| is_chosen(name, only));
    chosen.map(|(name, sum)| SchedulerTally { scheduler: name.into(), ..sum }).collect()
}

fn periods(
    slices: &[Arc<Slice>],
    only: &str,
    window: std::ops::Range<u64>,
    count: u32,
) -> Vec<ConflictPeriod> {
    if count == 0 {
        return Vec::new();
    }
    let count = u64::from(count).min(MAX_PAGE_ITEMS as u64);
    let length_ms = window.end.saturating_sub(window.start) / count + 1;
    let number = |slice: &Slice| slice.from_ms.saturating_sub(window.start) / length_ms;
    let (mut periods, mut tallies) = (Vec::new(), 0);
    for slices in slices.chunk_by(|a, b| number(a) == number(b)).rev() {
        let (from_ms, schedulers) =
            (window.start + number(&slices[0]) * length_ms, sum(slices, only, []));
        tallies += schedulers.len();
        if tallies > MAX_PERIOD_TALLIES {
            break;
        }
        periods.push(ConflictPeriod {
            started_at_ms: from_ms,
            ended_at_ms: from_ms + length_ms,
            schedulers,
        });
    }
    periods.reverse();
    periods
}
