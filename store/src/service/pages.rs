//! Cuts lists into pages, and picks the jobs that a filter means.

use omega_cell::{
    Cell, Job, JobId,
    spec::{meets, namespace_or_default},
};
use omega_proto::v1::{Error, JobFilter};
use prost::Message;

use crate::{
    access::Caller,
    limits::{MAX_PAGE_ITEMS, MAX_PAGE_SCAN, PAGE_BYTES},
};

/// Takes one page. Each candidate comes with its place, and is `None` if it was filtered out.
/// Answers with the place of the first candidate that is left.
pub(super) fn page<P, M: Message>(
    size: u32,
    candidates: impl Iterator<Item = (P, Option<M>)>,
) -> (Vec<M>, Option<P>) {
    let size = if size == 0 { MAX_PAGE_ITEMS } else { MAX_PAGE_ITEMS.min(size as usize) };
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

/// The jobs that a caller asks for and may see.
pub(super) struct Selection {
    caller: Caller,
    filter: JobFilter,
    /// What the full names of the jobs start with.
    prefix: String,
}

impl Selection {
    pub(super) fn new(caller: &Caller, filter: Option<JobFilter>) -> Result<Self, Error> {
        let filter = filter.unwrap_or_default();
        let mut prefix = String::new();
        if !filter.all_namespaces {
            caller.check_namespace(&filter.namespace)?;
            prefix = format!("{}/", namespace_or_default(&filter.namespace));
        }
        Ok(Self { caller: caller.clone(), filter, prefix })
    }

    fn in_namespace(&self, namespace: &str) -> bool {
        self.filter.all_namespaces || namespace == namespace_or_default(&self.filter.namespace)
    }

    pub(super) fn includes(&self, job: &Job) -> bool {
        self.in_namespace(job.namespace())
            && self.caller.sees(job.namespace())
            && !job.status().deleted
            && self
                .filter
                .selector
                .iter()
                .all(|requirement| meets(&job.spec().declared().labels, requirement))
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
