//! Config and secret documents.

use std::fs;

use expect_test::expect;
use omega_jobfile::{Declarations, Error, Source};
use omega_proto::v1::{ConfigSpec, document::Kind};

use crate::{messages::check, read};

fn only(declarations: Result<Declarations, Error>) -> ConfigSpec {
    match declarations.unwrap().documents().remove(0).kind {
        Some(Kind::Config(spec) | Kind::Secret(spec)) => spec,
        other => panic!("{other:?}"),
    }
}

#[test]
fn values_stay_as_written() {
    let config = only(read(
        "config: app\nnamespace: shop\ndata: {a: 0644, b: no, c: 1.10, d: 1e3, e: '', x-f: \"é\\n\"}",
    ));

    assert_eq!((config.name.as_str(), config.namespace.as_str()), ("app", "shop"));
    assert_eq!(Vec::from_iter(config.data.values()), ["0644", "no", "1.10", "1e3", "", "é\n"]);
}

#[test]
fn a_value_can_be_the_exact_bytes_of_a_file_beside_the_job_file() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = b"\xff\x00key\r\n";
    fs::write(folder.path().join("tls.key"), bytes).unwrap();
    let from = |file: &str| {
        let path = folder.path().join("secret.yaml");
        fs::write(&path, format!("secret: tls\ndata: {{key: {{file: {file}}}}}")).unwrap();
        omega_jobfile::read([Source::path(path)])
    };

    assert_eq!(only(from("tls.key")).data["key"], &bytes[..]);
    for (file, cause) in [("gone", "No such file"), (".", "directory"), ("/dev/zero", "1 MiB")] {
        let message = from(file).unwrap_err().to_string();
        assert!(message.contains("secret.yaml:2:14") && message.contains(cause), "{message}");
    }
}

#[test]
fn bad_documents() {
    let cases = [
        "config: App",
        "config: app\nLEVEL: debug",
        "config: app\ndata: [A=1]",
        "config: app\ndata: {A: }",
        "config: app\ndata: {A: {b: c}}",
        "config: app\ndata: {a/b: 1}",
        "config: app\ndata: {A: {file: /etc/hostname}}",
        "config: app\n---\nconfig: app",
        "config: app\ndata: {A: 1}\njob: web",
        "secret: db\nstringData: {a: b}",
        "secret: db\ndata: {password: one,two}",
        "secret: db\ndata: {password: one,t/w: o}",
        "secret: db\ndata:\n  password: @one",
    ];
    check(
        "",
        &cases,
        expect![[r#"
        > config: App
        jobs.yaml:1:1: config: "App" is not a valid name: use lower-case letters, digits, '-' and '.', with a letter or digit at each end, at most 63 between dots and 253 in all
        > config: app
        > LEVEL: debug
        jobs.yaml:2:1: LEVEL: unknown key; use one of config, namespace, labels, annotations, data, or start it with `x-` to have it ignored
        > config: app
        > data: [A=1]
        jobs.yaml:2:1: data: expected a map such as `{key: value}`, but found a list
        > config: app
        > data: {A: }
        jobs.yaml:2:8: data.A: there is no value; give one or remove this, and put text that is empty, `null` or `~` in quotes
        > config: app
        > data: {A: {b: c}}
        jobs.yaml:2:8: data.A: expected text (in quotes, if it holds brackets or `: `), `{file: PATH}` or `{base64: TEXT}`, but found a map
        > config: app
        > data: {a/b: 1}
        jobs.yaml:2:1: data: "a/b" is not a valid key: use 1 to 253 letters, digits, '-', '_' and '.', and not just '.' or '..'
        > config: app
        > data: {A: {file: /etc/hostname}}
        jobs.yaml:2:12: data.A.file: values from files cannot be used in a file that is sent as text; write the value out
        > config: app
        > ---
        > config: app
        jobs.yaml:3:1: config: the config app is declared twice
        > config: app
        > data: {A: 1}
        > job: web
        jobs.yaml:3:1: job: a document declares one thing, and this one is a config; put `---` between two documents
        > secret: db
        > stringData: {a: b}
        jobs.yaml:2:1: unknown key; did you mean `data`?
        > secret: db
        > data: {password: one,two}
        jobs.yaml:2:22: data: there is no value; give one or remove this, and put text that is empty, `null` or `~` in quotes
        > secret: db
        > data: {password: one,t/w: o}
        jobs.yaml:2:1: data: one of these is not a valid key: use 1 to 253 letters, digits, '-', '_' and '.', and not just '.' or '..'
        > secret: db
        > data:
        >   password: @one
        jobs.yaml:3:13: not valid YAML or JSON: unexpected character; put the value in quotes
    "#]],
    );
}

#[test]
fn no_error_quotes_any_part_of_a_secret() {
    let symbols = "!&*@`%|>'\"{}[],:#?-\\\t\n".chars().map(String::from);
    let symbols = Vec::from_iter(symbols.chain(["", ": ", "!!", "\n  "].map(String::from)));
    let mut refused = 0;
    for (first, second) in symbols.iter().flat_map(|a| symbols.iter().map(move |b| (a, b))) {
        let value = format!("{first}QZ{second}QZ{second}QZ");
        for file in [
            format!("secret: db\ndata:\n  password: {value}\n"),
            format!("data: {{password: {value}}}\nsecret: db"),
            format!("secret: db\ndata: {value}"),
            format!("secret: db\npassword: {value}"),
        ] {
            let Err(error) = read(file.as_str()) else { continue };
            let message = error.to_string();
            assert!(!message.contains("QZ") && !message.contains('@'), "{file}\n{message}");
            refused += 1;
        }
    }
    assert!(refused > 1000, "only {refused} were refused");
}
