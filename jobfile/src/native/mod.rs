//! Omega's own file format: tells what a document declares, and reads it.

mod alias;
mod checks;
mod config;
mod container;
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

use std::cell::{Cell, RefCell};

pub use keys::nearest;
use omega_proto::v1::{Document, document::Kind};
pub(crate) use origin::Origin;

use crate::{
    Error, Problem,
    source::File,
    yaml::{Field, Node, Value},
};

const KINDS: [&str; 5] = ["job", "alias", "quota", "config", "secret"];

/// What one document says.
pub(crate) struct Reading {
    pub(crate) document: Document,
    /// The paths of the keys that have no effect.
    pub(crate) ignored: Vec<String>,
    /// Whether the job's name is only the start of one.
    pub(crate) generates_name: bool,
}

pub(crate) fn read(file: &File, root: &Node) -> Result<Reading, Error> {
    let reader = Reader { file, ignored: RefCell::default(), is_contained: Cell::new(false) };
    let root = Field::root(&file.name, root);
    let kind = Some(reader.document(&root)?);
    let entries = root.entries()?;
    let flag = |key| entries.iter().find(|it| it.0 == key).map(|it| it.1.boolean()).transpose();
    Ok(Reading {
        document: Document { kind, held: flag("hold")?, if_revision: None },
        generates_name: flag("generate_name")?.unwrap_or(false),
        ignored: reader.ignored.into_inner(),
    })
}

/// What the parts of one document share while they are read.
struct Reader<'a> {
    file: &'a File,
    ignored: RefCell<Vec<String>>,
    /// Whether the job runs in containers, where this machine's paths mean nothing.
    is_contained: Cell<bool>,
}

impl Reader<'_> {
    fn document(&self, document: &Field) -> Result<Kind, Error> {
        if !matches!(document.value(), Value::Map(_)) {
            return Err(document.not("a document with keys such as `job: NAME`"));
        }
        let entries = document.entries()?;
        let has = |wanted| entries.iter().any(|(key, _)| *key == wanted);
        if has("kind") && has("metadata") {
            return Err(document.error(Problem::MissingKey("apiVersion")));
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
            (Some(("alias", _)), None) => self.alias(document).map(Kind::Alias),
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
