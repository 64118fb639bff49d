//! Holding a job, and running again only what failed.

use omega_proto::internal::{command::Action, outcome};

use crate::world::*;

#[test]
fn a_held_job_keeps_its_running_tasks_and_starts_no_more() {
    let mut world = World::with_nodes(1);
    let job = world.apply(batch("array", 6));
    world.hold(job, true);
    world.exit(job, 0, 0);
    assert_eq!(world.live(job), "1#1 2#1 3#1");
    let claim = Claim { index: 4, spec_version: 1, node_id: 1, ..Default::default() };
    assert_eq!(
        world.transact(job, Transaction { claims: vec![claim], ..Default::default() }),
        [RefusalReason::Parallelism]
    );
    assert_eq!(omega_cell::explain(&world.cell, world.job(job)).obstacle(), Obstacle::Held);
    world.hold(job, false);
    assert_eq!(world.live(job), "1#1 2#1 3#1 4#1");
}

fn rerun_failed(world: &mut World, job: JobSpec) -> Result<JobId, Reason> {
    let documents = vec![Document { kind: Some(document::Kind::Job(job)), ..Default::default() }];
    let request =
        ApplyRequest { documents, new_run: true, keep_succeeded: true, ..Default::default() };
    let outcome::Kind::Applied(response) =
        world.act(Action::Apply(request)).map_err(|error| error.reason())?
    else {
        panic!()
    };
    Ok(JobId(response.results[0].job_id))
}

#[test]
fn a_rerun_of_the_failed_tasks_runs_only_those() {
    let mut world = World::with_nodes(1);
    let first = world.apply(batch("array", 4));
    [(0, 0), (1, 1), (2, 0), (3, 1)]
        .into_iter()
        .for_each(|(index, code)| world.exit(first, index, code));
    assert_eq!(rerun_failed(&mut world, batch("array", 5)), Err(Reason::WrongState));

    let second = rerun_failed(&mut world, batch("array", 4)).unwrap();
    assert_eq!(world.live(second), "1#1 3#1");
    world.succeed_all();
    assert_eq!((world.fate(second).0, world.job(second).counts().succeeded), (State::Succeeded, 4));
    assert_eq!(rerun_failed(&mut world, batch("array", 4)), Err(Reason::WrongState));
}
