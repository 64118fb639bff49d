//! What a task makes of its `AWS_` variables. Every endpoint here is the test's own listener.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::TcpListener;
use std::thread;

use omega_mapreduce::{S3Access, Stage};

use crate::fixture::Fixture;

/// Linux takes this address for the local host, though it is not one of loopback's.
const NOT_LOOPBACK: &str = "0.0.0.0";

/// A job that reads from `listener` at `host`, with good variables but for `changes`.
fn job(listener: &TcpListener, host: &str, changes: &[(&str, &str)]) -> Fixture {
    let endpoint = format!("http://{host}:{}", listener.local_addr().unwrap().port());
    let good = [
        ("AWS_ACCESS_KEY_ID", "tester"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ("AWS_ENDPOINT_URL", &endpoint),
    ];
    let mut fixture = Fixture::new();
    fixture.job.input = vec!["s3://bucket/in".into()];
    fixture.s3 = S3Access::from_variables(|name| {
        changes.iter().chain(&good).find(|(it, _)| *it == name).map(|(_, value)| value.to_string())
    });
    fixture
}

#[test]
fn bad_variables_fail_before_any_request_and_show_no_secret() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let no_scheme = listener.local_addr().unwrap().to_string();
    let cases = [
        ("127.0.0.1", ("AWS_ACCESS_KEY_ID", ""), "AWS_ACCESS_KEY_ID is not set"),
        ("127.0.0.1", ("AWS_SECRET_ACCESS_KEY", ""), "AWS_SECRET_ACCESS_KEY is not set"),
        ("127.0.0.1", ("AWS_SESSION_TOKEN", "hunter2\n"), "AWS_SESSION_TOKEN holds"),
        ("127.0.0.1", ("AWS_REGION", "eu/west"), "AWS_REGION is not"),
        ("127.0.0.1", ("AWS_ENDPOINT_URL", &no_scheme), "not an http or https URL"),
        (NOT_LOOPBACK, ("AWS_ALLOW_HTTP", ""), "set AWS_ALLOW_HTTP"),
        (NOT_LOOPBACK, ("AWS_ALLOW_HTTP", "false"), "set AWS_ALLOW_HTTP"),
    ];
    for (host, change, expected) in cases {
        let fixture = job(&listener, host, &[change]);
        let message = fixture.run().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert!(!format!("{message} {:?}", fixture.attempt(0)).contains("hunter2"));
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[test]
fn a_request_carries_the_key_the_token_and_the_region() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let variables =
        [("AWS_SESSION_TOKEN", "t0ken"), ("AWS_REGION", "moon-1"), ("AWS_ALLOW_HTTP", "true")];
    let fixture = job(&listener, NOT_LOOPBACK, &variables);
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").unwrap();
        request.join("\n")
    });

    let message = fixture.task(Stage::Plan, 0).unwrap_err().to_string();

    assert!(message.contains("s3://bucket/in") && message.contains("403"), "{message}");
    let request = server.join().unwrap();
    for expected in ["Credential=tester/", "/moon-1/s3/", "x-amz-security-token: t0ken"] {
        assert!(request.contains(expected), "{request}");
    }
}
