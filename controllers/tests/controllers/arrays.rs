//! Batch jobs: retries, back-off, limits on failures and on time.

use crate::world::*;

#[test]
fn an_array_larger_than_the_cell_runs_each_index_once() {
    let mut world = World::with_nodes(1);
    let job = world.apply(batch("job", 10));
    for wave in ["0#1 1#1 2#1 3#1", "4#1 5#1 6#1 7#1", "8#1 9#1"] {
        assert_eq!(world.live(job), wave);
        world.succeed_all();
    }
    assert_eq!(world.fate(job), (State::Succeeded, ""));
}

#[test]
fn a_failed_task_is_retried_after_a_growing_wait_and_does_not_stop_the_others() {
    let mut world = World::with_nodes(1);
    let job = world.apply(JobSpec { retries: 2, ..batch("job", 2) });
    for (wait_ms, retried) in [(250, "0#2 1#1"), (500, "0#3 1#1")] {
        world.exit(job, 0, 1);
        world.pass(wait_ms - 1);
        assert_eq!(world.live(job), "1#1");
        world.pass(1);
        assert_eq!(world.live(job), retried);
    }
    world.exit(job, 0, 1);
    assert_eq!(world.cell.outcome(job.task(0, 0)), Some(State::Failed));
    assert_eq!(world.live(job), "1#1");
    world.exit(job, 1, 0);
    assert_eq!(world.fate(job), (State::Failed, "1 of 2 tasks failed"));
}

#[test]
fn one_failure_past_max_failures_ends_the_job_at_once() {
    let mut world = World::with_nodes(1);
    let job = world.apply(JobSpec { max_failures: Some(1), ..batch("job", 9) });
    world.exit(job, 0, 1);
    assert_eq!(world.fate(job), (State::Running, ""));
    world.exit(job, 1, 1);
    assert_eq!(world.fate(job), (State::Failed, "2 of 9 tasks failed"));
    assert_eq!(world.live(job), "");
}

#[test]
fn a_time_limit_counts_from_the_start_and_spends_a_retry() {
    let mut world = World::with_nodes(1);
    let job = world.apply(JobSpec { time_limit_ms: 5000, retries: 1, ..batch("job", 1) });
    world.pass(60_000);
    world.advance_all(Phase::Running);
    world.pass(4999);
    assert_eq!(world.live(job), "0#1");
    world.pass(1 + 250);
    assert_eq!(world.live(job), "0#2");
    world.advance_all(Phase::Running);
    world.pass(5000);
    assert_eq!(world.fate(job), (State::Failed, "its task failed"));
}

#[test]
fn a_time_limit_that_is_added_later_binds_the_running_tasks() {
    let mut world = World::with_nodes(1);
    let job = world.apply(batch("job", 1));
    world.advance_all(Phase::Running);
    world.pass(10_000);
    world.apply(JobSpec { time_limit_ms: 5000, ..batch("job", 1) });
    assert_eq!(world.fate(job), (State::Failed, "its task failed"));
}

#[test]
fn a_deadline_counts_from_submission_and_can_be_moved() {
    let mut world = World::with_nodes(0);
    let due_in = |deadline_ms| JobSpec { deadline_ms, ..batch("job", 1) };
    let job = world.apply(due_in(1000));
    world.pass(500);
    world.apply(due_in(2000));
    world.pass(1499);
    assert_eq!(world.fate(job), (State::Pending, ""));
    world.pass(1);
    assert_eq!(world.fate(job), (State::Failed, "it passed its deadline"));
}

#[test]
fn a_lost_node_spends_no_retry_and_no_time() {
    let mut world = World::with_nodes(2);
    let job = world.apply(batch("job", 2));
    world.lose(1);
    assert_eq!(world.live(job), "0#2 1#2");
    world.succeed_all();
    assert_eq!(world.fate(job), (State::Succeeded, ""));
}

#[test]
fn an_evicted_task_finishes_later_without_a_retry() {
    let mut world = World::with_nodes(1);
    let job = world.apply(batch("job", 4));
    let web = world.apply(service("web", 1));
    let victims = vec![job.task(0, 2).attempt(1).into()];
    world.commit(web, vec![Claim { spec_version: 1, node_id: 1, victims, ..Default::default() }]);
    world.settle();
    assert_eq!(world.live(job), "0#1 1#1 3#1");
    [0, 1, 3, 2].into_iter().for_each(|index| world.exit(job, index, 0));
    assert_eq!(world.fate(job), (State::Succeeded, ""));
}

#[test]
fn a_gang_is_retried_whole_and_fails_whole() {
    let mut world = World::with_nodes(1);
    let job = world.apply(JobSpec { gang: true, retries: 1, ..batch("mpi", 3) });
    world.exit(job, 1, 1);
    assert_eq!(world.live(job), "");
    world.pass(250);
    assert_eq!(world.live(job), "0#2 1#2 2#2");
    world.exit(job, 1, 1);
    assert_eq!(world.fate(job), (State::Failed, "1 of 3 tasks failed"));
    assert_eq!(world.live(job), "");
}
