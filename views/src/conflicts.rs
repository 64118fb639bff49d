//! What came of the races between schedulers.

use std::fmt;

use omega_proto::v1::{
    Conflict, ConflictCause, ConflictPeriod, ContestedNode, GetConflictsResponse, Misfit,
    Quantiles, RefusalReason, Rivalry, SchedulerTally,
};
use serde_json::{Map, Value, json};

use super::given;
use crate::form::{Json, Row, fields, section, span, table, timestamp, word};

/// Rows of each ranking that the text shows. JSON has them all.
const RANKED: usize = 10;
const NOBODY: &str = "(nobody)";

pub struct Summary {
    pub record: GetConflictsResponse,
    /// As the cell is now. Nothing, if it is empty.
    pub packing: Option<f64>,
}

/// Who lost to whom, where, over what, and from how stale a snapshot.
pub struct Losses<'a>(pub &'a GetConflictsResponse);

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (record, all) = (&self.record, total(&self.record.schedulers));
        let length = span(record.ended_at_ms.saturating_sub(record.started_at_ms));
        let (failed, transactions) = (failed(&all), all.commits + failed(&all));
        let overview = fields([
            ("Window", format!("the last {length}, from {}", timestamp(record.started_at_ms))),
            ("Transactions", format!("{transactions}, of which {failed} failed")),
            ("Conflict fraction", format!("{:.3}", fraction(&all))),
            ("Packing now", percent(self.packing)),
        ]);
        write!(f, "{overview}{}", section("Schedulers", &table(&record.schedulers)))?;
        write!(f, "{}", Losses(record))?;
        write!(f, "{}", section("Over time", &table(&record.periods)))?;
        write!(f, "{}", section("Latest", &table(&record.latest)))
    }
}

impl Json for Summary {
    fn json(&self) -> Value {
        merged([self.record.json(), json!({"packing": self.packing})])
    }
}

impl Json for GetConflictsResponse {
    fn json(&self) -> Value {
        let window = json!({
            "revision": self.revision,
            "started_at_ms": self.started_at_ms,
            "ended_at_ms": self.ended_at_ms,
        });
        let rest = json!({"periods": self.periods.json(), "latest": self.latest.json()});
        merged([window, tallies(&self.schedulers), Losses(self).json(), rest])
    }
}

impl fmt::Display for Losses<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (record, staleness) = (self.0, self.0.staleness.unwrap_or_default());
        let spell = |quantiles: Option<Quantiles>, unit: fn(u64) -> String| {
            let Some(Quantiles { p50, p99, max }) = quantiles else { return String::new() };
            format!("median {}, 99th percentile {}, most {}", unit(p50), unit(p99), unit(max))
        };
        let staleness = fields([
            ("Revisions", spell(staleness.revisions, |count| count.to_string())),
            ("Time", spell(staleness.ms, span)),
        ]);
        write!(f, "{}", section("Who lost to whom", &first_rows(&record.rivalries, 2 * RANKED)))?;
        write!(f, "{}", section("Over what", &first_rows(&record.causes, RANKED)))?;
        write!(
            f,
            "{}",
            section("Where most", &table(&record.nodes[..record.nodes.len().min(RANKED / 2)]))
        )?;
        write!(f, "{}", section("How far behind the losers' snapshots were", &staleness))
    }
}

impl Json for Losses<'_> {
    fn json(&self) -> Value {
        let staleness = self.0.staleness.unwrap_or_default();
        json!({
            "rivalries": self.0.rivalries.json(),
            "causes": self.0.causes.json(),
            "nodes": self.0.nodes.json(),
            "snapshot_age_revisions": staleness.revisions.json(),
            "snapshot_age_ms": staleness.ms.json(),
        })
    }
}

/// The keys of several objects, in one.
pub fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    let entries = objects.into_iter().filter_map(|object| object.as_object().cloned());
    entries.flatten().collect::<Map<_, _>>().into()
}

pub fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default()
}

pub fn seconds(seconds: Option<f64>) -> String {
    seconds.map(|seconds| span((1000.0 * seconds).round() as u64)).unwrap_or_default()
}

