//! The packing experiment of Weng et al., USENIX ATC 2023: pods arrive one at a time, none leaves,
//! and one that fits nowhere is dropped.

mod arrivals;
mod baselines;
mod filling;

use clap::{Parser, ValueEnum};
use filling::Filling;
use omega_schedulers::{Scheduler, built_in};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde::Serialize;

use crate::{
    Error, Lab,
    lab::for_each_seed,
    limits::MAX_SEEDS,
    workload::{Node, Pod},
};

/// The knobs of a packing experiment.
#[derive(Clone, Debug, PartialEq, Parser, Serialize)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct PackSettings {
    /// The GPU that the pods ask for together, in percent of the nodes'
    #[arg(long, value_name = "PERCENT", default_value_t = 130.0)]
    pub demand: f64,
    /// How pods choose nodes [default: own if this program has a scheduler, else built-in]
    #[arg(long)]
    pub placement: Option<PackPlacement>,
    /// How many runs to take the mean of
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seeds: u32,
    /// The first run's seed; the others count on from it
    #[arg(long, alias = "seed", value_name = "N", default_value_t = 1)]
    pub first_seed: u64,
    /// Check the cell's invariants at the end of each run
    #[arg(long)]
    pub check: bool,
}

impl Default for PackSettings {
    fn default() -> Self {
        Self::parse_from(["pack"])
    }
}

/// How pods choose their nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PackPlacement {
    /// The batch scheduler of a live cell
    BuiltIn,
    /// This program's own scheduler
    Own,
    /// Uniformly among the nodes that fit, and then among their devices
    Random,
    /// The node with the least CPU and GPU left, and its fullest devices
    BestFit,
}

/// The results of a packing experiment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PackReport {
    /// How much of all GPU is allocated at the end, as a mean over the seeds.
    pub gpu_allocated_percent: f64,
    /// The pods that got a node, likewise.
    pub pods_placed: f64,
    /// The pods that got none, likewise.
    pub pods_dropped: f64,
    /// The settings that were in force.
    pub settings: PackSettings,
    /// Each seed's results.
    pub seeds: Vec<PackRun>,
}

/// One seed's results.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PackRun {
    /// The seed.
    pub seed: u64,
    /// How much of all GPU is allocated at the end.
    pub gpu_allocated_percent: f64,
    /// The pods that got a node.
    pub pods_placed: usize,
    /// The pods that got none.
    pub pods_dropped: usize,
}

impl Lab {
    /// Fills nodes with pods, for each seed and over all cores. Every placement sees the same
    /// arrivals at the same seed.
    pub fn pack(
        &self,
        nodes: &[Node],
        pods: &[Pod],
        settings: &PackSettings,
    ) -> Result<PackReport, Error> {
        check(nodes, pods, settings)?;
        let default = if self.own.is_some() { PackPlacement::Own } else { PackPlacement::BuiltIn };
        let placement = settings.placement.unwrap_or(default);
        let settings = PackSettings { placement: Some(placement), ..settings.clone() };
        let each_seed = (0..settings.seeds).map(|it| settings.first_seed.wrapping_add(it.into()));
        let seeds = for_each_seed(each_seed, |seed| {
            let (name, scheduler) = self.packer(placement)?;
            run(Filling::new(name, scheduler, seed)?, nodes, pods, &settings, seed)
        })?;
        let mean = |of: fn(&PackRun) -> f64| seeds.iter().map(of).sum::<f64>() / seeds.len() as f64;
        Ok(PackReport {
            gpu_allocated_percent: mean(|run| run.gpu_allocated_percent),
            pods_placed: mean(|run| run.pods_placed as f64),
            pods_dropped: mean(|run| run.pods_dropped as f64),
            settings,
            seeds,
        })
    }

    fn packer(&self, placement: PackPlacement) -> Result<(&str, Box<dyn Scheduler>), Error> {
        let named: Option<(_, Box<dyn Scheduler>)> = match placement {
            PackPlacement::BuiltIn => built_in("batch").map(|batch| ("batch", batch)),
            PackPlacement::Own => self.own.as_ref().map(|own| (own.name.as_str(), (own.make)())),
            PackPlacement::Random => Some(("random", Box::new(baselines::Random))),
            PackPlacement::BestFit => Some(("best-fit", Box::new(baselines::BestFit))),
        };
        let reason = "this program has no scheduler of its own; choose another --placement";
        named.ok_or_else(|| Error::Invalid(reason.into()))
    }
}

fn check(nodes: &[Node], pods: &[Pod], settings: &PackSettings) -> Result<(), Error> {
    let reason = if !(settings.demand.is_finite() && settings.demand > 0.0) {
        "--demand must be a percentage above 0, such as 130".into()
    } else if !(1..=MAX_SEEDS).contains(&settings.seeds) {
        format!("--seeds must be from 1 to {MAX_SEEDS}")
    } else if nodes.iter().all(|node| node.capacity.gpu_millis == 0) {
        "no node has a GPU, so there is nothing to pack; list nodes that have some".into()
    } else if pods.iter().all(|pod| pod.needs.gpu_millis == 0) {
        "no pod asks for a GPU, so the demand cannot be reached; list pods that do".into()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(reason))
}

fn run(
    mut filling: Filling,
    nodes: &[Node],
    pods: &[Pod],
    settings: &PackSettings,
    seed: u64,
) -> Result<PackRun, Error> {
    // The planner has the plain seed, and must not draw the numbers that chose the pods.
    let mut rng = StdRng::seed_from_u64(!seed);
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.shuffle(&mut rng);
    nodes.iter().try_for_each(|node| filling.add_node(node))?;

    let capacity: f64 = nodes.iter().map(|node| node.capacity.gpu_millis as f64).sum();
    let arrivals = arrivals::arrivals(pods, (capacity * settings.demand / 100.0) as u64, &mut rng)?;
    for (number, pod) in arrivals.iter().enumerate() {
        filling.offer(format!("pod-{}", number + 1), pod)?;
    }
    if settings.check {
        omega_cell::invariants::check(filling.cell())
            .map_err(|broken| Error::Failed(format!("with seed {seed}, {broken}")))?;
    }
    let used = || filling.cell().nodes().map(|node| node.used());
    let allocated: f64 = used().map(|used| used.resources().gpu_millis as f64).sum();
    let pods_placed = used().map(|used| used.tasks() as usize).sum();
    Ok(PackRun {
        seed,
        gpu_allocated_percent: 100.0 * allocated / capacity,
        pods_placed,
        pods_dropped: arrivals.len().saturating_sub(pods_placed),
    })
}
