//! Services: restarts and scaling.

use crate::world::*;

fn serving(tasks: u32) -> (World, JobId) {
    World::serving(3, service("web", tasks))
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
fn an_unready_attempt_leaves_the_endpoints_and_keeps_running() {
    let (mut world, web) = serving(2);
    let first = web.task(0, 0).attempt(1);
    for (unready, endpoints) in [(true, 1), (false, 2)] {
        world.set_unready(first, unready);
        assert_eq!((world.cell.endpoints(web).count(), &*world.live(web)), (endpoints, "0#1 1#1"));
    }
}