fn first_rows<T: Row>(rows: &[T], most: usize) -> String {
    match rows.split_at_checked(most) {
        Some((first, rest @ [_, ..])) => format!("{}\nand {} more", table(first), rest.len()),
        _ => table(rows),
    }
}

/// It has no busyness: that of a sum of schedulers would hide the one that is overloaded.
fn total(tallies: &[SchedulerTally]) -> SchedulerTally {
    let sum = |count: fn(&SchedulerTally) -> u64| tallies.iter().map(count).sum();
    SchedulerTally {
        commits: sum(|it| it.commits),
        conflicts: sum(|it| it.conflicts),
        invalid: sum(|it| it.invalid),
        claims_accepted: sum(|it| it.claims_accepted),
        claims_refused: sum(|it| it.claims_refused),
        rescues: sum(|it| it.rescues),
        jobs_placed: sum(|it| it.jobs_placed),
        wait_ms: sum(|it| it.wait_ms),
        ..Default::default()
    }
}

fn failed(tally: &SchedulerTally) -> u64 {
    tally.conflicts + tally.invalid
}

/// Failed transactions ÷ successful ones, or ÷ 1 if none succeeded.
pub fn conflict_fraction(failed: u64, succeeded: u64) -> f64 {
    failed as f64 / succeeded.max(1) as f64
}

fn fraction(tally: &SchedulerTally) -> f64 {
    conflict_fraction(failed(tally), tally.commits)
}

fn wait_s(tally: &SchedulerTally) -> Option<f64> {
    given(&tally.jobs_placed).map(|&jobs| tally.wait_ms as f64 / 1000.0 / jobs as f64)
}

fn busyness(tally: &SchedulerTally) -> Option<f64> {
    let activity = tally.activity.filter(|activity| activity.elapsed_us > 0)?;
    Some((activity.busy_us as f64 / activity.elapsed_us as f64).min(1.0))
}

fn metrics(tally: &SchedulerTally) -> Value {
    json!({
        "conflict_fraction": fraction(tally),
        "wait_placed_s": wait_s(tally),
        "tasks_placed": tally.claims_accepted,
        "transactions": tally.commits + failed(tally),
        "failed_transactions": failed(tally),
        "invalid_transactions": tally.invalid,
        "claims": tally.claims_accepted + tally.claims_refused,
        "refusals": tally.claims_refused,
        "rescues": tally.rescues,
    })
}

/// The metrics of all, and under `schedulers` those of each.
fn tallies(tallies: &[SchedulerTally]) -> Value {
    let each = tallies.iter().map(|tally| {
        (tally.scheduler.clone(), merged([json!({"busyness": busyness(tally)}), metrics(tally)]))
    });
    merged([metrics(&total(tallies)), json!({"schedulers": Map::from_iter(each)})])
}

impl Row for SchedulerTally {
    const HEADINGS: &[&str] = &[
        "NAME",
        "TRANSACTIONS",
        "FAILED",
        "FRACTION",
        "PLACED",
        "REFUSED",
        "RESCUES",
        "WAIT",
        "BUSY",
    ];

    fn cells(&self) -> Vec<String> {
        vec![
            self.scheduler.clone(),
            (self.commits + failed(self)).to_string(),
            failed(self).to_string(),
            format!("{:.3}", fraction(self)),
            self.claims_accepted.to_string(),
            self.claims_refused.to_string(),
            self.rescues.to_string(),
            seconds(wait_s(self)),
            percent(busyness(self)),
        ]
    }
}

impl Json for ConflictPeriod {
    fn json(&self) -> Value {
        let window = json!({"started_at_ms": self.started_at_ms, "ended_at_ms": self.ended_at_ms});
        merged([window, tallies(&self.schedulers)])
    }
}

impl Row for ConflictPeriod {
    const HEADINGS: &[&str] =
        &["FROM", "TRANSACTIONS", "FAILED", "FRACTION", "PLACED", "REFUSED", "RESCUES", "WAIT"];

