//! Word counts, through all four stages on real nodes.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::harness::{Rows, Sandbox};

type Counts = BTreeMap<String, u32>;

const WORDS: &str = r#"LC_ALL=C tr -cs A-Za-z '\n' | tr A-Z a-z | awk 'NF { print $1 "\t1" }'"#;
/// It relies on sorted input: a key that came in two runs would be printed twice.
const SUM: &str = r#"
    awk -F '\t' '
        NR > 1 && $1 "" != word { print word "\t" total; total = 0 }
        { word = $1 ""; total += $2 }
        END { if (NR) print word "\t" total }'
"#;
const WORD_COUNT: &str = "
    job: wordcount
    type: mapreduce
    input: [book.txt]
    map: sh map.sh
    reduce: sh reduce.sh
    split_size: 64Ki
    reducers: 4
    retries: 1
    output: counts
";

#[test]
#[ignore = "needs OMEGA_TEST_DATA"]
fn the_words_of_moby_dick_are_counted() {
    let data = PathBuf::from(env::var_os("OMEGA_TEST_DATA").expect("set OMEGA_TEST_DATA"));
    let cell = Sandbox::new();
    count_words(&cell, &fs::read(data.join("text/moby-dick.txt")).unwrap(), WORDS);

    let expected = fs::read_to_string(data.join("text/word_counts.tsv")).unwrap();
    assert!(counts_in(&cell, "counts") == parse(&expected), "the counts differ");
}

#[test]
fn a_map_task_that_fails_once_neither_doubles_nor_loses_a_word() {
    let (book, expected) = generated_book();
    let cell = Sandbox::new();
    // It fails only after it has written all its lines, which must then not count.
    let map = format!("{WORDS}\ntest $OMEGA_TASK_INDEX/$OMEGA_ATTEMPT != 2/1");
    count_words(&cell, book.as_bytes(), &map);

    assert!(counts_in(&cell, "counts") == expected, "the counts differ");
    let tasks = cell.get("tasks --job wordcount");
    let retried = tasks.rows().iter().filter(|task| task["attempt"] != 1);
    let retried: Vec<_> = retried.map(|task| json!([task["stage"], task["index"]])).collect();
    assert_eq!(retried, [json!(["map", 2])]);
}

fn count_words(cell: &Sandbox, book: &[u8], map: &str) {
    cell.write("book.txt", book);
    cell.write("map.sh", map);
    cell.write("reduce.sh", SUM);
    cell.up(2, 1);
    cell.apply(WORD_COUNT);

    let stages = &cell.wait("wordcount")["stages"];
    assert_eq!(stages.column("name"), json!(["plan", "map", "reduce", "publish"]));
    assert_eq!(stages.column("succeeded"), json!([1, book.len().div_ceil(64 << 10), 4, 1]));
    assert_eq!(cell.list("counts"), ["part-00000", "part-00001", "part-00002", "part-00003"]);
}

/// About five splits of text, and its counts.
fn generated_book() -> (String, Counts) {
    let mut random = StdRng::seed_from_u64(1851);
    let (mut book, mut counts) = (String::new(), Counts::new());
    while book.len() < 300_000 {
        let letters = random.random_range(1..=4);
        let word: String = (0..letters).map(|_| random.random_range('a'..='j')).collect();
        book += &word;
        book += if random.random_ratio(1, 10) { ".\n" } else { " " };
        *counts.entry(word).or_default() += 1;
    }
    (book, counts)
}

/// What all the parts in a folder say.
pub(crate) fn counts_in(sandbox: &Sandbox, folder: &str) -> Counts {
    let parts = sandbox.list(folder).into_iter();
    parse(&parts.map(|part| sandbox.read(&format!("{folder}/{part}"))).collect::<String>())
}

fn parse(lines: &str) -> Counts {
    let mut counts = Counts::new();
    for (word, count) in lines.lines().map(|line| line.split_once('\t').unwrap()) {
        let earlier = counts.insert(word.into(), count.parse().unwrap());
        assert_eq!(earlier, None, "{word:?} is counted twice");
    }
    counts
}
