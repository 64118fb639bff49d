//! One Kubernetes object: its kind, and which of its fields have been used.

use std::sync::Arc;

use super::{
    Manifest, Omission,
    kind::Kind,
    part::{Marks, Part},
};
use crate::{
    Error,
    yaml::{Field, Node},
};

pub(super) struct Object {
    pub kind: Kind,
    pub manifest: Manifest,
    marks: Marks,
}

impl Object {
    /// The object itself, or the items of a list.
    pub(super) fn all_in(file: &Arc<str>, root: &Node) -> Result<Vec<Self>, Error> {
        Self::gather(file, &Field::root(file, root), None)
    }

    /// The items of a list of one kind need not repeat its version and that `implied` kind.
    fn gather(
        file: &Arc<str>,
        field: &Field,
        implied: Option<(&str, &str)>,
    ) -> Result<Vec<Self>, Error> {
        let (root, marks) =
            (Node { position: field.position(), value: field.value().clone() }, Marks::default());
        let part = Part::new(Field::root(file, &root), &marks);
        let word = |key, implied: Option<&str>| match (part.get(key)?, implied) {
            (None, Some(word)) => Ok(word.to_owned()),
            _ => part.need(key)?.text(),
        };
        let (version, kind) =
            (word("apiVersion", implied.map(|it| it.0))?, word("kind", implied.map(|it| it.1))?);
        if let Some(of) = kind.strip_suffix("List")
            && (of.is_empty() || part.get("items")?.is_some())
        {
            let implied = (!of.is_empty()).then_some((version.as_str(), of));
            let items =
                part.list("items")?.into_iter().map(|it| Self::gather(file, &it.field, implied));
            return Ok(items.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect());
        }
        let metadata = part.section("metadata")?;
        let name =
            metadata.text_of("name")?.or(metadata.text_of("generateName")?).unwrap_or_default();
        let title = format!("{kind}/{name}");
        let kind = match Kind::named(&version, &kind) {
            Ok(kind) => kind,
            Err((key, problem)) => {
                let written = part.get(key)?.map_or(field.location(), |it| it.field.location());
                return Err(written.error(problem));
            }
        };
        Ok(vec![Self { kind, manifest: Manifest { title, file: file.clone(), root }, marks }])
    }

    pub(super) fn root(&self) -> Part<'_> {
        Part::new(Field::root(&self.manifest.file, &self.manifest.root), &self.marks)
    }

    pub(super) fn omissions(&self) -> Vec<Omission> {
        let mut omissions = Vec::new();
        self.root().gather_omissions(&self.manifest.title, &mut omissions);
        omissions
    }
}
