//! A second attempt that races a straggler.

use crate::{mapreduce::planned, world::*};

fn back_up(world: &mut World, job: JobId, node_id: u32) -> Vec<RefusalReason> {
    let claim = Claim { stage: 1, spec_version: 1, node_id, backup: true, ..Default::default() };
    world.transact(job, Transaction { claims: vec![claim], ..Default::default() })
}

/// One map task, with its first attempt on node 1 and its backup on node 2.
fn racing() -> (World, JobId, [AttemptId; 2]) {
    let (mut world, job) = planned("1");
    (2..=3).for_each(|number| world.register(node(number)));
    assert_eq!(back_up(&mut world, job, 1), [RefusalReason::Misfit]);
    assert_eq!(back_up(&mut world, job, 2), []);
    assert_eq!(back_up(&mut world, job, 3), [RefusalReason::NotInDemand]);
    (world, job, [1, 2].map(|number| job.task(1, 0).attempt(number)))
}

#[test]
fn whichever_succeeds_first_stops_the_other() {
    for winner in 0..2 {
        let (mut world, job, attempts) = racing();
        world.exit_with(attempts[winner], 0, "");
        let loser = world.cell.attempt(attempts[1 - winner]).unwrap();
        assert_eq!(loser.ending().unwrap().cause(), EndCause::Replaced);
        assert_eq!(world.cell.current_attempt(attempts[0].task).unwrap().id(), attempts[winner]);
        assert_eq!(
            (world.job(job).counts_of(1).succeeded, world.job(job).open_stage().unwrap().0),
            (1, 2)
        );
    }
}

#[test]
fn the_task_goes_on_while_either_runs() {
    for first in 0..2 {
        let (mut world, job, attempts) = racing();
        world.exit_with(attempts[first], 1, "");
        world.pass(60_000);
        assert_eq!(world.live(job), format!("0#{}", 2 - first));
        assert_eq!(world.cell.setback(attempts[0].task).unwrap().failures, 0);
        world.exit_with(attempts[1 - first], 0, "");
        assert_eq!(world.job(job).open_stage().unwrap().0, 2);
    }
}

#[test]
fn after_both_are_lost_the_next_attempt_has_a_new_number() {
    let (mut world, job, _) = racing();
    world.lose(2);
    assert_eq!(back_up(&mut world, job, 3), [RefusalReason::NotInDemand]);
    world.lose(1);
    assert_eq!(world.live(job), "0#3");
}

#[test]
fn a_task_of_an_array_gets_none() {
    let mut world = World::with_nodes(2);
    let job = world.apply(batch("array", 1));
    let claim = Claim { spec_version: 1, node_id: 2, backup: true, ..Default::default() };
    assert_eq!(
        world.transact(job, Transaction { claims: vec![claim], ..Default::default() }),
        [RefusalReason::Malformed]
    );
}
