//! Nodes come, change and go.

use crate::world::*;

#[test]
fn a_name_belongs_to_the_first_key_until_its_node_is_lost_and_deleted() {
    let mut world = World::with_nodes(1);
    let request = internal::RegisterNode { node: Some(node(1)), key_hash: vec![7].into() };
    let (stranger, delete) = (Action::RegisterNode(request), Action::DeleteNode("n1".into()));
    assert_eq!(refused(world.run(stranger.clone())), "NameTaken");
    assert_eq!(refused(world.run(delete.clone())), "WrongState");

    world.lose(1);
    world.run(delete).unwrap();
    world.run(stranger).unwrap();
    assert_eq!(world.cell.node_named("n1").unwrap().id(), NodeId(2));
}

#[test]
fn a_restarted_agent_keeps_its_attempts_and_ends_its_old_session() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let attempt = world.place(job, 0, 1);
    let late = reports(&world.cell, NodeId(1), vec![exited(attempt, 0)]);
    let expiry = Op::LoseNode(internal::LoseNode { node_id: 1, epoch: world.node(1).epoch() });

    world.register(node(1));
    assert_eq!(refused(world.run(late)), "SessionEnded");
    assert!(!world.operate(expiry));
    assert_eq!(world.live(), ["job/0@n1"]);
}

#[test]
fn a_node_that_returns_smaller_sheds_its_lowest_and_newest_tasks() {
    let mut world = World::with_nodes(1);
    let (job, web) = (world.submit(batch("job", 3)), world.submit(service("web", 1)));
    let [.., newest] = [0, 1, 2].map(|index| world.place(job, index, 1));
    world.place(web, 0, 1);
    world.register(node(1).with_cpus(2));
    assert_eq!(world.live(), ["job/0@n1", "web/0@n1"]);
    assert_eq!(world.fate(newest), (Phase::Stopping, EndCause::Evicted));
}

#[test]
fn a_node_that_returns_with_fewer_gpus_sheds_the_tasks_of_those_devices() {
    let mut world = World::with([node(1).with_gpus(2, "t4")]);
    let job = world.submit(batch("job", 2).gpu_millis(100));
    world.offer(job, [on(0, 1).but(|it| it.gpus = vec![1]), on(1, 1).but(|it| it.gpus = vec![0])]);
    world.register(node(1).with_gpus(1, "t4"));
    assert_eq!(world.live(), ["job/1@n1"]);
}

#[test]
fn a_node_that_moves_gives_up_its_ports() {
    let mut world = World::with([node(1).at("here"), node(2).at("there")]);
    let (web, job) = (world.submit(service("web", 2).port(80)), world.submit(batch("job", 1)));
    world.offer(web, [on(0, 1), on(1, 2)]);
    world.place(job, 0, 1);
    world.register(node(1).at("there"));
    assert_eq!(world.live(), ["web/1@n2", "job/0@n1"]);
}

#[test]
fn an_agent_that_leaves_has_its_last_reports_counted() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 2));
    let [done, cut_off] = [0, 1].map(|index| world.place(job, index, 1));
    let Action::Report(last) = reports(&world.cell, NodeId(1), vec![exited(done, 0)]) else {
        panic!()
    };
    world.run(Action::Report(ReportRequest { leaving: true, ..last })).unwrap();
    assert_eq!(world.cell.outcome(done.task), Some(State::Succeeded));
    assert_eq!(world.fate(cut_off), (Phase::Ended, EndCause::Lost));
    assert_eq!(world.node(1).state(), NodeState::Lost);
}
