//! The knobs of `omega bench conflicts`, spelled as those of `omega sim run`.

use std::{collections::BTreeSet, str::FromStr, time::Duration};

use omega_cell::limits::{MAX_ALTERNATES, MAX_CLAIMS, MAX_SCHEDULERS};
use omega_sim::{Capacity, Commit, Conflict, Placement, Span};
use serde::Serialize;

use super::arrivals::LARGEST_TASK;
use crate::{Error, Result, filler::FILLER, jobs, limits::MAX_LOAD, nodes, values};

/// Who races, for what, and under which rules.
#[derive(clap::Args, Clone, Debug, Serialize)]
pub struct Settings {
    /// Schedulers that race, named racer-1 and so on. Jobs are dealt to them in turn
    #[arg(long, value_name = "N", default_value_t = 4, help_heading = "Schedulers")]
    #[arg(alias = "batch-schedulers", value_parser = values::count(0, MAX_SCHEDULERS / 2))]
    pub(super) schedulers: u32,
    /// One more, in any language: a shell command that registers as NAME with the cell in $OMEGA_CONFIG. May be repeated
    #[arg(long, value_name = "NAME=COMMAND", help_heading = "Schedulers")]
    pub(super) external: Vec<External>,
    /// How long such a command may take to register
    #[arg(long, value_name = "DURATION", default_value = "60s", help_heading = "Schedulers")]
    #[arg(value_parser = period)]
    pub(super) start_timeout: Span,
    /// How the racers choose nodes
    #[arg(long, default_value = "built-in", help_heading = "Schedulers")]
    pub(super) placement: Placement,

    /// What counts as losing a race
    #[arg(long, default_value = "fit", help_heading = "Transactions")]
    pub(super) conflict: Conflict,
    /// What a refused claim does to the others
    #[arg(long, default_value = "incremental", help_heading = "Transactions")]
    pub(super) commit: Commit,
    /// Other nodes that a claim names, in case it loses its first
    #[arg(long, value_name = "N", help_heading = "Transactions")]
    #[arg(default_value_t = omega_schedulers::Settings::default().alternates as u32)]
    #[arg(value_parser = values::count(0, MAX_ALTERNATES))]
    pub(super) alternates: u32,
    /// How far the racers' view is kept behind the cell, beyond what the watch takes
    #[arg(long, value_name = "DURATION", default_value = "0s", help_heading = "Transactions")]
    #[arg(value_parser = span)]
    pub(super) staleness: Span,

    /// Added to a racer's real decision time for each job
    #[arg(long, value_name = "DURATION", default_value = "10ms", help_heading = "Decision time")]
    #[arg(alias = "batch-t-job", value_parser = span)]
    pub(super) t_job: Span,
    /// The same for racer-1 alone, which then stands for the paper's slow service scheduler
    #[arg(long, value_name = "DURATION", value_parser = span, help_heading = "Decision time")]
    pub(super) service_t_job: Option<Span>,
    /// Added for each task that is still unplaced
    #[arg(long, value_name = "DURATION", default_value = "500us", help_heading = "Decision time")]
    #[arg(value_parser = span)]
    pub(super) t_task: Span,

