//! The stages of a MapReduce job.

use crate::world::*;

/// A job with two reducers whose plan task has just given this result.
pub(crate) fn planned(result: &str) -> (World, JobId) {
    let mut world = World::with_nodes(1);
    let job = world.apply(mapreduce("count", 2));
    world.exit_with(job.task(0, 0).attempt(1), 0, result);
    (world, job)
}

fn stage(world: &World, job: JobId) -> String {
    let (stage, _) = world.job(job).open_stage().unwrap();
    format!("{} {}", world.job(job).spec().stage_name(stage), world.live(job))
}

#[test]
fn each_stage_waits_for_every_task_of_the_one_before() {
    let (mut world, job) = planned("3\n");
    assert_eq!(stage(&world, job), "map 0#1 1#1 2#1");
    world.exit(job, 0, 0);
    world.exit(job, 2, 0);
    for running in ["map 1#1", "reduce 0#1 1#1", "publish 0#1"] {
        assert_eq!(stage(&world, job), running);
        world.succeed_all();
    }
    assert_eq!(world.fate(job), (State::Succeeded, ""));
}

#[test]
fn with_no_splits_the_reducers_still_run() {
    let (world, job) = planned("0");
    assert_eq!(stage(&world, job), "reduce 0#1 1#1");
}

#[test]
fn one_map_task_that_fails_for_good_fails_the_job() {
    let (mut world, job) = planned("3");
    world.exit(job, 1, 1);
    assert_eq!(world.fate(job), (State::Failed, "1 of 3 map tasks failed"));
    assert_eq!(world.live(job), "");
}

#[test]
fn a_plan_that_cannot_be_followed_fails_the_job() {
    for (result, reason) in [
        ("", r#"its plan gave "", which is not a number of splits"#),
        ("10000001", "its plan gave 10000001 splits, and the limit is 10000000; raise split_size"),
    ] {
        let (world, job) = planned(result);
        assert_eq!(world.fate(job), (State::Failed, reason));
    }
}

#[test]
fn a_job_that_fails_starts_one_that_sweeps_up_and_then_vanishes() {
    let (mut world, job) = planned("3");
    world.exit(job, 1, 1);
    let sweeper = world.cell.job_named("default", &format!("sweep-{job}.omega")).unwrap();
    let command = &sweeper.spec().declared().task.as_ref().unwrap().command;
    assert_eq!((command[2].as_str(), command.last()), ("sweep", Some(&format!("--job-id={job}"))));
    world.succeed_all();
    assert_eq!(Vec::from_iter(world.cell.jobs().map(|job| job.id())), [job]);
}

#[test]
fn a_job_that_is_deleted_is_swept_before_it_is_forgotten() {
    let (mut world, job) = planned("3");
    world.delete(job);
    assert_eq!(
        Vec::from_iter(world.cell.jobs().map(|job| job.name())),
        [format!("sweep-{job}.omega")]
    );
}
