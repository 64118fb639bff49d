//! Translates Kubernetes manifests into Omega's own documents, which are then read like any other.
//!
//! A field counts as used only if the translation has asked for it. So what it has never heard of is
//! reported too, and nothing is dropped silently.

mod catalog;
mod config;
mod container;
mod env;
mod kind;
mod metadata;
mod object;
mod part;
mod placement;
mod pod;
mod ports;
mod probe;
mod quota;
mod resources;
mod security;
mod selector;
mod service;
mod volumes;
mod workload;

use std::{fmt, sync::Arc};

use self::{catalog::Catalog, kind::Kind, object::Object};
use crate::{
    Error, Location,
    source::File,
    yaml::{Draft, Field, Node},
};

/// A field or a whole object that has no effect here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Omission {
    /// The object, as in `Deployment/web`.
    pub object: String,
    /// The field. The key is empty for a whole object.
    pub location: Location,
    /// What happens instead, where that is not plain.
    pub consequence: Option<&'static str>,
    /// Whether going on without it endangers data or safety.
    pub is_hazard: bool,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { file, line, column, key } = &self.location;
        let field = if key.is_empty() { String::new() } else { format!("{key} of ") };
        write!(f, "{file}:{line}:{column}: {field}{} has no effect", self.object)?;
        self.consequence.map_or(Ok(()), |consequence| write!(f, ": {consequence}"))
    }
}

/// What became of one object.
pub(crate) struct Translation {
    pub(crate) native: Option<Node>,
    pub(crate) manifest: Manifest,
    pub(crate) omissions: Vec<Omission>,
}

/// An object as its file has it.
#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub(crate) title: String,
    file: Arc<str>,
    root: Node,
}

impl Manifest {
    /// Names the field that a place in the translation was made from.
    pub(crate) fn relocate(manifest: Option<&Self>, mut location: Location) -> Location {
        let Some(Self { title, file, root }) = manifest else { return location };
        let place = |location: Location| (location.line, location.column);
        let (mut fields, mut found) = (Field::root(file, root).children(), String::new());
        while let Some(field) = fields.pop() {
            if place(field.location()) == (location.line, location.column) {
                found = field.path().into();
            }
            // A slip in the quoting can make a key out of a piece of a secret.
            let is_secret = title.starts_with("Secret/") && field.path() != "metadata";
            fields.extend(field.children().into_iter().filter(|_| !is_secret));
        }
        location.key = found;
        location
    }

    pub(crate) fn restate(manifest: Option<&Self>, error: Error) -> Error {
        match error {
            Error::Invalid { location, problem } => {
                Error::Invalid { location: Self::relocate(manifest, location), problem }
            }
            other => other,
        }
    }
}

/// Translates documents together, since some objects speak of others. A `List` gives several.
pub(crate) fn translate<'a>(
    namespace: &str,
    documents: impl Iterator<Item = (&'a File, &'a Node)>,
) -> Result<Vec<Vec<Translation>>, Error> {
    let documents: Vec<_> =
        documents.map(|(file, root)| Object::all_in(&file.name, root)).collect::<Result<_, _>>()?;
    let catalog = Catalog::new(namespace, documents.iter().flatten())?;
    let natives = documents.iter().flatten().map(|object| {
        native(object, &catalog).map_err(|error| match object.kind {
            Kind::Secret => Manifest::restate(Some(&object.manifest), error),
            _ => error,
        })
    });
    let mut natives = natives.collect::<Result<Vec<_>, _>>()?.into_iter();
    catalog.report_unused();
    let mut finish = |object: &Object| Translation {
        native: natives.next().flatten().map(Into::into),
        manifest: object.manifest.clone(),
        omissions: object.omissions(),
    };
    Ok(documents.iter().map(|objects| objects.iter().map(&mut finish).collect()).collect())
}

fn native(object: &Object, catalog: &Catalog) -> Result<Option<Draft>, Error> {
    let root = object.root();
    match object.kind {
        Kind::Workload(kind) => return workload::job(&root, kind, catalog).map(Some),
        Kind::Service => return service::alias(&root),
        Kind::ConfigMap => return config::config(&root).map(Some),
        Kind::Secret => return config::secret(&root).map(Some),
        Kind::ResourceQuota => return Ok(catalog.quota(&root)),
        // A namespace is there as soon as anything names it.
        Kind::Namespace => _ = metadata::name(&root)?,
        // The catalog has these.
        Kind::PriorityClass | Kind::PodDisruptionBudget => {}
        Kind::Storage => root.endangers("there is no lasting storage but the node's own files"),
        Kind::NetworkPolicy => root.endangers("every task can reach every other"),
        Kind::Other => root.ignore(),
    }
    Ok(None)
}
