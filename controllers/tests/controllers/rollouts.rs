//! Rolling updates, their bounds, and what follows when they fail.

use crate::world::*;

const DEADLINE_MS: u64 = 600_000;

fn web(tasks: u32, program: &str) -> JobSpec {
    release(service("web", tasks), program)
}

#[test]
fn an_old_attempt_serves_until_its_successor_is_healthy() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "v2"));
    world.advance(id.task(0, 0).attempt(2), Phase::Running);
    assert_eq!(world.live(id), "0#1 0#2");
    assert_eq!(world.go_well(id), (1, 2));
    assert_eq!((&*world.live(id), world.job(id).rollout()), ("0#2", None));
}

#[test]
fn an_update_keeps_within_both_bounds_whoever_leads() {
    for forgets in [false, true] {
        for (spec, bounds) in [
            (web(8, "v2"), (6, 10)),
            (paced(web(8, "v2"), 3, 0), (8, 11)),
            (paced(web(8, "v2"), 0, 3), (5, 8)),
        ] {
            let (mut world, id) = World::serving(3, web(8, "v1"));
            world.forgets = forgets;
            world.apply(spec);
            assert_eq!(world.go_well(id), bounds);
            assert_eq!(world.live(id), "0#2 1#2 2#2 3#2 4#2 5#2 6#2 7#2");
        }
    }
}

#[test]
fn a_release_that_keeps_failing_is_rolled_back_and_disturbs_no_old_attempt() {
    for forgets in [false, true] {
        let (mut world, id) = World::serving(1, web(3, "v1"));
        world.forgets = forgets;
        world.apply(web(3, "broken"));
        world.go_badly(id, 2);
        assert_eq!((&*world.live(id), world.failure(id)), ("0#1 0#4 1#1 2#1", None));
        world.go_badly(id, 1);
        let reason = "task 0 failed 3 times without becoming healthy: it exited with code 1";
        assert_eq!((&*world.live(id), world.failure(id)), ("0#1 1#1 2#1", Some((2, 1, reason))));
        assert_eq!((world.job(id).spec().version(), world.job(id).rollout()), (3, None));

        world.apply(web(3, "broken"));
        world.go_badly(id, 2);
        assert_eq!(world.failure(id), None, "a new try starts with a clean record");
    }
}

#[test]
fn a_rollback_asks_for_no_successor_to_an_attempt_that_stays() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "broken"));
    world.go_badly(id, 2);
    world.settles = false;
    world.exit_with(world.starting(id)[0], 1, "");
    while !world.step().is_empty() {
        assert_eq!(world.job(id).counts().demand, 0);
    }
    assert_eq!((&*world.live(id), world.job(id).spec().version()), ("0#1", 3));
}

#[test]
fn a_release_that_hangs_is_rolled_back_at_its_deadline_whoever_leads() {
    for forgets in [false, true] {
        let (mut world, id) = World::serving(2, web(4, "v1"));
        world.forgets = forgets;
        world.apply(web(4, "hangs"));
        world.pass(DEADLINE_MS - 1);
        assert_eq!((&*world.live(id), world.failure(id)), ("0#1 0#2 1#2 2#1 3#1", None));
        world.pass(1);
        let reason = "no further task became healthy for 600 s: task 0: it is still starting";
        assert_eq!(world.failure(id), Some((2, 1, reason)));
        assert_eq!(world.go_well(id), (3, 4));
        assert_eq!(world.live(id), "0#1 1#3 2#1 3#1");
    }
}

#[test]
fn time_without_a_leader_or_held_does_not_count_towards_the_deadline() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "slow"));
    world.pass(DEADLINE_MS - 1000);
    world.now_ms += 10 * DEADLINE_MS;
    world.restart_controllers(Retention::default());
    world.settle();
    world.hold(id, true);
    world.pass(10 * DEADLINE_MS);
    world.hold(id, false);
    assert_eq!(world.failure(id), None);
    world.pass(DEADLINE_MS / 10);
    assert_eq!(world.failure(id).unwrap().1, 1);
}

#[test]
fn without_rollback_a_failed_update_stops_where_it_is() {
    let (mut world, id) = World::serving(2, web(4, "v1"));
    world.apply(without_rollback(web(4, "flaky")));
    world.go_badly(id, 3);
    assert!(world.job(id).rollout_has_failed());
    assert_eq!(world.go_well(id), (3, 5));
    assert_eq!(world.live(id), "0#5 1#2 2#1 3#1");

    world.apply(web(4, "mended"));
    assert_eq!(world.go_well(id), (3, 5));
    assert_eq!((world.failure(id), world.cell.up_to_date(world.job(id))), (None, 4));
}

