//! `omega bench failover`: how long writes stop when the leader is killed, and whether a busy
//! machine makes a healthy leader lose its place.

use std::{
    thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use omega_client::Client;
use omega_proto::v1::{ApplyRequest, Document, QuotaSpec, document::Kind};
use serde::Serialize;
use tokio::time::{interval, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Error, Host, Result,
    limits::MAX_KILLS,
    testbed::{STORE_ONLY, Testbed, patiently},
    timings::{Timings, millis},
    values,
};

/// The calm before a kill. This and the next two are as in the peer's script.
const CALM: Duration = Duration::from_millis(1500);
/// Up to one heartbeat's gap is added to it, so that kills fall anywhere between two.
const CALM_JITTER_MS: u64 = 100;
/// The gap between the fresh writes that a survivor is offered.
const OFFER_EVERY: Duration = Duration::from_millis(10);
/// An offer is given up after this long, so that few are open at once.
const OFFER_PATIENCE: Duration = Duration::from_secs(1);
/// More than one, so that the members must queue for every core.
const SPINNERS_PER_CORE: usize = 2;

/// How often to kill, and how long to keep the machine busy.
#[derive(clap::Args, Clone, Debug, Serialize)]
pub struct Settings {
    /// Members of the store, each in its own process
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = values::count(3, omega_cell::limits::MAX_MEMBERS))]
    members: u32,
    /// How many times to kill the leader
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = values::count(0, MAX_KILLS))]
    kills: u32,
    /// Afterwards, how long to count elections while every core is kept busy and writes go on
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = values::duration)]
    #[serde(rename = "busy_s", serialize_with = "values::seconds")]
    busy: Duration,
}

/// What came of it.
#[derive(Debug, Serialize)]
pub struct Report {
    /// For each kill, the time until a write was acknowledged.
    failover_ms: Vec<f64>,
    p50_ms: Option<f64>,
    max_ms: Option<f64>,
    /// How far Raft's term rose while the cores were busy.
    elections_while_busy: u64,
    writes_while_busy: u32,
    busy_threads: usize,
    settings: Settings,
}

/// Runs the benchmark.
pub async fn run(host: &Host, settings: Settings) -> Result<Report> {
    Testbed::run(host, settings.members, STORE_ONLY, async |bed| {
        let mut outages = Vec::new();
        for kill in 1..=settings.kills {
            bed.tell(format_args!("killing the leader, {kill} of {}", settings.kills));
            outages.push(kill_leader(bed, settings.members).await?);
        }

        bed.tell(format_args!("keeping every core busy for {:?}", settings.busy));
        let (client, term_before) = (bed.client()?, bed.healthy().await?.term);
        let busy_threads =
            SPINNERS_PER_CORE * thread::available_parallelism().map_or(1, usize::from);
        let (spinners, began, mut writes) = (spin(busy_threads)?, Instant::now(), 0);
        while began.elapsed() < settings.busy {
            write(client.clone()).await?;
            writes += 1;
        }
        drop(spinners);

        let timings: Timings = outages.iter().copied().collect();
        Ok(Report {
            failover_ms: outages.into_iter().map(millis).collect(),
            p50_ms: timings.percentile_ms(50),
            max_ms: timings.percentile_ms(100),
            elections_while_busy: bed.healthy().await?.term.saturating_sub(term_before),
            writes_while_busy: writes,
            busy_threads,
            settings: settings.clone(),
        })
    })
    .await
}

/// Answers with how long the cell took no write, once it is whole again.
async fn kill_leader(bed: &Testbed<'_>, members: u32) -> Result<Duration> {
    sleep(CALM + Duration::from_millis(rand::random_range(0..CALM_JITTER_MS))).await;
    let leader = loop {
        match bed.healthy().await?.leader_id {
            0 => sleep(OFFER_EVERY).await,
            leader => break leader,
        }
    };
    let survivor = bed.client_of(leader % u64::from(members) + 1)?.with_patience(OFFER_PATIENCE);
    let killed = Instant::now();
    bed.kill_member(leader);
    patiently("the survivors take a write", first_write(&survivor)).await?;
    let outage = killed.elapsed();
    bed.start_members()?;
    bed.healthy().await?;
    Ok(outage)
}

async fn first_write(client: &Client) -> Result<(), omega_client::Error> {
    let (mut ticks, mut offers) = (interval(OFFER_EVERY), FuturesUnordered::new());
    loop {
        tokio::select! {
            _ = ticks.tick() => offers.push(write(client.clone())),
            Some(answer) = offers.next() => match answer {
                Err(error) if error.is_transient() => {}
                answer => return answer,
            },
        }
    }
}

/// Changes one small record.
async fn write(client: Client) -> Result<(), omega_client::Error> {
    let weight = rand::random_range(1..=1000);
    let quota = QuotaSpec { namespace: "bench".into(), weight, ..Default::default() };
    let documents = vec![Document { kind: Some(Kind::Quota(quota)), ..Default::default() }];
    client.apply(ApplyRequest { documents, ..Default::default() }).await.map(drop)
}

/// Keeps threads spinning until the answer is dropped.
fn spin(threads: usize) -> Result<DropGuard> {
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    for stop in std::iter::repeat_with(|| stop.child_token()).take(threads) {
        let spinner = thread::Builder::new().spawn(move || while !stop.is_cancelled() {});
        spinner.map_err(Error::cannot("start a thread"))?;
    }
    Ok(guard)
}
