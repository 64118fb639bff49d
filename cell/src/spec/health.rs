//! The defaults and checks of a process's health checks.

use omega_proto::v1::{Check, Error, Health, HttpCheck, JobType, Port, Reason, check::By};

use super::{at_most, fields::check_command, is_finite, require};
use crate::limits::*;

const DEFAULT_INTERVAL_MS: u64 = 2000;
const DEFAULT_TIMEOUT_MS: u64 = 1000;
const DEFAULT_FAILURES: u32 = 3;
const DEFAULT_STARTUP_FAILURES: u32 = 30;

pub(super) fn complete_health(
    health: &mut Option<Health>,
    ports: &[Port],
    kind: JobType,
) -> Result<(), Error> {
    health.take_if(|health| *health == Health::default());
    let Some(Health { readiness, liveness, startup }) = health else { return Ok(()) };
    require!(
        readiness.is_none() || !is_finite(kind),
        "health.readiness",
        "this is only for services and system jobs; a job that ends can have liveness and startup checks"
    );
    for (field, check, failures) in [
        ("health.readiness", readiness, DEFAULT_FAILURES),
        ("health.liveness", liveness, DEFAULT_FAILURES),
        ("health.startup", startup, DEFAULT_STARTUP_FAILURES),
    ] {
        if let Some(check) = check {
            complete_method(check, ports)
                .and_then(|()| complete_timing(check, failures))
                .map_err(|error| error.within(field))?;
        }
    }
    Ok(())
}

fn complete_method(check: &mut Check, ports: &[Port]) -> Result<(), Error> {
    match &mut check.by {
        Some(By::Http(http)) => complete_http(http, ports).map_err(|error| error.within("http")),
        Some(By::Tcp(port)) => complete_port("tcp", port, ports),
        Some(By::Grpc(grpc)) => complete_port("grpc.port", &mut grpc.port, ports),
        Some(By::Command(program)) => check_command("command", &program.command),
        None => Err(Error::new(Reason::Invalid, "say how to check: by http, tcp, grpc or command")),
    }
}

fn complete_timing(check: &mut Check, failures: u32) -> Result<(), Error> {
    for (value, default) in
        [(&mut check.interval_ms, DEFAULT_INTERVAL_MS), (&mut check.timeout_ms, DEFAULT_TIMEOUT_MS)]
    {
        *value = if *value == 0 { default } else { *value };
    }
    check.failures = if check.failures == 0 { failures } else { check.failures };
    check.successes = check.successes.max(1);
    require!(
        check.interval_ms >= MIN_CHECK_INTERVAL_MS,
        "interval_ms",
        "a check is tried at most every {MIN_CHECK_INTERVAL_MS} ms"
    );
    at_most("delay_ms", check.delay_ms, MAX_CHECK_MS, "ms")?;
    at_most("interval_ms", check.interval_ms, MAX_CHECK_MS, "ms")?;
    at_most("timeout_ms", check.timeout_ms, MAX_CHECK_MS, "ms")?;
    at_most("failures", check.failures, MAX_CHECK_TRIES, "tries")?;
    at_most("successes", check.successes, MAX_CHECK_TRIES, "tries")
}

/// The path and the headers go into a request as they are, so they must not be able to end a line.
fn complete_http(http: &mut HttpCheck, ports: &[Port]) -> Result<(), Error> {
    complete_port("port", &mut http.port, ports)?;
    if http.path.is_empty() {
        http.path = "/".into();
    }
    require!(
        http.path.starts_with('/') && http.path.bytes().all(|c| c.is_ascii_graphic()),
        "path",
        "{:?} is not a path: start it with '/', and percent-encode spaces and other special characters",
        http.path
    );
    at_most("headers", http.headers.len(), MAX_RULES, "entries")?;
    for (name, value) in &http.headers {
        let is_token = |c: u8| c.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&c);
        require!(
            !name.is_empty() && name.bytes().all(is_token),
            "headers",
            "{name:?} is not the name of a header"
        );
        require!(
            !value.contains(char::is_control),
            format!("headers.{name}"),
            "a header cannot hold a line break or another control character"
        );
    }
    Ok(())
}

fn complete_port(field: &str, name: &mut String, ports: &[Port]) -> Result<(), Error> {
    if let Some(first) = ports.first().filter(|_| name.is_empty()) {
        name.clone_from(&first.name);
    }
    check_port_name(field, name, ports)
}

pub(super) fn check_port_name(field: &str, name: &str, ports: &[Port]) -> Result<(), Error> {
    require!(!ports.is_empty(), field, "the task has no port; add one to its `ports`");
    require!(
        ports.iter().any(|port| port.name == name),
        field,
        "the task has no port named {name:?}; it has {}",
        ports.iter().map(|port| port.name.as_str()).collect::<Vec<_>>().join(", ")
    );
    Ok(())
}
