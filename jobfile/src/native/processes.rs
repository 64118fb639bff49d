//! Reads the processes that a task has beside its `command`.

use omega_proto::v1::{Process, ProcessKind};

use super::{
    Reader,
    imports::plain_env,
    record::{Record, unless_empty},
};
use crate::{
    Error, Problem,
    yaml::{Field, Value},
};

/// The keys that hold processes, in the order in which those start.
pub(super) const GROUPS: [(&str, ProcessKind); 3] = [
    ("init", ProcessKind::Init),
    ("sidecars", ProcessKind::Sidecar),
    ("processes", ProcessKind::Main),
];

const KEYS: [&str; 9] =
    ["name", "command", "env", "env_from", "files", "workdir", "health", "liveness", "startup"];

/// The processes under one key, each with the name that it has unless it gives one. They are a map
/// by name, a list of maps, or a single command.
pub(super) fn members<'a>(key: &str, group: &Field<'a>) -> Result<Vec<(String, Field<'a>)>, Error> {
    match group.value() {
        Value::Text(_) => Ok(vec![(key.into(), group.clone())]),
        Value::List(_) => {
            let numbered = |(number, item): (u32, Field<'a>)| match item.value() {
                Value::Map(_) => Ok((format!("{key}-{number}"), item)),
                _ => Err(group.error(Problem::UnnamedProcesses(key.into()))),
            };
            (1..).zip(group.items()).map(numbered).collect()
        }
        Value::Map(_) | Value::Null => {
            let entries = group.entries()?;
            // Its `env` or `workdir` would otherwise be run as a command.
            if entries.iter().any(|(name, _)| *name == "command") {
                return Ok(vec![(key.into(), group.clone())]);
            }
            Ok(entries.into_iter().map(|(name, field)| (name.into(), field)).collect())
        }
    }
}

impl Reader<'_> {
    pub(super) fn processes(&self, job: &Record) -> Result<Vec<Process>, Error> {
        let mut processes = Vec::new();
        for (key, kind) in GROUPS {
            for (name, field) in job.get(key, |group| members(key, group))? {
                processes.push(Process { kind: kind.into(), ..self.process(name, &field)? });
            }
        }
        Ok(processes)
    }

    fn process(&self, name: String, field: &Field) -> Result<Process, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return Ok(Process { name, command: self.command(field)?, ..Process::default() });
        }
        let process = self.record(field, &KEYS)?;
        Ok(Process {
            name: process.optional("name", Field::filled_text)?.unwrap_or(name),
            command: process.required("command", |field| self.command(field))?,
            env: plain_env(&process)?,
            workdir: process.get("workdir", |field| self.path(field))?,
            health: unless_empty(self.health(&process)?),
            imports: self.imports(&process)?,
            ..Process::default()
        })
    }
}
