//! Reads the processes that a task has beside its `command`.

use omega_proto::v1::{Container, Process, ProcessKind};

use super::{
    Reader, container,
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

#[rustfmt::skip]
const KEYS: [&str; 11] = [
    "name", "command", "env", "env_from", "files", "workdir", "health", "liveness", "startup",
    "limits", "sidecar",
];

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
            if entries.iter().any(|(name, _)| ["command", "image", "args"].contains(name)) {
                return Ok(vec![(key.into(), group.clone())]);
            }
            Ok(entries.into_iter().map(|(name, field)| (name.into(), field)).collect())
        }
    }
}

/// Whether a job, or any of its processes, names an image.
pub(super) fn has_image(job: &Record) -> Result<bool, Error> {
    let names_one =
        |process: &Field| process.entries().is_ok_and(|it| it.iter().any(|it| it.0 == "image"));
    let mut found = job.optional("image", |_| Ok(()))?.is_some();
    for (key, _) in GROUPS {
        found |= job.get(key, |group| members(key, group))?.iter().any(|(_, it)| names_one(it));
    }
    Ok(found)
}

impl Reader<'_> {
    pub(super) fn processes(&self, job: &Record) -> Result<Vec<Process>, Error> {
        let mut processes = Vec::new();
        for (key, kind) in GROUPS {
            for (name, field) in job.get(key, |group| members(key, group))? {
                processes.push(self.process(name, kind, &field)?);
            }
        }
        Ok(processes)
    }

    fn process(&self, name: String, kind: ProcessKind, field: &Field) -> Result<Process, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            let command = self.command(field)?;
            return Ok(Process { name, kind: kind.into(), command, ..Process::default() });
        }
        let process = self.record(field, &[&KEYS[..], &container::KEYS].concat())?;
        let is_contained = self.is_contained.get();
        process.check_keys(|key| match key {
            "limits" if !is_contained => Err(Problem::NoImage),
            "sidecar" if kind != ProcessKind::Init => Err(Problem::NotInit),
            _ => Ok(()),
        })?;
        let container = Container {
            limits: process.optional("limits", |field| self.task_limits(field))?,
            ..self.container(&process)?.unwrap_or_default()
        };
        let command = |field: &Field| self.command(field);
        Ok(Process {
            name: process.optional("name", Field::filled_text)?.unwrap_or(name),
            kind: if process.get("sidecar", Field::boolean)? { ProcessKind::Sidecar } else { kind }
                .into(),
            command: if is_contained {
                process.get("command", command)
            } else {
                process.required("command", command)
            }?,
            env: plain_env(&process)?,
            workdir: process.get("workdir", |field| self.workdir(field))?,
            health: unless_empty(self.health(&process)?),
            imports: self.imports(&process)?,
            container: unless_empty(container),
        })
    }
}
