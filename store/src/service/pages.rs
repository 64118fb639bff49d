//! Cuts lists into pages, and picks the objects that a filter means.

use std::collections::BTreeMap;

use omega_cell::{
    Cell, Job, JobId,
    spec::{check_label, meets, namespace_or_default},
};
use omega_proto::{
    internal::StoredConfig,
    v1::{Alias, AliasSpec, ConfigKind, ConfigSpec, Error, ObjectFilter, Reason},
};
use prost::Message;

use crate::{
    access::Caller,
    limits::{MAX_PAGE_ITEMS, MAX_PAGE_SCAN, PAGE_BYTES},
};

/// The most items in a page of the size that a request gives.
pub(super) fn page_items(size: u32) -> usize {
    if size == 0 { MAX_PAGE_ITEMS } else { MAX_PAGE_ITEMS.min(size as usize) }
}

/// Takes one page. Each candidate comes with its place, and is `None` if it was filtered out.
/// Answers with the place of the first candidate that is left.
pub(super) fn page<P, M: Message>(
    size: u32,
    candidates: impl Iterator<Item = (P, Option<M>)>,
) -> (Vec<M>, Option<P>) {
    let size = page_items(size);
    let (mut items, mut bytes) = (Vec::new(), 0);
    for (scanned, (place, item)) in candidates.enumerate() {
        if items.len() == size || bytes >= PAGE_BYTES || scanned == MAX_PAGE_SCAN {
            return (items, Some(place));
        }
        bytes += item.as_ref().map_or(0, Message::encoded_len);
        items.extend(item);
    }
    (items, None)
}

/// One page of a short table that is in order of names, and the token of the next: its first name.
pub(super) fn page_by_name<'a, T, M: Message>(
    size: u32,
    token: &str,
    all: impl Iterator<Item = (&'a str, T)>,
    show: impl Fn(T) -> M,
) -> (Vec<M>, String) {
    let rest = all.skip_while(|&(name, _)| name < token);
    let (items, next) = page(size, rest.map(|(name, item)| (name, Some(show(item)))));
    (items, next.unwrap_or_default().into())
}

/// A token that is no full name would give an empty page, which passes for the end of the list.
pub(super) fn check_name_token(token: &str) -> Result<(), Error> {
    if token.is_empty() || token.contains('/') { Ok(()) } else { Err(foreign_token()) }
}

/// The place that a token of numbers stands for. An empty one is the start.
pub(super) fn numbers_in<const N: usize>(token: &str) -> Result<[u32; N], Error> {
    if token.is_empty() {
        return Ok([0; N]);
    }
    let numbers: Option<Vec<u32>> = token.split(' ').map(|number| number.parse().ok()).collect();
    numbers.and_then(|numbers| numbers.try_into().ok()).ok_or_else(foreign_token)
}

pub(super) fn foreign_token() -> Error {
    Error::new(Reason::Invalid, "this is not a token that the list gave").within("page_token")
}

/// The objects that a caller asks for and may see.
pub(super) struct Selection {
    caller: Caller,
    filter: ObjectFilter,
    /// What the full names start with.
    prefix: String,
}

impl Selection {
    pub(super) fn new(caller: &Caller, filter: Option<ObjectFilter>) -> Result<Self, Error> {
        let filter = filter.unwrap_or_default();
        let mut prefix = String::new();
        if !filter.all_namespaces {
            let namespace = namespace_or_default(&filter.namespace);
            check_label("filter.namespace", namespace)?;
            caller.check_namespace(namespace)?;
            prefix = format!("{namespace}/");
        }
        Ok(Self { caller: caller.clone(), filter, prefix })
    }

    fn in_namespace(&self, namespace: &str) -> bool {
        self.filter.all_namespaces || namespace == namespace_or_default(&self.filter.namespace)
    }

    fn admits(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        self.in_namespace(namespace)
            && self.caller.sees(namespace)
            && self.filter.selector.iter().all(|requirement| meets(labels, requirement))
    }

    pub(super) fn includes(&self, job: &Job) -> bool {
        !job.status().deleted && self.admits(job.namespace(), &job.spec().declared().labels)
    }

    /// Candidates for a page, from the full name `from` on. None is one that the caller may not
    /// see, since its name could become a page's token.
    pub(super) fn configs<'a>(
        &'a self,
        cell: &'a Cell,
        kind: ConfigKind,
        from: &'a str,
    ) -> impl Iterator<Item = (&'a ConfigSpec, Option<&'a StoredConfig>)> {
        (cell.configs_from(kind, from.max(&self.prefix)))
            .filter_map(|stored| Some((stored.spec.as_ref()?, stored)))
            .take_while(|(spec, _)| self.in_namespace(&spec.namespace))
            .filter(|(spec, _)| self.caller.sees(&spec.namespace))
            .map(|(spec, stored)| {
                (spec, self.admits(&spec.namespace, &spec.labels).then_some(stored))
            })
    }

    /// The same for aliases.
    pub(super) fn aliases<'a>(
        &'a self,
        cell: &'a Cell,
        from: &'a str,
    ) -> impl Iterator<Item = (&'a AliasSpec, Option<&'a Alias>)> {
        (cell.aliases_from(from.max(&self.prefix)))
            .filter_map(|alias| Some((alias.spec.as_ref()?, alias)))
            .take_while(|(spec, _)| self.in_namespace(&spec.namespace))
            .filter(|(spec, _)| self.caller.sees(&spec.namespace))
            .map(|(spec, alias)| {
                (spec, self.admits(&spec.namespace, &spec.labels).then_some(alias))
            })
    }

    /// The latest runs that are included, from the full name `from` on.
    pub(super) fn jobs<'a>(
        &'a self,
        cell: &'a Cell,
        from: &'a str,
    ) -> impl Iterator<Item = &'a Job> {
        (cell.job_names_from(from.max(&self.prefix)))
            .take_while(|name| self.in_namespace(&name.namespace))
            .filter_map(|name| cell.job(JobId(name.job_id)))
            .filter(|job| self.includes(job))
    }
}

/// A job's place in a list.
pub(super) fn full_name(job: &Job) -> String {
    format!("{}/{}", job.namespace(), job.name())
}
