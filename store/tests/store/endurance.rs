//! After many short tasks, a member's memory and folder have stopped growing.
//!
//! ```sh
//! cargo test --release --workspace --test store endurance -- --ignored --nocapture
//! ```
//!
//! `OMEGA_ENDURANCE_TASKS` sets the number of tasks. Below a million, what the member keeps of the
//! past shrinks in proportion. Below 200,000 the log fills too few segments to show its bound.

use std::{
    env, fs,
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use omega_client::Client;
use omega_proto::v1::{attach_response::Kind, *};
use omega_store::{Options, Retention, Server, core::Budgets};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

const MILLION: usize = 1_000_000;
const TASKS_PER_JOB: usize = 500;
const NODES: usize = 20;
/// The test runs itself with this set to a member's folder, to have the member alone in a process.
const SERVE: &str = "OMEGA_ENDURANCE_FOLDER";
/// The log is discarded a segment at a time, and the allocator too takes memory in large steps.
const SLACK_MIB: f64 = 4.5;

fn tasks() -> usize {
    env::var("OMEGA_ENDURANCE_TASKS").map_or(MILLION, |tasks| tasks.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn memory_and_disk_stop_growing() {
    if let Some(folder) = env::var_os(SERVE) {
        return serve(folder.as_ref()).await;
    }
    let mut cell = LiveCell::init(1);
    cell.release_ports();
    let member = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "endurance::memory_and_disk_stop_growing"])
        .env(SERVE, cell.folder(1))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn();
    // Waiting closes its input.
    let member = scopeguard::guard(member.unwrap(), |mut member| _ = member.wait());
    let admin = cell.admin();
    eventually("the member serves", async || admin.names_at(None).await.ok()).await;

    let mut workers = JoinSet::new();
    workers.spawn(schedule(cell.admin()));
    for at in 0..NODES {
        workers.spawn(finish_at_once(Agent::register(&cell.admin(), &format!("n{at}")).await));
    }

    println!("   tasks  seconds  peak memory MiB  peak folder MiB");
    let (began, mut tenths) = (Instant::now(), Vec::new());
    for tenth in 1..=10 {
        let mut peak = [0.0; 2];
        tokio::select! {
            () = run_jobs(&admin, tenth, tasks() / 10) => {}
            () = measure(member.id(), cell.folder(1), &mut peak) => {}
            ended = workers.join_next() => panic!("a worker has stopped: {ended:?}"),
        }
        let (done, seconds) = (tenth * tasks() / 10, began.elapsed().as_secs_f64());
        println!("{done:8} {seconds:8.1} {:16.1} {:16.1}", peak[0], peak[1]);
        tenths.push(peak);
    }
    workers.shutdown().await;

    // Both rise and fall between snapshots, so peaks are compared. Steady growth would double them.
    for (at, what) in ["memory", "folder"].into_iter().enumerate() {
        let peak = |tenths: &[[f64; 2]]| tenths.iter().map(|peak| peak[at]).fold(0.0, f64::max);
        let (middle, end) = (peak(&tenths[..5]), peak(&tenths[5..]));
        assert!(end <= middle * 1.1 + SLACK_MIB, "the {what} grew from {middle} to {end} MiB");
    }
}

/// Serves until the input closes, which it also does if the test dies.
async fn serve(folder: &Path) {
    let scaled = |usual: usize| usual * tasks().min(MILLION) / MILLION;
    let (retention, budgets) = (Retention::default(), Budgets::default());
    let options = Options {
        retention: Retention { attempts: scaled(retention.attempts), ..retention },
        budgets: Budgets {
            history_bytes: scaled(budgets.history_bytes),
            snapshot_after_bytes: scaled(budgets.snapshot_after_bytes),
            kept_log_bytes: scaled(budgets.kept_log_bytes),
        },
        ..options()
    };
    let stop = CancellationToken::new();
    let stops = stop.clone().drop_guard();
    std::thread::spawn(move || {
        _ = io::stdin().read(&mut [0]);
        drop(stops);
    });
    Server::start(folder, options).await.unwrap().run_until(stop).await.unwrap();
}

async fn schedule(client: Client) {
    let batch = omega_schedulers::built_in("batch").unwrap();
    let options = omega_schedulers::Options::new("batch");
    omega_schedulers::run(batch, client, options, std::future::pending()).await.unwrap();
}

async fn finish_at_once(agent: Agent) {
    let mut stream = agent.attach(&[]).await.unwrap();
    while let Some(kind) = stream.message().await.unwrap().unwrap().kind {
        let Kind::Assignments(told) = kind else { continue };
        let attempts = Vec::from_iter(told.assignments.iter().flat_map(|it| it.attempt));
        if !attempts.is_empty() {
            agent.report(&attempts, None).await.unwrap();
            agent.report(&attempts, Some(0)).await.unwrap();
        }
    }
}

/// Runs arrays, a few at a time, until this many tasks have succeeded.
async fn run_jobs(admin: &Client, round: usize, tasks: usize) {
    use futures::StreamExt;
    let run = async |first: usize| {
        let size = TASKS_PER_JOB.min(tasks - first) as u32;
        let job = numbered(admin.submit(array(&format!("array-{round}-{first}"), size)).await);
        let ended = soon("a job ends", admin.wait_job(WaitJobRequest { job })).await;
        assert_eq!(ended.unwrap().job.unwrap().stages[0].succeeded, size);
    };
    futures::stream::iter((0..tasks).step_by(TASKS_PER_JOB)).for_each_concurrent(4, run).await;
}

/// Keeps the peaks of a process's resident memory and of a folder's size, in MiB.
async fn measure(process: u32, folder: impl AsRef<Path>, [memory, disk]: &mut [f64; 2]) {
    loop {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        let kib: f64 = resident.trim_end_matches("kB").trim().parse().unwrap();
        *memory = memory.max(kib / 1024.0);
        *disk = disk.max(files::size(folder.as_ref()) as f64 / f64::from(1 << 20));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
