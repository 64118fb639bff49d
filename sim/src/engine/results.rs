//! Counts what schedulers do, and sums a run up.

use omega_proto::v1::TransactionResult;

use super::{Engine, desks::Team};
use crate::{CellMetrics, Metrics, Outcome, Run, WorkloadMetrics, workload::SECOND};

/// Jobs shorter than this count as this long, or they would make up all of the mean slowdown.
const SLOWDOWN_BOUND_US: u64 = 10 * SECOND;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) submitted: usize,
    pub(super) abandoned: usize,
    pub(super) wait_first: Mean,
    waiting: usize,
    transactions: usize,
    failed: usize,
    claims: usize,
    accepted: usize,
    rescues: usize,
    evictions: usize,
}

impl Tally {
    /// A transaction with no claims only reserves, and is not counted.
    pub(super) fn count(&mut self, claims: usize, result: &TransactionResult) {
        self.transactions += usize::from(claims > 0);
        self.failed += usize::from((result.accepted as usize) < claims);
        self.claims += claims;
        self.accepted += result.accepted as usize;
        self.rescues += result.rescues.len();
        self.evictions += result.evicted as usize;
    }
}

#[derive(Default)]
pub(super) struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    fn of(values: impl Iterator<Item = f64>) -> f64 {
        values.fold(Self::default(), Self::with).value()
    }

    pub(super) fn add_micros(&mut self, micros: u64) {
        *self = std::mem::take(self).with(seconds(micros));
    }

    fn with(self, value: f64) -> Self {
        Self { sum: self.sum + value, count: self.count + 1 }
    }

    fn value(&self) -> f64 {
        self.sum / self.count as f64
    }
}

impl Engine<'_> {
    pub(super) fn into_run(mut self, seed: u64, end_us: u64) -> Run {
        self.note_waiting_jobs();
        let workloads = self.teams.iter().map(|it| (it.name.clone(), self.metrics_of(it, end_us)));
        let workloads = workloads.collect();
        let ended = || self.outcomes.iter().filter_map(Times::of);
        let cell = CellMetrics {
            horizon_s: seconds(end_us),
            node_failures: self.node_failures as f64,
            jobs: ended().count() as f64,
            mean_wait_s: Mean::of(ended().map(|job| seconds(job.wait_us))),
            mean_flow_s: Mean::of(ended().map(Times::flow_s)),
            max_flow_s: ended().map(Times::flow_s).fold(f64::NAN, f64::max),
            mean_bounded_slowdown: Mean::of(ended().map(Times::bounded_slowdown)),
            ..self.meter.finish(end_us)
        };
        Run { seed, metrics: Metrics { workloads, cell }, outcomes: self.outcomes }
    }

    fn note_waiting_jobs(&mut self) {
        let waits = |id| self.world.cell.job(id).is_some_and(|job| job.wants_room());
        for (_, job) in self.jobs.iter().filter(|&(&id, _)| waits(id)) {
            self.teams[job.team].tally.waiting += 1;
        }
        let instances = self.desks.iter().flat_map(|desk| desk.instances.values());
        for (id, reason) in instances.flat_map(|instance| instance.planner.reasons()) {
            if let Some(job) = self.jobs.get(&id).filter(|_| waits(id)) {
                self.outcomes[job.outcome].waits_because = Some(reason);
            }
        }
    }

    fn metrics_of(&self, team: &Team, end_us: u64) -> WorkloadMetrics {
        let (tally, horizon_us) = (&team.tally, end_us.max(1) as f64);
        let outcomes = || self.outcomes.iter().filter(|job| job.scheduler == team.name);
        let waits = outcomes().filter_map(|job| Some(seconds(job.placed_us? - job.submit_us)));
        let busy = team.desks.iter().map(|&desk| self.desks[desk].busy_us as f64 / horizon_us);
        let succeeded = tally.transactions - tally.failed;
        WorkloadMetrics {
            busyness: Mean::of(busy),
            conflict_fraction: tally.failed as f64 / succeeded.max(1) as f64,
            wait_first_s: tally.wait_first.value(),
            wait_placed_s: Mean::of(waits),
            mean_flow_s: Mean::of(outcomes().filter_map(Times::of).map(Times::flow_s)),
            jobs_submitted: tally.submitted as f64,
            jobs_succeeded: outcomes().filter_map(Times::of).count() as f64,
            jobs_waiting: tally.waiting as f64,
            jobs_abandoned: tally.abandoned as f64,
            tasks_placed: tally.accepted as f64,
            transactions: tally.transactions as f64,
            failed_transactions: tally.failed as f64,
            claims: tally.claims as f64,
            refusals: (tally.claims - tally.accepted) as f64,
            rescues: tally.rescues as f64,
            evictions: tally.evictions as f64,
        }
    }
}

/// Of a job that succeeded.
#[derive(Clone, Copy)]
struct Times {
    wait_us: u64,
    run_us: u64,
}

impl Times {
    fn of(job: &Outcome) -> Option<Self> {
        let start_us = job.start_us?;
        Some(Self { wait_us: start_us - job.submit_us, run_us: job.end_us? - start_us })
    }

    fn flow_s(self) -> f64 {
        seconds(self.wait_us + self.run_us)
    }

    fn bounded_slowdown(self) -> f64 {
        (self.flow_s() / seconds(self.run_us.max(SLOWDOWN_BOUND_US))).max(1.0)
    }
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / SECOND as f64
}
