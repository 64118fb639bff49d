//! Leads from a field of the API back to the key that a file gave for it.

use std::sync::Arc;

use crate::{
    Location,
    parse::BANDS,
    source::File,
    yaml::{Field, Node, Value},
};

/// The API's paths that a file spells another way, the more specific first. What follows the
/// path is spelt the same, apart from [`QUANTITIES`].
const RENAMED: [(&str, &str); 16] = [
    ("job.name", "job"),
    ("job.time_limit_ms", "time_limit"),
    ("job.deadline_ms", "deadline"),
    ("job.task.stop_grace_ms", "stop_grace"),
    ("job.task", ""),
    ("job.placement.tolerations", "tolerate"),
    ("job.placement", ""),
    ("job.mapreduce.split_size_bytes", "split_size"),
    ("job.mapreduce", ""),
    ("job.schedule.cron", "schedule"),
    ("job.schedule.time_zone", "time_zone"),
    ("job.schedule.overlap", "overlap"),
    ("job", ""),
    ("quota.namespace", "quota"),
    ("quota", ""),
    ("if_revision", ""),
];

/// The same for the fields of `Resources`, which a quota's band holds without a key of their own.
const QUANTITIES: [(&str, &str); 5] = [
    ("resources", ""),
    ("custom", ""),
    ("cpu_millis", "cpu"),
    ("memory_bytes", "memory"),
    ("gpu_millis", "gpu"),
];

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

    /// Follows the path of a field of `Document`, such as `job.task.ports[1].name`, as far as the
    /// file goes.
    pub(crate) fn locate(&self, path: &str) -> Location {
        let path = path.trim_start_matches('.');
        let mut path = rename(path, &RENAMED).unwrap_or_else(|| path.to_owned());
        let mut field = Field::root(&self.file, &self.root);
        loop {
            let rest = path.trim_start_matches('.');
            if let Some((child, rest)) = by_key(&field, rest).or_else(|| by_index(&field, rest)) {
                (field, path) = (child, rest.to_owned());
            } else if let Some(renamed) =
                rename(rest, &QUANTITIES).filter(|_| !field.path().is_empty())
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

/// The part of the file behind each element of a repeated field.
fn elements<'a>(field: &Field<'a>) -> Vec<Field<'a>> {
    let values = |map: &Field<'a>| match (map.value(), map.entries()) {
        (Value::Map(_), Ok(entries)) => entries.into_iter().map(|(_, value)| value).collect(),
        _ => vec![map.clone()],
    };
    match field.path() {
        "selector" | "prefer" | "ports" => field.items().iter().flat_map(values).collect(),
        "limits" => BANDS.iter().filter_map(|(band, ..)| Some(by_key(field, band)?.0)).collect(),
        _ => field.items(),
    }
}