    fn cells(&self) -> Vec<String> {
        let all =
            SchedulerTally { scheduler: timestamp(self.started_at_ms), ..total(&self.schedulers) };
        all.cells().into_iter().take(Self::HEADINGS.len()).collect()
    }
}

fn winner(name: &str) -> String {
    if name.is_empty() { NOBODY } else { name }.into()
}

impl Json for Rivalry {
    fn json(&self) -> Value {
        json!({"loser": self.loser, "winner": given(&self.winner), "refusals": self.refusals})
    }
}

impl Row for Rivalry {
    const HEADINGS: &[&str] = &["LOSER", "WINNER", "REFUSALS"];

    fn cells(&self) -> Vec<String> {
        let whose = if self.winner == self.loser { " (another instance)" } else { "" };
        vec![self.loser.clone(), winner(&self.winner) + whose, self.refusals.to_string()]
    }
}

impl Json for ContestedNode {
    fn json(&self) -> Value {
        json!({"node": given(&self.node), "node_id": self.node_id, "refusals": self.refusals})
    }
}

impl Row for ContestedNode {
    const HEADINGS: &[&str] = &["NODE", "REFUSALS"];

    fn cells(&self) -> Vec<String> {
        let deleted = || format!("(deleted, id {})", self.node_id);
        vec![given(&self.node).cloned().unwrap_or_else(deleted), self.refusals.to_string()]
    }
}

/// The fit rule's answer, where that was the reason.
fn cause(reason: RefusalReason, misfit: Misfit) -> String {
    if reason == RefusalReason::Misfit { word(misfit) } else { word(reason) }
}

impl Json for ConflictCause {
    fn json(&self) -> Value {
        json!({
            "cause": cause(self.reason(), self.misfit()),
            "resource": given(&self.resource),
            "refusals": self.refusals,
        })
    }
}

impl Row for ConflictCause {
    const HEADINGS: &[&str] = &["CAUSE", "RESOURCE", "REFUSALS"];

    fn cells(&self) -> Vec<String> {
        vec![cause(self.reason(), self.misfit()), self.resource.clone(), self.refusals.to_string()]
    }
}

impl Json for Quantiles {
    fn json(&self) -> Value {
        json!({"p50": self.p50, "p99": self.p99, "max": self.max})
    }
}

impl Json for Conflict {
    fn json(&self) -> Value {
        let (refusal, job) = (self.refusal.clone().unwrap_or_default(), self.job.as_ref());
        json!({
            "revision": self.revision,
            "occurred_at_ms": self.occurred_at_ms,
            "loser": self.loser,
            "winner": given(&refusal.winner),
            "job": job.map(|job| &job.name),
            "job_id": job.map(|job| job.id),
            "namespace": job.map(|job| &job.namespace),
            "node": given(&self.node),
            "cause": cause(refusal.reason(), refusal.misfit()),
            "subject": given(&refusal.subject),
            "message": given(&refusal.message),
            "snapshot_age_revisions": refusal.snapshot_age_revisions,
            "snapshot_age_ms": self.snapshot_age_ms,
        })
    }
}

impl Row for Conflict {
    const HEADINGS: &[&str] = &["TIME", "LOSER", "WINNER", "JOB", "NODE", "BEHIND", "WHY"];

    fn cells(&self) -> Vec<String> {
        let refusal = self.refusal.clone().unwrap_or_default();
        let why = match refusal.message.as_str() {
            "" => format!("{} {}", cause(refusal.reason(), refusal.misfit()), refusal.subject),
            message => message.strip_prefix(&format!("{}: ", self.node)).unwrap_or(message).into(),
        };
        vec![
            timestamp(self.occurred_at_ms),
            self.loser.clone(),
            winner(&refusal.winner),
            self.job
                .as_ref()
                .map(|job| format!("{}/{}", job.namespace, job.name))
                .unwrap_or_default(),
            self.node.clone(),
            format!("{} rev, {}", refusal.snapshot_age_revisions, span(self.snapshot_age_ms)),
            why,
        ]
    }
}
