//! Leads from a field of the API back to the key that a file gave for it.

use std::sync::Arc;

use super::{imports::is_import, processes};
use crate::{
    Location,
    parse::BANDS,
    source::File,
    yaml::{self, Field, Node, Value},
};

/// The API's paths that a file spells another way, the more specific first. What follows the
/// path is spelt the same, apart from [`RENAMED_WITHIN`].
const RENAMED: &[(&str, &str)] = &[
    ("job.name", "job"),
    ("job.time_limit_ms", "time_limit"),
    ("job.deadline_ms", "deadline"),
    ("job.task.stop_grace_ms", "stop_grace"),
    ("job.task.stop_delay_ms", "stop_delay"),
    ("job.task.container", ""),
    ("job.task.sandbox", ""),
    ("job.task", ""),
    ("job.placement.tolerations", "tolerate"),
    ("job.placement", ""),
    ("job.mapreduce.split_size_bytes", "split_size"),
    ("job.mapreduce", ""),
    ("job.schedule.cron", "schedule"),
    ("job.schedule.time_zone", "time_zone"),
    ("job.schedule.overlap", "overlap"),
    ("job", ""),
    ("alias.name", "alias"),
    ("alias", ""),
    ("quota.namespace", "quota"),
    ("quota", ""),
    ("config.name", "config"),
    ("config", ""),
    ("secret.name", "secret"),
    ("secret", ""),
    ("if_revision", ""),
];

/// The same for fields below the top, tried when the file has no key of the API's name.
const RENAMED_WITHIN: &[(&str, &str)] = &[
    ("resources", ""),
    ("container", ""),
    ("add_capabilities", "capabilities.add"),
    ("drop_capabilities", "capabilities.drop"),
    ("custom", ""),
    ("cpu_millis", "cpu"),
    ("memory_bytes", "memory"),
    ("gpu_millis", "gpu"),
    ("progress_deadline_ms", "progress_deadline"),
    ("delay_ms", "delay"),
    ("interval_ms", "interval"),
    ("timeout_ms", "timeout"),
    ("variable", "prefix"),
];

/// The same for the checks of a task or a process. These come before the file's own keys, since
/// its `health` is only one of the API's three.
const CHECKS: &[(&str, &str)] = &[
    ("health.readiness", "health"),
    ("health.liveness", "liveness"),
    ("health.startup", "startup"),
];

/// The settings of an HTTP or a gRPC check, which a file has beside `http` or `grpc`.
const BESIDE: [&str; 3] = ["port", "headers", "service"];

/// A document as its file has it.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    file: Arc<str>,
    root: Node,
}

impl Origin {
    pub(crate) fn new(file: &File, root: Node) -> Self {
        Self { file: file.name.clone(), root }
    }

    pub(crate) fn root(&self) -> Field<'_> {
        Field::root(&self.file, &self.root)
    }

    pub(crate) fn yaml(&self) -> String {
        yaml::print(&self.root)
    }

    /// Follows the path of a field of `Document`, such as `job.task.ports[1].name`, as far as the
    /// file goes.
    pub(crate) fn locate(&self, path: &str) -> Location {
        let path = path.trim_start_matches('.');
        let mut path = rename(path, RENAMED).unwrap_or_else(|| path.to_owned());
        let mut field = self.root();
        loop {
            let rest = path.trim_start_matches('.');
            if let Some(renamed) = rename(rest, CHECKS) {
                path = renamed;
            } else if let Some((child, rest)) = by_gathered_index(&field, rest)
                .or_else(|| by_setting(&field, rest))
                .or_else(|| by_key(&field, rest))
                .or_else(|| by_index(&field, rest))
            {
                (field, path) = (child, rest.to_owned());
            } else if let Some(renamed) =
                rename(rest, RENAMED_WITHIN).filter(|_| !field.path().is_empty())
            {
                path = renamed;
            } else {
                return nearest_location(&field, rest);
            }
        }
    }
}

/// A top-level key that the file leaves out is still named, as it is the one to add.
fn nearest_location(field: &Field, rest: &str) -> Location {
    let mut location = field.location();
    if location.key.is_empty() {
        location.key = rest.split(['.', '[']).next().unwrap_or_default().to_owned();
    }
    location
}

fn rename(path: &str, names: &[(&str, &str)]) -> Option<String> {
    names.iter().find_map(|(from, to)| Some(format!("{to}{}", after(path, from)?)))
}

/// What follows `name` in a path that starts with it.
fn after<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    path.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Keys may hold dots themselves, so the longest that matches is the one meant.
fn by_key<'a, 'p>(field: &Field<'a>, path: &'p str) -> Option<(Field<'a>, &'p str)> {
    let entries = field.entries().ok()?.into_iter().filter(|(key, _)| !key.is_empty());
    entries
        .filter_map(|(key, child)| Some((child, after(path, key)?)))
        .min_by_key(|(_, rest)| rest.len())
}

fn by_index<'a, 'p>(field: &Field<'a>, path: &'p str) -> Option<(Field<'a>, &'p str)> {
    let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
    Some((elements(field).into_iter().nth(index.parse().ok()?)?, rest))
}

fn by_setting<'a, 'p>(check: &Field<'a>, path: &'p str) -> Option<(Field<'a>, &'p str)> {
    let setting = path.strip_prefix("http.").or_else(|| path.strip_prefix("grpc."))?;
    BESIDE.iter().find_map(|name| after(setting, name)).and_then(|_| by_key(check, setting))
}

/// An element of one of the API's lists that a file spreads over several keys.
fn by_gathered_index<'a, 'p>(field: &Field<'a>, path: &'p str) -> Option<(Field<'a>, &'p str)> {
    let (list, rest) = path.split_once('[')?;
    let (index, rest) = rest.split_once(']')?;
    let child = |key| Some(by_key(field, key)?.0);
    let values =
        |key| child(key).into_iter().flat_map(|map| map.entries()).flatten().map(|it| it.1);
    let members = |key| processes::members(key, &child(key)?).ok();
    let elements: Vec<_> = match list {
        "imports" => (child("env_from").iter().flat_map(Field::items))
            .chain(values("env").filter(is_import))
            .chain(values("files"))
            .chain(values("volumes").flat_map(|it| it.children()).flat_map(|it| it.items()))
            .chain(child("pull_secrets").iter().flat_map(Field::items))
            .collect(),
        "processes" => {
            let groups = processes::GROUPS.iter().filter_map(|(key, _)| members(key));
            groups.flatten().map(|(_, process)| process).collect()
        }
        _ => return None,
    };
    Some((elements.into_iter().nth(index.parse().ok()?)?, rest))
}

/// The part of the file behind each element of a repeated field.
fn elements<'a>(field: &Field<'a>) -> Vec<Field<'a>> {
    let values = |map: &Field<'a>| match (map.value(), map.entries()) {
        (Value::Map(_), Ok(entries)) => entries.into_iter().map(|(_, value)| value).collect(),
        _ => vec![map.clone()],
    };
    match field.path() {
        path if path.ends_with("mounts") => field.children(),
        "selector" | "prefer" | "ports" => field.items().iter().flat_map(values).collect(),
        "limits" => BANDS.iter().filter_map(|(band, ..)| Some(by_key(field, band)?.0)).collect(),
        _ => field.items(),
    }
}
