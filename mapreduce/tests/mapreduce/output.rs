//! The output appears whole, and replaces nothing that it should not.

use std::fs;
use std::os::unix::fs::symlink;

use omega_mapreduce::{Error, Stage};

use crate::fixture::{Fixture, STAGES};

#[test]
fn output_appears_at_the_end_and_the_shuffle_data_goes() {
    let mut fixture = Fixture::with_input("a\n");
    fixture.job.reducers = 2;
    fixture.stages(&STAGES[..3]).unwrap();
    assert_eq!(fixture.list(""), [".omega-c0ffee-1", "in"]);
    fixture.task(Stage::Publish, 0).unwrap();
    assert_eq!(fixture.list(""), ["in", "out"]);
    assert_eq!(fixture.list("out"), ["part-00000", "part-00001"]);
}

#[test]
fn plan_and_publish_both_refuse_existing_output() {
    for (before, stage) in [(0, Stage::Plan), (3, Stage::Publish)] {
        let fixture = Fixture::with_input("a\n");
        fixture.stages(&STAGES[..before]).unwrap();
        fixture.write("out/part-00000", "earlier\n");
        assert!(matches!(fixture.task(stage, 0), Err(Error::OutputExists(_))));
        assert_eq!(fixture.output(), "earlier\n");
    }
}

#[test]
fn overwrite_leaves_no_stale_part() {
    let mut fixture = Fixture::with_input("a\n");
    fixture.job.overwrite = true;
    fixture.write("out/part-00000", "earlier\n");
    fixture.write("out/part-00001", "earlier\n");
    fixture.run().unwrap();
    assert_eq!(fixture.parts(), [b"a\n"]);
    assert_eq!(fixture.list(""), ["in", "out"]);
}

#[test]
fn overwrite_removes_only_parts() {
    for precious in ["out", "out/notes", "out/part-00000.bak", "out/part-00000/inner"] {
        for (before, stage) in [(0, Stage::Plan), (3, Stage::Publish)] {
            let mut fixture = Fixture::with_input("a\n");
            fixture.job.overwrite = true;
            fixture.stages(&STAGES[..before]).unwrap();
            fixture.write(precious, "keep");
            let outcome = fixture.task(stage, 0);
            assert!(
                matches!(outcome, Err(Error::NotEarlierOutput { .. })),
                "{precious}: {outcome:?}"
            );
            assert!(fixture.path(precious).is_file());
        }
    }
}

#[test]
fn overwrite_spares_the_input() {
    let mut fixture = Fixture::new();
    fixture.job.overwrite = true;
    fixture.write("out/part-00000", "a\n");
    symlink("out", fixture.path("in")).unwrap();
    assert!(matches!(fixture.run(), Err(Error::OutputHoldsInput { .. })));
}

#[test]
fn output_goes_through_a_link() {
    let mut fixture = Fixture::with_input("a\n");
    fs::create_dir(fixture.path("disk")).unwrap();
    symlink("disk/real", fixture.path("out")).unwrap();
    fixture.run().unwrap();

    fixture.write("in/text", "b\n");
    fixture.job_id += 1;
    fixture.job.overwrite = true;
    fixture.run().unwrap();

    assert!(fixture.path("out").is_symlink());
    assert_eq!(fixture.list("disk"), ["real"]);
    assert_eq!(fixture.output(), "b\n");
}

#[test]
fn earlier_output_is_not_mistaken_for_an_unfinished_run() {
    let mut fixture = Fixture::with_input("a\n");
    fixture.job.overwrite = true;
    fixture.write("out/part-00000", "earlier\n");
    fixture.stages(&STAGES[..2]).unwrap();
    assert!(matches!(fixture.task(Stage::Publish, 0), Err(Error::MissingResult { .. })));
}
