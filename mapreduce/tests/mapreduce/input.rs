//! Which files a job reads, and what happens when they are missing or change.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use omega_mapreduce::{Error, Stage};

use crate::fixture::{Fixture, sh};

#[test]
fn patterns_match_as_in_a_shell_and_no_file_is_read_twice() {
    let cases: [(&[&str], &str); 8] = [
        (&["in"], "a b c d"),
        (&["in/**"], "a b c d"),
        (&["in/*.txt"], "a"),
        (&["in/**/*.txt"], "a c d"),
        (&["in/?.*"], "a b"),
        (&["in/[b-z].*", "in/s*/*.txt"], "b c"),
        (&["in/.*"], "hidden"),
        (&["in/a.txt", "in/*.txt", "in/sub/../a.txt", "in/link"], "a"),
    ];
    for (patterns, expected) in cases {
        let mut fixture = Fixture::new();
        fixture.write("in/a.txt", "a");
        fixture.write("in/b.log", "b");
        fixture.write("in/sub/c.txt", "c");
        fixture.write("in/sub/deep/d.txt", "d");
        fixture.write("in/.hidden.txt", "hidden");
        symlink("a.txt", fixture.path("in/link")).unwrap();
        symlink(".", fixture.path("in/sub/deep/loop")).unwrap();
        fixture.set_input(patterns);
        fixture.run().unwrap();
        assert_eq!(fixture.output().replace('\n', " ").trim(), expected, "{patterns:?}");
    }
}

#[test]
fn awkward_names_work() {
    let mut fixture = Fixture::new();
    fixture.write("[é] 100%25 #1/take#2", "a\n");
    fixture.write("[é] 100%25 #1/tab\there", "b\n");
    fixture.write(fixture.path("[é] 100%25 #1").join(OsStr::from_bytes(b"t\xff")), "c\n");
    fixture.set_input(&["[é] 100%25 #1/t*"]);
    fixture.set_output("new %2F #3/日本 ?/out#4/");
    fixture.run().unwrap();
    assert_eq!(fixture.output(), "a\nb\nc\n");
    assert_eq!(fixture.list("new %2F #3/日本 ?"), ["out#4"]);
}

#[test]
fn a_pattern_that_matches_nothing_is_named() {
    for pattern in ["in/*.csv", "absent", "in/text/below", "in/[oops"] {
        let mut fixture = Fixture::with_input("a\n");
        fixture.set_input(&["in", pattern]);
        let error = fixture.run().unwrap_err();
        assert!(matches!(error, Error::NoMatch(_) | Error::BadPattern { .. }), "{error}");
        assert!(error.to_string().contains(pattern), "{error}");
        assert_eq!(fixture.list(""), ["in"]);
    }
}

#[test]
fn empty_files_make_no_splits_and_empty_parts() {
    let mut fixture = Fixture::with_input("");
    fixture.job.reducers = 2;
    fixture.run().unwrap();
    assert_eq!(fixture.task_count(Stage::Map), 0);
    assert_eq!(fixture.parts(), [b"", b""]);
}

#[test]
fn each_map_gets_whole_lines() {
    let mut fixture = Fixture::with_input("one\ntwo\nthree\n\nfour");
    fixture.job.map = sh("while read -r line; do printf '[%s]' \"$line\"; done");
    fixture.job.split_size_bytes = 4;
    fixture.run().unwrap();
    assert_eq!(fixture.output(), "[][four]\n[one]\n[three]\n[two]\n");
}

#[test]
fn input_that_changes_after_the_plan_is_an_error() {
    let changes: [fn(&mut Fixture); 3] = [
        |fixture| fixture.write("in/text", "longer\n"),
        |fixture| fs::remove_file(fixture.path("in/text")).unwrap(),
        |fixture| {
            fixture.job.map = sh(&format!("echo b >> '{}'", fixture.path("in/text").display()))
        },
    ];
    for change in changes {
        let mut fixture = Fixture::with_input("a\n");
        fixture.task(Stage::Plan, 0).unwrap();
        change(&mut fixture);
        assert!(matches!(fixture.task(Stage::Map, 0), Err(Error::InputChanged(_))));
    }
}
