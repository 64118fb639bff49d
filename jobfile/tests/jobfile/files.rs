//! Files, folders, encodings and sizes.

use std::fs;

use omega_jobfile::{Error, Source};

use crate::{jobs, read};

const SAMPLE: &str = "job: a\ntasks: 3\ncommand: |\n  echo é\n  date\n";

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    let marked = format!("\u{feff}{SAMPLE}");
    let json =
        "{\n\t\"job\":\"a\",\n\t\"tasks\":\t3,\n\t\"command\": \"echo \\u00e9\\ndate\\n\"\n}";
    let variants: [Vec<u8>; 9] = [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
        SAMPLE.replace('\n', "\r\n").into(),
        SAMPLE.replace(": ", ":\t").into(),
        SAMPLE.replace('3', "'3'").into(),
        format!("---\n# nothing\n---\n{SAMPLE}---\n").into(),
        json.into(),
        format!("[{json}]").into(),
    ];
    for variant in variants {
        assert_eq!(read(variant).unwrap().documents(), read(SAMPLE).unwrap().documents());
    }
}

#[test]
fn a_folder_gives_its_job_files_in_name_order() {
    let folder = tempfile::tempdir().unwrap();
    assert!(matches!(
        omega_jobfile::read([Source::path(folder.path())]),
        Err(Error::NoFiles { .. })
    ));

    for (file, name) in
        [("2.json", "b"), ("3.YML", "c"), ("1.yaml", "a"), (".4.yaml", "d"), ("5.txt", "e")]
    {
        fs::write(folder.path().join(file), format!(r#"{{"job": "{name}", "command": "date"}}"#))
            .unwrap();
    }
    fs::create_dir(folder.path().join("6.yaml")).unwrap();
    let sources = [Source::path(folder.path()), Source::argument(folder.path().join("5.txt"))];
    let declarations = omega_jobfile::read(sources).unwrap();
    assert_eq!(
        jobs(&declarations).iter().map(|job| &job.name).collect::<Vec<_>>(),
        ["a", "b", "c", "e"]
    );
    assert!(declarations[1].location.file.ends_with("2.json"));
}

#[test]
fn a_folder_name_is_never_a_wildcard() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().canonicalize().unwrap().join("a*[1]");
    fs::create_dir_all(folder.join("jobs")).unwrap();
    let text = "{job: a, type: mapreduce, input: ../*.txt, map: cat, reduce: cat, output: ../out}";
    fs::write(folder.join("jobs/a.yaml"), text).unwrap();

    let declarations =
        omega_jobfile::read([Source::path(folder.join("jobs/../jobs/a.yaml"))]).unwrap();
    let spec = jobs(&declarations).remove(0).mapreduce.unwrap();
    assert!(spec.input[0].ends_with("/a[*][[]1[]]/*.txt"), "{:?}", spec.input);
    assert_eq!(folder.join("out").to_str(), Some(&*spec.output));
}

#[test]
fn ten_thousand_jobs_fit_in_one_file() {
    let job = |n| {
        format!("---\njob: j{n}\ncommand: [run, {n}]\nresources: {{cpu: 1}}\nafter: j{}\n", n + 1)
    };
    let declarations = read((0..10_000).map(job).collect::<String>()).unwrap();
    assert_eq!((declarations.len(), declarations[9_999].location.line), (10_000, 49_997));
}

#[test]
fn what_a_file_may_cost_is_bounded() {
    let message = |text: String| read(text).unwrap_err().to_string();
    assert!(message("#".repeat((16 << 20) + 1)).contains("larger than 16 MiB"));
    assert!(message("[".repeat(100) + &"]".repeat(100)).contains("nest more than 64 deep"));

    let levels = |count: usize, width: usize| {
        let level = |n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(width));
        format!("x-0: &a0 text\n{}", (1..count).map(level).collect::<String>())
    };
    assert!(message(levels(12, 10)).contains("aliases expand to more than 64 MiB"));
    assert!(message(levels(100, 1)).contains("nest more than 64 deep"));
}
