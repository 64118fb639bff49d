//! A gang runs whole or not at all.

use crate::world::*;

/// A gang of two, each task of which fills a node.
fn running_gang() -> (World, JobId, [AttemptId; 2]) {
    let mut world = World::with_nodes(2);
    let job = world.submit(gang("mpi", 2).cpus(4));
    assert_eq!(world.offer(job, [on(0, 1), on(1, 2)]), "accepted 2");
    (world, job, [0, 1].map(|index| job.task(0, index).attempt(1)))
}

#[test]
fn claims_must_cover_the_gang_and_are_atomic_whatever_they_ask() {
    let mut world = World::with_nodes(2);
    let job = world.submit(gang("mpi", 2).cpus(4));
    assert_eq!(world.offer(job, [on(0, 1)]), "accepted 0; all: invalid PartialGang");
    let twice = world.offer(job, [on(0, 1), on(0, 2)]);
    assert_eq!(twice, "accepted 0; claim 1 on n2: conflict NotInDemand");
    let crowded = world.offer(job, [on(0, 1), on(1, 1)]);
    assert_eq!(crowded, "accepted 0; claim 1 on n1: conflict Misfit Full(cpu)");
}

#[test]
fn a_gang_has_one_priority() {
    let mut world = World::with_nodes(1);
    let job = world.submit(gang("mpi", 2));
    let mixed = world.offer(job, [on(0, 1), on(1, 1).lowered_to(0)]);
    assert_eq!(mixed, "accepted 0; all: invalid Malformed");
    assert_eq!(world.offer(job, [on(0, 1).lowered_to(0), on(1, 1).lowered_to(0)]), "accepted 2");
}

#[test]
fn evicting_one_task_evicts_the_gang() {
    let (mut world, _, [first, second]) = running_gang();
    let web = world.submit(service("web", 1));
    assert_eq!(world.offer(web, [on(0, 1).evicting(&[first])]), "accepted 1; evicted 2");
    assert_eq!(world.fate(second), (Phase::Stopping, EndCause::Gang));
}

#[test]
fn one_failure_stops_the_gang_and_spends_only_that_retry() {
    let (mut world, job, [first, _]) = running_gang();
    world.report(exited(first, 1));
    assert!(world.live().is_empty());
    assert!(world.cell.setbacks_of(job).map(|it| it.failures).eq([1, 0]));
}

#[test]
fn a_lost_node_stops_the_gang() {
    let (mut world, _, [first, second]) = running_gang();
    world.lose(1);
    assert_eq!(world.fate(first), (Phase::Ended, EndCause::Lost));
    assert_eq!(world.fate(second), (Phase::Stopping, EndCause::Gang));
}

#[test]
fn a_task_that_succeeds_leaves_the_others_running() {
    let (mut world, job, [first, _]) = running_gang();
    world.report(exited(first, 0));
    assert_eq!(world.live(), ["mpi/1@n2"]);
    assert_eq!(world.job(job).unfinished(), 1);
}
