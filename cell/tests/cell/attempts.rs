//! What agents' reports do to attempts and their tasks.

use crate::world::*;

fn placed() -> (World, JobId, AttemptId) {
    let mut world = World::with_nodes(2);
    let job = world.submit(batch("job", 1));
    let attempt = world.place(job, 0, 1);
    (world, job, attempt)
}

#[test]
fn an_attempt_only_moves_forward() {
    let (mut world, job, attempt) = placed();
    world.report(reached(attempt, Phase::Running));
    assert_eq!(world.job(job).state(), State::Running);
    world.report(exited(attempt, 3));

    let revision = world.cell.revision();
    world.report(reached(attempt, Phase::Running));
    world.report(exited(attempt, 0));
    assert_eq!(world.cell.revision(), revision);
    assert_eq!(world.cell.setback(attempt.task).unwrap().failures, 1);
}

#[test]
fn a_node_cannot_report_on_the_attempt_of_another() {
    let (mut world, _, attempt) = placed();
    world.run(reports(&world.cell, NodeId(2), vec![exited(attempt, 0)])).unwrap();
    assert_eq!(world.fate(attempt).0, Phase::Placed);
}

#[test]
fn an_attempt_that_was_told_to_stop_keeps_that_cause() {
    let (mut world, job, attempt) = placed();
    world.operate(stop(world.job(job), attempt, EndCause::Evicted));
    assert_eq!(world.node(1).used().tasks(), 0, "its room is free at once");
    world.report(exited(attempt, 143));
    assert_eq!(world.fate(attempt), (Phase::Ended, EndCause::Evicted));
    assert_eq!(world.cell.setback(attempt.task).unwrap().failures, 0);
}

#[test]
fn a_success_that_beats_the_stop_counts_unless_the_task_was_placed_again() {
    let (mut world, job, first) = placed();
    world.operate(stop(world.job(job), first, EndCause::Evicted));
    world.operate(Op::Demand(first.into()));

    let mut in_time = world.clone();
    in_time.report(exited(first, 0));
    assert_eq!(in_time.cell.outcome(first.task), Some(State::Succeeded));
    assert!(!in_time.cell.in_demand(first.task));

    assert_eq!(world.place(job, 0, 2).number, 2);
    world.report(exited(first, 0));
    assert_eq!(world.cell.outcome(first.task), None);
}

#[test]
fn numbers_rise_even_when_the_details_of_earlier_attempts_are_dropped() {
    let (mut world, job, first) = placed();
    assert!(!world.operate(Op::Fold(first.into())), "it has not ended");
    world.report(exited(first, 1));
    assert!(world.operate(Op::Fold(first.into())));
    world.operate(Op::Demand(first.into()));
    assert_eq!(world.place(job, 0, 1).number, 2);
}

#[test]
fn a_long_result_is_clipped_between_characters() {
    let (mut world, job, attempt) = placed();
    world.report(exited(attempt, 0).but(|it| it.result = "€".repeat(2000)));
    assert_eq!(world.job(job).status().stages[0].result, "€".repeat(1365));
}
