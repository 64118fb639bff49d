//! A restored cell is a new incarnation, and starts paused.

use crate::world::*;

fn restored(backup: &World) -> World {
    let members = ["new-a:7400".into(), "new-b:7400".into()];
    World::of(omega_cell::restore(reload(&backup.cell), "second", &members, 9000).unwrap())
}

#[test]
fn it_keeps_the_work_and_renews_members_sessions_and_job_ids() {
    let mut old = World::with_nodes(1);
    let job = old.submit(batch("job", 1));
    let attempt = old.place(job, 0, 1);
    let from_scheduler = old.next_commit("batch", vec![]);
    let from_agent = reports(&old.cell, NodeId(1), vec![exited(attempt, 0)]);

    let mut world = restored(&old);
    world.run(resume("second")).unwrap();
    assert_eq!(world.live(), ["job/0@n1"]);
    assert!(world.cell.members().map(|it| &it.address).eq(["new-a:7400", "new-b:7400"]));
    assert_eq!(refused(world.run(from_scheduler)), "SessionEnded");
    assert_eq!(refused(world.run(from_agent)), "SessionEnded");
    assert!(world.submit(batch("next", 1)) > old.submit(batch("after-the-backup", 1)));
}

#[test]
fn it_places_starts_and_stops_nothing_until_it_is_resumed() {
    let mut old = World::with_nodes(1);
    let job = old.submit(batch("job", 2));
    let attempt = old.place(job, 0, 1);

    let mut world = restored(&old);
    world.register(node(1));
    let planned = world.plan(job, [on(1, 1)]);
    let claim = world.next_commit("batch", vec![planned]);
    let report = reports(&world.cell, NodeId(1), vec![reached(attempt, Phase::Running)]);
    assert_eq!(refused(world.run(claim.clone())), "Paused");
    assert_eq!(refused(world.run(report)), "Paused");
    assert!(!world.operate(stop(world.job(job), attempt, EndCause::Cancelled)));
    assert_eq!(omega_cell::explain(&world.cell, world.job(job)).obstacle(), Obstacle::Paused);

    assert_eq!(refused(world.run(resume("first"))), "WrongState");
    world.run(resume("second")).unwrap();
    world.run(claim).unwrap();
    assert_eq!(world.live(), ["job/0@n1", "job/1@n1"]);
}
