//! Evicting tasks and taking their room, in one step.

use crate::world::*;

/// Two nodes, of which the first is filled by the four tasks of a job at this priority.
fn filled(priority: u32) -> (World, [AttemptId; 4]) {
    let mut world = World::with_nodes(2);
    let filler = world.submit(batch("filler", 4).ranked(priority));
    let attempts = [0, 1, 2, 3].map(|index| world.place(filler, index, 1));
    (world, attempts)
}

#[test]
fn only_a_lower_priority_is_evicted_and_never_within_production_or_monitoring() {
    for (claimant, victim, allowed) in [
        (100, 0, true),
        (101, 100, true),
        (100, 100, false),
        (100, 101, false),
        (200, 199, true),
        (299, 200, false),
        (300, 299, true),
        (399, 300, false),
    ] {
        let (mut world, victims) = filled(victim);
        let job = world.submit(batch("claimant", 1).ranked(claimant));
        let expected = match allowed {
            true => "accepted 1; evicted 1",
            false => "accepted 0; claim 0 on n1: invalid ForbiddenVictim",
        };
        let verdict = world.offer(job, [on(0, 1).evicting(&victims)]);
        assert_eq!(verdict, expected, "{claimant} against {victim}");
    }
}

#[test]
fn a_claim_that_lowers_its_priority_evicts_by_that_priority() {
    let (mut world, victims) = filled(100);
    let web = world.submit(service("web", 1));
    let verdict = world.offer(web, [on(0, 1).lowered_to(100).evicting(&victims)]);
    assert_eq!(verdict, "accepted 0; claim 0 on n1: invalid ForbiddenVictim");
}

#[test]
fn victims_go_in_order_until_the_task_fits_and_spend_no_retry() {
    let (mut world, [a, b, c, d]) = filled(100);
    let web = world.submit(service("web", 1).cpus(2));
    assert_eq!(world.offer(web, [on(0, 1).evicting(&[d, b, a, c])]), "accepted 1; evicted 2");
    assert_eq!(world.live(), ["filler/0@n1", "filler/2@n1", "web/0@n1"]);
    assert_eq!(world.fate(d), (Phase::Stopping, EndCause::Evicted));
    assert_eq!(world.cell.setback(d.task).unwrap().failures, 0);
}

#[test]
fn nobody_is_evicted_if_room_has_come_free_meanwhile() {
    let (mut world, [a, b, ..]) = filled(100);
    let web = world.submit(service("web", 1));
    let planned = world.plan(web, [on(0, 1).evicting(&[a])]);
    world.report(exited(b, 0));
    assert_eq!(world.commit(planned), "accepted 1");
}

#[test]
fn a_victim_that_has_gone_is_passed_over() {
    let (mut world, [a, b, ..]) = filled(100);
    let web = world.submit(service("web", 1).cpus(2));
    let planned = world.plan(web, [on(0, 1).evicting(&[a, b])]);
    world.report(exited(a, 0));
    assert_eq!(world.commit(planned), "accepted 1; evicted 1");
}

#[test]
fn nobody_is_evicted_for_a_claim_that_fails_or_is_rescued() {
    let (mut world, [a, b, ..]) = filled(100);
    let web = world.submit(service("web", 1).cpus(3));
    let too_few = on(0, 1).evicting(&[a, b]);
    let verdict = world.offer(web, [too_few.clone()]);
    assert_eq!(verdict, "accepted 0; claim 0 on n1: conflict Misfit Full(cpu)");
    assert_eq!(world.offer(web, [too_few.or(&[2])]), "accepted 1; claim 0 rescued on n2");
    assert_eq!(world.node(1).used().tasks(), 4);
}

#[test]
fn an_atomic_commit_that_fails_takes_its_evictions_back() {
    let (mut world, [a, ..]) = filled(100);
    let web = world.submit(service("web", 2));
    let mut planned = world.plan(web, [on(0, 1).evicting(&[a]), on(1, 1)]);
    planned.set_commit_mode(CommitMode::Atomic);
    assert_eq!(world.commit(planned), "accepted 0; claim 1 on n1: conflict Misfit Full(cpu)");
    assert_eq!((world.fate(a).0, world.cell.setback(a.task)), (Phase::Placed, None));
}

#[test]
fn of_two_claims_on_one_victim_the_first_gets_its_room() {
    let (mut world, [a, ..]) = filled(0);
    let (web, render) = (world.submit(service("web", 1)), world.submit(batch("render", 1)));
    let [first, second] = [web, render].map(|job| world.plan(job, [on(0, 1).evicting(&[a])]));
    assert_eq!(world.commit(first), "accepted 1; evicted 1");
    assert_eq!(
        world.commit(second),
        "accepted 0; claim 0 on n1: conflict Misfit Full(cpu), won by service, age 1"
    );
}

#[test]
fn a_victim_must_be_on_the_claimed_node() {
    let (mut world, victims) = filled(100);
    let web = world.submit(service("web", 1));
    let verdict = world.offer(web, [on(0, 2).evicting(&victims)]);
    assert_eq!(verdict, "accepted 0; claim 0 on n2: invalid Malformed");
}

#[test]
fn a_task_cannot_evict_the_one_that_it_must_be_near() {
    let mut world = World::with_nodes(1);
    let cache = world.submit(batch("cache", 1).cpus(4));
    let victim = world.place(cache, 0, 1);
    let web = world.submit(service("web", 1).near("cache", ""));
    let verdict = world.offer(web, [on(0, 1).evicting(&[victim])]);
    assert_eq!(verdict, "accepted 0; claim 0 on n1: conflict Misfit Near(cache)");
}
