//! `omega bench`: measures a cell of its own, on this machine.

use std::{env, path::PathBuf};

use anyhow::Result;
use omega_benches::{Error, Host, commit, conflicts, failover, idle, launch, place};
use omega_views::conflicts::{Losses, merged};
use serde::Serialize;
use serde_json::Value;

use crate::{
    context::Context,
    exit::Exit,
    figures,
    output::{Json, note, warn},
    parts::node,
    signals,
};

/// Measure a temporary cell on this machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega bench conflicts --schedulers 8 --conflict node --alternates 0
  omega bench conflicts --external 'frugal=python3 scheduler.py'
  omega bench place --nodes 5000 --jobs 100 --tasks-per-job 100
  omega bench commit --members 3 --clients 64

Each member is an `omega server` on loopback, with Raft, fsync, TLS and tokens as shipped.")]
pub(crate) struct Bench {
    #[command(subcommand)]
    benchmark: Benchmark,
    /// Where to make the cell's temporary folder. Its disk is the one measured [default: $TMPDIR]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Common options")]
    scratch: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Race schedulers for simulated nodes, and count their conflicts
    Conflicts(Box<conflicts::Settings>),
    /// Time the built-in schedulers on a backlog of tasks, and weigh the store
    Place(place::Settings),
    /// Time transactions of one claim
    Commit(commit::Settings),
    /// Time real processes through a real agent
    Launch(launch::Settings),
    /// Kill the leader and time the next write; count elections on a busy machine
    Failover(failover::Settings),
    /// Measure a store whose agents only send heartbeats, and how soon it misses one
    Idle(idle::Settings),
}

impl Bench {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        if cfg!(debug_assertions) {
            warn("this is a debug build; for figures worth quoting, build with --release");
        }
        let scratch = self.scratch.unwrap_or_else(env::temp_dir);
        let host = Host { program: node::own_program()?, scratch, progress: |step| note(step) };
        let stop = signals::stop_requested()?;
        let (report, text) = match stop.run_until_cancelled(self.benchmark.run(&host)).await {
            Some(Ok(shown)) => shown,
            Some(Err(error @ Error::Usage(_))) => return Err(Exit::Usage.because(error)),
            Some(Err(error)) => return Err(Exit::Failed.because(error)),
            None => return Err(Exit::Failed.because("the benchmark was interrupted")),
        };
        context.output.show(&report, text)?;
        match report["overcommitted_nodes"].as_u64() {
            Some(1..) => {
                Err(Exit::Failed.because("nodes were overcommitted, which is a bug in omega"))
            }
            _ => Ok(()),
        }
    }
}

impl Benchmark {
    /// Answers with the report as JSON and as text.
    async fn run(self, host: &Host) -> Result<(Value, String), Error> {
        let report = match self {
            Self::Conflicts(settings) => {
                let report = conflicts::run(host, *settings).await?;
                let all = merged([json(&report), Losses(&report.conflicts).json()]);
                return Ok((all, figures::race(&report)));
            }
            Self::Place(settings) => json(place::run(host, settings).await?),
            Self::Commit(settings) => json(commit::run(host, settings).await?),
            Self::Launch(settings) => json(launch::run(host, settings).await?),
            Self::Failover(settings) => json(failover::run(host, settings).await?),
            Self::Idle(settings) => json(idle::run(host, settings).await?),
        };
        let text = figures::figures(&report);
        Ok((report, text))
    }
}

fn json(report: impl Serialize) -> Value {
    serde_json::json!(report)
}
