//! A combiner shrinks the shuffle, and a careless one cannot corrupt it.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

use crate::fixture::{Fixture, sh};

/// It relies on sorted input: a key that came in two runs would be printed twice.
const SUM: &str = r#"awk -F '\t' '
    NR > 1 && $1 != key { print key "\t" total; total = 0 }
    { key = $1; total += $2 }
    END { if (NR) print key "\t" total }'"#;

/// Thirty keys with a hundred lines each, which spill several times on their way to three reducers.
fn spilling_job() -> Fixture {
    let lines = (0..3000).map(|line| format!("k{}\t1\n", line * 7 % 30));
    let mut fixture = Fixture::with_input(lines.collect::<String>());
    fixture.job.reducers = 3;
    fixture.sort_budget_bytes = 20_000;
    fixture
}

fn parts_of(combine: Vec<String>, map: &str, reduce: &str) -> Vec<Vec<u8>> {
    let mut fixture = spilling_job();
    (fixture.job.map, fixture.job.combine, fixture.job.reduce) = (sh(map), combine, sh(reduce));
    fixture.run().unwrap();
    fixture.parts()
}

#[test]
fn a_combiner_changes_the_shuffle_and_not_the_result() {
    assert_eq!(parts_of(sh(SUM), "cat", SUM), parts_of(Vec::new(), "cat", SUM));

    let shuffled = parts_of(sh(SUM), "cat", "cat").concat();
    let lines = shuffled.iter().filter(|&&byte| byte == b'\n').count();
    assert_eq!(lines, 30 * 5, "each of five spills should leave a line for each key");
}

#[test]
fn each_run_of_the_combiner_reads_its_keys_in_order() {
    let mut fixture = spilling_job();
    fixture.job.combine = sh("LC_ALL=C sort -c");
    fixture.run().unwrap();
    assert_eq!(fixture.output(), "");
}

#[test]
fn what_a_careless_combiner_writes_is_sorted_and_partitioned_again() {
    let reversed = "tac";
    let rekeyed = "sed s/k1/other/";
    let unterminated = "head -c -1";
    let swollen = "sed 'p;p'";
    for careless in [reversed, rekeyed, unterminated, swollen] {
        let expected = parts_of(Vec::new(), careless, "cat");
        assert!(parts_of(sh(careless), "cat", "cat") == expected, "{careless}");
    }
}

#[test]
fn a_map_that_writes_nothing_runs_no_combiner() {
    assert_eq!(parts_of(sh("exit 1"), "true", "cat").concat(), b"");
}
