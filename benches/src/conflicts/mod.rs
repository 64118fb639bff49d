//! `omega bench conflicts`: schedulers race for a live cell whose nodes are simulated.

mod arrivals;
mod field;
mod racer;
mod report;
mod settings;

use std::{
    collections::{BTreeMap, VecDeque},
    mem::{replace, take},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use arrivals::Arrivals;
use futures::future::try_join_all;
use omega_cell::{Cell, Job, JobId};
use omega_client::{Client, Mirror};
use omega_proto::v1::{CancelJobRequest, GetConflictsRequest, JobRef};
use omega_sim::Meter;
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::StdRng};
use report::Account;
pub use report::{CellMetrics, Metrics, Report};
pub use settings::Settings;
use settings::real;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::{
    Host, Result,
    audit::Auditor,
    filler, jobs,
    limits::JOBS_PER_APPLY,
    testbed::{STORE_ONLY, Testbed, patiently},
};

/// Between looks at how the cell is packed, and at which jobs have waited too long.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Runs the benchmark.
pub async fn run(host: &Host, settings: Settings) -> Result<Report> {
    settings.check()?;
    field::scheduler(&settings)?;
    // Each use has a stream of its own, so that no other knob changes the jobs.
    let mut seeds = StdRng::seed_from_u64(settings.seed);
    let [for_jobs, mut for_nodes, mut for_filler, mut for_racers] =
        std::array::from_fn(|_| StdRng::from_rng(&mut seeds));

    Testbed::run(host, settings.members, STORE_ONLY, async |bed| {
        let auditor = Auditor::start(bed).await?;
        let failures = field::start_nodes(bed, &settings, &mut for_nodes).await?;
        let (client, stop) = (bed.client()?, CancellationToken::new());
        let mut mirror = Mirror::start(client.clone()).await?;
        let nodes = (settings.nodes, &(&settings.node_resources.0).into());
        filler::fill(bed, &mut mirror, nodes, settings.fullness, &mut for_filler).await?;
        for external in &settings.external {
            field::start_external(bed, &settings, &mut mirror, external).await?;
        }
        let racers =
            field::start_racers(bed, &settings, &mut mirror, &mut for_racers, &stop).await?;

        bed.tell(format_args!("racing for {}", settings.horizon));
        failures.begin.cancel();
        let race = Race::new(&settings, &client, &mirror);
        let (submitted, (abandoned, shares)) =
            tokio::try_join!(race.submit(Arrivals::new(&settings, for_jobs)), race.look_on())?;
        stop.cancel();
        let mut decisions: BTreeMap<_, _> =
            racers.into_iter().map(|(name, it)| (name, take(&mut *it.lock()))).collect();
        let conflicts = client.get_conflicts(GetConflictsRequest::default()).await?;
        let horizon = race.began.elapsed();
        let cell = patiently("the watcher has caught up", mirror.reach(conflicts.revision)).await?;
        let (overcommitted_nodes, revisions_checked) = auditor.verdict(cell.revision()).await?;
        bed.check()?;

        let names = settings.names();
        let account = |name: &String| Account {
            totals: cell.scheduler(name).cloned().unwrap_or_default(),
            recent: (conflicts.schedulers.iter().find(|it| it.scheduler == *name).cloned())
                .unwrap_or_default(),
            decisions: decisions.remove(name),
            submitted: submitted.get(name).copied().unwrap_or(0),
            waiting: cell.jobs_with_demand(name).count() as u64,
            abandoned: abandoned.get(name).copied().unwrap_or(0),
        };
        let accounts: Vec<_> = names.iter().map(account).collect();
        let (total, horizon_s) = (Metrics::of(&accounts, horizon), horizon.as_secs_f64());
        let each = accounts.chunks(1).map(|one| Metrics::of(one, horizon));
        Ok(Report {
            placements_per_s: total.tasks_placed as f64 / horizon_s,
            total,
            overcommitted_nodes,
            revisions_checked,
            cell: CellMetrics { horizon_s, node_failures: failures.count.load(Relaxed), ..shares },
            schedulers: names.into_iter().zip(each).collect(),
            conflicts,
            settings: settings.clone(),
        })
    })
    .await
}

/// Numbers of jobs, by scheduler.
type Counts = BTreeMap<String, u64>;

/// The users' side of the race, from its start to the horizon.
struct Race<'a> {
    client: &'a Client,
    mirror: Mirror,
    began: Instant,
    end: Instant,
    abandon_after: Duration,
    /// When each job is given up if it still waits, soonest first.
    deadlines: Mutex<VecDeque<(Instant, JobId)>>,
}

impl<'a> Race<'a> {
    fn new(settings: &Settings, client: &'a Client, mirror: &Mirror) -> Self {
        let (began, mirror, deadlines) = (Instant::now(), mirror.clone(), Mutex::default());
        let (end, abandon_after) = (began + real(settings.horizon), real(settings.abandon_after));
        Self { client, mirror, began, end, abandon_after, deadlines }
    }

    /// Submits each job as it falls due, together with any that fell due meanwhile.
    async fn submit(&self, mut arrivals: Arrivals) -> Result<Counts> {
        let mut submitted = Counts::new();
        while (self.began + arrivals.next).max(Instant::now()) < self.end {
            sleep_until(self.began + arrivals.next).await;
            let mut due = arrivals.take();
            while arrivals.next <= self.began.elapsed() && due.len() < JOBS_PER_APPLY {
                due.extend(arrivals.take());
            }
            due.iter().for_each(|job| *submitted.entry(job.scheduler.clone()).or_default() += 1);
            let ids = jobs::submit(self.client, due).await?;
            let deadline = Instant::now() + self.abandon_after;
            self.deadlines.lock().extend(ids.into_iter().map(|id| (deadline, id)));
        }
        Ok(submitted)
    }

    /// Answers with the jobs that it gave up, and the cell's mean shares.
    async fn look_on(&self) -> Result<(Counts, CellMetrics)> {
        let (mut abandoned, mut meter, mut cell) =
            (Counts::new(), Meter::default(), Cell::default());
        let now_us = || self.began.elapsed().as_micros() as u64;
        while Instant::now() < self.end {
            let old = replace(&mut cell, self.mirror.snapshot());
            meter.follow(&old, &cell, now_us());
            let overdue = self.overdue(&cell);
            try_join_all(overdue.iter().map(|job| self.cancel(job.id()))).await?;
            for job in overdue {
                *abandoned.entry(job.spec().scheduler().into()).or_default() += 1;
            }
            sleep_until(self.end.min(Instant::now() + LOOK_EVERY)).await;
        }
        let omega_sim::CellMetrics { packing, cpu_allocated, memory_allocated, .. } =
            meter.finish(now_us());
        Ok((
            abandoned,
            CellMetrics { packing, cpu_allocated, memory_allocated, ..Default::default() },
        ))
    }

    fn overdue<'c>(&self, cell: &'c Cell) -> Vec<&'c Job> {
        let (mut deadlines, now) = (self.deadlines.lock(), Instant::now());
        let passed = std::iter::from_fn(|| deadlines.pop_front_if(|(at, _)| *at <= now));
        let waiting = passed.filter_map(|(_, id)| cell.job(id)).filter(|job| job.wants_room());
        waiting.take(JOBS_PER_APPLY).collect()
    }

    async fn cancel(&self, JobId(id): JobId) -> Result<()> {
        let job = Some(JobRef { id, ..Default::default() });
        self.client.cancel_job(CancelJobRequest { job, ..Default::default() }).await?;
        Ok(())
    }
}
