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

/// Two nodes, the first of which has room for a whole array.
fn with_a_large_node() -> World {
    let mut world = World::with_nodes(0);
    let mut large = node(1);
    large.capacity = Some(Resources {
        cpu_millis: Some(10_000),
        memory_bytes: Some(1 << 40),
        ..Default::default()
    });
    world.register(large);
    world.register(node(2));
    world
}

#[test]
fn a_node_that_was_given_every_task_is_found_out_by_trying_one_elsewhere() {
    let mut world = with_a_large_node();
    let job = world.apply(batch("array", 12));
    run(&mut world, job, |attempt| attempt.node() == NodeId(1));
    assert_eq!((world.fate(job).0, cordoned(&world)), (State::Succeeded, vec![1]));
    world.pass(3_600_000);
    assert_eq!(cordoned(&world), [], "it gets another chance");
}

#[test]
fn if_that_one_fails_too_no_other_runs_again() {
    let mut world = with_a_large_node();
    let job = world.apply(batch("array", 12));
    assert_eq!(run(&mut world, job, |_| true), 13);
    assert_eq!((world.fate(job).1, cordoned(&world)), ("12 of 12 tasks failed", vec![]));
}

#[test]
fn a_job_that_starts_to_fail_everywhere_cannot_stop_the_cell() {
    let mut world = World::with_nodes(3);
    let job = world.apply(batch("array", 80));
    run(&mut world, job, |attempt| attempt.id().task.index >= 12);
    assert_eq!((world.fate(job).1, cordoned(&world)), ("68 of 80 tasks failed", vec![]));
}

#[test]
fn an_earlier_jobs_failures_do_not_count_against_a_node() {
    let mut world = World::with_nodes(2);
    let mistyped = world.apply(batch("mistyped", 20));
    run(&mut world, mistyped, |_| true);
    world.pass(10_000);
    let job = world.apply(batch("array", 8));
    run(&mut world, job, |attempt| attempt.id().task.index < 4);
    assert_eq!(world.cell.attempts_of(job).count(), 8);
}

#[test]
fn in_a_job_that_mostly_fails_a_streak_is_chance() {
    let mut world = World::with_nodes(3);
    let job = world.apply(batch("array", 120));
    // From task 100 on, the first node happens to get only tasks that fail.
    let is_bad = |it: &Attempt| match it.id().task.index {
        100.. => it.node() == NodeId(1),
        index => index % 5 > 0,
    };
    assert_eq!(run(&mut world, job, is_bad), 120);
    assert!(world.cell.events().all(|event| event.action != "cordoned"));
}
