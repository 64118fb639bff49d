//! Which refusals are conflicts, and which show a bug in the scheduler.

use omega_cell::limits::{MAX_ALTERNATES, MAX_CLAIMS};

use crate::world::*;

#[test]
fn a_claim_that_makes_no_sense_is_invalid() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 2));
    for claim in [
        on(2, 1),
        on(u32::MAX, 1),
        on(0, 0),
        on(0, 2),
        on(0, 1).or(&[2]),
        on(0, 1).or(&[1; MAX_ALTERNATES + 1]),
        on(0, 1).lowered_to(101),
        on(0, 1).but(|it| it.stage = 1),
        on(0, 1).but(|it| it.spec_version = 2),
        on(0, 1).but(|it| it.gpus = vec![0]),
    ] {
        let expected = format!("accepted 0; claim 0 on n{}: invalid Malformed", claim.node_id);
        assert_eq!(world.offer(job, [claim.clone()]), expected, "{claim:?}");
    }
    assert_eq!(world.cell.scheduler("batch").unwrap().invalid, 10);
}

#[test]
fn a_transaction_that_makes_no_sense_is_invalid_as_a_whole() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let sound = world.plan(job, [on(0, 1)]);
    let faults: [fn(&mut Transaction); 5] = [
        |it| it.claims.clear(),
        |it| it.job_id = 7,
        |it| it.snapshot_revision += 1,
        |it| it.conflict_mode = 9,
        |it| it.commit_mode = -1,
    ];
    let verdicts = world.commit_as("batch", faults.map(|fault| sound.clone().but(fault)).into());
    assert_eq!(verdicts, ["accepted 0; all: invalid Malformed"; 5]);
}

#[test]
fn claiming_the_job_of_another_scheduler_is_invalid() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1));
    let planned = world.plan(web, [on(0, 1)]);
    let verdicts = world.commit_as("thief", vec![planned]);
    assert_eq!(verdicts, ["accepted 0; all: invalid NotYourJob, age 1"]);
}

#[test]
fn claiming_a_job_that_was_handed_over_meanwhile_is_only_a_conflict() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1));
    let planned = world.plan(web, [on(0, 1)]);
    world.apply(service("web", 1).but(|job| job.scheduler = "heir".into())).unwrap();
    let verdicts = world.commit_as("service", vec![planned]);
    assert_eq!(verdicts, ["accepted 0; all: conflict NotInDemand, age 1"]);
    assert_eq!(world.offer(web, [on(0, 1)]), "accepted 1");
}

#[test]
fn a_task_is_placed_once() {
    let mut world = World::with_nodes(2);
    let job = world.submit(batch("job", 1));
    let late = world.plan(job, [on(0, 2)]);
    world.place(job, 0, 1);
    assert_eq!(world.commit(late), "accepted 0; claim 0 on n2: conflict NotInDemand, age 1");
}

#[test]
fn a_claim_for_an_old_spec_is_not_in_demand() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1));
    let late = world.plan(web, [on(0, 1)]);
    world.apply(service("web", 1).cpus(2)).unwrap();
    assert_eq!(world.commit(late), "accepted 0; claim 0 on n1: conflict NotInDemand, age 1");
}

#[test]
fn a_job_can_end_or_go_while_a_claim_is_on_its_way() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let late = vec![world.plan(job, [on(0, 1)])];
    world.cancel(job);
    assert_eq!(
        world.commit_as("batch", late.clone()),
        ["accepted 0; all: conflict JobEnded, age 1"]
    );
    world.operate(Op::Purge(job.0));
    assert_eq!(world.commit_as("batch", late), ["accepted 0; all: conflict JobEnded, age 3"]);
}

#[test]
fn a_node_can_be_lost_or_deleted_while_a_claim_is_on_its_way() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let late = world.plan(job, [on(0, 1)]);
    world.lose(1);
    let verdict = world.commit(late.clone());
    assert_eq!(verdict, "accepted 0; claim 0 on n1: conflict Misfit NodeLost(), age 1");
    world.run(Action::DeleteNode("n1".into())).unwrap();
    assert_eq!(world.commit(late), "accepted 0; claim 0 on n1: conflict NodeGone, age 3");
}

#[test]
fn parallelism_caps_the_live_tasks() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 3).but(|job| job.parallelism = 1));
    let verdict = world.offer(job, [on(0, 1), on(1, 1)]);
    assert_eq!(verdict, "accepted 1; claim 1 on n1: conflict Parallelism");
    world.report(exited(job.task(0, 0).attempt(1), 0));
    assert_eq!(world.offer(job, [on(1, 1)]), "accepted 1");
}

#[test]
fn workers_cap_only_the_tasks_above_the_lowest_priority() {
    let mut world = World::with_nodes(1);
    let job = JobId(world.apply(mapreduce("count", 1)).unwrap().job_id);
    world.operate(open(world.job(job), 0, 3));
    let verdict = world.offer(job, [on(0, 1), on(1, 1), on(2, 1).lowered_to(0)]);
    assert_eq!(verdict, "accepted 2; claim 1 on n1: conflict Parallelism");
}

#[test]
fn a_commit_has_a_limit_on_its_claims() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let huge = world.plan(job, vec![on(0, 1); MAX_CLAIMS + 1]);
    let action = world.next_commit("batch", vec![huge]);
    assert_eq!(refused(world.run(action)), "TooLarge transactions");
}

#[test]
fn a_refusal_stays_small_however_long_the_rule_that_it_quotes() {
    let mut world = World::with_nodes(1);
    let rule = label("zone", Operator::In, &["somewhere"; 10_000]);
    let job = world.submit(batch("job", 1).rules(|it| it.selector.push(rule)));
    let verdict = world.offer(job, [on(0, 1)]);
    assert!(verdict.contains("Selector(zone in (somewhere,") && verdict.len() < 1000, "{verdict}");
}
