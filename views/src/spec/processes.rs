//! A task's further processes, and the checks and imports of any process.

use omega_proto::v1::{Check, Health, Import, Process, ProcessKind, check::By, import::To};
use serde_json::{Value, json};

use super::{command, container};
use crate::{
    config::kind_name,
    form::{Json, fields, indented, joined, pairs, printable, span, word},
    given,
};

/// The lines for a process's checks, under the keys that job files use.
pub(super) fn checks(health: &Option<Health>) -> [(&'static str, String); 3] {
    let Health { readiness, liveness, startup } = health.clone().unwrap_or_default();
    [("health", readiness), ("liveness", liveness), ("startup", startup)]
        .map(|(key, it)| (key, it.as_ref().map(check).unwrap_or_default()))
}

fn check(check: &Check) -> String {
    let way = match &check.by {
        Some(By::Http(http)) => {
            format!("{} {} on {}", if http.tls { "https" } else { "http" }, http.path, http.port)
        }
        Some(By::Tcp(port)) => format!("tcp on {port}"),
        Some(By::Grpc(grpc)) if grpc.service.is_empty() => format!("grpc on {}", grpc.port),
        Some(By::Grpc(grpc)) => format!("grpc {} on {}", grpc.service, grpc.port),
        Some(By::Command(program)) => format!("`{}`", command(&program.command)),
        None => String::new(),
    };
    let delay = joined("", given(&check.delay_ms).map(|&ms| format!("delay={},", span(ms))));
    let (interval, timeout) = (span(check.interval_ms), span(check.timeout_ms));
    let Check { failures, successes, .. } = check;
    format!(
        "{way} ({delay}interval={interval},timeout={timeout},failures={failures},successes={successes})"
    )
}

/// A line for each import, under the key that job files use for it.
pub(super) fn imports(imports: &[Import]) -> impl Iterator<Item = (&'static str, String)> {
    imports.iter().map(|import| {
        let key = joined("", given(&import.key).map(|key| format!("key {key} of ")));
        let optional = if import.optional { " (optional)" } else { "" };
        let source = format!("{key}{} {}{optional}", kind_name(import.kind()), import.name);
        match (&import.to, import.key.is_empty()) {
            (Some(To::RegistryLogin(_)), _) => ("pull_secrets", source),
            (Some(To::Path(path)), _) if !import.volume.is_empty() => {
                ("volumes", format!("{}/{path} from {source}", import.volume))
            }
            (Some(To::Path(path)), _) => ("files", format!("{path} from {source}")),
            (Some(To::Variable(name)), false) => ("env", format!("{name} from {source}")),
            (Some(To::Variable(prefix)), true) if !prefix.is_empty() => {
                ("env_from", format!("{source}, with the prefix {prefix}"))
            }
            _ => ("env_from", source),
        }
    })
}

/// A block of lines, after one with the process's name and part.
pub fn details(process: &Process) -> String {
    let own = [
        ("command", command(&process.command)),
        ("env", pairs(&process.env)),
        ("workdir", process.workdir.clone()),
    ];
    let all = own
        .into_iter()
        .chain(container::lines(process.container.as_ref()))
        .chain(imports(&process.imports))
        .chain(checks(&process.health));
    format!("{} ({})\n{}", printable(&process.name), part(process), indented("  ", &fields(all)))
}

fn part(process: &Process) -> String {
    word(given(&process.kind()).unwrap_or(&ProcessKind::Main))
}

impl Json for Process {
    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "kind": part(self),
            "command": self.command,
            "env": self.env,
            "workdir": given(&self.workdir),
            "health": self.health.json(),
            "imports": self.imports.json(),
            "container": self.container.json(),
        })
    }
}

impl Json for Health {
    fn json(&self) -> Value {
        json!({
            "readiness": self.readiness.json(),
            "liveness": self.liveness.json(),
            "startup": self.startup.json(),
        })
    }
}

impl Json for Check {
    fn json(&self) -> Value {
        let mut json = match &self.by {
            Some(By::Http(it)) => {
                json!({"http": {"port": it.port, "path": it.path, "headers": it.headers, "tls": it.tls}})
            }
            Some(By::Tcp(port)) => json!({"tcp": port}),
            Some(By::Grpc(it)) => json!({"grpc": {"port": it.port, "service": it.service}}),
            Some(By::Command(it)) => json!({"command": {"command": it.command}}),
            None => json!({}),
        };
        json["delay_ms"] = self.delay_ms.into();
        json["interval_ms"] = self.interval_ms.into();
        json["timeout_ms"] = self.timeout_ms.into();
        json["failures"] = self.failures.into();
        json["successes"] = self.successes.into();
        json
    }
}

impl Json for Import {
    fn json(&self) -> Value {
        let (variable, path) = match &self.to {
            Some(To::Variable(name)) => (Some(name), None),
            Some(To::Path(path)) => (None, Some(path)),
            Some(To::RegistryLogin(_)) | None => (None, None),
        };
        json!({
            "kind": kind_name(self.kind()),
            "name": self.name,
            "key": given(&self.key),
            "variable": variable,
            "path": path,
            "volume": given(&self.volume),
            "registry_login": matches!(self.to, Some(To::RegistryLogin(true))),
            "optional": self.optional,
            "mode": self.mode,
        })
    }
}
