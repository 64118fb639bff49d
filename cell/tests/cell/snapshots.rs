//! Snapshots, mirrors, and how little a large job costs.

use omega_cell::{BadRecord, limits::MAX_ARRAY_TASKS};

use crate::world::*;

#[test]
fn a_snapshot_does_not_see_later_changes() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 2));
    let attempt = world.place(job, 0, 1);
    let (snapshot, digest) = (world.cell.clone(), world.cell.digest());

    world.report(exited(attempt, 0));
    world.lose(1);
    world.cancel(job);
    assert!(world.operate(Op::Purge(job.0)));
    assert_eq!(snapshot.digest(), digest);
    assert_eq!(snapshot.node(NodeId(1)).unwrap().free("cpu"), 3000);
    assert_eq!(snapshot.job(job).unwrap().counts().demand, 1);
}

#[test]
fn ten_million_tasks_are_a_few_records() {
    let mut world = World::with_nodes(1);
    world.enrol("batch", "one");
    let empty = records(&world.cell).len();
    let job = world.submit(batch("sweep", MAX_ARRAY_TASKS));
    assert_eq!(records(&world.cell).len() - empty, 4, "spec, status, name and demand");

    for index in [5_000_000, 5_000_002, 5_000_001] {
        let attempt = world.place(job, index, 1);
        world.report(exited(attempt, 0));
        world.operate(Op::Fold(attempt.into()));
    }
    assert_eq!(records(&world.cell).len() - empty, 6, "demand is split by one finished range");
    assert_eq!(world.job(job).counts().demand, MAX_ARRAY_TASKS - 3);
}

#[test]
fn a_large_state_is_reloaded_from_several_chunks() {
    let mut world = World::new();
    let bulky = |at| batch(&format!("job-{at}"), 1).task(|it| it.command.push("x".repeat(100_000)));
    world.run_unaudited(Action::Apply(jobs((0..8).map(bulky))));
    assert!(world.cell.state_chunks().filter(|chunk| !chunk.records.is_empty()).count() > 2);
    assert_eq!(reload(&world.cell).digest(), world.cell.digest());
}

#[test]
fn a_mirror_refuses_a_gap_and_a_record_that_refers_to_nothing() {
    let mut mirror = World::new().cell;
    let gap = mirror.follow(Change { revision: 3, ..Default::default() });
    assert!(matches!(gap, Err(BadRecord::Gap { at: 1, got: 3 })), "{gap:?}");

    let puts = vec![Record { kind: Some(record::Kind::Job(JobStatus::default())) }];
    let orphan = mirror.follow(Change { revision: 2, puts, ..Default::default() });
    assert!(matches!(orphan, Err(BadRecord::Malformed(_))), "{orphan:?}");
}
