//! Runs simulations, with the built-in schedulers or with an author's own.

use std::sync::Arc;

use omega_schedulers::Scheduler;

use crate::{Error, Input, Report, Run, Settings, engine, threads};

/// Runs simulations. The default has only the built-in schedulers.
#[derive(Clone, Default)]
pub struct Lab {
    pub(crate) own: Option<Own>,
}

/// An author's scheduler.
#[derive(Clone)]
pub(crate) struct Own {
    pub(crate) name: String,
    pub(crate) make: Arc<dyn Fn() -> Box<dyn Scheduler> + Send + Sync>,
}

impl Lab {
    /// A lab whose runs use a scheduler of your own, unless their settings name another placement.
    /// Each instance in each run is made anew. Jobs of a backup or a job file ask for it by `name`.
    pub fn with_scheduler<S: Scheduler>(
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        let make = Arc::new(move || Box::new(make()) as Box<dyn Scheduler>);
        Self { own: Some(Own { name: name.into(), make }) }
    }

    /// Checks settings, and fills in what they leave to the input.
    pub fn in_force(&self, input: &Input, settings: &Settings) -> Result<Settings, Error> {
        settings.clone().complete(input, self.own.is_some())
    }

    /// Runs one seed, on this thread.
    pub fn run_seed(&self, input: &Input, settings: &Settings, seed: u64) -> Result<Run, Error> {
        engine::run(self, input, &self.in_force(input, settings)?, seed)
    }

    /// Runs all the seeds of the settings, over all cores.
    pub fn run(&self, input: &Input, settings: &Settings) -> Result<Report, Error> {
        let settings = self.in_force(input, settings)?;
        let run = |seed| engine::run(self, input, &settings, seed);
        let runs = for_each_seed(settings.each_seed(), run)?;
        Ok(Report::new(settings, runs))
    }
}

/// Spreads seeds over all cores. The results, and the error if any, do not depend on how many.
pub(crate) fn for_each_seed<T: Send + Sync>(
    seeds: impl Iterator<Item = u64>,
    run: impl Fn(u64) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    threads::map(seeds, None, |&seed| run(seed)).into_iter().collect()
}
