//! A gang stops and retries as one.

use crate::world::*;

fn gang(retries: u32) -> (World, JobId) {
    let mut world = World::with_nodes(1);
    let job = world.apply(JobSpec { gang: true, retries, ..batch("gang", 3) });
    (world, job)
}

#[test]
fn a_task_that_had_succeeded_runs_again_with_the_others() {
    let (mut world, job) = gang(1);
    world.exit(job, 0, 0);
    world.exit(job, 1, 1);
    assert_eq!(world.live(job), "");
    world.pass(1000);
    assert_eq!(world.live(job), "0#2 1#2 2#2");
    world.succeed_all();
    assert_eq!(world.fate(job), (State::Succeeded, ""));
}

#[test]
fn its_retries_are_shared_by_its_tasks() {
    let (mut world, job) = gang(1);
    world.exit(job, 1, 1);
    world.pass(1000);
    world.exit(job, 2, 1);
    assert_eq!(world.fate(job), (State::Failed, "1 of 3 tasks failed"));
    assert_eq!(world.cell.outcome(job.task(0, 2)), Some(State::Failed));
}
