//! Jobs whose input, shuffle or output is in S3.

use std::sync::Barrier;
use std::thread;

use object_store::PutMode;
use omega_mapreduce::{Error, Stage};

use crate::fixture::{STAGES, gzip, sh};
use crate::seaweed::Bucket;

/// All that a job with one input and one reducer leaves.
const FINISHED: [&str; 5] =
    ["in/text", "out/.omega-parts", "out/.omega-run", "out/_SUCCESS", "out/part-00000"];

#[test]
#[ignore = "needs SeaweedFS"]
fn of_racing_creates_the_store_accepts_exactly_one() {
    let bucket = Bucket::new();
    // SeaweedFS lets one waiting writer through at a time, with pauses that grow to several seconds.
    for round in 0..4 {
        let (key, start) = (format!("race/{round}"), Barrier::new(3));
        let create = |name: String| {
            start.wait();
            match bucket.write(&key, name.as_bytes(), PutMode::Create) {
                Err(object_store::Error::AlreadyExists { .. }) => None,
                created => created.map(|()| Some(name)).unwrap(),
            }
        };
        let winners: Vec<_> = thread::scope(|scope| {
            let racers = [0, 1, 2].map(|n| scope.spawn(move || create(n.to_string())));
            racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(winners, [bucket.get(&key)]);
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn buckets_and_folders_mix() {
    let (bucket, other) = (Bucket::new(), Bucket::new());
    other.put("text", "e\nd\nc");
    other.put("packed", [gzip("b\n"), gzip("f\n")].concat());
    other.put("é 100%25 #1+?", "g\n");
    let mut fixture = bucket.fixture();
    fixture.write("in/text", "a\n");
    fixture.set_input(&["in"]);
    fixture.job.input.push(other.url(""));
    fixture.job.split_size_bytes = 2;
    fixture.job.output = bucket.url("new %2F #3/日本/");

    fixture.run().unwrap();
    assert_eq!(fixture.task_count(Stage::Map), 6);
    assert_eq!(bucket.get("new %2F #3/日本/part-00000"), "a\nb\nc\nd\ne\nf\ng\n");

    fixture.job.input = vec![fixture.job.output.clone()];
    fixture.set_output("out");
    fixture.run().unwrap();
    assert_eq!(fixture.output(), "a\nb\nc\nd\ne\nf\ng\n");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn patterns_match_as_in_a_folder() {
    let bucket = Bucket::new();
    for key in ["a.txt", "b.log", "sub/c.txt", "sub/deep/d.txt", ".e.txt", ".git/f.txt", "[g]"] {
        bucket.put(&format!("in/{key}"), key);
    }
    bucket.put("input", "a neighbour");
    let cases: [(&[&str], &str); 9] = [
        (&["in"], "[g] a.txt b.log sub/c.txt sub/deep/d.txt"),
        (&["in/sub/**"], "sub/c.txt sub/deep/d.txt"),
        (&["in/*.txt"], "a.txt"),
        (&["in/**/*.txt"], "a.txt sub/c.txt sub/deep/d.txt"),
        (&["i?/?.*"], "a.txt b.log"),
        (&["in/[b-z].*", "in/s*/*.txt"], "b.log sub/c.txt"),
        (&["in/.*"], ".e.txt .git/f.txt"),
        (&["in/[g]"], "[g]"),
        (&["in/a.txt", "in/*.txt"], "a.txt"),
    ];
    for (patterns, expected) in cases {
        let mut fixture = bucket.fixture();
        fixture.job.input = patterns.iter().map(|key| bucket.url(key)).collect();
        fixture.set_output("out");
        fixture.run().unwrap();
        assert_eq!(fixture.output().replace('\n', " ").trim(), expected, "{patterns:?}");
    }
    for pattern in [bucket.url("in/*.csv"), bucket.url("in/a"), "s3://absent/in".into()] {
        let mut fixture = bucket.fixture();
        fixture.job.input = vec![pattern];
        let outcome = fixture.run();
        assert!(matches!(outcome, Err(Error::NoMatch(_))), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_object_that_changes_after_the_plan_is_an_error() {
    let bucket = Bucket::new();
    let fixture = bucket.fixture();
    bucket.put("in/text", "a\n");
    fixture.task(Stage::Plan, 0).unwrap();
    bucket.put("in/text", "b\n");
    assert!(matches!(fixture.task(Stage::Map, 0), Err(Error::InputChanged(_))));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn racing_attempts_all_succeed_and_count_once() {
    let bucket = Bucket::new();
    bucket.put("in/text", "c\nb\na\n");
    for job_id in 1..=3 {
        let mut fixture = bucket.fixture();
        (fixture.job_id, fixture.job.overwrite) = (job_id, job_id > 1);
        fixture.job.split_size_bytes = 4;
        fixture.job.reduce = sh(&format!("cat; echo {job_id}"));
        for stage in STAGES {
            thread::scope(|scope| {
                for _ in 0..3 {
                    scope.spawn(|| fixture.stages(&[stage]).unwrap());
                }
            });
        }
        assert_eq!(bucket.get("out/part-00000"), format!("a\nb\nc\n{job_id}\n"));
        assert_eq!(bucket.keys(), FINISHED);
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn output_is_replaced_only_with_leave_and_only_if_it_is_earlier_output() {
    let bucket = Bucket::new();
    bucket.put("in/text", "a\n");
    let mut fixture = bucket.fixture();
    fixture.job.reducers = 3;
    fixture.run().unwrap();

    (fixture.job_id, fixture.job.reducers) = (2, 1);
    assert!(matches!(fixture.run(), Err(Error::OutputExists(_))));
    fixture.job.overwrite = true;
    fixture.stages(&STAGES[..3]).unwrap();
    bucket.put("out/notes", "keep");
    assert!(matches!(fixture.task(Stage::Publish, 0), Err(Error::NotEarlierOutput { .. })));
    assert_eq!(bucket.get("out/_SUCCESS"), "");
    bucket.delete("out/notes");
    fixture.task(Stage::Publish, 0).unwrap();
    assert_eq!(bucket.keys(), FINISHED);

    fixture.job.input = vec![bucket.url("out/part-*")];
    assert!(matches!(fixture.run(), Err(Error::OutputHoldsInput { .. })));
    fixture.job.output = bucket.url("in/text");
    assert!(matches!(fixture.run(), Err(Error::NotEarlierOutput { .. })));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_publish_that_stops_half_way_leaves_no_marker_and_can_resume() {
    let bucket = Bucket::new();
    bucket.put("in/text", "a\n");
    let mut fixture = bucket.fixture();
    fixture.job.reducers = 2;
    fixture.stages(&STAGES[..3]).unwrap();
    let is_last_part = |key: &String| key.contains("/reduce/1.") && !key.ends_with(".json");
    let last_part = bucket.keys().into_iter().find(is_last_part).unwrap();
    let content = bucket.get(&last_part);

    bucket.delete(&last_part);
    fixture.task(Stage::Publish, 0).unwrap_err();
    let keys = bucket.keys();
    assert!(keys.contains(&"out/part-00000".into()) && !keys.contains(&"out/_SUCCESS".into()));

    bucket.put(&last_part, content);
    for _ in 0..2 {
        fixture.task(Stage::Publish, 0).unwrap();
        assert_eq!(bucket.keys(), [&FINISHED[..], &["out/part-00001"]].concat());
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_slow_attempt_puts_back_the_marker_that_it_removed() {
    let bucket = Bucket::new();
    bucket.put("in/text", "a\n");
    let mut fixture = bucket.fixture();
    fixture.job.overwrite = true;
    fixture.run().unwrap();

    // Its first write lands only now that another attempt has finished and removed the workspace.
    bucket.delete("out/_SUCCESS");
    fixture.task(Stage::Publish, 0).unwrap();
    assert_eq!(bucket.keys(), FINISHED);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_sweep_removes_its_own_run_and_succeeds_if_there_is_none() {
    let bucket = Bucket::new();
    bucket.put("in/text", "a\n");
    bucket.put(".omega-c0ffee-11/plan/0.json", "another run's");
    let mut fixture = bucket.fixture();
    fixture.stages(&STAGES[..3]).unwrap();
    for _ in 0..2 {
        fixture.sweep().unwrap();
        assert_eq!(bucket.keys(), [".omega-c0ffee-11/plan/0.json", "in/text"]);
    }
    fixture.job.output = "s3://absent/out".into();
    fixture.sweep().unwrap();
}
