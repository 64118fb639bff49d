//! `omega bench idle`: what a cell costs when nothing happens, and how soon it misses a node.

use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit};
use omega_cell::Cell;
use omega_client::{Client, Mirror};
use serde::Serialize;
use tokio::time::{sleep, timeout};

use crate::{
    Error, Host, Result,
    limits::{NODES_PER_CONNECTION, PATIENCE},
    nodes::{self, SimulatedNode},
    testbed::Testbed,
    values,
};

/// Open files that a process needs beside its connections to nodes.
const SPARE_FILES: u64 = 256;

/// How many agents idle, and for how long.
#[derive(clap::Args, Clone, Debug, Serialize)]
pub struct Settings {
    /// Simulated agents, each with a real stream and heartbeats
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = values::nodes())]
    nodes: u32,
    /// How many share a connection. Real agents have one each
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = values::count(1, NODES_PER_CONNECTION as usize))]
    nodes_per_connection: u32,
    /// The wait after the last has registered. Within 30s of its last write, the store logs one more entry
    #[arg(long, value_name = "DURATION", default_value = "35s", value_parser = values::duration)]
    #[serde(rename = "settle_s", serialize_with = "values::seconds")]
    settle: Duration,
    /// How long to measure
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::period)]
    #[serde(rename = "duration_s", serialize_with = "values::seconds")]
    duration: Duration,
    /// How long a node may be silent [default: the store's]
    #[arg(long, value_name = "DURATION", value_parser = values::period)]
    #[serde(skip)]
    node_timeout: Option<Duration>,
}

/// What came of it.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The nodes that still had their lease at the end.
    ready_nodes: usize,
    log_writes: u64,
    /// Of one core.
    store_cpu_percent: f64,
    store_bytes: u64,
    /// The worst case: for a node that dies just as its lease begins.
    dead_node_noticed_s: f64,
    node_timeout_s: f64,
    settings: Settings,
}

/// Runs the benchmark on one member.
pub async fn run(host: &Host, settings: Settings) -> Result<Report> {
    settings.check_file_limit()?;
    let usual = Duration::from_millis(omega_store::LeaseTerms::default().node_ms);
    let node_timeout = settings.node_timeout.unwrap_or(usual);
    let timeout_flag = format!("{}ms", node_timeout.as_millis());
    let flags = ["--schedulers", "none", "--node-timeout", &timeout_flag];
    Testbed::run(host, 1, &flags, async |bed| {
        let specs = (1..settings.nodes + 1).map(nodes::standard_node);
        let adopt = |node: SimulatedNode| bed.spawn(node.run());
        nodes::register(bed, specs, settings.nodes_per_connection, adopt).await?;
        bed.tell(format_args!("settling for {:?}", settings.settle));
        sleep(settings.settle).await;

        bed.tell(format_args!("idling for {:?}", settings.duration));
        let first_index = bed.healthy().await?.log_index;
        let (cpu_before, began) = (bed.store_cpu_time()?, Instant::now());
        sleep(settings.duration).await;
        let (cpu, elapsed) = (bed.store_cpu_time()? - cpu_before, began.elapsed());
        let log_writes = bed.healthy().await?.log_index - first_index;

        bed.tell("waiting for the store to miss a node");
        let (noticed, cell) = lose_node(bed, settings.nodes + 1, node_timeout).await?;
        Ok(Report {
            ready_nodes: cell.nodes().filter(|node| node.is_ready()).count(),
            log_writes,
            store_cpu_percent: 100.0 * cpu.div_duration_f64(elapsed),
            store_bytes: bed.store_bytes()?,
            dead_node_noticed_s: noticed.as_secs_f64(),
            node_timeout_s: node_timeout.as_secs_f64(),
            settings: settings.clone(),
        })
    })
    .await
}

impl Settings {
    fn check_file_limit(&self) -> Result<()> {
        let connections = u64::from(self.nodes.div_ceil(self.nodes_per_connection));
        match getrlimit(Resource::RLIMIT_NOFILE) {
            Ok((_, most)) if most < connections + SPARE_FILES => Err(Error::Usage(format!(
                "{connections} connections do not fit the limit of {most} open files; raise it, \
                 or give --nodes-per-connection"
            ))),
            _ => Ok(()),
        }
    }
}

/// Adds a node that is never heard from again, and times how long the cell counts on it.
async fn lose_node(bed: &Testbed<'_>, number: u32, lease: Duration) -> Result<(Duration, Cell)> {
    let (mut mirror, spec) = (Mirror::start(bed.client()?).await?, nodes::standard_node(number));
    SimulatedNode::register(Client::new(bed.config("agent")?)?, spec.clone()).await?;
    let died = Instant::now();
    let lost = mirror.until(|cell| cell.node_named(&spec.name).is_some_and(|it| !it.is_ready()));
    let late = |_| Error::Failed("the store never missed the node".into());
    let cell = timeout(lease + PATIENCE, lost).await.map_err(late)??;
    Ok((died.elapsed(), cell))
}
