//! How a job is kept up: the pace of its updates and drains, and the ports that lead to it.

use std::collections::BTreeSet;

use omega_proto::v1::{CutOff, Error, JobSpec, JobType, Portion, Rollout, portion::Of};

use super::{Spec, at_most, fields::check_port, health::check_port_name, is_finite, require};
use crate::limits::MAX_DURATION_MS;

const QUARTER: Portion = Portion { of: Some(Of::Percent(25)) };
const NONE: Portion = Portion { of: Some(Of::Tasks(0)) };
const DEFAULT_DEADLINE_MS: u64 = 10 * 60 * 1000;
const DEFAULT_MAX_FAILURES: u32 = 3;

/// A stalled rollout is looked at this many times before its deadline.
const LOOKS: u64 = 10;

/// Each bound is for a number of tasks, since a system job's is not in its spec.
#[doc(hidden)]
impl Spec {
    /// The most attempts that may be outgoing at once.
    pub fn max_surge(&self, tasks: u32) -> u32 {
        self.pace().max_surge.map_or(0, |surge| share(surge, tasks, u64::div_ceil))
    }

    /// The most tasks that an update may leave without a healthy attempt.
    pub fn max_unavailable(&self, tasks: u32) -> u32 {
        let portion = self.pace().max_unavailable.unwrap_or(QUARTER);
        share(portion, tasks, |a, b| a / b).max((self.max_surge(tasks) == 0).into())
    }

    /// The most tasks that a drain may leave unavailable.
    pub fn disruption_budget(&self, tasks: u32) -> u32 {
        match self.declared.disruption_budget {
            Some(budget) => share(budget, tasks, u64::div_ceil),
            None if self.is_finite() => u32::MAX,
            None => self.max_unavailable(tasks),
        }
    }

    /// Its `rollout`. Only `max_unavailable` can be missing, since leaving it out has a meaning.
    pub fn pace(&self) -> Rollout {
        self.declared.rollout.unwrap_or_default()
    }

    /// How often the time that a rollout has stalled is brought up to date.
    pub fn watch_interval_ms(&self) -> u64 {
        self.pace().progress_deadline_ms.div_ceil(LOOKS)
    }
}

fn share(portion: Portion, tasks: u32, divide: fn(u64, u64) -> u64) -> u32 {
    match portion.of {
        Some(Of::Tasks(count)) => count,
        Some(Of::Percent(percent)) => divide(u64::from(tasks) * u64::from(percent), 100) as u32,
        None => 0,
    }
}

fn is_zero(portion: Portion) -> bool {
    share(portion, 100, u64::div_ceil) == 0
}

pub(super) fn complete_upkeep(spec: &mut JobSpec) -> Result<(), Error> {
    require!(CutOff::try_from(spec.on_cut_off).is_ok(), "on_cut_off", "this policy is not known");
    if spec.on_cut_off() == CutOff::Unspecified {
        spec.set_on_cut_off(CutOff::Replace);
    }
    check_portion("disruption_budget", &mut spec.disruption_budget)?;
    require!(
        spec.disruption_budget.is_none() || spec.r#type() != JobType::System,
        "disruption_budget",
        "a drain leaves the tasks of a system job where they are"
    );
    let mut rollout = spec.rollout.take().unwrap_or_default();
    if is_finite(spec.r#type()) {
        let only = "this is only for services and system jobs";
        require!(rollout == Rollout::default(), "rollout", "{only}");
        require!(spec.expose.is_empty(), "expose", "{only}");
        return Ok(());
    }
    complete_rollout(&mut rollout, spec).map_err(|error| error.within("rollout"))?;
    spec.rollout = Some(rollout);
    check_expose(spec)
}

fn complete_rollout(rollout: &mut Rollout, spec: &JobSpec) -> Result<(), Error> {
    check_portion("max_surge", &mut rollout.max_surge)?;
    check_portion("max_unavailable", &mut rollout.max_unavailable)?;
    let (system, stop_first) =
        (spec.r#type() == JobType::System, spec.on_cut_off() == CutOff::StopFirst);
    let fixed_port = spec.task.iter().flat_map(|task| &task.ports).any(|port| port.number > 0);
    let default = if system || stop_first || fixed_port { NONE } else { QUARTER };
    let surges = !is_zero(*rollout.max_surge.get_or_insert(default));
    require!(!(surges && system), "max_surge", "a system job has one task on a node; use 0");
    require!(
        !(surges && stop_first),
        "max_surge",
        "a stop-first job never runs two attempts of a task at once; use 0"
    );
    require!(
        surges || !rollout.max_unavailable.is_some_and(is_zero),
        "max_unavailable",
        "with this and max_surge both 0, no task could ever be replaced; raise one of them"
    );
    if rollout.progress_deadline_ms == 0 {
        rollout.progress_deadline_ms = DEFAULT_DEADLINE_MS;
    }
    rollout.max_failures.get_or_insert(DEFAULT_MAX_FAILURES);
    rollout.auto_rollback.get_or_insert(true);
    at_most("progress_deadline_ms", rollout.progress_deadline_ms, MAX_DURATION_MS, "ms")
}

fn check_portion(field: &str, portion: &mut Option<Portion>) -> Result<(), Error> {
    portion.take_if(|portion| portion.of.is_none());
    if let Some(Portion { of: Some(Of::Percent(percent)) }) = *portion {
        require!(percent <= 100, field, "{percent}% is more than all of the tasks");
    }
    Ok(())
}

fn check_expose(spec: &JobSpec) -> Result<(), Error> {
    let ports = spec.task.as_ref().map_or(&[][..], |task| &task.ports);
    let mut numbers = BTreeSet::new();
    for (name, &number) in &spec.expose {
        let field = format!("expose.{name}");
        check_port_name(&field, name, ports)?;
        check_port(&field, number)?;
        require!(numbers.insert(number), field, "the port {number} is exposed twice");
        require!(
            ports.iter().all(|port| port.number != number),
            field,
            "every node listens on {number} for the job, so its tasks cannot; let the cell pick their port"
        );
    }
    Ok(())
}
