//! Every line reaches one reducer, intact and in order, however the work is cut up.

use std::collections::{BTreeMap, HashMap};

use omega_mapreduce::{Error, Stage};
use rand::prelude::*;

use crate::fixture::{Fixture, sh};

fn lines(text: &[u8]) -> Vec<&[u8]> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

fn key(line: &[u8]) -> &[u8] {
    &line[..line.iter().position(|&byte| byte == b'\t').unwrap_or(line.len())]
}

/// Favours bytes that sort around TAB and newline, and keys that agree in their first eight bytes.
fn random_text(random: &mut StdRng) -> Vec<u8> {
    let pieces: [&[u8]; 10] =
        [b"\n", b"\n", b"\t", b"\0", b"\x01", b"\r", b"\xff", b"a", b"b", b"eightbyt"];
    (0..random.random_range(0..2000))
        .flat_map(|_| pieces[random.random_range(0..10)])
        .copied()
        .collect()
}

#[test]
fn random_input_agrees_with_a_sort_in_memory() {
    for seed in 0..24 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut fixture = Fixture::new();
        fixture.job.split_size_bytes = random.random_range(300..4000);
        fixture.job.reducers = random.random_range(1..5);
        // These give many spills merged in pairs, a few spills, merges of three, and no spills.
        fixture.sort_budget_bytes = [200, 4000, 2 << 20, 32 << 20][seed as usize % 4];
        let files: Vec<_> = (0..3).map(|_| random_text(&mut random)).collect();
        for (index, text) in files.iter().enumerate() {
            fixture.write(format!("in/{index}"), text);
        }

        fixture.run().unwrap_or_else(|error| panic!("seed {seed}: {error}"));

        let parts = fixture.parts();
        assert_eq!(parts.len(), fixture.job.reducers as usize, "seed {seed}");
        let mut owners = HashMap::new();
        for (index, part) in parts.iter().enumerate() {
            assert!(lines(part).is_sorted_by_key(|line| (key(line), *line)), "seed {seed}");
            for line in lines(part) {
                assert_eq!(*owners.entry(key(line)).or_insert(index), index, "seed {seed}");
            }
        }
        let [mut expected, mut actual] = [&files, &parts]
            .map(|texts| texts.iter().flat_map(|text| lines(text)).collect::<Vec<_>>());
        expected.sort();
        actual.sort();
        assert!(expected == actual, "seed {seed}");
    }
}

#[test]
fn awk_counts_skewed_words() {
    let mut random = StdRng::seed_from_u64(1);
    let words: Vec<_> =
        (0..5000).map(|_| format!("w{}", 500 / random.random_range(1..500))).collect();
    let mut fixture =
        Fixture::with_input(words.chunks(7).map(|line| line.join(" ") + "\n").collect::<String>());
    fixture.job.map = sh(r#"awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"#);
    fixture.job.reduce = sh(r#"cut -f1 | uniq -c | awk '{ print $2, $1 }'"#);
    fixture.job.split_size_bytes = 2000;
    fixture.job.reducers = 3;
    fixture.sort_budget_bytes = 1000;

    fixture.run().unwrap();

    let mut counts = BTreeMap::new();
    words.iter().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let expected: Vec<_> = counts.iter().map(|(word, count)| format!("{word} {count}")).collect();
    let mut actual: Vec<_> = fixture.output().lines().map(String::from).collect();
    actual.sort();
    assert_eq!(actual, expected);
}

/// The maps of one job can run on nodes of different releases. These are XXH3's values modulo 3.
#[test]
fn a_key_goes_to_the_same_reducer_in_every_release() {
    let mut fixture = Fixture::with_input("apple\tx\nbanana\ncherry\ndate\ty\nelder\nfig\n");
    fixture.job.reducers = 3;
    fixture.run().unwrap();
    let expected = ["banana\ndate\ty\n", "elder\nfig\n", "apple\tx\ncherry\n"];
    assert_eq!(fixture.parts(), expected.map(str::as_bytes));
}

#[test]
fn a_line_longer_than_every_buffer_stays_whole() {
    let long = "m".repeat(6 << 20);
    let mut fixture = Fixture::with_input(format!("z\n{long}\na"));
    fixture.job.split_size_bytes = 1000;
    fixture.sort_budget_bytes = 1000;
    fixture.run().unwrap();
    assert_eq!(fixture.task_count(Stage::Map), 2);
    assert!(fixture.output() == format!("a\n{long}\nz\n"));
}

#[test]
fn keys_keep_their_partitions_from_release_to_release() {
    let mut fixture = Fixture::with_input("a\nb\nc\nd\ne\nf\ng\nh\n");
    fixture.job.reducers = 3;
    fixture.run().unwrap();
    assert_eq!(
        String::from_utf8(fixture.parts().join(&b'|')).unwrap(),
        "c\ne\nf\ng\n|a\nd\nh\n|b\n"
    );
}

#[test]
fn a_spill_that_fails_names_the_scratch_folder_and_stops_the_program() {
    let mut fixture = Fixture::with_input("line\n".repeat(100_000));
    fixture.job.map = vec!["yes".into()];
    fixture.sort_budget_bytes = 1000;
    fixture.task(Stage::Plan, 0).unwrap();
    let mut attempt = fixture.attempt(0);
    attempt.scratch = fixture.path("no-scratch");

    let error = omega_mapreduce::run(&fixture.job, Stage::Map, &attempt).unwrap_err();

    assert!(matches!(&error, Error::Io { action, .. } if action.contains("no-scratch")), "{error}");
}
