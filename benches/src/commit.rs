//! `omega bench commit`: how fast the store judges and stores transactions of one claim.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use omega_cell::{
    JobId, NodeId,
    limits::{MAX_ARRAY_TASKS, MAX_SCHEDULERS},
};
use omega_client::{Client, Mirror};
use omega_proto::v1::{JobSpec, ListSchedulersRequest};
use serde::Serialize;
use tokio::task::JoinSet;

use crate::{
    Error, Host, Result,
    committer::Committer,
    jobs,
    limits::NODES_PER_CONNECTION,
    nodes,
    testbed::{STORE_WITHOUT_AGENTS, Testbed},
    timings::Timings,
    values,
};

/// How many standard tasks a standard node holds: 128Gi by 500Mi.
const TASKS_PER_NODE: u32 = 262;

/// Who commits, and for how long.
#[derive(clap::Args, Clone, Debug, Serialize)]
pub struct Settings {
    /// Members of the store, each in its own process
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = values::members())]
    members: u32,
    /// Clients. Each sends one claim at a time and waits for its answer; they share a connection
    #[arg(long, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = values::count(1, MAX_SCHEDULERS))]
    clients: u32,
    /// How long they go on, unless the nodes fill up first
    #[arg(long, value_name = "DURATION", default_value = "8s", value_parser = values::period)]
    #[serde(rename = "duration_s", serialize_with = "values::seconds")]
    duration: Duration,
    /// Nodes, each with room for 262 claims
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = values::nodes())]
    nodes: u32,
}

/// What came of it.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Those that were accepted, by the clients' count and by the store's.
    transactions: usize,
    elapsed_s: f64,
    txn_per_s: f64,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
    /// The processor time of all members together.
    store_cpu_ms_per_txn: f64,
    settings: Settings,
}

/// Deals out the room of the cell, node after node, so that no claim is refused.
struct Slots {
    taken: AtomicU32,
    nodes: u32,
}

impl Slots {
    fn take(&self) -> Option<NodeId> {
        let slot = self.taken.fetch_add(1, Relaxed);
        (slot / self.nodes < TASKS_PER_NODE).then_some(NodeId(1 + slot % self.nodes))
    }
}

/// Runs the benchmark.
pub async fn run(host: &Host, settings: Settings) -> Result<Report> {
    Testbed::run(host, settings.members, STORE_WITHOUT_AGENTS, async |bed| {
        let specs = (1..settings.nodes + 1).map(nodes::standard_node);
        nodes::register(bed, specs, NODES_PER_CONNECTION, drop).await?;
        let clients = prepare_clients(bed, settings.clients).await?;

        bed.tell(format_args!("committing for {:?}", settings.duration));
        let slots = Arc::new(Slots { taken: AtomicU32::new(0), nodes: settings.nodes });
        let (cpu_before, began) = (bed.store_cpu_time()?, Instant::now());
        let committing: JoinSet<_> = (clients.into_iter())
            .map(|(client, job)| commit(client, job, slots.clone(), began + settings.duration))
            .collect();
        let timings = committing.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        let (elapsed_s, cpu) = (began.elapsed().as_secs_f64(), bed.store_cpu_time()? - cpu_before);

        let timings: Timings = timings.into_iter().flatten().collect();
        let transactions = timings.len();
        check_count(bed, transactions as u64).await?;
        Ok(Report {
            transactions,
            elapsed_s,
            txn_per_s: transactions as f64 / elapsed_s,
            p50_ms: timings.percentile_ms(50),
            p99_ms: timings.percentile_ms(99),
            store_cpu_ms_per_txn: 1000.0 * cpu.as_secs_f64() / transactions as f64,
            settings: settings.clone(),
        })
    })
    .await
}

/// Each is a scheduler of its own, with one job that has more tasks than it can place.
async fn prepare_clients(bed: &Testbed<'_>, count: u32) -> Result<Vec<(Committer, JobId)>> {
    let names: Vec<_> = (1..=count).map(|number| format!("client-{number}")).collect();
    let specs = names.iter().map(|name| JobSpec {
        scheduler: name.clone(),
        ..jobs::sleeper(name.clone(), MAX_ARRAY_TASKS, jobs::standard_task(), None)
    });
    let jobs = jobs::submit(&bed.client()?, specs).await?;
    jobs::until_open(&mut Mirror::start(bed.client()?).await?, &jobs).await?;

    let (client, mut clients) =
        (Client::new(bed.scheduler_config(names.clone()).await?)?, Vec::new());
    for (name, job) in names.iter().zip(jobs) {
        clients.push((Committer::register(bed, client.clone(), name).await?, job));
    }
    Ok(clients)
}

/// Answers with how long each transaction took.
async fn commit(
    mut client: Committer,
    job: JobId,
    slots: Arc<Slots>,
    end: Instant,
) -> Result<Vec<Duration>> {
    let mut timings = Vec::new();
    for task in (0..MAX_ARRAY_TASKS).zip(std::iter::from_fn(|| slots.take())) {
        let sent = Instant::now();
        client.place(job, [task]).await?;
        timings.push(sent.elapsed());
        if Instant::now() >= end {
            break;
        }
    }
    Ok(timings)
}

async fn check_count(bed: &Testbed<'_>, answered: u64) -> Result<()> {
    let schedulers = bed.client()?.list_schedulers(ListSchedulersRequest::default()).await?;
    match schedulers.schedulers.iter().map(|scheduler| scheduler.claims_accepted).sum::<u64>() {
        stored if stored == answered => Ok(()),
        stored => {
            Err(Error::Failed(format!("the store accepted {answered} claims but has {stored}")))
        }
    }
}
