//! Reads sources into checked documents that remember where they came from.

use std::{collections::HashMap, ops::Deref, slice};

use omega_cell::spec;
use omega_proto::v1::{self, ConfigKind, ConfigSpec, Document, JobSpec, document::Kind};

use crate::{
    Error, Location, Omission, Problem, Source,
    kubernetes::{self, Manifest},
    native::{self, Origin, Reading},
    outline,
    source::File,
    yaml::{self, Node},
};

/// What Kubernetes adds to a generated name: no vowels, so that no word comes up.
const NAME_LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const NAME_SUFFIX: usize = 5;
/// A generated name stays within one DNS label.
const NAME_BYTES: usize = 63;

/// Reads the sources in order, and checks each document and then all of them together.
pub fn read(sources: impl IntoIterator<Item = Source>) -> Result<Declarations, Error> {
    read_for("", sources)
}

/// The same for manifests that belong to `namespace` unless they say otherwise. Their documents still
/// leave it out, but for a quota's.
pub fn read_for(
    namespace: &str,
    sources: impl IntoIterator<Item = Source>,
) -> Result<Declarations, Error> {
    let mut files = Vec::new();
    for source in sources {
        for file in source.files()? {
            let roots = yaml::documents(&file)?;
            if roots.is_empty() {
                return Err(Error::NoDocuments { file: file.name.to_string() });
            }
            files.push((file, roots));
        }
    }
    let roots =
        || files.iter().flat_map(|(file, roots)| roots.iter().map(move |root| (file, root)));
    let manifests = roots().filter(|(_, root)| root.is_manifest());
    let mut translations =
        kubernetes::translate(spec::namespace_or_default(namespace), manifests)?.into_iter();

    let mut declarations = Declarations::default();
    for (file, root) in roots() {
        if !root.is_manifest() {
            declarations.all.push(Declaration::read(file, root.clone(), None)?);
            continue;
        }
        for translation in translations.next().unwrap_or_default() {
            if let Some(native) = translation.native {
                declarations.all.push(Declaration::read(file, native, Some(translation.manifest))?);
            }
            declarations.omissions.extend(translation.omissions);
        }
    }
    declarations.list_omissions();
    if !declarations.is_empty() {
        let documents = declarations.documents();
        spec::check_together(&documents).map_err(|error| declarations.explain(error))?;
    }
    Ok(declarations)
}

/// One job, alias, config, secret or quota that a file declares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// What to send to the store. It leaves out what the file leaves out.
    pub document: Document,
    /// For a job, its spec with the defaults of a new job filled in.
    pub completed: Option<JobSpec>,
    /// For a job whose name is made up at each reading, what the file gives as its start.
    pub name_prefix: Option<String>,
    /// Where the document starts.
    pub location: Location,
    /// The paths of the keys that have no effect. A job also has those of the other manifests that
    /// stand beside it, as `Kind/name` or `Kind/name:path`.
    pub ignored: Vec<String>,
    origin: Origin,
    /// What `origin` was translated from, if anything.
    manifest: Option<Manifest>,
}

impl Declaration {
    fn read(file: &File, root: Node, manifest: Option<Manifest>) -> Result<Self, Error> {
        let restate = |error| Manifest::restate(manifest.as_ref(), error);
        let Reading { mut document, ignored, generates_name } =
            native::read(file, &root).map_err(restate)?;
        let name_prefix = match &mut document.kind {
            Some(Kind::Job(job)) if generates_name => Some(generate_name(&mut job.name)),
            _ => None,
        };
        let origin = Origin::new(file, root);
        let completed = complete(&document)
            .map_err(|error| restate(origin.locate(&error.field).error(Problem::Refused(error))))?;
        let location = origin.root().location();
        Ok(Self { document, completed, name_prefix, location, ignored, origin, manifest })
    }

    /// The document in Omega's own format.
    pub fn to_yaml(&self) -> String {
        self.origin.yaml()
    }

    /// The same as a tree.
    pub fn to_outline(&self) -> Result<outline::Item, Error> {
        outline::item(&self.origin.root())
    }
}

/// Answers with the name as it was.
fn generate_name(name: &mut String) -> String {
    let prefix = name.clone();
    name.truncate(name.floor_char_boundary(NAME_BYTES - NAME_SUFFIX));
    let letter = |_| char::from(NAME_LETTERS[rand::random_range(..NAME_LETTERS.len())]);
    name.extend((0..NAME_SUFFIX).map(letter));
    prefix
}

