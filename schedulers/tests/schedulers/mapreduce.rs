//! The MapReduce scheduler predicts a job's finish, widens it, and backs up its stragglers.

use omega_schedulers::kit::TestCell;

use crate::cell;

/// Submits a job whose tasks take one CPU, and takes it to its map stage.
fn start_mapping(cell: &mut TestCell, job: &str, splits: u32, keys: &str) {
    cell.apply(&format!(
        "{{job: {job}, type: mapreduce, input: in, map: cat, reduce: cat, output: out-{job}, \
          resources: {{cpu: 1}}, retries: 0, {keys}}}"
    ));
    cell.settle();
    cell.finish_with(job, 1, 0, &splits.to_string());
    cell.settle();
}

/// Twenty CPUs, and a job of 40 splits that asks for 2 workers.
fn widened(widen: &str) -> TestCell {
    let mut cell = cell();
    cell.add_nodes(5, "cpu=4,memory=64Gi", "");
    start_mapping(&mut cell, "words", 40, &format!("workers: 2, parameters: {{widen: {widen}}}"));
    cell
}

fn pass(cell: &mut TestCell, seconds: u64) {
    cell.advance(seconds * 1000);
    cell.settle();
}

/// Starts a job's placed tasks, and lets some of them succeed after a time.
fn work(cell: &mut TestCell, job: &str, seconds: u64, tasks: usize) {
    cell.run(job);
    cell.advance(seconds * 1000);
    cell.finish(job, tasks);
    cell.settle();
}

fn backups(cell: &TestCell) -> usize {
    cell.live("words").iter().filter(|attempt| attempt.id().number > 1).count()
}

#[track_caller]
fn assert_says(cell: &TestCell, words: &str) {
    let reason = cell.reason("words").unwrap_or_default();
    assert!(reason.contains(words), "the reason is {reason:?}");
}

#[test]
fn each_policy_widens_a_job_as_far_as_it_allows_and_says_what_stopped_it() {
    for (widen, width, reason) in [
        ("max-parallelism", 20, "no idle room"),
        ("global-cap", 12, "60% used"),
        ("relative-size", 8, "4 times its workers"),
        ("none", 2, "as many tasks at once as it asked for"),
        ("lots", 2, r#"or none, not "lots""#),
    ] {
        let mut cell = widened(widen);
        for _ in 0..3 {
            let live = cell.live("words");
            assert_eq!(live.len(), width, "{widen}");
            assert_eq!(live.iter().filter(|it| it.priority() > 0).count(), 2, "{widen}");
            assert_says(&cell, reason);
            work(&mut cell, "words", 1, 3);
        }
    }
}

#[test]
fn a_job_of_the_lowest_priority_keeps_to_its_policy_too() {
    for (widen, width) in [("none", 2), ("relative-size", 8)] {
        let mut cell = cell();
        cell.add_nodes(5, "cpu=4,memory=64Gi", "");
        let keys = format!("priority: 0, workers: 2, parameters: {{widen: {widen}}}");
        start_mapping(&mut cell, "words", 40, &keys);
        assert_eq!(cell.live("words").len(), width, "{widen}");
    }
}

#[test]
fn extra_tasks_yield_to_a_batch_job_once_and_come_back_after_it() {
    let mut cell = widened("max-parallelism");
    cell.submit("array", "tasks: 15, resources: {cpu: 1}");
    for _ in 0..10 {
        pass(&mut cell, 1);
        assert_eq!((cell.live("array").len(), cell.live("words").len()), (15, 5));
        assert_eq!(cell.totals("batch").evictions, 15);
    }

    cell.finish("array", 15);
    pass(&mut cell, 1);
    assert_eq!(cell.live("words").len(), 20);
    assert!(cell.cell().setbacks_of(cell.job("words").id()).all(|it| it.failures == 0));
    assert_eq!(cell.totals("mapreduce").evictions, 0);
}

#[test]
fn extra_tasks_evict_nothing() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=8,memory=64Gi", "");
    cell.submit("lowly", "priority: 1, tasks: 5, resources: {cpu: 1}");
    start_mapping(&mut cell, "words", 40, "workers: 2");
    assert_eq!((cell.live("lowly").len(), cell.live("words").len()), (5, 3));
}

#[test]
fn room_drains_for_a_waiting_job_that_cannot_evict() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=8,memory=64Gi", "");
    start_mapping(&mut cell, "words", 40, "workers: 2");
    cell.submit("meek", "priority: 0, resources: {cpu: 4}");
    for _ in 0..6 {
        work(&mut cell, "words", 1, 1);
    }
    assert_eq!((cell.live("meek").len(), cell.live("words").len()), (1, 4));
}

