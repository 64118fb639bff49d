//! Why a job's tasks are not placed.

use expect_test::expect;
use omega_cell::{explain, warnings};

use crate::world::*;

#[test]
fn every_node_is_counted_under_the_first_rule_that_it_fails() {
    let tainted = |number| node(number).tainted("spot", "");
    let mut world =
        World::with([node(1), node(2).with_cpus(1), tainted(3), tainted(4).with_cpus(1), node(5)]);
    let job = world.submit(batch("job", 3).cpus(3));
    world.place(job, 0, 1);
    world.lose(5);

    let explanation = explain(&world.cell, world.job(job));
    assert_eq!(explanation.nodes.iter().map(|count| count.nodes).sum::<u32>(), 5);
    assert_eq!((explanation.unplaced, explanation.fits_empty_cell), (2, true));
    expect!["no node can take a task of cpu=3,memory=128Mi: taint spot is not tolerated (2), lost (1), too little cpu even when empty (1), too little free cpu (1)"].assert_eq(&explanation.summary);
}

#[test]
fn each_obstacle_is_named_in_its_turn() {
    let mut world = World::with_nodes(1);
    let first = world.submit(batch("first", 1));
    let job = world.submit(batch("job", 2).cpus(3).after("first"));
    let mut story = String::new();
    let mut tell = |world: &World| {
        let explanation = explain(&world.cell, world.job(job));
        story += &format!("{:?}: {}\n", explanation.obstacle(), explanation.summary);
    };

    tell(&world);
    world.end_job(first, State::Succeeded);
    world.operate(Op::DependencyMet(internal::DependencyMet { job_id: 2, dependency_id: 1 }));
    tell(&world);
    world.operate(open(world.job(job), 0, 2));
    tell(&world);
    world.enrol("batch", "one");
    tell(&world);
    world.place(job, 0, 1);
    tell(&world);
    world.set_quota(quota(Band::Batch, 5));
    tell(&world);
    world.apply(batch("job", 2).cpus(3).after("first").but(|it| it.parallelism = 1)).unwrap();
    tell(&world);
    world.report(exited(job.task(0, 0).attempt(1), 0));
    let last = world.place(job, 1, 1);
    tell(&world);
    world.report(exited(last, 1));
    tell(&world);
    world.cancel(job);
    tell(&world);
    expect![[r#"
        Dependency: waiting for first
        None: about to begin
        NoScheduler: the scheduler batch is not running
        Scheduler: tasks fit, and the scheduler batch has not placed them yet
        NoFit: no node can take a task of cpu=3,memory=128Mi: too little free cpu (1)
        Quota: the batch quota of default has too little cpu left
        Parallelism: it runs as many tasks at once as it asked for
        None: all its tasks are placed
        None: a task has failed, with no retry left
        None: the job has ended: cancelled by a user
    "#]]
    .assert_eq(&story);
}

#[test]
fn a_failed_task_with_a_retry_left_is_said_to_start_again() {
    let mut world = World::with_nodes(1);
    world.enrol("batch", "one");
    let job = world.submit(batch("job", 1).but(|it| it.retries = 1));
    let attempt = world.place(job, 0, 1);
    world.report(exited(attempt, 1));
    assert_eq!(
        explain(&world.cell, world.job(job)).summary,
        "1 task failed and waits to start again"
    );
}

#[test]
fn a_gang_is_told_how_much_of_it_fits() {
    let mut world = World::with_nodes(2);
    world.enrol("batch", "one");
    let job = world.submit(gang("mpi", 5).cpus(2));
    let explanation = explain(&world.cell, world.job(job));
    assert_eq!(explanation.summary, "the nodes have room for 4 of the gang's 5 tasks");
    assert_eq!((explanation.obstacle(), explanation.fits_empty_cell), (Obstacle::NoFit, false));
}

#[test]
fn a_job_that_may_never_run_is_warned_about() {
    let mut world = World::with_nodes(1);
    world.enrol("batch", "one");
    let specs = [
        batch("sound", 9),
        service("orphan", 1),
        batch("huge", 1).cpus(5),
        gang("crowd", 5),
        batch("spread", 1).spread("zone", 1),
    ];
    let told = specs.map(|spec| {
        let job = world.submit(spec);
        format!("{}: {:?}\n", world.job(job).name(), warnings(&world.cell, world.job(job)))
    });
    expect![[r#"
        sound: []
        orphan: ["the scheduler service is not running"]
        huge: ["it fits no node; a task needs cpu=5,memory=128Mi (n1: too little cpu even when empty)"]
        crowd: ["the nodes cannot hold the whole gang; a task needs cpu=1,memory=128Mi"]
        spread: ["it fits no node; a task needs cpu=1,memory=128Mi (n1: would break the spread over zone)", "no node has the label zone"]
    "#]].assert_eq(&told.concat());
}
