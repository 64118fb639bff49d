//! A stop-first task starts again only when its last attempt has surely ended.

use omega_proto::internal::{Operation, Resume, command::Action, operation::Kind};

use crate::world::*;

/// The default grace, and the margin.
const DYING_MS: u64 = 12_000;

fn db(program: &str) -> JobSpec {
    stop_first(release(service("db", 1), program))
}

/// Its agents report the end of an attempt only when a test says so.
fn serving(spec: JobSpec) -> (World, JobId) {
    let (mut world, id) = World::serving(2, spec);
    world.stops_promptly = false;
    (world, id)
}

fn live(world: &World) -> usize {
    world.attempts(Attempt::is_live).len()
}

#[track_caller]
fn assert_starts_after(world: &mut World, wait_ms: u64) {
    world.pass(wait_ms - 1);
    let job = world.cell.job_named("default", "db").unwrap();
    assert_eq!((live(world), world.cell.obstacle(job).unwrap().0), (0, Obstacle::StopFirst));
    world.pass(1);
    assert!(live(world) > 0);
}

#[test]
fn every_way_to_replace_an_attempt_waits_for_the_report_of_its_end() {
    let ways: [fn(&mut World, JobId); 7] = [
        |world, _| _ = world.apply(db("v2")),
        |world, id| world.restart(id).unwrap(),
        |world, _| world.drain(1, true),
        |world, _| world.register(NodeSpec { capacity: Some(Resources::default()), ..node(1) }),
        |world, id| [0, 1].into_iter().for_each(|tasks| world.scale(id, tasks).unwrap()),
        |world, id| {
            world.cancel(id);
            world.apply(db("v2"));
        },
        |world, id| {
            world.delete(id);
            world.apply(db("v1"));
        },
    ];
    for (way, replace) in ways.into_iter().enumerate() {
        let (mut world, id) = serving(db("v1"));
        replace(&mut world, id);
        world.pass(60_000);
        assert_eq!(live(&world), 0, "in way {way}");
        world.advance(id.task(0, 0).attempt(1), Phase::Ended);
        assert_eq!(live(&world), 1, "in way {way}");
    }
}

#[test]
fn the_task_of_a_lost_node_waits_out_its_grace_even_if_the_node_returns() {
    for spec in
        [db("v1"), stop_first(batch("db", 1)), JobSpec { gang: true, ..stop_first(batch("db", 2)) }]
    {
        let (mut world, _) = serving(spec);
        world.lose(1);
        world.register(node(1));
        assert_starts_after(&mut world, DYING_MS);
    }
}

#[test]
fn a_new_run_waits_out_the_grace_of_a_deleted_one_whose_node_is_lost() {
    let (mut world, id) = serving(db("v1"));
    world.delete(id);
    world.lose(1);
    world.apply(db("v1"));
    assert_starts_after(&mut world, DYING_MS);
    assert!(world.cell.job(id).is_none());
}

#[test]
fn the_store_itself_refuses_demand_that_comes_too_early() {
    let (mut world, id) = serving(db("v1"));
    world.lose(1);
    world.operate(vec![Operation { kind: Some(Kind::Demand(id.task(0, 0).attempt(1).into())) }]);
    assert_starts_after(&mut world, DYING_MS);
}

#[test]
fn becoming_stop_first_in_the_middle_of_a_surge_waits_for_both_attempts() {
    let (mut world, id) = serving(service("db", 1));
    world.restart(id).unwrap();
    world.apply(db("v2"));
    for number in [2, 1] {
        assert_eq!(live(&world), 0);
        world.advance(id.task(0, 0).attempt(number), Phase::Ended);
    }
    assert_eq!(world.live(id), "0#3");
}

#[test]
fn after_a_restore_it_waits_for_attempts_that_the_backup_does_not_know() {
    let mut world = World::with_nodes(1);
    world.settles = false;
    world.apply(db("v1"));
    world.step();
    world.cell = omega_cell::restore(world.cell, "second", &["member:7400".into()], 0).unwrap();
    world.enrol();
    world.now_ms += 3_600_000;
    world.settles = true;
    world
        .act(Action::Resume(Resume { incarnation: "second".into(), node_lease_ms: 5000 }))
        .unwrap();
    assert_starts_after(&mut world, 5000 + DYING_MS);
}