/// Checks a document by the cell's rules.
fn complete(document: &Document) -> Result<Option<JobSpec>, v1::Error> {
    let (kind, checked) = match &document.kind {
        Some(Kind::Job(job)) => ("job", spec::complete(job.clone()).map(Some)),
        Some(Kind::Alias(alias)) => ("alias", spec::complete_alias(alias.clone()).map(|_| None)),
        Some(Kind::Quota(quota)) => ("quota", spec::check_quota(quota).map(|()| None)),
        Some(Kind::Config(config)) => {
            ("config", spec::complete_config(ConfigKind::Config, config.clone()).map(|_| None))
        }
        Some(Kind::Secret(secret)) => {
            let checked = spec::complete_config(ConfigKind::Secret, secret.clone());
            ("secret", checked.map(|_| None).map_err(|error| without_keys(error, secret)))
        }
        None => return Ok(None),
    };
    checked.map_err(|error| error.within(kind))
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
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    all: Vec<Declaration>,
    omissions: Vec<Omission>,
}

impl Declarations {
    /// The documents for an `ApplyRequest`.
    pub fn documents(&self) -> Vec<Document> {
        self.iter().map(|declaration| declaration.document.clone()).collect()
    }

    /// The same, with `namespace` in those that name none. One that names another is an error.
    pub fn documents_in(&self, namespace: &str) -> Result<Vec<Document>, Error> {
        let mut documents = self.documents();
        for (document, declaration) in documents.iter_mut().zip(self) {
            let (name, declared) = match &mut document.kind {
                _ if namespace.is_empty() => break,
                Some(Kind::Job(job)) => (&job.name, &mut job.namespace),
                Some(Kind::Alias(alias)) => (&alias.name, &mut alias.namespace),
                Some(Kind::Config(it) | Kind::Secret(it)) => (&it.name, &mut it.namespace),
                Some(Kind::Quota(_)) | None => continue,
            };
            if !declared.is_empty() && declared != namespace {
                let (name, declared, given) = (name.clone(), declared.clone(), namespace.into());
                let problem = Problem::OtherNamespace { name, declared, given };
                return Err(declaration.location.clone().error(problem));
            }
            *declared = namespace.into();
        }
        Ok(documents)
    }

    /// What the manifests say that has no effect here, in order.
    pub fn omissions(&self) -> &[Omission] {
        &self.omissions
    }

    /// Each goes to the last job of its file that starts before it, or else to the first.
    fn list_omissions(&mut self) {
        let mut jobs = HashMap::<_, Vec<_>>::new();
        for job in self.all.iter_mut().filter(|it| it.completed.is_some()) {
            jobs.entry(job.location.file.clone()).or_default().push(job);
        }
        for omission in &self.omissions {
            let Some(jobs) = jobs.get_mut(&omission.location.file) else { continue };
            let place = |location: &Location| (location.line, location.column);
            let before =
                jobs.partition_point(|job| place(&job.location) <= place(&omission.location));
            let (job, path) = (&mut jobs[before.saturating_sub(1)], &omission.location.key);
            job.ignored.push(
                match job.manifest.as_ref().is_some_and(|it| it.title == omission.object) {
                    true => path.clone(),
                    false if path.is_empty() => omission.object.clone(),
                    false => format!("{}:{path}", omission.object),
                },
            );
        }
    }

    /// Finds a field of that request, such as `documents[2].job.task.resources.cpu_millis`, in the
    /// files. For a field that a file leaves out, the line and column are those of its parent.
    pub fn locate(&self, field: &str) -> Option<Location> {
        let (index, field) = field.strip_prefix("documents[")?.split_once(']')?;
        let declaration = self.get(index.parse::<usize>().ok()?)?;
        Some(Manifest::relocate(declaration.manifest.as_ref(), declaration.origin.locate(field)))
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
        &self.all
    }
}

impl<'a> IntoIterator for &'a Declarations {
    type Item = &'a Declaration;
    type IntoIter = slice::Iter<'a, Declaration>;

    fn into_iter(self) -> Self::IntoIter {
        self.all.iter()
    }
}
