//! Makes up jobs from a preset and a seed.

use std::f64::consts::TAU;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{
    Amounts, Class, Durations, Format, Job, MapReduce, Preset, SECOND, Workload,
    names::Users,
    preset::{LogNormal, Stream},
};
use crate::{Error, limits::MAX_GENERATED_JOBS};

const DAY_US: f64 = 86_400.0 * SECOND as f64;
/// No job needs more than this share of the cell at once, so a small cell can run them all.
const WIDEST_JOB: f64 = 0.25;
/// A few users submit most jobs.
const USERS: LogNormal = LogNormal { median: 4.0, sigma: 1.0, max: 50.0 };
/// How many times its run time a job asks for, before that is rounded up to [`LIMIT_STEP_US`].
const OVERESTIMATE: LogNormal = LogNormal { median: 2.5, sigma: 0.8, max: 20.0 };
const LIMIT_STEP_US: u64 = 15 * 60 * SECOND;
/// The numbers of workers that the Omega paper saw most often.
const WORKERS: [(u32, u32); 4] = [(5, 5), (4, 11), (2, 200), (1, 1000)];
const MAPS_PER_REDUCER: u32 = 8;

/// What to generate. The same recipe gives the same jobs, and a longer horizon only adds to them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recipe {
    /// The kinds of job.
    pub preset: Preset,
    /// How many nodes the cell has. Jobs arrive in proportion to its size.
    pub nodes: u32,
    /// What each node has. No task needs more.
    pub node: Amounts,
    /// Jobs are submitted until this time.
    pub horizon_us: u64,
    /// Decides every draw.
    pub seed: u64,
}

/// Makes up jobs. They are synthetic, with log-normal sizes and durations and Poisson arrivals.
pub fn generate(recipe: &Recipe) -> Result<Workload, Error> {
    let streams = recipe.preset.streams();
    let size = recipe.size()?;
    let per_day: f64 = streams.iter().map(|stream| stream.daily_jobs_per_node * size).sum();
    let expected = per_day * recipe.horizon_us as f64 / DAY_US;
    if expected > MAX_GENERATED_JOBS as f64 {
        return Err(Error::Invalid(format!(
            "that would be about {expected:.0} jobs, and the generator makes at most \
             {MAX_GENERATED_JOBS}; use fewer nodes or a shorter horizon"
        )));
    }
    let mut seeds = StdRng::seed_from_u64(recipe.seed);
    let mut jobs = Vec::new();
    for stream in streams {
        let mut rng = StdRng::from_rng(&mut seeds);
        let mean_gap_us = DAY_US / (stream.daily_jobs_per_node * size);
        let mut now_us = mean_gap_us * exponential(&mut rng);
        while now_us < recipe.horizon_us as f64 {
            jobs.push(job(recipe, stream, now_us as u64, &mut rng));
            now_us += mean_gap_us * exponential(&mut rng);
        }
    }
    if jobs.is_empty() {
        let cause = "no job arrives in so short a time; use more nodes or a longer horizon";
        return Err(Error::Invalid(cause.into()));
    }
    let (mut workload, mut users) = (Workload::new(Format::JobList, jobs), Users::default());
    for job in &mut workload.jobs {
        job.user = users.number(&job.user.to_string());
    }
    Ok(workload)
}

impl Recipe {
    /// For a cell of the nodes that the preset is meant for, with seed 1.
    pub fn new(preset: Preset, nodes: u32, horizon_us: u64) -> Self {
        Self { preset, nodes, node: preset.node(), horizon_us, seed: 1 }
    }

    /// The cell's size in the preset's own nodes, by the resource of which it has least.
    fn size(&self) -> Result<f64, Error> {
        let meant = self.preset.node();
        match times_within(meant, self.node) * f64::from(self.nodes) {
            size if size > 0.0 => Ok(size),
            _ => Err(Error::Invalid(format!(
                "this preset needs at least one node, with some of each of {}",
                omega_cell::Resources::from(meant)
            ))),
        }
    }
}

/// How many times `part` goes into `whole`, by the scarcest resource.
fn times_within(part: Amounts, whole: Amounts) -> f64 {
    let all = |amounts: Amounts| [amounts.cpu_millis, amounts.memory_bytes, amounts.gpu_millis];
    let needed = all(part).into_iter().zip(all(whole)).filter(|&(part, _)| part > 0);
    needed.map(|(part, whole)| whole as f64 / part as f64).fold(f64::INFINITY, f64::min)
}

fn job(recipe: &Recipe, stream: &Stream, submit_us: u64, rng: &mut StdRng) -> Job {
    let (shape, node) = (weighted(stream.shapes, rng), recipe.node);
    let needs = Amounts {
        cpu_millis: shape.cpu_millis.min(node.cpu_millis),
        memory_bytes: shape.memory_bytes.min(node.memory_bytes),
        gpu_millis: shape.gpu_millis.min(node.gpu_millis),
    };
    let room = times_within(needs, node).floor() * f64::from(recipe.nodes);
    let widest = ((room * WIDEST_JOB) as u32).max(1);
    let (tasks, duration_us) = (stream.tasks.count(rng), stream.seconds.duration_us(rng));
    let mut job = Job::new(submit_us, stream.class, tasks, needs, duration_us);
    job.user = USERS.count(rng);
    job.gang = stream.gang;
    if stream.has_limit {
        let estimate = (duration_us as f64 * OVERESTIMATE.draw(rng)) as u64;
        job.limit_us = Some(estimate.next_multiple_of(LIMIT_STEP_US));
    }
    if stream.class == Class::MapReduce {
        job.mapreduce = Some(Box::new(MapReduce {
            reducers: tasks.div_ceil(MAPS_PER_REDUCER),
            workers: weighted(&WORKERS, rng).min(tasks).min(widest),
            reduce_durations: Durations::All(stream.seconds.duration_us(rng)),
        }));
    } else {
        job.tasks = tasks.min(widest);
    }
    job
}

impl LogNormal {
    /// The normal variate comes from the Box-Muller transform.
    fn draw(self, rng: &mut StdRng) -> f64 {
        let normal = (2.0 * exponential(rng)).sqrt() * (TAU * rng.random::<f64>()).cos();
        (self.median * (self.sigma * normal).exp()).clamp(1.0, self.max)
    }

    fn count(self, rng: &mut StdRng) -> u32 {
        self.draw(rng).round() as u32
    }

    /// In whole milliseconds, which is how finely a cell keeps time.
    fn duration_us(self, rng: &mut StdRng) -> u64 {
        (self.draw(rng) * 1e3) as u64 * 1000
    }
}

/// With a mean of 1.
fn exponential(rng: &mut StdRng) -> f64 {
    -(1.0 - rng.random::<f64>()).ln()
}

fn weighted<T: Copy>(choices: &[(u32, T)], rng: &mut StdRng) -> T {
    choices.choose_weighted(rng, |(weight, _)| *weight).expect("presets have positive weights").1
}
