//! Checks settings, and fills in those that depend on the input.

use std::{fmt::Display, ops::RangeInclusive};

use omega_cell::limits::{MAX_ALTERNATES, MAX_CLAIMS, MAX_INSTANCES, MAX_NODES};

use super::{Architecture, Capacity, Conflict, Placement, Queueing, Settings, Span};
use crate::{
    Error, Input,
    limits::{LOADS, MAX_SEEDS},
    workload::{Amounts, Class, Format, Preset, SECOND},
};

/// The cell and the decision times of the Omega paper's experiment.
const NODES: u32 = 1000;
const NODE: Amounts = Amounts { cpu_millis: 4000, memory_bytes: 16 << 30, gpu_millis: 0 };
const T_JOB_US: u64 = 100_000;
const T_TASK_US: u64 = 5000;
const GENERATED_US: u64 = 24 * 3600 * SECOND;

impl Settings {
    /// The settings in force. Completing those again changes nothing.
    pub(crate) fn complete(mut self, input: &Input, has_own: bool) -> Result<Self, Error> {
        self.check_ranges()?;
        self.complete_nodes(input)?;
        self.complete_times(input);
        self.complete_schedulers(input, has_own)?;
        Ok(self)
    }

    fn check_ranges(&self) -> Result<(), Error> {
        let (most_nodes, instances) = (MAX_NODES as u32, 1..=MAX_INSTANCES as u32);
        within("nodes", self.nodes.unwrap_or(1), 1..=most_nodes)?;
        within("add-nodes", self.add_nodes, 0..=most_nodes - self.nodes.unwrap_or(0))?;
        within("fullness", self.fullness, 0.0..=1.0)?;
        within("load", self.load, LOADS)?;
        within("gang-size", self.gang_size.unwrap_or(1), 1..=MAX_CLAIMS as u32)?;
        within("batch-schedulers", self.batch_schedulers, instances.clone())?;
        within("service-schedulers", self.service_schedulers, instances)?;
        within("alternates", self.alternates, 0..=MAX_ALTERNATES)?;
        within("seeds", self.seeds, 1..=MAX_SEEDS)?;
        require(self.horizon != Some(Span::default()), "--horizon must be longer than 0s")?;
        let is_sane = self.node_mtbf.is_none_or(|mtbf| mtbf.micros() >= SECOND);
        require(is_sane, "--node-mtbf must be 1s or longer")
    }

    fn complete_nodes(&mut self, input: &Input) -> Result<(), Error> {
        let first_node = input.first_node();
        if input.backup.is_some() {
            require(self.nodes.is_none(), "a backup has its own nodes; use --add-nodes for more")?;
        } else if first_node.is_none() {
            self.nodes.get_or_insert(NODES);
        }
        if self.nodes.is_some() || self.add_nodes > 0 || input.preset.is_some() {
            let usual = || input.preset.map_or(NODE, Preset::node).into();
            self.node_resources.get_or_insert(Capacity(first_node.unwrap_or_else(usual)));
            return Ok(());
        }
        let advice = "the input has its own nodes; --node-resources needs --nodes or --add-nodes";
        require(self.node_resources.is_none(), advice)
    }

    fn complete_times(&mut self, input: &Input) {
        let recorded = input.workload.as_ref().and_then(|workload| workload.end_us);
        let recorded = recorded.map(|end_us| ((end_us as f64 / self.load) as u64).max(1));
        let horizon_us = recorded.or(input.preset.map(|_| GENERATED_US));
        self.horizon = self.horizon.or(horizon_us.map(Span::from_micros));

        let is_instant = input.is_what_if() || format(input) == Some(Format::Swf);
        let usual = |micros| Span::from_micros(if is_instant { 0 } else { micros });
        self.service_t_job.get_or_insert(usual(T_JOB_US));
        self.batch_t_job.get_or_insert(usual(T_JOB_US));
        self.t_task.get_or_insert(usual(T_TASK_US));
    }

    fn complete_schedulers(&mut self, input: &Input, has_own: bool) -> Result<(), Error> {
        let usual = if has_own { Placement::Own } else { Placement::BuiltIn };
        let placement = *self.placement.get_or_insert(usual);
        require(
            has_own || placement != Placement::Own,
            "--placement own is for a program that calls `omega_sim::main` with its own scheduler",
        )?;

        let is_shared = self.architecture == Architecture::Shared;
        let orders_jobs = placement == Placement::Own || self.backfill.is_some();
        let is_live = is_shared && (orders_jobs || !suits_the_papers_queue(input));
        let usual = if is_live { Queueing::Live } else { Queueing::Paper };
        let is_live = *self.queueing.get_or_insert(usual) == Queueing::Live;
        require(is_shared || !is_live, "--queueing live needs --architecture shared")?;
        require(
            is_live || self.backfill.is_none(),
            "--backfill needs --architecture shared and --queueing live",
        )?;

        // Knobs that an architecture lacks are reset and not refused, so one sweep can cover all.
        if !is_shared {
            (self.conflict, self.staleness) = (Conflict::Fit, Span::default());
        }
        if self.is_monolithic() {
            (self.batch_schedulers, self.service_schedulers) = (1, 1);
        }
        Ok(())
    }

    pub(crate) fn is_monolithic(&self) -> bool {
        matches!(self.architecture, Architecture::MonoSingle | Architecture::MonoMulti)
    }

    pub(crate) fn is_live(&self) -> bool {
        self.queueing == Some(Queueing::Live)
    }
}

fn format(input: &Input) -> Option<Format> {
    input.workload.as_ref().map(|workload| workload.format)
}

/// It has no use for priorities or limits, and never looks at a job that is running.
fn suits_the_papers_queue(input: &Input) -> bool {
    let mut jobs = input.workload.iter().flat_map(|workload| &workload.jobs);
    !input.is_what_if()
        && input.preset.is_none_or(|preset| preset == Preset::Paper)
        && format(input).is_none_or(|format| format == Format::JobList)
        && jobs.all(|job| job.class != Class::MapReduce)
}

fn within<T: PartialOrd + Display>(
    flag: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Error> {
    let message = format!("--{flag} is {value}; give {} to {}", range.start(), range.end());
    require(range.contains(&value), &message)
}

fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::invalid(otherwise)) }
}
