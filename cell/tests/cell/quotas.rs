//! A namespace's limits.

use crate::world::*;

#[test]
fn racing_jobs_share_one_quota() {
    let mut world = World::with_nodes(2);
    world.set_quota(quota(Band::Batch, 2));
    let (a, b) = (world.submit(batch("a", 1)), world.submit(batch("b", 2)));
    let late = world.plan(b, [on(0, 2), on(1, 2).or(&[1])]);
    let first = world.place(a, 0, 1);
    assert_eq!(world.commit(late), "accepted 1; claim 1 on n2: conflict Quota(cpu), age 1");
    world.report(exited(first, 0));
    assert_eq!(world.offer(b, [on(1, 2)]), "accepted 1");
}

#[test]
fn a_quota_binds_only_its_band_and_its_namespace() {
    let mut world = World::with_nodes(1);
    world.set_quota(quota(Band::Batch, 0));
    let ours = world.submit(batch("job", 1));
    let theirs = world.submit(batch("job", 1).but(|job| job.namespace = "team".into()));
    assert_eq!(world.offer(ours, [on(0, 1)]), "accepted 0; claim 0 on n1: conflict Quota(cpu)");
    assert_eq!(world.offer(ours, [on(0, 1).lowered_to(99)]), "accepted 1");
    assert_eq!(world.offer(theirs, [on(0, 1)]), "accepted 1");
}

#[test]
fn a_lowered_quota_stops_nothing_and_admits_nothing_until_it_is_lifted() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 3));
    world.offer(job, [on(0, 1), on(1, 1)]);
    world.set_quota(quota(Band::Batch, 100).but(|it| it.limits[0].tasks = Some(1)));
    assert_eq!(world.offer(job, [on(2, 1)]), "accepted 0; claim 0 on n1: conflict Quota(tasks)");
    assert_eq!(world.live().len(), 2);
    world.run(Action::DeleteQuota("default".into())).unwrap();
    assert_eq!(world.offer(job, [on(2, 1)]), "accepted 1");
}

#[test]
fn an_eviction_can_make_room_in_the_quota() {
    let mut world = World::with_nodes(1);
    world.set_quota(quota(Band::Batch, 1));
    let (low, high) = (world.submit(batch("low", 1)), world.submit(batch("high", 1).ranked(150)));
    let victim = world.place(low, 0, 1);
    assert_eq!(world.offer(high, [on(0, 1).evicting(&[victim])]), "accepted 1; evicted 1");
}

#[test]
fn max_priority_binds_new_jobs_and_updates() {
    let mut world = World::new();
    world.set_quota(quota(Band::Batch, 1).but(|it| it.max_priority = Some(150)));
    let too_high = "PriorityTooHigh documents[0].job.priority";
    assert_eq!(refused(world.apply(service("web", 1))), too_high);
    world.submit(batch("job", 1).ranked(150));
    assert_eq!(refused(world.apply(batch("job", 1).ranked(151))), too_high);
}

#[test]
fn a_quota_binds_the_jobs_that_come_before_it_in_the_same_apply() {
    let strict = quota(Band::Batch, 1).but(|it| it.max_priority = Some(0));
    let mut request = jobs([batch("job", 1)]);
    request.documents.push(document(document::Kind::Quota(strict)));
    assert_eq!(refused(World::new().request(request)), "PriorityTooHigh documents[0].job.priority");
}
