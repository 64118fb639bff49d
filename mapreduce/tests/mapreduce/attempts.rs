//! Attempts that are repeated, race each other, or outlive their run.

use std::fs::{self, File};
use std::process::Command;
use std::thread;

use omega_mapreduce::{Error, Stage};

use crate::fixture::{Fixture, STAGES, sh};

#[test]
fn a_failed_attempt_leaves_no_record_behind() {
    let mut fixture = Fixture::with_input("b\na\n");
    fixture.task(Stage::Plan, 0).unwrap();
    let mut failing = fixture.job.clone();
    failing.map = sh("cat; kill -9 $$");
    failing.reduce = failing.map.clone();
    fixture.sort_budget_bytes = 1;
    for stage in [Stage::Map, Stage::Reduce] {
        omega_mapreduce::run(&failing, stage, &fixture.attempt(0)).unwrap_err();
        fixture.task(stage, 0).unwrap();
    }
    fixture.task(Stage::Publish, 0).unwrap();
    assert_eq!(fixture.output(), "a\nb\n");
}

#[test]
fn a_repeated_plan_reports_the_first_plan() {
    let fixture = Fixture::with_input("a\n");
    fixture.task(Stage::Plan, 0).unwrap();
    fixture.write("in/late", "b\n");
    fixture.run().unwrap();
    assert_eq!(fixture.task_count(Stage::Map), 1);
    assert_eq!(fixture.output(), "a\n");
}

#[test]
fn racing_attempts_all_succeed_and_count_once() {
    for round in 0..20 {
        let mut fixture = Fixture::with_input("a\nb\nc\n");
        fixture.job.split_size_bytes = 4;
        fixture.job.reducers = 2;
        if round % 2 == 1 {
            fixture.job.overwrite = true;
            fixture.write("out/part-00007", "earlier\n");
        }
        for stage in STAGES {
            thread::scope(|scope| {
                for _ in 0..3 {
                    scope.spawn(|| fixture.stages(&[stage]).unwrap());
                }
            });
        }
        let mut lines: Vec<_> = fixture.output().lines().map(String::from).collect();
        lines.sort();
        assert_eq!(lines, ["a", "b", "c"]);
        assert_eq!(fixture.list(""), ["in", "out"]);
    }
}

#[test]
fn publish_can_resume_from_each_of_its_steps() {
    for leftover in [Some(".omega-c0ffee-1"), Some(".omega-c0ffee-1.trash"), None] {
        let fixture = Fixture::with_input("a\n");
        fixture.stages(&STAGES[..3]).unwrap();
        let mut link_tree = Command::new("cp");
        link_tree.args(["-al", ".omega-c0ffee-1", "in/saved"]).current_dir(fixture.path(""));
        assert!(link_tree.status().unwrap().success());
        fixture.task(Stage::Publish, 0).unwrap();
        if let Some(leftover) = leftover {
            fs::rename(fixture.path("in/saved"), fixture.path(leftover)).unwrap();
        }

        fixture.task(Stage::Publish, 0).unwrap();

        assert_eq!(fixture.output(), "a\n");
        assert_eq!(fixture.list(""), ["in", "out"]);
    }
}

#[test]
fn an_attempt_that_outlives_its_run_changes_nothing_and_cleans_up() {
    for (before, stage) in [(1, Stage::Map), (2, Stage::Reduce)] {
        let fixture = Fixture::with_input("a\n");
        let gate = fixture.path("gate");
        assert!(Command::new("mkfifo").arg(&gate).status().unwrap().success());
        let mut stalled = fixture.job.clone();
        stalled.map = sh(&format!("cat '{}'; echo stale", gate.display()));
        stalled.reduce = stalled.map.clone();
        fixture.stages(&STAGES[..before]).unwrap();

        thread::scope(|scope| {
            let stale = scope.spawn(|| omega_mapreduce::run(&stalled, stage, &fixture.attempt(0)));
            // Opening the pipe waits for the stalled program, and closing it lets that go on.
            let gate = File::create(&gate).unwrap();
            fixture.stages(&STAGES[before..]).unwrap();
            drop(gate);
            assert!(matches!(stale.join().unwrap(), Err(Error::RunEnded)));
        });

        assert_eq!(fixture.output(), "a\n");
        assert_eq!(fixture.list(""), ["gate", "in", "out"]);
    }
}

#[test]
fn attempts_that_start_after_their_run_leave_a_later_run_alone() {
    let mut fixture = Fixture::with_input("first\n");
    fixture.job.overwrite = true;
    fixture.run().unwrap();
    fixture.job_id = 2;
    fixture.write("in/text", "second\n");
    fixture.run().unwrap();

    fixture.job_id = 1;
    for stage in [Stage::Map, Stage::Reduce, Stage::Publish] {
        let _ = fixture.task(stage, 0);
        assert_eq!(fixture.output(), "second\n");
        assert_eq!(fixture.list(""), ["in", "out"]);
    }
}
