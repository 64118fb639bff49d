//! What the built-in schedulers would do with some jobs, for a dry run.

use omega_cell::{Cell, JobId, apply};
use omega_controllers::Controllers;
use omega_proto::internal::{Command, Control, command::Action};

use crate::{BUILT_IN, Planner, Settings, built_in, limits::FORECAST_CLAIMS};

/// The cell after the built-in schedulers have placed what they can of these jobs, up to 100,000
/// tasks for each scheduler. The controllers run first, since a new job has no demand until they
/// have seen it. No scheduler needs to be registered.
pub fn forecast(cell: &Cell, jobs: &[JobId]) -> Cell {
    let mut cell = cell.clone();
    let now_ms = cell.time_ms();
    run_controllers(&mut Controllers::default(), &mut cell, now_ms);
    for (name, scheduler) in BUILT_IN.into_iter().filter_map(|name| Some((name, built_in(name)?))) {
        let is_ours = |&id: &JobId| cell.job(id).is_some_and(|job| job.spec().scheduler() == name);
        let ours: Vec<_> = jobs.iter().copied().filter(is_ours).collect();
        let planner = Planner::new(scheduler, Settings::default(), cell.revision());
        cell = planner.rehearse(cell, &ours, FORECAST_CLAIMS);
    }
    cell
}

/// Applies what the controllers decide until they change nothing more.
pub(crate) fn run_controllers(controllers: &mut Controllers, cell: &mut Cell, now_ms: u64) {
    loop {
        let operations = controllers.step(cell, now_ms);
        let action = Some(Action::Control(Control { operations }));
        let command = Command { time_ms: now_ms, action, ..Default::default() };
        if apply(cell, &command).change.is_none() {
            return;
        }
    }
}