#[test]
fn a_first_release_keeps_trying_and_says_why() {
    let mut world = World::with_nodes(1);
    let id = world.apply(web(1, "v1"));
    world.go_badly(id, 4);
    assert_eq!(world.failure(id), None);
    world.pass(DEADLINE_MS);
    let reason = "no further task became healthy for 600 s: task 0: it exited with code 1";
    assert_eq!(world.failure(id), Some((1, 0, reason)));
    world.go_well(id);
    assert_eq!((world.failure(id), world.job(id).status().rolled_out_version), (None, 1));
}

#[test]
fn a_rollback_that_fails_too_is_not_rolled_back() {
    let (mut world, id) = World::serving(1, paced(web(2, "v1"), 0, 1));
    world.apply(paced(web(2, "broken"), 0, 1));
    world.go_badly(id, 6);
    world.pass(10 * DEADLINE_MS);
    assert_eq!((world.job(id).spec().version(), world.job(id).rollout_has_failed()), (3, true));
    assert!(world.failure(id).unwrap().2.contains("the rollback is stuck too"));
    assert_eq!(world.go_well(id), (1, 2));
    assert_eq!((world.job(id).rollout(), world.failure(id).unwrap().0), (None, 2));
}

#[test]
fn a_successor_that_is_healthy_just_after_the_rollback_does_not_take_over() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "v2"));
    world.settles = false;
    world.roll_back(id).unwrap();
    world.advance(id.task(0, 0).attempt(2), Phase::Ready);
    assert_eq!(world.live(id), "0#1");
}

#[test]
fn a_newer_update_takes_over_and_the_first_spec_calls_both_off() {
    let (mut world, id) = World::serving(1, web(2, "v1"));
    for (program, live) in [("v2", "0#1 0#2 1#1"), ("v3", "0#1 0#3 1#1"), ("v1", "0#1 1#1")] {
        world.apply(web(2, program));
        assert_eq!(world.live(id), live);
    }
}

#[test]
fn scaling_in_the_middle_of_an_update_lets_it_finish() {
    for (tasks, live) in [(0, ""), (1, "0#2"), (4, "0#2 1#2 2#2 3#1")] {
        let (mut world, id) = World::serving(2, web(3, "v1"));
        world.apply(web(3, "v2"));
        world.advance(world.starting(id)[0], Phase::Ready);
        world.scale(id, tasks).unwrap();
        world.go_well(id);
        assert_eq!((&*world.live(id), world.job(id).rollout()), (live, None));
    }
}

#[test]
fn a_check_that_fails_everywhere_does_not_cost_all_old_attempts() {
    let (mut world, id) = World::serving(1, paced(web(3, "v1"), 0, 1));
    world.attempts(Attempt::is_live).into_iter().for_each(|it| world.set_unready(it, true));
    world.apply(paced(web(3, "v2"), 0, 1));
    assert_eq!(world.live(id), "0#2 1#1 2#1");
    world.go_well(id);
    assert_eq!(world.live(id), "0#2 1#2 2#2");
}

#[test]
fn a_small_service_in_a_full_cell_is_updated_in_place() {
    let (mut world, id) = World::serving(1, web(3, "v1"));
    world.apply(service("filler", 1));
    world.apply(web(3, "v2"));
    assert_eq!(world.go_well(id), (2, 3));
    assert_eq!(world.live(id), "0#2 1#2 2#2");
}

#[test]
fn a_surge_that_must_come_first_and_has_no_room_says_so() {
    let alone = |program| JobSpec {
        placement: Some(Placement { max_per_node: 1, ..Default::default() }),
        ..paced(web(2, program), 1, 0)
    };
    let (mut world, id) = World::serving(2, alone("v1"));
    world.apply(alone("v2"));
    let why = omega_cell::explain(&world.cell, world.job(id)).summary;
    assert!(why.starts_with("a new attempt cannot start beside the old one"), "{why}");
    assert!(why.ends_with("at the job's max_per_node of 1 (2)"), "{why}");
    world.pass(DEADLINE_MS);
    assert!(world.failure(id).unwrap().2.ends_with(&why));
    assert_eq!((&*world.live(id), world.job(id).counts().demand), ("0#1 1#1", 0));
}

