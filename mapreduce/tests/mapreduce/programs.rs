//! Programs that fail, are missing, or stop reading.

use omega_mapreduce::Error;

use crate::fixture::{Fixture, sh};

#[test]
fn a_failure_names_the_program_and_how_it_ended() {
    let cases = [
        (sh("cat; exit 3"), "program `sh -c cat; exit 3` failed with exit status: 3"),
        (sh("kill -9 $$"), "failed with signal: 9 (SIGKILL)"),
        (vec!["./absent.sh".into()], "program `./absent.sh` was not found"),
        (vec!["/".into()], "program `/`: Permission denied"),
    ];
    for (command, expected) in cases {
        for stage in ["map", "combine", "reduce"] {
            let mut fixture = Fixture::with_input("a\n");
            let job = &mut fixture.job;
            match stage {
                "map" => job.map.clone_from(&command),
                "combine" => job.combine.clone_from(&command),
                _ => job.reduce.clone_from(&command),
            }
            let message = fixture.run().unwrap_err().to_string();
            assert!(message.contains(stage) && message.contains(expected), "{message}");
            assert!(!fixture.path("out").exists());
        }
    }
}

#[test]
fn a_program_may_stop_reading_early() {
    let mut fixture = Fixture::with_input(format!("{}\n", "x".repeat(99)).repeat(20_000));
    fixture.job.map = sh("head -n 10000");
    fixture.job.reduce = sh("head -c 3");
    fixture.run().unwrap();
    assert_eq!(fixture.output(), "xxx\n");
}

#[test]
fn an_invalid_job_is_refused() {
    let mistakes: [fn(&mut Fixture); 9] = [
        |fixture| fixture.job.map.clear(),
        |fixture| fixture.job.reducers = 0,
        |fixture| fixture.job.split_size_bytes = 0,
        |fixture| fixture.job.input = vec!["relative".into()],
        |fixture| fixture.job.output = "relative".into(),
        |fixture| fixture.job.output = "s3://bucket/".into(),
        |fixture| fixture.job.output = "s3://bucket/a/../b".into(),
        |fixture| fixture.job.input = vec!["s3:///key".into()],
        |fixture| fixture.job.input = vec!["s3://a b/key".into()],
    ];
    for mistake in mistakes {
        let mut fixture = Fixture::with_input("a\n");
        mistake(&mut fixture);
        assert!(matches!(fixture.run(), Err(Error::InvalidJob(_))));
    }
}
