//! Jobs that run `after` others.

use crate::world::*;

fn met(job: JobId, dependency: JobId) -> Op {
    Op::DependencyMet(internal::DependencyMet { job_id: job.0, dependency_id: dependency.0 })
}

#[test]
fn a_job_opens_only_once_its_dependency_has_succeeded() {
    let mut world = World::new();
    world.request(jobs([batch("second", 1).after("first"), batch("first", 1)])).unwrap();
    let (second, first) = (JobId(1), JobId(2));
    assert!(!world.operate(open(world.job(second), 0, 1)));
    assert!(!world.operate(met(second, first)));

    world.end_job(first, State::Succeeded);
    assert!(!world.operate(Op::Purge(first.0)), "its outcome has not been seen yet");
    assert!(world.operate(met(second, first)));
    assert!(world.operate(open(world.job(second), 0, 1)));
}

#[test]
fn after_binds_to_a_run_and_not_to_a_name() {
    let mut world = World::new();
    let first = world.submit(batch("first", 1));
    let second = world.submit(batch("second", 1).after("first"));
    world.cancel(first);
    world.submit(batch("first", 2));
    assert_eq!(world.job(second).status().waiting_for, [first.0]);
}

#[test]
fn a_run_that_succeeded_counts_even_after_it_is_cleaned_up() {
    let mut world = World::new();
    let first = world.submit(batch("first", 1));
    world.end_job(first, State::Succeeded);
    world.operate(Op::Purge(first.0));
    let second = world.submit(batch("second", 1).after("first"));
    assert_eq!(world.job(second).counts().demand, 1);
}

#[test]
fn a_dependency_must_exist_and_be_able_to_end() {
    let mut world = World::new();
    world.submit(service("web", 1));
    let mut after = |name| refused(world.apply(batch("job", 1).after(name)));
    assert_eq!(after("absent"), "NotFound documents[0].job.after[0]");
    assert_eq!(after("web"), "Invalid documents[0].job.after[0]");
}

#[test]
fn a_cycle_is_refused_and_a_diamond_is_not() {
    let mut world = World::new();
    let job = |name, after| batch(name, 1).after(after);
    let cycle = world.request(jobs([job("a", "b"), job("b", "c"), job("c", "b")])).unwrap_err();
    assert_eq!(cycle.message, "these jobs wait for each other: b after c after b");
    assert_eq!(refused(world.apply(job("a", "a"))), "Invalid documents[0].job.after");
    let diamond = [job("a", "b").after("c"), job("b", "d"), job("c", "d"), batch("d", 1)];
    assert!(world.request(jobs(diamond)).is_ok());
}
