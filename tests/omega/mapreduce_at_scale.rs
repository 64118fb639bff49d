//! MapReduce jobs that lose a node, end badly, or outgrow their tasks' memory.

use std::{
    env,
    fs::{self, File},
    io::{BufWriter, Write},
    process::Command,
};

use nix::sys::signal::Signal;
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::Value;

use crate::harness::{Sandbox, eventually, until};

const WORDS: &str = r#"awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"#;
const SUM: &str = r#"awk -F '\t' '
    NR > 1 && $1 != word { print word "\t" total; total = 0 }
    { word = $1; total += $2 }
    END { if (NR) print word "\t" total }'"#;
/// Stalls the second task of a stage, after it has written its lines, while `hold` exists.
const STALL: &str = "
    if [ -e hold ] && [ $OMEGA_TASK_INDEX = 1 ]; then echo $PPID > stalled.pid; sleep 86400; fi";

#[test]
fn a_node_that_dies_during_the_maps_leaves_the_output_identical() {
    check_node_loss("map");
}

#[test]
fn a_node_that_dies_during_the_reduces_leaves_the_output_identical() {
    check_node_loss("reduce");
}

#[test]
fn a_failed_job_leaves_no_shuffle_data() {
    let cell = with_programs("reduce", "\ntest -d results/.omega-* && touch saw-shuffle; exit 1");
    cell.up(1, 2);
    cell.apply(&word_count("doomed"));

    cell.omega("wait doomed").exits(1);

    assert!(cell.path("saw-shuffle").exists());
    until("the shuffle data has gone", || cell.list("results").is_empty());
}

#[test]
fn a_cancelled_job_leaves_no_shuffle_data() {
    let cell = with_programs("reduce", STALL);
    cell.write("hold", "");
    cell.up(1, 2);
    cell.apply(&word_count("unwanted"));
    let stalled = cell.process_in("stalled.pid");
    assert!(cell.list("results")[0].starts_with(".omega-"));

    cell.omega("cancel unwanted").succeeds();

    until("the task and the shuffle data have gone", || {
        !stalled.is_alive() && cell.list("results").is_empty()
    });
}

/// `OMEGA_TEST_WORD_COUNT_MIB` sets the size of the input.
#[test]
#[ignore = "takes minutes"]
fn a_large_word_count_in_small_tasks_agrees_with_sort_and_uniq() {
    let mebibytes = env::var("OMEGA_TEST_WORD_COUNT_MIB").map_or(16, |it| it.parse().unwrap());
    let cell = Sandbox::new();
    write_book(&cell, mebibytes << 20);
    cell.up(2, 1);
    cell.apply(
        r"
        job: large
        type: mapreduce
        input: [book.txt]
        map: [tr, ' ', '\n']
        reduce: [uniq, -c]
        reducers: 4
        resources: {cpu: 1, memory: 128Mi}
        limits: {memory: 128Mi}
        output: counts
        ",
    );

    // The whole job may take longer than the harness waits, so each step gets that long.
    let mut job = Value::Null;
    while !matches!(job["state"].as_str(), Some("succeeded" | "failed")) {
        job = eventually("the job makes progress", || {
            Some(cell.get("jobs large")[0].clone())
                .filter(|now| now["stages"] != job["stages"] || now["state"] != job["state"])
        });
    }
    cell.wait("large");

    let compare = r"
        tr ' ' '\n' < book.txt | sort -T . | uniq -c | sort > expected
        test -s expected && sort counts/part-* | cmp - expected";
    let mut shell = Command::new("sh");
    shell.args(["-c", compare]).env("LC_ALL", "C").current_dir(cell.path(""));
    assert!(shell.status().unwrap().success(), "the counts differ");
}

fn check_node_loss(stage: &str) {
    let cell = with_programs(stage, STALL);
    cell.init(1);
    cell.server("cell/member-1 --node-timeout 10s");
    let mut doomed = cell.agent("doomed", "");
    cell.apply(&word_count("calm"));
    cell.wait("calm");

    cell.write("hold", "");
    cell.apply(&word_count("disturbed"));
    let stalled = cell.process_in("stalled.pid");
    cell.until_listed("tasks --job disturbed", |task| {
        task["stage"] == stage && task["state"] == "succeeded"
    });
    doomed.kill();
    stalled.signal(Signal::SIGKILL);
    fs::remove_file(cell.path("hold")).unwrap();
    cell.agent("spare", "");

    cell.wait("disturbed");
    assert_eq!(cell.list("results"), ["calm", "disturbed"]);
    assert_eq!(cell.list("results/disturbed"), ["part-00000", "part-00001"]);
    for part in cell.list("results/disturbed") {
        let [calm, disturbed] =
            ["calm", "disturbed"].map(|job| cell.read(&format!("results/{job}/{part}")));
        assert!(!calm.is_empty() && calm == disturbed, "{part} differs");
    }
}

/// A book of three splits and the programs that count it. That of `stage` goes on to `ending`.
fn with_programs(stage: &str, ending: &str) -> Sandbox {
    let cell = Sandbox::new();
    write_book(&cell, 40 << 10);
    for (name, program) in [("map", WORDS), ("combine", SUM), ("reduce", SUM)] {
        let ending = if name == stage { ending } else { "" };
        cell.write(&format!("{name}.sh"), format!("{program}{ending}"));
    }
    cell
}

fn word_count(job: &str) -> String {
    format!(
        "
        job: {job}
        type: mapreduce
        input: [book.txt]
        map: [sh, map.sh]
        combine: [sh, combine.sh]
        reduce: [sh, reduce.sh]
        split_size: 16Ki
        reducers: 2
        output: results/{job}
        "
    )
}

/// Lines of ten words, from a million that are as skewed as those of real text.
fn write_book(cell: &Sandbox, bytes: usize) {
    let mut random = StdRng::seed_from_u64(1851);
    let mut book = BufWriter::new(File::create(cell.path("book.txt")).unwrap());
    let mut written = 0;
    while written < bytes {
        let words = [(); 10].map(|()| format!("word{}", 1e6_f64.powf(random.random()) as u32));
        let line = words.join(" ") + "\n";
        book.write_all(line.as_bytes()).unwrap();
        written += line.len();
    }
    book.flush().unwrap();
}
