//! Omega's own file format: tells what a document declares, and reads it.

mod checks;
mod config;
mod imports;
mod job;
mod keys;
mod origin;
mod placement;
mod processes;
mod quota;
mod record;
mod schedule;
mod service;
mod task;

use std::cell::RefCell;

pub use keys::nearest;
use omega_proto::v1::document::Kind;
pub(crate) use origin::Origin;

use crate::{
    Error, Problem,
    source::File,
    yaml::{Field, Node, Value},
};

const KINDS: [&str; 4] = ["job", "quota", "config", "secret"];

/// Reads one document into its spec and the paths of the keys that it ignored.
pub(crate) fn read(file: &File, root: &Node) -> Result<(Kind, Vec<String>), Error> {
    let reader = Reader { file, ignored: RefCell::default() };
    let kind = reader.document(&Field::root(&file.name, root))?;
    Ok((kind, reader.ignored.into_inner()))
}

/// What the parts of one document share while they are read.
struct Reader<'a> {
    file: &'a File,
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
            (Some(("job", _)), Some((kind @ ("config" | "secret"), field)))
            | (Some((kind @ ("config" | "secret"), field)), Some(("job", _)))
                if entries.iter().all(|(key, _)| *key != "data") =>
            {
                Err(field.error(Problem::ImportAtTop(kind.to_string())))
            }
            (Some((first, _)), Some((_, second))) => {
                Err(second.error(Problem::SecondKind(first.to_string())))
            }
            (Some(("job", _)), None) => self.job(document).map(Kind::Job),
            (Some(("quota", _)), None) => self.quota(document).map(Kind::Quota),
            (Some(("config", _)), None) => self.config("config", document).map(Kind::Config),
            (Some(_), None) => self
                .config("secret", document)
                .map(Kind::Secret)
                .map_err(config::without_users_keys),
            (None, _) => Err(entries
                .iter()
                .find_map(|(key, field)| {
                    Some(field.error(Problem::MisspeltKey { nearest: keys::nearest(key, &KINDS)? }))
                })
                .unwrap_or_else(|| document.error(Problem::NoKind))),
        }
    }
}
