//! A task's peak memory depends on its longest line, and on nothing else about its input.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::process::Command;
use std::{env, fs, thread};

use omega_mapreduce::Stage;

use crate::fixture::{Fixture, gzip, sh};
use crate::seaweed::Bucket;

const MIB: u64 = 1 << 20;
/// The sort budget, and as much again for buffers, threads and the allocator's slack.
const BOUND_BYTES: u64 = 64 * MIB;
/// Writes 200 MB under one key.
const ONE_KEY: &str = r#"yes "$(printf 'key\t%0995d' 0)" | head -n 200000"#;

#[test]
fn one_key_with_many_values_is_sorted_within_the_bound() {
    within(BOUND_BYTES, || {
        for combine in [Vec::new(), sh("cat")] {
            let mut fixture = Fixture::with_input("a\n");
            (fixture.job.map, fixture.job.combine) = (sh(ONE_KEY), combine);
            fixture.job.reduce = sh("wc -l");
            fixture.run().unwrap();
            assert_eq!(fixture.output(), "200000\n");
        }
    });
}

#[test]
fn a_line_of_any_length_streams_from_gzip_to_map_and_from_reduce_to_the_output() {
    within(BOUND_BYTES, || {
        let mut fixture = Fixture::with_input(gzip([b'x'; MIB as usize]).repeat(200));
        fixture.job.map = sh("wc -c");
        fixture.job.reduce = sh("head -c $(cat) /dev/zero");
        fixture.run().unwrap();
        assert_eq!(fixture.path("out/part-00000").metadata().unwrap().len(), 200 * MIB + 2);
    });
}

#[test]
fn long_lines_in_the_shuffle_are_held_two_at_a_time() {
    within(BOUND_BYTES + 2 * 40 * MIB, || {
        let mut fixture = Fixture::with_input("a\nb\nc\n");
        fixture.job.split_size_bytes = 1;
        fixture.job.map = sh("for line in 1 2 3; do head -c 40M /dev/zero; echo; done");
        fixture.job.reduce = sh("wc -c");
        fixture.run().unwrap();
        assert_eq!(fixture.output().trim(), (9 * (40 * MIB + 1)).to_string());
    });
}

#[test]
#[ignore = "needs SeaweedFS"]
fn s3_is_written_and_read_within_the_bound() {
    within(BOUND_BYTES + 16 * MIB, || {
        let bucket = Bucket::new();
        let mut fixture = bucket.fixture();
        bucket.put("in/text", "a\n");
        fixture.job.map = sh(ONE_KEY);
        fixture.run().unwrap();

        fixture.job.input = vec![bucket.url("out")];
        (fixture.job.map, fixture.job.split_size_bytes) = (sh("wc -l"), u64::MAX);
        fixture.set_output("count");
        fixture.run().unwrap();
        assert_eq!(fixture.task_count(Stage::Map), 1);
        assert_eq!(fixture.output(), "200000\n");
    });
}

/// Runs the calling test again in a process of its own, where `work` alone moves the peak.
fn within(bound_bytes: u64, work: impl FnOnce()) {
    const IS_ALONE: &str = "OMEGA_TEST_IS_ALONE";
    if env::var_os(IS_ALONE).is_some() {
        let before = peak_bytes();
        work();
        let growth = peak_bytes() - before;
        println!("the peak grew by {} MiB", growth / MIB);
        assert!(growth <= bound_bytes);
    } else {
        let mut test = Command::new(env::current_exe().unwrap());
        test.args(["--include-ignored", "--nocapture", "--exact"]).env(IS_ALONE, "1");
        let alone = test.arg(thread::current().name().unwrap()).output().unwrap();
        let report = String::from_utf8_lossy(&[alone.stdout, alone.stderr].concat()).into_owned();
        println!("{report}");
        assert!(alone.status.success() && report.contains("the peak grew"));
    }
}

fn peak_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}
