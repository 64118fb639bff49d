//! The parsers of single values.

use std::time::Duration;

use omega_jobfile::parse::{self, ParseError};
use omega_proto::v1::{Operator, Resources};

#[test]
fn cpus_in_every_spelling() {
    let cases =
        [("2", 2000), ("+.5", 500), ("1.", 1000), ("250m", 250), ("1e-1", 100), ("1k", 1_000_000)];
    let finer = [("1500u", 2), ("1n", 1), ("1e-99", 1), ("0e99", 0), ("1.001", 1001)];
    for (text, millis) in cases.into_iter().chain(finer) {
        assert_eq!(parse::cpu(text), Ok(millis), "{text}");
    }
}

#[test]
fn memory_in_every_spelling() {
    let cases = [
        ("128Mi", 128 << 20),
        ("1.5Gi", 3 << 29),
        ("0.1Gi", 107_374_183),
        ("1288490188800m", 1_288_490_189),
        ("129e6", 129_000_000),
        ("129M", 129_000_000),
        ("1E", 1_000_000_000_000_000_000),
        ("1E9", 1_000_000_000),
        ("15Ei", 15 << 60),
        ("18446744073709551615", u64::MAX),
        ("0", 0),
    ];
    for (text, bytes) in cases {
        assert_eq!(parse::memory(text), Ok(bytes), "{text}");
    }
    assert_eq!(parse::size("512"), Ok(512));
}

#[test]
fn bad_quantities_are_refused() {
    for text in ["16Ei", "18446744073709551616", "1e20", "1e2147483647", &"9".repeat(50)] {
        assert!(matches!(parse::memory(text), Err(ParseError::Overflow(_))), "{text}");
    }
    for text in [
        "", ".", "Mi", "1.2.3", "1 Gi", "1gi", "1K", "1e", "1e3Mi", "1,5", "0x10", "--1", "NaN",
        "１",
    ] {
        assert!(matches!(parse::memory(text), Err(ParseError::Malformed { .. })), "{text}");
    }
    assert!(matches!(parse::gpu("0.3333"), Err(ParseError::TooFine { .. })));
    assert!(matches!(parse::size("64m"), Err(ParseError::TinySize { .. })));
}

#[test]
fn durations_need_a_clear_unit() {
    for (text, millis) in [("5ms", 5), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5h", 5_400_000)] {
        assert_eq!(parse::duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "0", "90", "1h30", "-1s", "10M", "99999999999999999999h"] {
        assert!(parse::duration(text).is_err(), "{text}");
    }
}

#[test]
fn a_band_is_its_bottom_or_as_a_ceiling_its_top() {
    assert_eq!(
        ["best-effort", "monitoring", "150"].map(parse::priority),
        [Ok(0), Ok(300), Ok(150)]
    );
    assert_eq!(
        ["best-effort", "monitoring", "150"].map(parse::max_priority),
        [Ok(99), Ok(399), Ok(150)]
    );
}

#[test]
fn resource_lists() {
    let expected = Resources {
        cpu_millis: Some(4000),
        memory_bytes: Some(8 << 30),
        gpu_millis: Some(2000),
        custom: [("licence".into(), 3), ("tpu".into(), 1)].into(),
    };
    assert_eq!(parse::resources("cpu=4, memory=8Gi,gpu=2,licence=3,tpu=1"), Ok(expected));
    for text in
        ["cpu", "=1", "cpu=1,cpu=2", "CPU=1", "mem=1Gi", "memroy=1Gi", "gpus=1", "licence=0.5"]
    {
        assert!(parse::resources(text).is_err(), "{text}");
    }
}

#[test]
fn selectors() {
    let requirements = parse::selector("a=b, c != d,e,!f,g in (x, y),h notin (z),i==j").unwrap();
    let parts: Vec<_> = requirements
        .iter()
        .map(|each| (&*each.label, each.operator(), each.values.join("|")))
        .collect();
    let expected = [
        ("a", Operator::In, "b"),
        ("c", Operator::NotIn, "d"),
        ("e", Operator::Exists, ""),
        ("f", Operator::Absent, ""),
        ("g", Operator::In, "x|y"),
        ("h", Operator::NotIn, "z"),
        ("i", Operator::In, "j"),
    ];
    assert_eq!(
        parts,
        expected.map(|(label, operator, values)| (label, operator, values.to_owned()))
    );
    for text in ["=b", "!", "!a=b", "a=b=c", "a b", "a in (x", "a in ()", "a of (x)", "a>>1"] {
        assert!(parse::selector(text).is_err(), "{text}");
    }
}