#[test]
fn a_release_that_fits_nowhere_costs_a_small_service_no_task() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    let mut huge = web(1, "v2");
    huge.task.as_mut().unwrap().resources =
        Some(Resources { cpu_millis: Some(9000), ..Default::default() });
    world.apply(huge);
    world.pass(DEADLINE_MS);
    assert_eq!((&*world.live(id), world.failure(id).unwrap().1), ("0#1", 1));
}

#[test]
fn a_restart_replaces_every_task_and_a_rollback_passes_over_what_failed() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "v2"));
    world.go_well(id);
    for program in ["broken", "worse"] {
        world.apply(web(1, program));
        world.go_badly(id, 3);
    }
    world.roll_back(id).unwrap();
    world.go_well(id);
    assert_eq!((&*world.live(id), world.job(id).spec().task_version()), ("0#9", 1));
    world.restart(id).unwrap();
    assert_eq!((world.go_well(id), &*world.live(id)), ((1, 2), "0#10"));
}

#[test]
fn a_system_job_rolls_back_too_and_counts_the_nodes_that_come_meanwhile() {
    let (mut world, id) = World::serving(2, system("logs"));
    world.apply(release(system("logs"), "broken"));
    world.go_badly(id, 3);
    world.register(node(3));
    world.advance(world.starting(id)[0], Phase::Ready);
    assert!(world.job(id).rollout().is_some());
    world.go_well(id);
    assert_eq!((&*world.live(id), world.job(id).rollout()), ("1#5 2#1 3#1", None));
}

#[test]
fn a_step_of_a_large_rollout_decides_only_what_changed() {
    let mut world = World::with_nodes(0);
    let capacity =
        Resources { cpu_millis: Some(1 << 20), memory_bytes: Some(1 << 40), ..Default::default() };
    world.register(NodeSpec { capacity: Some(capacity), ..node(1) });
    let id = world.apply(web(100, "v1"));
    world.settles = false;
    world.advance_all(Phase::Ready);
    world.apply(web(100, "v2"));
    world.settle();
    world.advance(world.starting(id)[0], Phase::Ready);
    // One note of progress, and one surge in place of the one that is done.
    assert_eq!(world.step().len(), 2);
}

#[test]
fn a_users_rollback_that_fails_does_not_bring_back_what_they_left() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "v2"));
    world.go_well(id);
    world.roll_back(id).unwrap();
    world.go_badly(id, 4);
    world.pass(DEADLINE_MS);
    assert_eq!(
        (world.job(id).spec().task_version(), world.job(id).rollout_has_failed()),
        (1, true)
    );
    world.go_well(id);
    assert_eq!(world.job(id).status().rolled_out_version, 1);
}

#[test]
fn past_attempts_keep_no_old_version() {
    let (mut world, id) = World::serving(1, web(2, "v0"));
    for number in 1..30 {
        world.apply(web(2, &format!("v{number}")));
        world.go_well(id);
    }
    assert_eq!((world.cell.versions(id).count(), world.cell.attempts_of(id).count()), (11, 22));
}

#[test]
fn a_wait_for_the_scheduler_does_not_count_towards_the_deadline_for_a_while() {
    let hurried = |program| {
        let rollout = Rollout { progress_deadline_ms: 5000, ..Default::default() };
        JobSpec { rollout: Some(rollout), ..web(1, program) }
    };
    for (wait_ms, fails) in [(20_000, false), (40_000, true)] {
        let (mut world, id) = World::serving(1, hurried("v1"));
        world.places = false;
        world.apply(hurried("v2"));
        world.pass(wait_ms);
        world.places = true;
        world.settle();
        world.pass(3000);
        world.go_well(id);
        assert_eq!(world.failure(id).is_some(), fails, "{wait_ms}");
    }
}

#[test]
fn a_release_is_not_blamed_for_the_failure_of_an_earlier_one() {
    let (mut world, id) = World::serving(1, web(1, "v1"));
    world.apply(web(1, "broken"));
    world.go_badly(id, 3);
    world.apply(web(1, "v3"));
    world.pass(60_000);
    assert_eq!(world.cell.trouble(world.job(id)).unwrap(), "task 0: it is still starting");
}
