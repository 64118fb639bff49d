//! Omega's own file format: tells what a document declares, and reads it.

mod job;
mod keys;
mod origin;
mod placement;
mod quota;
mod record;
mod schedule;
mod task;

use std::cell::RefCell;

pub use keys::nearest;
use omega_proto::v1::document::Kind;
pub(crate) use origin::Origin;

use crate::{
    Error, Problem,
    folder::Folder,
    source::File,
    yaml::{Field, Node, Value},
};

const KINDS: [&str; 4] = ["job", "quota", "config", "secret"];

/// Reads one document into its spec and the paths of the keys that it ignored.
pub(crate) fn read(file: &File, root: &Node) -> Result<(Kind, Vec<String>), Error> {
    let reader = Reader { folder: &file.folder, ignored: RefCell::default() };
    let kind = reader.document(&Field::root(&file.name, root))?;
    Ok((kind, reader.ignored.into_inner()))
}

/// What the parts of one document share while they are read.
struct Reader<'a> {
    folder: &'a Folder,
    ignored: RefCell<Vec<String>>,
}

impl Reader<'_> {
    fn document(&self, document: &Field) -> Result<Kind, Error> {
        if !matches!(document.value(), Value::Map(_)) {
            return Err(document.not("a document with keys such as `job: NAME`"));
        }
        let entries = document.entries()?;
        if let Some((_, field)) = entries.iter().find(|(key, _)| *key == "apiVersion") {
            let advice = "declare the work with `job: NAME`";
            return Err(field.error(Problem::Unsupported { what: "Kubernetes manifests", advice }));
        }
        let mut kinds = entries.iter().filter(|(key, _)| KINDS.contains(key));
        match (kinds.next(), kinds.next()) {
            (Some((first, _)), Some((_, second))) => {
                Err(second.error(Problem::SecondKind(first.to_string())))
            }
            (Some(("job", _)), None) => self.job(document).map(Kind::Job),
            (Some(("quota", _)), None) => self.quota(document).map(Kind::Quota),
            (Some((_, field)), None) => {
                let advice = "pass values in a job's `env`, or in a file that its tasks can read";
                Err(field.error(Problem::Unsupported { what: "configs and secrets", advice }))
            }
            (None, _) => Err(entries
                .iter()
                .find_map(|(key, field)| {
                    Some(field.error(Problem::MisspeltKey { nearest: keys::nearest(key, &KINDS)? }))
                })
                .unwrap_or_else(|| document.error(Problem::NoKind))),
        }
    }
}
