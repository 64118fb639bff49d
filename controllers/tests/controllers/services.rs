//! Services: restarts, scaling and rolling updates.

use crate::world::*;

fn serving(tasks: u32) -> (World, JobId) {
    let mut world = World::with_nodes(3);
    let web = world.apply(service("web", tasks));
    world.advance_all(Phase::Ready);
    (world, web)
}

/// Ends task 0, and tells how long it takes to come back.
fn restart_wait_ms(world: &mut World, web: JobId) -> u64 {
    world.exit(web, 0, 0);
    let wait_ms = world.controllers.wake_at_ms().unwrap() - world.now_ms;
    world.pass(wait_ms);
    assert_eq!(world.job(web).counts().live, 1);
    wait_ms
}

#[test]
fn the_back_off_doubles_up_to_a_minute_and_a_steady_run_resets_it() {
    let (mut world, web) = serving(1);
    let waits = [(); 10].map(|()| restart_wait_ms(&mut world, web));
    assert_eq!(waits, [250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000]);
    world.advance_all(Phase::Ready);
    world.pass(60_000);
    assert_eq!(restart_wait_ms(&mut world, web), 250);
}

#[test]
fn a_new_release_does_not_wait_out_the_back_off_of_the_old() {
    let (mut world, web) = serving(1);
    world.exit(web, 0, 1);
    world.apply(release(service("web", 1), "v2"));
    assert_eq!(world.live(web), "0#2");
}

#[test]
fn scaling_restarts_nothing() {
    let (mut world, web) = serving(2);
    for (tasks, live) in [(4, "0#1 1#1 2#1 3#1"), (1, "0#1"), (2, "0#1 1#2"), (0, "")] {
        world.apply(service("web", tasks));
        assert_eq!(world.live(web), live);
    }
    assert_eq!(world.fate(web), (State::Running, ""));
}

#[test]
fn growing_straight_after_shrinking_keeps_the_tasks() {
    let (mut world, web) = serving(3);
    world.settles = false;
    world.apply(service("web", 1));
    world.step();
    world.apply(service("web", 4));
    world.settle();
    assert_eq!(world.live(web), "0#1 1#1 2#1 3#1");
}

#[test]
fn a_rolling_update_replaces_a_quarter_at_a_time() {
    let (mut world, web) = serving(8);
    world.apply(release(service("web", 8), "v2"));
    for replaced in [2, 4, 6, 8] {
        let new = world.attempts(|it| it.spec().version() == 2).len();
        assert_eq!((new, world.job(web).counts().ready), (replaced, 6));
        for id in world.attempts(|it| it.phase() == Phase::Placed) {
            world.advance(id, Phase::Ready);
        }
    }
    assert_eq!((world.job(web).status().rolled_out_version, world.job(web).counts().ready), (2, 8));
}

#[test]
fn a_release_that_never_becomes_ready_stops_early_and_the_next_one_gets_through() {
    let (mut world, web) = serving(3);
    world.apply(release(service("web", 3), "broken"));
    world.exit(web, 0, 1);
    world.pass(3_600_000);
    assert_eq!(world.live(web), "0#3 1#1 2#1");
    assert_eq!(world.job(web).status().rolled_out_version, 1);

    world.apply(release(service("web", 3), "mended"));
    for index in 0..3 {
        assert_eq!(world.job(web).counts().ready, 2);
        world.advance(world.cell.latest_attempt(web.task(0, index)).unwrap().id(), Phase::Ready);
    }
    assert_eq!(world.live(web), "0#4 1#2 2#2");
    assert_eq!(world.job(web).status().rolled_out_version, 3);
}
