//! `omega bench place`: how fast the built-in schedulers place a backlog of tasks.

mod workload;

use std::{sync::mpsc, time::Instant};

use omega_cell::{
    Cell, JobId, Resources, invariants,
    limits::{MAX_INSTANCES, MAX_JOBS, MAX_SERVICE_TASKS},
};
use omega_client::Mirror;
use omega_proto::v1::{self, JobSpec};
use omega_schedulers::{Draft, Options, Round, Scheduler};
use rand::{SeedableRng, rngs::StdRng};
use serde::Serialize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Host, Result,
    audit::Audit,
    filler, jobs,
    limits::{MAX_TASKS, NODES_PER_CONNECTION, STALL},
    nodes,
    testbed::{STORE_ONLY, STORE_WITHOUT_AGENTS, Testbed, patiently},
    values,
};

const SCHEDULERS: [&str; 2] = ["service", "batch"];

/// What to place, and on what.
#[derive(clap::Args, Clone, Debug, Serialize)]
pub struct Settings {
    /// Nodes, each of 32 CPUs and 128Gi
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = values::nodes())]
    nodes: u32,
    /// Jobs, of which half are services and half are batch jobs
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = values::count(1, MAX_JOBS / 2))]
    jobs: u32,
    /// Tasks in each job, each of 100m and 500Mi
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = values::count(1, MAX_SERVICE_TASKS as usize))]
    tasks_per_job: u32,
    /// Members of the store, each in its own process
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = values::members())]
    members: u32,
    /// Instances of the service scheduler, and as many of the batch scheduler
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = values::count(1, MAX_INSTANCES))]
    instances: u32,
    /// The share of the cell that other tasks hold from the start, such as 0.95
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = values::fullness)]
    fullness: f64,
    /// Give the jobs six sizes up to 1 CPU and 2Gi, and four in five a selector, a spread or a cap for each node
    #[arg(long)]
    mixed: bool,
    /// Further jobs, submitted first, that fit no node
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = values::count(0, MAX_JOBS / 4))]
    unfit_jobs: u32,
    /// Give each node a simulated agent, with a stream, heartbeats and reports. Without it nodes are only registered
    #[arg(long)]
    agents: bool,
    /// Afterwards, kill the members and time their restart
    #[arg(long)]
    restart: bool,
    /// The seed of the workload and of the schedulers
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// What came of it.
#[derive(Debug, Serialize)]
pub struct Report {
    placed: u64,
    /// From releasing the schedulers until a separate watcher has seen the last placement.
    elapsed_s: f64,
    placements_per_s: f64,
    overcommitted_nodes: usize,
    transactions: u64,
    failed_transactions: u64,
    rescues: u64,
    evictions: u64,
    /// The peak resident size of the largest member.
    store_bytes: u64,
    /// The same for each task in the cell, those of `fullness` included.
    store_bytes_per_task: f64,
    /// From starting the killed members until each has served a linearizable read.
    restart_s: Option<f64>,
    settings: Settings,
}

/// Runs the benchmark, and then checks the cell's invariants.
pub async fn run(host: &Host, settings: Settings) -> Result<Report> {
    let mut rng = StdRng::seed_from_u64(settings.seed);
    let specs: Vec<_> = (1..=settings.jobs).map(|number| settings.job(number, &mut rng)).collect();
    settings.check_room(&specs)?;
    let flags = if settings.agents { STORE_ONLY } else { STORE_WITHOUT_AGENTS };
    Testbed::run(host, settings.members, flags, async |bed| {
        let nodes = (1..settings.nodes + 1).map(|number| settings.node(number));
        let adopt = |node: nodes::SimulatedNode| {
            if settings.agents {
                bed.spawn(node.run());
            }
        };
        nodes::register(bed, nodes, NODES_PER_CONNECTION, adopt).await?;
        let (client, cell_size) = (bed.client()?, (settings.nodes, &capacity()));
        let mut mirror = Mirror::start(client.clone()).await?;
        let fillers =
            filler::fill(bed, &mut mirror, cell_size, settings.fullness, &mut rng).await?;

        let stop = CancellationToken::new();
        let gates = start_schedulers(bed, &settings, &mut mirror, &stop).await?;
        bed.tell(format_args!("submitting {} jobs", settings.jobs + settings.unfit_jobs));
        let unfit =
            jobs::submit(&client, (1..=settings.unfit_jobs).map(workload::unfit_job)).await?;
        let jobs = jobs::submit(&client, specs).await?;
        jobs::until_open(&mut mirror, &unfit).await?;
        jobs::until_open(&mut mirror, &jobs).await?;

        bed.tell(format_args!("placing {} tasks", settings.tasks()));
        let released = Instant::now();
        drop(gates);
        let cell = until_placed(&mut mirror, &jobs, settings.tasks()).await?;
        let (elapsed_s, store_bytes) = (released.elapsed().as_secs_f64(), bed.store_bytes()?);
        stop.cancel();
        drop(mirror);

        bed.tell("checking the cell");
        let (placed, overcommitted_nodes) = (live(&cell, &jobs), check(&cell).await?);
        Ok(Report {
            placed,
            elapsed_s,
            placements_per_s: placed as f64 / elapsed_s,
            overcommitted_nodes,
            transactions: total(&cell, |it| it.commits + it.conflicts + it.invalid),
            failed_transactions: total(&cell, |it| it.conflicts + it.invalid),
            rescues: total(&cell, |it| it.rescues),
            evictions: total(&cell, |it| it.evictions),
            store_bytes,
            store_bytes_per_task: store_bytes as f64 / (placed + fillers) as f64,
            restart_s: match settings.restart {
                true => Some(restart(bed, settings.members, &cell).await?),
                false => None,
            },
            settings: settings.clone(),
        })
    })
    .await
}

