//! Nodes and schedulers that fall silent.

use std::ops::RangeInclusive;

use omega_controllers::{Holder, LeaseTerms, Leases};

use crate::world::*;

const TERMS: LeaseTerms = LeaseTerms { node_ms: 12_000, scheduler_ms: 6_000 };

fn heartbeats(leases: &mut Leases, world: &World, nodes: RangeInclusive<u32>, now_ms: u64) {
    for node in nodes.filter_map(|id| world.cell.node(NodeId(id))) {
        leases.renew(Holder::Node(node.id(), node.epoch()), now_ms);
    }
}

/// Ends what has expired, and tells how many nodes are then lost.
fn lost_at(leases: &mut Leases, world: &mut World, now_ms: u64) -> usize {
    world.operate(leases.expire(&world.cell, now_ms));
    world.cell.nodes().filter(|node| !node.is_ready()).count()
}

#[test]
fn a_new_leader_gives_everyone_a_full_term() {
    let mut world = World::with_nodes(2);
    let mut leases = Leases::new(TERMS, &world.cell, 100_000);
    assert_eq!(leases.expire(&world.cell, 105_999), []);

    assert_eq!(lost_at(&mut leases, &mut world, 106_000), 0);
    assert!(world.cell.instance_of(&world.session).is_err());
    heartbeats(&mut leases, &world, 1..=1, 110_000);
    let lost = [111_999, 112_000, 121_999, 122_000].map(|at| lost_at(&mut leases, &mut world, at));
    assert_eq!(lost, [0, 1, 1, 2]);
}

#[test]
fn a_node_that_registers_and_never_sends_a_heartbeat_expires() {
    let mut world = World::with_nodes(1);
    let (mut leases, before) = (Leases::new(TERMS, &world.cell, 0), world.cell.clone());
    world.register(node(2));
    leases.admit(&before, &world.cell, 5000);
    let lost = [12_000, 16_999, 17_000].map(|at| lost_at(&mut leases, &mut world, at));
    assert_eq!(lost, [1, 1, 2]);
}

#[test]
fn a_leader_that_stalled_starts_the_terms_again() {
    let world = World::with_nodes(2);
    let mut leases = Leases::new(TERMS, &world.cell, 0);
    leases.renew_all(50_000);
    assert_eq!(leases.expire(&world.cell, 55_999), []);
    assert_eq!(leases.expire(&world.cell, 62_000).len(), 3);
}

#[test]
fn an_expiry_is_decided_again_until_it_is_seen_to_have_happened() {
    let mut world = World::with_nodes(1);
    let mut leases = Leases::new(TERMS, &world.cell, 0);
    let mislaid = leases.expire(&world.cell, 12_000);
    assert_eq!((mislaid.len(), leases.expire(&world.cell, 12_001)), (2, mislaid.clone()));
    world.operate(mislaid);
    assert_eq!(leases.expire(&world.cell, 12_002), []);
}

#[test]
fn the_lease_of_an_old_session_does_not_end_the_new_one() {
    let mut world = World::with_nodes(1);
    let mut leases = Leases::new(TERMS, &world.cell, 0);
    world.register(node(1));
    heartbeats(&mut leases, &world, 1..=1, 10_000);
    assert_eq!(lost_at(&mut leases, &mut world, 12_000), 0);
}

#[test]
fn half_of_the_nodes_are_given_up_at_once_and_more_only_slowly() {
    for (heard, expected) in [(10, [10, 10, 10]), (9, [1, 1, 2])] {
        let mut world = World::with_nodes(20);
        let mut leases = Leases::new(TERMS, &world.cell, 0);
        let lost = [12_000, 23_999, 24_000].map(|now_ms| {
            heartbeats(&mut leases, &world, 1..=heard, now_ms);
            lost_at(&mut leases, &mut world, now_ms)
        });
        assert_eq!(lost, expected, "with {heard} of 20 heard");
    }
}

#[test]
fn nodes_that_fall_silent_together_count_together_although_they_expire_apart() {
    let mut world = World::with_nodes(20);
    let mut leases = Leases::new(TERMS, &world.cell, 0);
    heartbeats(&mut leases, &world, 6..=20, 4000);
    assert_eq!(lost_at(&mut leases, &mut world, 12_000), 1);
}

#[test]
fn nothing_is_decided_about_a_paused_cell() {
    let mut world = World::with_nodes(1);
    world.settles = false;
    world.apply(batch("job", 1));
    let paused = omega_cell::restore(world.cell, "second", &["member:7400".into()], 0).unwrap();
    assert_eq!(Leases::new(TERMS, &paused, 0).expire(&paused, 60_000), []);
    assert_eq!(world.controllers.step(&paused, world.now_ms), []);
    assert_eq!(world.controllers.wake_at_ms(), None);
}