    /// Simulated nodes
    #[arg(long, value_name = "N", default_value_t = 150, help_heading = "Cell")]
    #[arg(value_parser = values::nodes())]
    pub(super) nodes: u32,
    /// What each has
    #[arg(long, value_name = "NAME=QUANTITY,...", help_heading = "Cell")]
    #[arg(default_value = "cpu=4,memory=16Gi")]
    pub(super) node_resources: Capacity,
    /// The share of the cell, from 0 to 1, that holds tasks which leave only if their node fails
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, help_heading = "Cell")]
    #[arg(value_parser = values::fullness)]
    pub(super) fullness: f64,
    /// The mean time between the failures of one node [default: none fails]
    #[arg(long, value_name = "DURATION", value_parser = period, help_heading = "Cell")]
    pub(super) node_mtbf: Option<Span>,
    /// How long a node that has failed is away
    #[arg(long, value_name = "DURATION", default_value = "1s", help_heading = "Cell")]
    #[arg(value_parser = span)]
    pub(super) node_repair: Span,
    /// Members of the store, each in its own process
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Cell")]
    #[arg(value_parser = values::members())]
    pub(super) members: u32,

    /// Multiplies the rate at which jobs arrive. At 1, 50 jobs a second ask for 467 CPUs in all
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, help_heading = "Jobs")]
    #[arg(value_parser = load)]
    pub(super) load: f64,
    /// Cuts jobs into gangs of up to this many tasks
    #[arg(long, value_name = "N", help_heading = "Jobs")]
    #[arg(value_parser = values::count(1, MAX_CLAIMS))]
    pub(super) gang_size: Option<u32>,
    /// Cancels a job that still has tasks to place this long after its submission
    #[arg(long, value_name = "DURATION", default_value = "5s", help_heading = "Jobs")]
    #[arg(value_parser = period)]
    pub(super) abandon_after: Span,

    /// When to stop
    #[arg(long, value_name = "DURATION", default_value = "8s", help_heading = "Run")]
    #[arg(value_parser = period)]
    pub(super) horizon: Span,
    /// The seed of the jobs, the failures and the racers. The races themselves never repeat
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Run")]
    #[arg(alias = "first-seed")]
    pub(super) seed: u64,
}

/// A scheduler that runs as a program of its own.
#[derive(Clone, Debug, Serialize)]
pub(super) struct External {
    pub(super) name: String,
    pub(super) command: String,
}

impl FromStr for External {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((name, command)) if !name.is_empty() && !command.trim().is_empty() => {
                Ok(Self { name: name.into(), command: command.into() })
            }
            _ => Err("write it as NAME=COMMAND, such as 'frugal=python3 scheduler.py'"),
        }
    }
}

impl Settings {
    pub(super) fn racers(&self) -> impl Iterator<Item = String> {
        (1..=self.schedulers).map(|number| format!("racer-{number}"))
    }

    /// All schedulers, in the order in which they are dealt jobs.
    pub(super) fn names(&self) -> Vec<String> {
        self.racers().chain(self.external.iter().map(|it| it.name.clone())).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let usage = |message: String| Err(Error::Usage(message));
        let (mut taken, capacity) = (BTreeSet::from([FILLER.to_owned()]), &self.node_resources.0);
        for name in self.names() {
            let job = jobs::sleeper("job".into(), 1, jobs::standard_task(), None);
            let job = omega_proto::v1::JobSpec { scheduler: name.clone(), ..job };
            if let Err(error) = omega_cell::spec::complete(job) {
                return usage(format!("--external: {}", error.message));
            } else if !taken.insert(name.clone()) {
                return usage(format!("--external: the name {name} is taken; choose another"));
            }
        }
        if taken.len() == 1 {
            return usage("nobody would race; give --schedulers 1 or more, or --external".into());
        }
        if let Err(error) = omega_cell::spec::complete_node(nodes::node(1, capacity.into())) {
            return usage(format!("--node-resources: {}", error.message));
        }
        if capacity.cpu_millis < LARGEST_TASK.0 || capacity.memory_bytes < LARGEST_TASK.1 {
            let task =
                omega_cell::Resources::from(&jobs::resources(LARGEST_TASK.0, LARGEST_TASK.1));
            return usage(format!(
                "--node-resources: give at least {task}, as the largest task needs"
            ));
        }
        Ok(())
    }
}

pub(super) fn real(span: Span) -> Duration {
    Duration::from_micros(span.micros())
}

fn span(text: &str) -> Result<Span, String> {
    let duration = if text == "0" { Duration::ZERO } else { values::duration(text)? };
    Ok(Span::from_micros(duration.as_micros() as u64))
}

fn period(text: &str) -> Result<Span, String> {
    Some(span(text)?).filter(|it| it.micros() > 0).ok_or_else(|| "give more than 0s".into())
}

fn load(text: &str) -> Result<f64, String> {
    let load = text.parse().ok().filter(|load| (1.0 / MAX_LOAD..=MAX_LOAD).contains(load));
    load.ok_or_else(|| format!("give a factor from {} to {MAX_LOAD}", 1.0 / MAX_LOAD))
}
