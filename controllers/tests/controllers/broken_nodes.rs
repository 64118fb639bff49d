//! Whether a failure is put down to its task or to its node.

use crate::world::*;

/// Runs a job to its end. A task that `fails` does so at once; any other takes ten seconds.
/// Answers with the number of attempts that were made.
fn run(world: &mut World, job: JobId, fails: impl Fn(&Attempt) -> bool) -> usize {
    for _ in 0..1000 {
        world
            .attempts(|it| it.phase() == Phase::Placed)
            .into_iter()
            .for_each(|id| world.advance(id, Phase::Running));
        let done =
            |it: &Attempt| it.started_at_ms().is_some_and(|at_ms| world.now_ms >= at_ms + 10_000);
        for id in world.attempts(|it| it.is_live() && (fails(it) || done(it))) {
            world.exit_with(id, fails(world.cell.attempt(id).unwrap()).into(), "");
        }
        if !world.job(job).is_active() {
            return world.attempts(|_| true).len();
        }
        world.pass(200);
    }
    panic!("the job does not end");
}

fn cordoned(world: &World) -> Vec<u32> {
    world.cell.nodes().filter(|node| node.cordon().is_some()).map(|node| node.id().0).collect()
}

#[test]
fn a_node_that_fails_every_task_goes_out_of_service_and_costs_no_retry() {
    let mut world = World::with_nodes(3);
    let job = world.apply(batch("array", 40));
    run(&mut world, job, |attempt| attempt.node() == NodeId(1));
    assert_eq!(world.fate(job), (State::Succeeded, ""));
    assert_eq!(cordoned(&world), [1]);
    assert!(
        world.cell.events().any(|event| event.action == "cordoned" && event.object == "node/n1")
    );
}

#[test]
fn a_job_whose_tasks_all_fail_blames_no_node_and_runs_each_once() {
    let mut world = World::with_nodes(3);
    let job = world.apply(batch("array", 40));
    assert_eq!(run(&mut world, job, |_| true), 40);
    assert_eq!((world.fate(job).1, cordoned(&world)), ("40 of 40 tasks failed", vec![]));
}

#[test]
fn failures_among_sound_tasks_are_the_tasks_own() {
    let mut world = World::with_nodes(3);
    let job = world.apply(batch("array", 40));
    assert_eq!(run(&mut world, job, |attempt| attempt.id().task.index % 4 > 0), 40);
    assert_eq!((world.fate(job).1, cordoned(&world)), ("30 of 40 tasks failed", vec![]));
}

#[test]
fn a_node_that_only_got_the_bad_tasks_comes_back() {
    let mut world = World::with_nodes(2);
    let job = world.apply(batch("array", 12));
    run(&mut world, job, |attempt| !(4..8).contains(&attempt.id().task.index));
    assert!(world.cell.events().any(|event| event.action == "uncordoned"));
    assert_eq!((world.fate(job).1, cordoned(&world)), ("8 of 12 tasks failed", vec![]));
}

#[test]
fn the_only_node_is_never_blamed() {
    let mut world = World::with_nodes(1);
    let job = world.apply(batch("array", 20));
    assert_eq!(run(&mut world, job, |attempt| attempt.id().task.index > 0), 20);
    assert_eq!(cordoned(&world), []);
}