#[test]
fn a_job_that_can_use_no_node_does_not_hold_widening_back() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=8,memory=64Gi", "");
    cell.submit("huge", "resources: {cpu: 64}");
    start_mapping(&mut cell, "words", 40, "workers: 2");
    assert_eq!(cell.live("words").len(), 8);
}

#[test]
fn a_gang_that_its_quota_holds_does_not_hold_widening_back() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=8,memory=64Gi", "");
    cell.apply("{quota: other, limits: {best-effort: {tasks: 2}}}");
    cell.submit("trio", "namespace: other, priority: 0, gang: true, tasks: 3, resources: {cpu: 1}");
    start_mapping(&mut cell, "words", 40, "workers: 2");
    assert_eq!(cell.live("words").len(), 8);
}

#[test]
fn a_second_job_gets_its_workers_from_the_extra_tasks_of_the_first() {
    let mut cell = widened("max-parallelism");
    start_mapping(&mut cell, "links", 40, "workers: 3");
    for _ in 0..10 {
        pass(&mut cell, 1);
        assert_eq!((cell.live("words").len(), cell.live("links").len()), (17, 3));
        assert_eq!(cell.totals("mapreduce").evictions, 3);
    }
}

#[test]
fn the_predicted_finish_follows_the_measured_tasks() {
    let mut cell = widened("relative-size");
    // Four more waves of maps, and one of reduces.
    work(&mut cell, "words", 10, 8);
    assert_says(&cell, "it should finish in about 50s, running 8 at once");
    work(&mut cell, "words", 110, 8);
    assert_says(&cell, "it should finish in about 4m, running 8 at once");
}

#[test]
fn a_straggler_gets_one_backup_on_another_node_and_the_loser_stops() {
    let mut cell = cell();
    cell.add_nodes(2, "cpu=4,memory=64Gi", "");
    start_mapping(&mut cell, "words", 4, "");
    work(&mut cell, "words", 10, 3);
    pass(&mut cell, 19);
    assert_eq!(backups(&cell), 0);

    pass(&mut cell, 1);
    assert_eq!(cell.nodes_of("words"), ["n1", "n2"]);
    assert_eq!(cell.live("words")[1].priority(), 0);
    cell.run("words");
    pass(&mut cell, 600);
    assert_eq!(backups(&cell), 1);

    cell.finish("words", 1);
    assert!(cell.live("words").is_empty());
}

#[test]
fn backups_wait_some_seconds_and_for_idle_room_and_are_bounded() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=20,memory=64Gi", "");
    start_mapping(&mut cell, "words", 20, "");
    work(&mut cell, "words", 1, 12);
    cell.add_nodes(1, "cpu=1,memory=64Gi", "");
    pass(&mut cell, 3);
    assert_eq!(backups(&cell), 0);
    pass(&mut cell, 1);
    assert_eq!(backups(&cell), 1);

    cell.add_nodes(1, "cpu=20,memory=64Gi", "");
    for _ in 0..3 {
        pass(&mut cell, 1);
        assert_eq!(backups(&cell), 2);
    }
}

#[test]
fn an_evicted_backup_is_not_replaced() {
    let mut cell = cell();
    cell.add_nodes(2, "cpu=1,memory=64Gi", "");
    start_mapping(&mut cell, "words", 2, "");
    work(&mut cell, "words", 1, 1);
    pass(&mut cell, 5);
    assert_eq!(backups(&cell), 1);

    cell.submit("array", "resources: {cpu: 1}");
    cell.settle();
    cell.finish("array", 1);
    pass(&mut cell, 5);
    assert_eq!((cell.live("words").len(), backups(&cell)), (1, 0));
}

#[test]
fn an_instance_that_takes_over_finds_the_straggler() {
    let mut cell = TestCell::new();
    cell.add_nodes(2, "cpu=4,memory=64Gi", "");
    let first = cell.start_built_in("mapreduce");
    start_mapping(&mut cell, "words", 4, "");
    work(&mut cell, "words", 10, 3);

    cell.stop(first);
    cell.start_built_in("mapreduce");
    pass(&mut cell, 19);
    assert_eq!(backups(&cell), 0);
    pass(&mut cell, 1);
    assert_eq!(backups(&cell), 1);
}

#[test]
fn the_job_that_sweeps_up_after_a_failure_is_placed() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=4,memory=64Gi", "");
    start_mapping(&mut cell, "words", 1, "");
    let sweeper = format!("sweep-{}.omega", cell.job("words").id());
    cell.run("words");
    cell.advance(60_000);
    cell.finish_with("words", 1, 1, "");
    pass(&mut cell, 60);
    assert_eq!(cell.live(&sweeper).len(), 1);
}
