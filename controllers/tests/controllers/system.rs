//! System jobs have one task on each matching node. A task's index is its node's id.

use crate::world::*;

fn tainted(number: u32) -> NodeSpec {
    NodeSpec { taints: [("spot".into(), String::new())].into(), ..node(number) }
}

#[test]
fn tasks_follow_nodes_as_they_come_change_and_go() {
    let mut world = World::with_nodes(2);
    let logs = world.apply(system("logs"));
    world.register(node(3));
    world.register(tainted(4));
    assert_eq!(world.live(logs), "1#1 2#1 3#1");

    world.lose(1);
    world.register(tainted(2));
    assert_eq!((&*world.live(logs), world.job(logs).counts().demand), ("3#1", 0));

    [1, 2, 4].into_iter().for_each(|number| world.register(node(number)));
    assert_eq!(world.live(logs), "1#2 2#2 3#1 4#1");
}

#[test]
fn a_task_waits_for_room_on_its_own_node_while_that_node_lasts() {
    let mut world = World::with_nodes(2);
    world.apply(batch("filler", 4));
    let logs = world.apply(system("logs"));
    assert_eq!((&*world.live(logs), world.job(logs).counts().demand), ("2#1", 1));
    world.lose(1);
    assert_eq!(world.job(logs).counts().demand, 0);
}

#[test]
fn an_update_rolls_over_the_nodes_one_at_a_time() {
    let mut world = World::with_nodes(2);
    let logs = world.apply(system("logs"));
    world.advance_all(Phase::Ready);
    world.apply(release(system("logs"), "v2"));
    assert_eq!(world.live(logs), "1#2 2#1");
    world.advance(logs.task(0, 1).attempt(2), Phase::Ready);
    assert_eq!(world.live(logs), "1#2 2#2");
}

#[test]
fn a_late_withdrawal_does_not_leave_a_node_without_its_task() {
    let mut world = World::with_nodes(1);
    let filler = world.apply(batch("filler", 4));
    let logs = world.apply(system("logs"));
    world.settles = false;
    world.register(tainted(1));
    let withdrawal = world.step();

    world.settles = true;
    world.register(node(1));
    world.operate(withdrawal);
    world.cancel(filler);
    assert_eq!(world.live(logs), "1#1");
}

#[test]
fn a_node_that_is_too_small_holds_no_update_up() {
    let mut world = World::with_nodes(2);
    let capacity = Resources { cpu_millis: Some(1), ..node(3).capacity.unwrap() };
    world.register(NodeSpec { capacity: Some(capacity), ..node(3) });
    let logs = world.apply(system("logs"));
    world.advance_all(Phase::Ready);
    for (program, live) in [("v2", "1#2 2#2"), ("v3", "1#3 2#3")] {
        world.apply(release(system("logs"), program));
        world.go_well(logs);
        assert_eq!((&*world.live(logs), world.job(logs).rollout()), (live, None));
    }
}

#[test]
fn a_task_that_runs_outlasts_the_silence_of_its_engine_and_none_is_started_during_it() {
    let with_engine = |number, unavailable: &str| {
        let driver = ContainerDriver { unavailable: unavailable.into(), ..Default::default() };
        NodeSpec { containers: Some(driver.into()), ..node(number) }
    };
    let (mut world, mut spec) = (World::with_nodes(0), system("logs"));
    let container = Container { image: "logs:1".into(), ..Default::default() };
    spec.task.get_or_insert_default().container = Some(container.into());
    world.register(with_engine(1, ""));
    world.register(with_engine(2, "no socket"));
    let logs = world.apply(spec);
    world.register(with_engine(1, "no answer"));
    assert_eq!((&*world.live(logs), world.job(logs).counts().demand), ("1#1", 0));
    world.register(with_engine(1, ""));
    assert_eq!(world.live(logs), "1#1");
    world.register(node(1));
    assert_eq!(world.live(logs), "");
}
