//! Reads the checks of a process.

use omega_proto::v1::{Check, CommandCheck, GrpcCheck, Health, HttpCheck, check::By};

use super::{
    Reader,
    record::{Record, parsed, positive},
};
use crate::{
    Error, Problem,
    parse::{duration_ms, small_count},
    yaml::{Field, Value},
};

const WAYS: [&str; 4] = ["http", "tcp", "grpc", "command"];

#[rustfmt::skip]
const KEYS: [&str; 13] = [
    "http", "tcp", "grpc", "command", "port", "headers", "tls", "service",
    "delay", "interval", "timeout", "failures", "successes",
];

impl Reader<'_> {
    /// The keys `health`, `liveness` and `startup` of a job or of one of its processes.
    pub(super) fn health(&self, process: &Record) -> Result<Health, Error> {
        let check = |key| process.optional(key, |field| self.check(field));
        Ok(Health {
            readiness: check("health")?,
            liveness: check("liveness")?,
            startup: check("startup")?,
        })
    }

    fn check(&self, field: &Field) -> Result<Check, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return Err(field.not("a check such as `{http: /, port: http}`"));
        }
        let check = self.record(field, &KEYS)?;
        let (way, target) = check.one_of(&WAYS)?;
        check.check_keys(|key| check_applies(key, way))?;
        let by = match way {
            "http" => By::Http(HttpCheck {
                port: check.get("port", Field::filled_text)?,
                path: path(target)?,
                headers: check.get("headers", Field::text_map)?,
                tls: check.get("tls", Field::boolean)?,
            }),
            "tcp" => By::Tcp(port(&check, target)?),
            "grpc" => By::Grpc(GrpcCheck {
                port: port(&check, target)?,
                service: check.get("service", Field::text)?,
            }),
            _ => By::Command(CommandCheck { command: self.command(target)? }),
        };
        Ok(Check {
            by: Some(by),
            delay_ms: check.get("delay", parsed(duration_ms))?,
            interval_ms: check.get("interval", positive(duration_ms))?,
            timeout_ms: check.get("timeout", positive(duration_ms))?,
            failures: check.get("failures", positive(small_count))?,
            successes: check.get("successes", positive(small_count))?,
        })
    }
}

fn check_applies(key: &str, way: &'static str) -> Result<(), Problem> {
    match (key, way) {
        ("headers" | "tls", "http") | ("service", "grpc") => Ok(()),
        ("headers" | "tls" | "service", _) | ("port", "command") => Err(Problem::NotForCheck(way)),
        _ => Ok(()),
    }
}

/// `http: api` would otherwise pass for a port's name, as `tcp: api` is one.
fn path(field: &Field) -> Result<String, Error> {
    let path = field.filled_text()?;
    if path.starts_with('/') { Ok(path) } else { Err(field.error(Problem::NotAPath(path))) }
}

/// `tcp: api` names a port. `tcp: true` leaves that to the key `port`, or else to the default.
fn port(check: &Record, target: &Field) -> Result<String, Error> {
    let given = check.optional("port", Field::filled_text)?;
    if matches!(target.value(), Value::Null) || target.boolean().unwrap_or(false) {
        return Ok(given.unwrap_or_default());
    }
    let named = target.filled_text()?;
    match given {
        Some(given) if given != named => Err(target.error(Problem::TwoPorts { named, given })),
        _ => Ok(named),
    }
}
