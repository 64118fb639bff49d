//! What `omega bench conflicts` measured, under the simulator's names.

use std::{collections::BTreeMap, time::Duration};

use omega_proto::v1::{self, GetConflictsResponse};
use omega_views::conflicts::conflict_fraction;
use serde::Serialize;

use super::{Settings, racer::Decisions};

/// What came of a race.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Over all schedulers.
    #[serde(flatten)]
    pub total: Metrics,
    /// The tasks that were placed, over the time that the race took.
    pub placements_per_s: f64,
    /// The nodes that held more than they have, at any revision.
    pub overcommitted_nodes: usize,
    /// How many revisions that check saw.
    pub revisions_checked: u64,
    /// How the cell fared.
    #[serde(flatten)]
    pub cell: CellMetrics,
    /// By scheduler name.
    pub schedulers: BTreeMap<String, Metrics>,
    /// The store's account of who lost to whom.
    #[serde(skip)]
    pub conflicts: GetConflictsResponse,
    pub(super) settings: Settings,
}

/// How the cell fared. Shares are means over time.
#[derive(Debug, Default, Serialize)]
pub struct CellMetrics {
    /// The time that the race took.
    pub horizon_s: f64,
    /// As the simulator defines it.
    pub packing: f64,
    /// The share of all CPUs that is allocated.
    pub cpu_allocated: f64,
    /// The share of all memory that is allocated.
    pub memory_allocated: f64,
    /// How often a node was lost.
    pub node_failures: u64,
}

/// How the jobs of one scheduler, or of all, fared. What cannot be known is `None`.
#[derive(Debug, Serialize)]
pub struct Metrics {
    /// Failed transactions ÷ successful ones.
    pub conflict_fraction: f64,
    /// Time in finished decisions that made a transaction ÷ horizon, as a mean over schedulers.
    pub busyness: Option<f64>,
    /// From submission to the start of the first decision. An external scheduler does not tell.
    pub wait_first_s: Option<f64>,
    /// From submission until no task waits, over the jobs that got there.
    pub wait_placed_s: Option<f64>,
    /// Jobs that were submitted.
    pub jobs_submitted: u64,
    /// Jobs that still had tasks to place at the end.
    pub jobs_waiting: u64,
    /// Jobs that were cancelled for waiting too long.
    pub jobs_abandoned: u64,
    /// Claims that were accepted.
    pub tasks_placed: u64,
    /// Transactions, failed ones included.
    pub transactions: u64,
    /// Transactions with a refused claim.
    pub failed_transactions: u64,
    /// Of those, the ones with a claim that no state could make valid.
    pub invalid_transactions: u64,
    /// Claims that were made.
    pub claims: u64,
    /// Claims that were not accepted.
    pub refusals: u64,
    /// Claims that were accepted on an alternate node.
    pub rescues: u64,
}

/// All that is known of one scheduler at the end.
pub(super) struct Account {
    /// The cell's own totals, which miss nothing.
    pub(super) totals: v1::Scheduler,
    /// From the store's record of conflicts, which a long race can outgrow.
    pub(super) recent: v1::SchedulerTally,
    /// For a racer.
    pub(super) decisions: Option<Decisions>,
    pub(super) submitted: u64,
    pub(super) waiting: u64,
    pub(super) abandoned: u64,
}

impl Account {
    fn busyness(&self, horizon: Duration) -> Option<f64> {
        let timed = self.decisions.as_ref().map(|it| it.busy.div_duration_f64(horizon));
        let told = self.recent.activity.and_then(|it| ratio(it.busy_us, it.elapsed_us));
        Some(timed.or(told)?.min(1.0))
    }
}

impl Metrics {
    pub(super) fn of(accounts: &[Account], horizon: Duration) -> Self {
        let sum = |count: fn(&Account) -> u64| accounts.iter().map(count).sum::<u64>();
        let failed = sum(|it| it.totals.conflicts + it.totals.invalid);
        let (commits, placed) = (sum(|it| it.totals.commits), sum(|it| it.totals.claims_accepted));
        let refusals = sum(|it| it.totals.claims_refused);
        let busy: Vec<_> = accounts.iter().filter_map(|it| it.busyness(horizon)).collect();
        let decisions = || accounts.iter().filter_map(|it| it.decisions.as_ref());
        let decided = decisions().map(|it| it.jobs.len() as u64).sum::<u64>();
        Self {
            conflict_fraction: conflict_fraction(failed, commits),
            busyness: (!busy.is_empty()).then(|| busy.iter().sum::<f64>() / busy.len() as f64),
            wait_first_s: ratio(decisions().map(|it| it.wait_first_ms).sum(), 1000 * decided),
            wait_placed_s: ratio(
                sum(|it| it.recent.wait_ms),
                1000 * sum(|it| it.recent.jobs_placed),
            ),
            jobs_submitted: sum(|it| it.submitted),
            jobs_waiting: sum(|it| it.waiting),
            jobs_abandoned: sum(|it| it.abandoned),
            tasks_placed: placed,
            transactions: commits + failed,
            failed_transactions: failed,
            invalid_transactions: sum(|it| it.totals.invalid),
            claims: placed + refusals,
            refusals,
            rescues: sum(|it| it.totals.rescues),
        }
    }
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
