//! The generator is repeatable, scales with the cell, and writes what it made.

use clap::{Parser, ValueEnum};
use omega_sim::{
    Command, Lab, Output,
    workload::{self, Class, Job, Preset, Recipe, SECOND},
};

#[derive(Parser)]
struct Sim {
    #[command(subcommand)]
    command: Command,
}

fn recipe(preset: Preset, nodes: u32, hours: u64) -> Recipe {
    Recipe::new(preset, nodes, hours * 3600 * SECOND)
}

fn jobs(recipe: Recipe) -> Vec<Job> {
    workload::generate(&recipe).unwrap().jobs
}

#[test]
fn every_preset_reads_back_as_it_was_made() {
    let folder = tempfile::tempdir().unwrap();
    for &preset in Preset::value_variants() {
        let name = preset.to_string();
        let path = folder.path().join(&name);
        let words = ["sim", "generate", &name, "--nodes=40", "--out", path.to_str().unwrap()];
        Sim::parse_from(words).command.run(&Lab::default(), Output::Text).unwrap();
        let read = workload::read(&[&path]).unwrap();
        assert!(read == workload::generate(&recipe(preset, 40, 24)).unwrap(), "{preset}");
    }
}

#[test]
fn a_longer_horizon_adds_jobs_and_another_seed_changes_them() {
    let short = recipe(Preset::MapReduce, 50, 2);
    assert!(jobs(recipe(Preset::MapReduce, 50, 4)).starts_with(&jobs(short)));
    let mut reseeded = short;
    reseeded.seed = 2;
    assert_ne!(jobs(short), jobs(reseeded));
}

#[test]
fn jobs_arrive_in_proportion_to_the_cell() {
    let count = |nodes| jobs(recipe(Preset::Paper, nodes, 24)).len() as f64;
    assert!((9.0..11.0).contains(&(count(1000) / count(100))));
}

#[test]
fn most_jobs_are_batch_but_services_and_a_few_large_jobs_do_most_of_the_work() {
    let mut jobs = jobs(recipe(Preset::Paper, 1000, 24));
    let work =
        |job: &Job| u64::from(job.tasks) * job.needs.cpu_millis * (job.durations.of(0) / SECOND);
    jobs.sort_by_key(work);
    let total: u64 = jobs.iter().map(work).sum();
    let services = || jobs.iter().filter(|job| job.class == Class::Service);
    assert!(services().count() < jobs.len() / 10);
    assert!(services().map(work).sum::<u64>() > total / 2);
    assert!(jobs.iter().rev().take(jobs.len() / 100).map(work).sum::<u64>() > total / 2);
}

#[test]
fn gangs_fit_a_small_cell_and_keep_to_their_limits() {
    let jobs = jobs(recipe(Preset::Hpc, 8, 500));
    assert!(jobs.iter().any(|job| job.gang && job.tasks > 1));
    assert!(jobs.iter().all(|job| job.tasks <= 8 && job.limit_us >= Some(job.durations.of(0))));
}

#[test]
fn what_cannot_be_generated_is_refused() {
    let error = |recipe| workload::generate(&recipe).unwrap_err().to_string();
    let mut no_gpus = recipe(Preset::Gpu, 10, 24);
    no_gpus.node = Preset::Paper.node();
    assert!(error(no_gpus).contains("gpu=8"));
    assert!(error(recipe(Preset::Paper, 1_000_000, 2400)).contains("use fewer nodes"));
}
