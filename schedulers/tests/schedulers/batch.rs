//! The batch and MapReduce schedulers pack, queue and keep to a job's limits.

use crate::{cell, counts};

const NODE: &str = "cpu=4,memory=8Gi";

#[test]
fn an_array_fills_one_node_before_it_opens_the_next() {
    let mut cell = cell();
    cell.add_nodes(5, NODE, "");
    cell.submit("array", "tasks: 8, resources: {cpu: 1}");
    cell.settle();
    assert_eq!(counts(&cell, "array", ""), [4, 4]);
}

#[test]
fn a_task_takes_the_tightest_hole_and_leaves_gpu_nodes_alone() {
    let mut cell = cell();
    cell.add_node("gpu", "cpu=2,memory=2Gi,gpu=1", "");
    cell.add_node("large", "cpu=16,memory=32Gi", "");
    cell.add_node("small", "cpu=3,memory=4Gi", "");
    cell.submit("task", "resources: {cpu: 2}");
    cell.settle();
    assert_eq!(cell.nodes_of("task"), ["small"]);
}

#[test]
fn jobs_start_by_priority_and_then_in_order_of_submission() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=1,memory=8Gi", "");
    for (name, priority) in [("first", 100), ("second", 100), ("urgent", 150)] {
        cell.submit(name, &format!("priority: {priority}, resources: {{cpu: 1}}"));
    }
    for name in ["urgent", "first", "second"] {
        cell.settle();
        assert_eq!(cell.live(name).len(), 1, "{name} is next");
        cell.finish(name, 1);
    }
}

#[test]
fn parallelism_caps_an_array_of_millions() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "");
    cell.submit("array", "tasks: 5000000, parallelism: 3");
    cell.settle();
    cell.finish("array", 2);
    cell.settle();
    let indexes: Vec<_> = cell.live("array").iter().map(|it| it.id().task.index).collect();
    assert_eq!(indexes, [2, 3, 4]);
}

#[test]
fn a_job_over_quota_goes_on_when_the_quota_has_room() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "");
    cell.apply("{quota: default, limits: {batch: {tasks: 2}}}");
    cell.submit("early", "tasks: 2");
    cell.submit("late", "tasks: 3");
    cell.settle();
    assert_eq!(cell.reason("late").unwrap(), "the quota of default has too little tasks");

    cell.finish("early", 1);
    cell.settle();
    assert_eq!(cell.live("late").len(), 1);

    cell.apply("{quota: default, limits: {batch: {tasks: 10}}}");
    cell.settle();
    assert_eq!((cell.live("late").len(), cell.reason("late")), (3, None));
}

#[test]
fn two_gangs_that_each_need_most_of_the_cell_take_turns() {
    let mut cell = cell();
    cell.add_nodes(5, NODE, "");
    cell.submit("one", "gang: true, tasks: 12, resources: {cpu: 1}");
    cell.submit("two", "gang: true, tasks: 12, resources: {cpu: 1}");
    cell.settle();
    cell.finish("one", 3);
    cell.settle();
    assert_eq!((cell.live("one").len(), cell.live("two").len()), (9, 0));

    cell.finish("one", 1);
    cell.settle();
    assert_eq!(cell.live("two").len(), 12);
}

#[test]
fn a_gang_that_must_share_a_rack_finds_the_one_that_holds_it() {
    let mut cell = cell();
    cell.add_nodes(2, "cpu=1,memory=1Gi", "rack=small");
    cell.add_nodes(2, NODE, "rack=large");
    cell.submit(
        "mpi",
        "gang: true, tasks: 6, resources: {cpu: 1}, near: [{job: mpi, label: rack}]",
    );
    cell.settle();
    assert_eq!(counts(&cell, "mpi", "rack"), [6]);
}

#[test]
fn a_gang_may_be_larger_than_a_round() {
    let mut cell = cell();
    cell.add_nodes(40, NODE, "");
    cell.submit("mpi", "gang: true, tasks: 1500");
    cell.settle();
    assert_eq!((cell.live("mpi").len(), cell.totals("batch").commits), (1500, 1));
}

#[test]
fn mapreduce_runs_each_stage_within_its_workers() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "");
    cell.apply(
        "{job: words, type: mapreduce, input: in, map: cat, reduce: cat, output: out, workers: 2, \
          parameters: {widen: none}}",
    );
    cell.settle();
    cell.finish_with("words", 1, 0, "5");
    let mut waves = Vec::new();
    while cell.job("words").is_active() {
        cell.settle();
        let live = cell.live("words");
        waves.push((live[0].spec().stage_name(live[0].id().task.stage), live.len()));
        cell.finish("words", live.len());
    }
    assert_eq!(waves, [("map", 2), ("map", 2), ("map", 1), ("reduce", 1), ("publish", 1)]);
}
