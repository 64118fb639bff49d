//! The invariant checker can fail: each test breaks the records of a sound cell in one way.

use omega_cell::invariants;
use record::Kind;

use crate::world::*;

/// Two nodes that each run one task of a job of three.
fn sound() -> Vec<Kind> {
    let mut world = World::with([1, 2].map(|id| node(id).with_gpus(2, "t4").labelled("zone", "a")));
    world.set_quota(quota(Band::Batch, 2));
    let job = world.submit(batch("job", 3).gpu_millis(600).port(80));
    assert_eq!(world.offer(job, [on(0, 1), on(1, 2)]), "accepted 2");
    records(&world.cell)
}

#[track_caller]
fn assert_caught(records: Vec<Kind>, expected: &str) {
    let mut cell = Cell::default();
    cell.load(99, 0, records.into_iter().map(|kind| Record { kind: Some(kind) }).collect())
        .unwrap();
    let violation = invariants::check(&cell).unwrap_err().to_string();
    assert!(violation.contains(expected), "{violation:?} does not say {expected:?}");
}

/// The sound cell, with a change to each record of one kind.
macro_rules! with_each {
    ($kind:ident, |$record:ident| $change:expr) => {{
        let mut records = sound();
        for record in &mut records {
            if let Kind::$kind($record) = record {
                $change;
            }
        }
        records
    }};
}

fn with_job(change: impl Fn(JobSpec) -> JobSpec) -> Vec<Kind> {
    with_each!(Spec, |it| it.spec = it.spec.take().map(&change))
}

fn with_nodes(change: impl Fn(NodeSpec) -> NodeSpec) -> Vec<Kind> {
    with_each!(Node, |it| it.spec = it.spec.take().map(&change))
}

#[test]
fn it_catches_tasks_in_impossible_states() {
    assert_caught(with_each!(Demand, |it| it.start = 1), "is both");
    assert_caught(with_each!(Demand, |it| it.end = 4), "has a task beyond its 3");
    assert_caught(with_each!(Demand, |it| it.stage = 1), "which is not open");
    assert_caught(with_each!(Demand, |it| it.spec_version = 2), "not for a current spec");
}

#[test]
fn it_catches_jobs_that_break_their_own_bounds() {
    assert_caught(with_each!(Job, |it| it.set_state(State::Failed)), "has ended, but has demand");
    assert_caught(with_each!(Job, |it| it.waiting_for.push(7)), "but waits for another");
    assert_caught(with_each!(Job, |it| it.stages.push(Default::default())), "stage 0 unfinished");
    assert_caught(with_job(|job| JobSpec { gang: true, ..job }), "is partly placed");
    assert_caught(with_job(|job| JobSpec { parallelism: 1, ..job }), "with a parallelism of 1");
    assert_caught(with_each!(Attempt, |it| it.priority = 101), "above its job's priority");
    let mut orphaned = sound();
    orphaned.retain(|record| !matches!(record, Kind::Job(_) | Kind::Demand(_)));
    assert_caught(orphaned, "is gone, but has tasks");
}

#[test]
fn it_catches_nodes_that_are_overfull_lost_or_missing() {
    assert_caught(with_nodes(|node| node.with_cpus(0)), "over capacity: 1000 cpu");
    assert_caught(with_nodes(|node| NodeSpec { max_tasks: 0, ..node }), "over capacity: 1 tasks");
    assert_caught(with_each!(Node, |it| it.set_state(NodeState::Lost)), "its node is lost");
    assert_caught(with_each!(Attempt, |it| it.node_id = 9), "is missing");
}

#[test]
fn it_catches_totals_that_have_drifted_from_the_records() {
    // A record that is loaded before its node or its job is not counted there.
    let last = |is_late: fn(&Kind) -> bool| {
        let mut records = sound();
        records.sort_by_key(is_late);
        records
    };
    assert_caught(last(|it| matches!(it, Kind::Node(_) | Kind::NodeStamps(_))), "has lost count");
    assert_caught(last(|it| matches!(it, Kind::Job(_))), "counts");
}

#[test]
fn it_catches_devices_and_ports_that_are_misused() {
    assert_caught(with_each!(Attempt, |it| it.node_id = 1), "GPU 0 of n1 is over capacity: 1200");
    assert_caught(with_each!(Attempt, |it| it.gpus = vec![2]), "GPU 2 of n1");
    assert_caught(with_each!(Attempt, |it| it.gpus.clear()), "needs 600 milli-GPUs");
    assert_caught(with_each!(Attempt, |it| it.ports.clear()), "lacks a port");
    assert_caught(with_each!(Attempt, |it| it.ports = vec![81]), "has port 81, not 80");
    assert_caught(with_nodes(|node| node.at("here")), "port 80 of n2 is held twice");
}

#[test]
fn it_catches_broken_placement_rules_and_quotas() {
    let elsewhere = |it: &mut Placement| it.selector.push(label("zone", Operator::In, &["b"]));
    assert_caught(with_job(|job| job.rules(elsewhere)), "breaks its selector");
    assert_caught(with_job(|job| job.rules(|it| it.gpu_models.push("a100".into()))), "GPU model");
    assert_caught(with_job(|job| job.avoid("job", "zone")), "avoids job");
    assert_caught(with_job(|job| job.but(|it| it.set_type(JobType::System))), "on another node");
    assert_caught(with_nodes(|node| node.tainted("spot", "")), "does not tolerate spot");
    assert_caught(with_each!(Quota, |it| it.spec = Some(quota(Band::Batch, 1))), "over its quota");
}

#[test]
fn it_catches_too_many_tasks_on_one_node() {
    let mut world = World::with_nodes(2);
    let job = world.submit(batch("job", 2).rules(|it| it.max_per_node = 1));
    world.offer(job, [on(0, 1), on(1, 2)]);
    let crowd = |record| match record {
        Kind::Attempt(attempt) => Kind::Attempt(Attempt { node_id: 1, ..attempt }),
        other => other,
    };
    assert_caught(records(&world.cell).into_iter().map(crowd).collect(), "over its cap");
}

#[test]
fn it_catches_surges_ports_and_stop_first_attempts_that_break_their_rules() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1).expose(80));
    let old = world.place(web, 0, 1);
    world.report(reached(old, Phase::Ready));
    world.run(restart(web)).unwrap();
    assert!(
        world.operate(Op::Surge(internal::Surge { attempt: Some(old.into()), spec_version: 2 }))
    );
    world.place(web, 0, 1);
    let broken = |change: fn(&mut Kind)| {
        let mut records = records(&world.cell);
        records.iter_mut().for_each(change);
        records
    };
    macro_rules! each {
        ($kind:ident, |$it:ident| $change:expr) => {
            broken(|record| {
                if let Kind::$kind($it) = record {
                    $change
                }
            })
        };
    }
    assert_caught(each!(Attempt, |it| it.outgoing = false), "is both");
    assert_caught(each!(Attempt, |it| it.outgoing = true), "cannot be outgoing");
    assert_caught(each!(Attempt, |it| it.set_phase(Phase::Ready)), "outlived a healthy successor");
    assert_caught(each!(Attempt, |it| it.ports = vec![79 + it.spec_version]), "is also a task's");
    assert_caught(each!(Job, |it| it.rollout = None), "has no rollout");
    assert_caught(
        each!(Spec, |it| it.spec.as_mut().unwrap().set_on_cut_off(CutOff::StopFirst)),
        "overlaps",
    );
}
