//! Gzipped input is known by its content, and is read whole or not at all.

use omega_mapreduce::Stage;

use crate::fixture::{Fixture, gzip};

#[test]
fn a_gzipped_file_is_one_split_whatever_its_name_and_size() {
    for (split_size_bytes, splits) in [(1, 4), (1 << 20, 3)] {
        let mut fixture = Fixture::new();
        fixture.write("in/packed.txt", gzip("a\nb\nc"));
        fixture.write("in/empty.gz", gzip(""));
        fixture.write("in/plain.gz", "d\ne\n");
        fixture.job.split_size_bytes = split_size_bytes;
        fixture.run().unwrap();
        assert_eq!(fixture.task_count(Stage::Map), splits);
        assert_eq!(fixture.output(), "a\nb\nc\nd\ne\n");
    }
}

#[test]
fn every_member_is_read_and_a_line_may_span_two() {
    let fixture = Fixture::with_input([gzip("a\nb"), gzip(""), gzip("c\nd\n")].concat());
    fixture.run().unwrap();
    assert_eq!(fixture.output(), "a\nbc\nd\n");
}

#[test]
fn a_later_split_that_starts_like_gzip_is_text() {
    let text = b"\x01\n\x1f\x8b\x08\n";
    let mut fixture = Fixture::with_input(text);
    fixture.job.split_size_bytes = 1;
    fixture.run().unwrap();
    assert_eq!(fixture.parts(), [text]);
}

#[test]
fn a_truncated_or_damaged_file_is_an_error_that_names_it() {
    let first = gzip("one\ntwo\n");
    let whole = [first.clone(), gzip("three\n")].concat();
    let mut bad_checksum = whole.clone();
    bad_checksum[whole.len() - 5] ^= 1;
    let cuts = (2..whole.len()).filter(|&cut| cut != first.len());
    for content in cuts.map(|cut| &whole[..cut]).chain([&bad_checksum[..]]) {
        let message = Fixture::with_input(content).run().unwrap_err().to_string();
        assert!(message.contains("in/text"), "{} bytes: {message}", content.len());
    }
}