fn capacity() -> v1::Resources {
    nodes::standard_node(0).capacity.unwrap_or_default()
}

impl Settings {
    fn tasks(&self) -> u64 {
        u64::from(self.jobs) * u64::from(self.tasks_per_job)
    }

    fn check_room(&self, specs: &[JobSpec]) -> Result<()> {
        if self.tasks() > MAX_TASKS {
            return Err(Error::Usage(format!("ask for at most {MAX_TASKS} tasks in all")));
        }
        // Each task takes its part of a node, and of what is left over when no more of its size fit.
        let node = Resources::from(&capacity());
        let part_of_node = |spec: &JobSpec| {
            let needs = Resources::from(spec.task.as_ref()?.resources.as_ref()?);
            let most = needs.iter().map(|(name, amount)| node.get(name) / amount).min()?;
            Some(1.0 / most as f64)
        };
        let needed =
            specs.iter().filter_map(part_of_node).sum::<f64>() * f64::from(self.tasks_per_job);
        let needed = (needed / (1.0 - self.fullness) - 1e-6).ceil();
        if needed > f64::from(self.nodes) {
            let tasks = self.tasks();
            return Err(Error::Usage(format!(
                "{tasks} tasks need {needed} nodes or more; give more --nodes, or fewer --jobs"
            )));
        }
        Ok(())
    }
}

/// A scheduler whose first round waits until the other end of its gate is dropped.
struct Gated {
    scheduler: Box<dyn Scheduler>,
    gate: Option<mpsc::Receiver<()>>,
}

impl Scheduler for Gated {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        self.gate.take().inspect(|gate| _ = gate.recv());
        self.scheduler.schedule(round, draft);
    }

    fn watches_running_jobs(&self) -> bool {
        self.scheduler.watches_running_jobs()
    }
}

/// Answers with their gates, once all have mirrored the nodes and registered.
async fn start_schedulers(
    bed: &Testbed<'_>,
    settings: &Settings,
    mirror: &mut Mirror,
    stop: &CancellationToken,
) -> Result<Vec<mpsc::Sender<()>>> {
    let (mut gates, instances) = (Vec::new(), settings.instances as usize);
    for name in SCHEDULERS {
        let copies = std::iter::from_fn(|| omega_schedulers::built_in(name)).take(instances);
        for (number, scheduler) in (1..).zip(copies) {
            let (mut options, (opener, gate)) = (Options::new(name), mpsc::channel());
            options.instance = format!("instance-{number}");
            options.seed = settings.seed.wrapping_add(gates.len() as u64);
            gates.push(opener);
            let scheduler = Gated { scheduler, gate: Some(gate) };
            bed.start_scheduler(scheduler, bed.config("scheduler")?, options, stop.clone());
        }
    }
    let registered = mirror.until(|cell| {
        let running = |name| cell.scheduler(name).map_or(0, |it| it.instances.len());
        SCHEDULERS.map(running) == [instances; 2]
    });
    patiently("the schedulers have registered", registered).await?;
    Ok(gates)
}

fn total(cell: &Cell, count: impl Fn(&v1::Scheduler) -> u64) -> u64 {
    SCHEDULERS.into_iter().filter_map(|name| cell.scheduler(name)).map(count).sum()
}

fn live(cell: &Cell, jobs: &[JobId]) -> u64 {
    jobs.iter().filter_map(|&id| cell.job(id)).map(|job| u64::from(job.counts().live)).sum()
}

async fn until_placed(mirror: &mut Mirror, jobs: &[JobId], tasks: u64) -> Result<Cell> {
    let mut accepted = 0;
    loop {
        let moved = mirror.until(|cell| total(cell, |it| it.claims_accepted) > accepted);
        let Ok(cell) = timeout(STALL, moved).await else {
            let placed = live(&mirror.snapshot(), jobs);
            return Err(Error::Failed(format!(
                "the schedulers placed {placed} of {tasks} tasks and then none for {}s; the rest \
                 may not fit, so give more --nodes",
                STALL.as_secs()
            )));
        };
        let cell = cell?;
        accepted = total(&cell, |it| it.claims_accepted);
        if accepted >= tasks && live(&cell, jobs) == tasks {
            return Ok(cell);
        }
    }
}

/// Answers with the number of overcommitted nodes, and fails on any other fault.
async fn check(cell: &Cell) -> Result<usize> {
    let cell = cell.clone();
    let checking =
        tokio::task::spawn_blocking(move || match Audit::of(&cell).overcommitted.len() {
            0 => invariants::check(&cell).map(|()| 0),
            nodes => Ok(nodes),
        });
    let checked = checking.await.map_err(|error| Error::Failed(error.to_string()))?;
    checked.map_err(|fault| Error::Failed(format!("the cell breaks an invariant: {fault}")))
}

async fn restart(bed: &Testbed<'_>, members: u32, before: &Cell) -> Result<f64> {
    bed.tell("restarting the store");
    (1..=members).for_each(|id| bed.kill_member(id.into()));
    let began = Instant::now();
    bed.start_members()?;
    let revision = bed.healthy().await?.revision;
    if revision < before.revision() {
        return Err(Error::Failed(format!(
            "the store came back at revision {revision}, having reached {}",
            before.revision()
        )));
    }
    Ok(began.elapsed().as_secs_f64())
}
