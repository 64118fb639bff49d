//! Who may use reserved room, and when a reservation ends.

use crate::world::*;

const MINUTE_MS: u64 = 60_000;

fn limited(minutes: u64, job: JobSpec) -> JobSpec {
    JobSpec { time_limit_ms: minutes * MINUTE_MS, ..job }
}

fn reserve(world: &mut World, job: JobId, tasks: u32) -> Vec<RefusalReason> {
    let (starts_at_ms, rooms) =
        (world.now_ms + 10 * MINUTE_MS, vec![ReservedRoom { node_id: 1, tasks }]);
    let reserve = Some(Reservation {
        job_id: 0,
        rooms,
        starts_at_ms,
        expires_at_ms: starts_at_ms + MINUTE_MS,
    });
    world.transact(job, Transaction { reserve, ..Default::default() })
}

/// A node of four slots, two of them in use for up to ten minutes, and three reserved from then.
fn reserved() -> (World, JobId, JobId) {
    let mut world = World::with_nodes(1);
    let running = world.apply(limited(10, batch("running", 2)));
    let gang = world.apply(JobSpec { gang: true, ..batch("gang", 3) });
    assert_eq!(reserve(&mut world, gang, 3), []);
    (world, running, gang)
}

#[test]
fn work_that_may_run_on_gets_only_the_room_that_is_spare_at_the_start() {
    for job in [batch("other", 2), limited(11, batch("other", 2))] {
        let (mut world, ..) = reserved();
        let other = world.apply(job);
        assert_eq!(world.live(other), "0#1");
        assert_eq!(
            omega_cell::explain(&world.cell, world.job(other)).nodes[0].misfit(),
            Misfit::Reserved
        );
    }
}

#[test]
fn work_that_ends_in_time_or_outranks_the_holder_may_use_it() {
    for job in
        [limited(10, batch("other", 2)), JobSpec { priority: Some(101), ..batch("other", 2) }]
    {
        let (mut world, ..) = reserved();
        let other = world.apply(job);
        assert_eq!(world.live(other), "0#1 1#1");
    }
}

#[test]
fn the_holder_gets_the_room_as_it_is_freed_and_the_reservation_ends() {
    let (mut world, running, gang) = reserved();
    let stream = world.apply(batch("stream", 100));
    assert_eq!(
        omega_cell::explain(&world.cell, world.job(gang)).expected_start_at_ms,
        Some(world.now_ms + 10 * MINUTE_MS)
    );
    (0..2).for_each(|index| world.exit(running, index, 0));
    assert_eq!((world.live(gang).as_str(), world.live(stream).as_str()), ("0#1 1#1 2#1", "0#1"));
    assert_eq!(world.cell.reservations().len(), 0);
}

#[test]
fn reservations_are_whole_bounded_by_demand_and_never_overlap() {
    let (mut world, _, gang) = reserved();
    assert_eq!(reserve(&mut world, gang, 2), [RefusalReason::PartialGang]);
    assert_eq!(reserve(&mut world, gang, 4), [RefusalReason::NotInDemand]);
    let second = world.apply(JobSpec { gang: true, ..batch("second", 3) });
    assert_eq!(reserve(&mut world, second, 3), [RefusalReason::Misfit]);
    let too_large = world.apply(JobSpec { gang: true, ..batch("too-large", 5) });
    assert_eq!(reserve(&mut world, too_large, 5), [RefusalReason::Misfit]);
    assert_eq!(Vec::from_iter(world.cell.reservations().map(|it| it.job_id)), [gang.0]);
}

#[test]
fn a_reservation_ends_with_its_time_its_job_its_node_or_a_word() {
    let endings: [fn(&mut World, JobId); 5] = [
        |world, _| {
            world.settle();
            world.pass(11 * MINUTE_MS);
        },
        |world, gang| world.cancel(gang),
        |world, gang| world.hold(gang, true),
        |world, _| world.lose(1),
        |world, gang| _ = world.transact(gang, Transaction { release: true, ..Default::default() }),
    ];
    for end in endings {
        let (mut world, _, gang) = reserved();
        end(&mut world, gang);
        assert_eq!((world.cell.reservation(gang), world.live(gang).as_str()), (None, ""));
    }
}

#[test]
fn of_two_holders_on_one_node_the_earlier_does_not_wait_for_room_for_both() {
    let mut world = World::with_nodes(1);
    let running = world.apply(batch("running", 4));
    let [first, second] =
        ["first", "second"].map(|name| world.apply(JobSpec { gang: true, ..batch(name, 2) }));
    assert_eq!([second, first].map(|gang| reserve(&mut world, gang, 2)), [[], []]);
    (0..2).for_each(|index| world.exit(running, index, 0));
    assert_eq!([first, second].map(|gang| world.live(gang)), ["0#1 1#1", ""]);
}
