//! What the planner does around a scheduler: rounds, instances, lost races and faults.

use omega_cell::NodeId;
use omega_proto::v1::{CommitMode, ConflictMode, Transaction};
use omega_schedulers::{ClaimError, Policy, Settings, built_in, kit::TestCell};

use crate::{Witness, script};

const NODE: &str = "cpu=4,memory=8Gi";

fn sizes(plan: &[Transaction]) -> Vec<(u64, usize)> {
    plan.iter().map(|transaction| (transaction.job_id, transaction.claims.len())).collect()
}

#[test]
fn no_job_hogs_a_round_and_lower_priorities_wait_for_the_rest_of_it() {
    let mut cell = TestCell::new();
    cell.add_nodes(50, NODE, "");
    let batch = cell.start_built_in("batch");
    cell.submit("huge", "tasks: 1200, time_limit: 1m");
    cell.submit("small", "tasks: 2");
    cell.submit("spare", "tasks: 1000, priority: best-effort");
    assert_eq!(sizes(&cell.plan(batch)), [(1, 500), (2, 2)]);
    assert_eq!(sizes(&cell.plan(batch)), []);

    cell.settle();
    assert_eq!((cell.live("spare").len(), cell.totals("batch").evictions), (798, 0));
}

#[test]
fn it_plans_one_commit_ahead_and_counts_the_claims_in_flight() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let batch = cell.start_built_in("batch");
    cell.submit("first", "tasks: 3, resources: {cpu: 1}");
    assert_eq!(sizes(&cell.plan(batch)), [(1, 3)]);
    cell.submit("second", "tasks: 3, resources: {cpu: 400m}");
    assert_eq!(sizes(&cell.plan(batch)), [(2, 2)]);
    cell.submit("third", "");
    assert_eq!(sizes(&cell.plan(batch)), []);

    cell.settle();
    assert_eq!((cell.live("third").len(), cell.totals("batch").conflicts), (1, 0));
}

#[test]
fn a_task_in_flight_is_not_chosen_as_a_victim_until_it_has_landed() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let batch = cell.start_built_in("batch");
    cell.submit("spare", "priority: best-effort, resources: {cpu: 4}");
    cell.plan(batch);
    cell.submit("work", "");
    assert_eq!(sizes(&cell.plan(batch)), []);
    cell.commit(batch);
    assert_eq!(cell.plan(batch)[0].claims[0].victims.len(), 1);
}

#[test]
fn a_gang_in_flight_that_is_bound_to_lose_holds_no_room() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let (batch, service) = (cell.start_built_in("batch"), cell.start_built_in("service"));
    cell.submit("gang", "gang: true, tasks: 4, resources: {cpu: 1}");
    cell.plan(batch);
    cell.submit("web", "type: service, resources: {cpu: 1}");
    cell.plan(service);
    cell.commit(service);
    cell.submit("array", "tasks: 3, resources: {cpu: 1}");
    assert_eq!(sizes(&cell.plan(batch)), [(3, 3)]);
}

#[test]
fn in_strict_mode_it_waits_for_each_commit() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let mut settings = Settings::default();
    (settings.conflict_mode, settings.commit_mode) = (ConflictMode::Strict, CommitMode::Atomic);
    let batch = cell.start_with("batch", built_in("batch").unwrap(), settings);
    cell.submit("first", "");
    let plan = cell.plan(batch);
    assert_eq!(plan[0].conflict_mode(), ConflictMode::Strict);
    assert_eq!(plan[0].commit_mode(), CommitMode::Atomic);
    cell.submit("second", "");
    assert_eq!(sizes(&cell.plan(batch)), []);
    cell.commit(batch);
    assert_eq!(sizes(&cell.plan(batch)), [(2, 1)]);
}

#[test]
fn an_alternate_rescues_a_lost_race() {
    let mut cell = TestCell::new();
    cell.add_node("snug", "cpu=1,memory=1Gi", "size=snug");
    cell.add_node("spare", NODE, "");
    let (batch, service) = (cell.start_built_in("batch"), cell.start_built_in("service"));
    cell.submit("task", "resources: {cpu: 1}");
    cell.submit("web", "type: service, selector: {size: snug}");
    cell.plan(batch);
    cell.plan(service);
    cell.commit(service);
    assert_eq!(cell.commit(batch).results[0].rescues.len(), 1);
    assert_eq!(cell.nodes_of("task"), ["spare"]);
}

