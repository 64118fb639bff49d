//! Drains. The first-fit scheduler fills n1 first.

use crate::world::*;

fn waits(world: &World, node: u32) -> Vec<String> {
    world.cell.drain_waits(NodeId(node)).into_iter().map(|(_, why)| why).collect()
}

#[test]
fn a_service_of_one_task_stays_up() {
    let (mut world, web) = World::serving(2, service("web", 1));
    world.drain(1, true);
    assert_eq!(waits(&world, 1), ["its successor is not healthy: it is still starting"]);
    assert_eq!(world.go_well(web), (1, 2));
    let old = world.cell.attempt(web.task(0, 0).attempt(1)).unwrap();
    assert_eq!((old.ending().unwrap().cause(), waits(&world, 1).len()), (EndCause::Drained, 0));
}

#[test]
fn with_nowhere_to_go_it_waits_and_an_uncordon_calls_it_off() {
    let (mut world, web) = World::serving(1, service("web", 1));
    world.drain(1, true);
    assert!(waits(&world, 1)[0].ends_with("out of service (1)"));
    world.drain(1, false);
    assert_eq!((&*world.live(web), world.job(web).counts().demand), ("0#1", 0));
}

#[test]
fn with_nowhere_to_go_a_budget_is_spent() {
    let (mut world, web) = World::serving(1, budgeted(service("web", 3), 2));
    world.drain(1, true);
    assert_eq!(world.live(web), "2#1");
}

#[test]
fn one_budget_holds_over_all_drained_nodes() {
    let (mut world, web) = World::serving(4, budgeted(paced(service("web", 8), 0, 4), 2));
    [1, 2].into_iter().for_each(|node| world.drain(node, true));
    assert_eq!(waits(&world, 2)[0], "its job's disruption budget is 2, with 2 of 8 unavailable");
    assert_eq!(world.go_well(web), (6, 8));
    assert_eq!([1, 2].map(|node| waits(&world, node).len()), [0, 0]);
}

#[test]
fn a_drain_and_an_update_share_their_bounds() {
    for (surge, unavailable, bounds) in [(1, 0, (4, 5)), (0, 1, (3, 4))] {
        let spec = |program| paced(release(service("web", 4), program), surge, unavailable);
        let (mut world, web) = World::serving(3, spec("v1"));
        world.apply(spec("v2"));
        world.drain(1, true);
        assert_eq!(world.go_well(web), bounds);
        assert_eq!((waits(&world, 1).len(), world.job(web).rollout()), (0, None));
    }
}

#[test]
fn finite_tasks_move_without_spending_a_retry_and_a_gang_moves_whole() {
    let mut world = World::with_nodes(3);
    let array = world.apply(batch("array", 3));
    let gang = world.apply(JobSpec { gang: true, ..batch("gang", 2) });
    world.drain(1, true);
    assert_eq!((&*world.live(array), &*world.live(gang)), ("0#2 1#2 2#2", "0#2 1#2"));
    assert!(
        [array, gang].iter().flat_map(|&it| world.cell.setbacks_of(it)).all(|it| it.failures == 0)
    );
}

#[test]
fn a_finite_job_with_a_budget_moves_bit_by_bit_or_runs_to_its_end() {
    let mut world = World::with_nodes(2);
    let [slow, rooted] =
        [("slow", 1), ("rooted", 0)].map(|(name, it)| world.apply(budgeted(batch(name, 2), it)));
    world.advance_all(Phase::Running);
    world.drain(1, true);
    assert_eq!(world.live(slow), "0#2 1#1");
    world.advance(slow.task(0, 0).attempt(2), Phase::Running);
    assert_eq!((&*world.live(slow), &*world.live(rooted)), ("0#2 1#2", "0#1 1#1"));
    assert_eq!(waits(&world, 1), ["its job's disruption budget of 0 lets it run on"; 2]);
}

#[test]
fn a_system_task_stays_and_is_still_updated() {
    let (mut world, logs) = World::serving(1, system("logs"));
    world.drain(1, true);
    assert_eq!((&*world.live(logs), waits(&world, 1).len()), ("1#1", 0));
    world.apply(release(system("logs"), "v2"));
    assert_eq!(world.live(logs), "1#2");
}

#[test]
fn a_budget_protects_a_gang_of_which_most_has_succeeded() {
    let mut world = World::with_nodes(2);
    let gang = world.apply(budgeted(JobSpec { gang: true, ..batch("gang", 2) }, 1));
    world.exit(gang, 0, 0);
    world.drain(1, true);
    assert_eq!(world.live(gang), "1#1");
}
