//! Reads sources into checked documents that remember where they came from.

use std::{ops::Deref, slice};

use omega_cell::spec;
use omega_proto::v1::{self, ConfigKind, ConfigSpec, Document, JobSpec, document::Kind};

use crate::{
    Error, Location, Problem, Source,
    native::{self, Origin},
    source::File,
    yaml::{self, Node},
};

/// Reads the sources in order, and checks each document and then all of them together.
pub fn read(sources: impl IntoIterator<Item = Source>) -> Result<Declarations, Error> {
    let mut declarations = Declarations(Vec::new());
    for source in sources {
        for file in source.files()? {
            let roots = yaml::documents(&file)?;
            if roots.is_empty() {
                return Err(Error::NoDocuments { file: file.name.to_string() });
            }
            for root in roots {
                declarations.0.push(Declaration::read(&file, root)?);
            }
        }
    }
    if !declarations.is_empty() {
        let documents = declarations.documents();
        spec::check_together(&documents).map_err(|error| declarations.explain(error))?;
    }
    Ok(declarations)
}

/// One job, config, secret or quota that a file declares.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// What to send to the store. It leaves out what the file leaves out.
    pub document: Document,
    /// For a job, its spec with the defaults of a new job filled in.
    pub completed: Option<JobSpec>,
    /// Where the document starts.
    pub location: Location,
    /// The paths of the keys that have no effect.
    pub ignored: Vec<String>,
    origin: Origin,
}

impl Declaration {
    fn read(file: &File, root: Node) -> Result<Self, Error> {
        let (kind, ignored) = native::read(file, &root)?;
        let origin = Origin::new(file, root);
        let completed = match &kind {
            Kind::Job(job) => {
                spec::complete(job.clone()).map(Some).map_err(|error| error.within("job"))
            }
            Kind::Quota(quota) => {
                spec::check_quota(quota).map(|()| None).map_err(|error| error.within("quota"))
            }
            Kind::Config(config) => spec::complete_config(ConfigKind::Config, config.clone())
                .map(|_| None)
                .map_err(|error| error.within("config")),
            Kind::Secret(secret) => spec::complete_config(ConfigKind::Secret, secret.clone())
                .map(|_| None)
                .map_err(|error| without_keys(error, secret).within("secret")),
        };
        let completed = completed
            .map_err(|error| origin.locate(&error.field).error(Problem::Refused(error)))?;
        let document = Document { kind: Some(kind), if_revision: None };
        Ok(Self { document, completed, location: origin.locate(""), ignored, origin })
    }
}

/// A key that is not valid may be a piece of a value that lacks its quotes.
fn without_keys(error: v1::Error, secret: &ConfigSpec) -> v1::Error {
    let quoted = |key| error.message.strip_prefix(&format!("{key:?}"));
    match secret.data.keys().find_map(quoted).filter(|_| error.field == "data") {
        Some(rest) => v1::Error { message: format!("one of these{rest}"), ..error },
        None => error,
    }
}

/// Everything that some sources declare, in order. It derefs to a slice.
#[derive(Clone, Debug)]
pub struct Declarations(Vec<Declaration>);

impl Declarations {
    /// The documents for an `ApplyRequest`.
    pub fn documents(&self) -> Vec<Document> {
        self.iter().map(|declaration| declaration.document.clone()).collect()
    }

    /// Finds a field of that request, such as `documents[2].job.task.resources.cpu_millis`, in the
    /// files. For a field that a file leaves out, the line and column are those of its parent.
    pub fn locate(&self, field: &str) -> Option<Location> {
        let (index, field) = field.strip_prefix("documents[")?.split_once(']')?;
        Some(self.get(index.parse::<usize>().ok()?)?.origin.locate(field))
    }

    /// Restates the store's refusal of that request in the terms of the files.
    pub fn explain(&self, error: v1::Error) -> Error {
        match self.locate(&error.field) {
            Some(location) => location.error(Problem::Refused(error)),
            None => Error::Refused(error),
        }
    }
}

impl Deref for Declarations {
    type Target = [Declaration];

    fn deref(&self) -> &[Declaration] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Declarations {
    type Item = &'a Declaration;
    type IntoIter = slice::Iter<'a, Declaration>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
