//! A sweep removes one run's shuffle data, and nothing else.

use omega_mapreduce::{Error, Stage};

use crate::fixture::{Fixture, STAGES};

#[test]
fn a_sweep_ends_its_run_at_any_stage_and_spares_another() {
    for done in 1..STAGES.len() {
        let mut fixture = Fixture::with_input("a\n");
        fixture.stages(&STAGES[..done]).unwrap();
        fixture.job_id = 11;
        fixture.task(Stage::Plan, 0).unwrap();
        fixture.job_id = 1;

        fixture.sweep().unwrap();

        assert!(matches!(fixture.task(STAGES[done], 0), Err(Error::MissingResult { .. })));
        assert_eq!(fixture.list(""), [".omega-c0ffee-11", "in"]);
    }
}

#[test]
fn a_sweep_spares_the_output() {
    let fixture = Fixture::with_input("a\n");
    fixture.run().unwrap();
    fixture.sweep().unwrap();
    assert_eq!(fixture.output(), "a\n");
}

#[test]
fn a_sweep_with_nothing_to_remove_succeeds_and_creates_nothing() {
    for output in ["out", "absent/out", "in/text/out"] {
        let mut fixture = Fixture::with_input("a\n");
        fixture.set_output(output);
        fixture.sweep().unwrap();
        assert_eq!(fixture.list(""), ["in"]);
    }
}