#[test]
fn a_rescue_does_not_put_two_replicas_together() {
    for seed in 0..20 {
        let mut cell = TestCell::with_seed(seed);
        cell.add_nodes(4, NODE, "");
        let (batch, service) = (cell.start_built_in("batch"), cell.start_built_in("service"));
        cell.submit("hog", "resources: {cpu: 4}");
        cell.submit("web", "type: service, tasks: 3");
        cell.plan(batch);
        cell.plan(service);
        cell.commit(batch);
        cell.commit(service);
        cell.settle();
        assert_eq!(crate::counts(&cell, "web", ""), [1, 1, 1], "seed {seed}");
    }
}

#[test]
fn room_that_a_refused_claim_never_took_goes_to_a_job_that_waited_for_it() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let (batch, service) = (cell.start_built_in("batch"), cell.start_built_in("service"));
    cell.submit("large", "time_limit: 1m, resources: {cpu: 4}");
    cell.submit("small", "resources: {cpu: 1}");
    cell.submit("web", "type: service");
    cell.plan(batch);
    cell.plan(service);
    cell.commit(service);
    assert_eq!(cell.commit(batch).results[0].refusals[0].winner, "service");
    cell.settle();
    assert_eq!(cell.nodes_of("small"), ["n1"]);
}

#[test]
fn instances_divide_the_jobs_and_take_over_from_one_that_goes() {
    let mut cell = TestCell::new();
    let witnesses: [Witness; 3] = Default::default();
    let instances = witnesses.clone().map(|witness| cell.start("batch", witness));
    (0..30).for_each(|n| cell.submit(&format!("job-{n}"), ""));
    cell.settle();
    let shares = witnesses.each_ref().map(|witness| witness.saw().len());
    assert!(shares.iter().all(|&share| share > 0) && shares.iter().sum::<usize>() == 30);

    cell.stop(instances[0]);
    cell.add_nodes(1, NODE, "");
    cell.settle();
    assert_eq!(cell.totals("batch").claims_accepted, 30);
}

#[test]
fn a_panic_delays_only_the_job_in_hand() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let fragile = script(|round, draft| {
        while let Some(job) = round.next_job(draft) {
            assert!(job.name() != "poison", "cannot read this job");
            draft.place(&job, Policy::pack(draft.cell(), &job));
        }
    });
    cell.start("batch", fragile);
    ["before", "poison", "after"].into_iter().for_each(|name| cell.submit(name, ""));
    cell.settle();
    assert_eq!(["before", "poison", "after"].map(|job| cell.live(job).len()), [1, 0, 1]);
    assert_eq!(cell.reason("poison").unwrap(), "the scheduler panicked: cannot read this job");
}

#[test]
fn an_invalid_claim_is_explained_and_backed_off() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let mut nodes = [99, 99, 1].into_iter().map(NodeId);
    let confused = script(move |round, draft| {
        while let Some(job) = round.next_job(draft) {
            _ = draft.claim(job.id().task(0, 0), nodes.next().unwrap());
        }
    });
    cell.start("batch", confused);
    cell.submit("task", "");
    cell.settle();
    let reason = "the scheduler made an invalid claim: there has never been a node 99";
    assert_eq!(cell.reason("task").unwrap(), reason);
    for (wait_ms, live) in [(500, 0), (999, 0), (1, 1)] {
        cell.advance(wait_ms);
        cell.settle();
        assert_eq!(cell.live("task").len(), live);
    }
}

#[test]
fn a_draft_drops_part_of_a_gang_and_refuses_the_job_of_another_scheduler() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    cell.submit("web", "type: service");
    cell.submit("gang", "gang: true, tasks: 2");
    let web = cell.job("web").id();
    let careless = script(move |round, draft| {
        while let Some(job) = round.next_job(draft) {
            draft.claim(job.id().task(0, 0), NodeId(1)).unwrap();
        }
        assert_eq!(draft.cell().node(NodeId(1)).unwrap().used().tasks(), 0);
        assert!(matches!(draft.claim(web.task(0, 0), NodeId(1)), Err(ClaimError::NotHandedOut)));
    });
    let batch = cell.start("batch", careless);
    assert_eq!((cell.plan(batch), cell.reason("gang")), (vec![], None));
}

#[test]
fn a_round_tells_what_changed_since_the_last() {
    let mut cell = TestCell::new();
    let observer = script(|round, draft| {
        while let Some(job) = round.next_job(draft) {
            let (nodes, jobs) = (round.changed_nodes().count(), round.changed_jobs().count());
            draft.wait(job.id(), format!("{nodes} nodes, {jobs} jobs"));
        }
    });
    cell.start("batch", observer);
    for (job, nodes, reason) in [("one", 3, "3 nodes, 1 jobs"), ("two", 1, "1 nodes, 1 jobs")] {
        cell.add_nodes(nodes, NODE, "");
        cell.submit(job, "");
        cell.settle();
        assert_eq!(cell.reason(job).unwrap(), reason);
    }
}
