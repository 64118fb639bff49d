//! One Kubernetes object: its kind, and which of its fields have been used.

use std::sync::Arc;

use super::{
    Manifest, Omission,
    part::{Marks, Part},
    workload::Workload,
};
use crate::{
    Error,
    error::Problem,
    yaml::{Field, Node},
};

/// The groups of Kubernetes' own API that have the kinds below. Other projects reuse the same words.
const GROUPS: [&str; 7] =
    ["", "apps", "batch", "extensions", "policy", "scheduling.k8s.io", "networking.k8s.io"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Workload(Workload),
    Service,
    ConfigMap,
    Secret,
    PriorityClass,
    ResourceQuota,
    PodDisruptionBudget,
    Namespace,
    Storage,
    NetworkPolicy,
    Other,
}

const KINDS: [(&str, Kind); 17] = [
    ("Deployment", Kind::Workload(Workload::Deployment)),
    ("ReplicaSet", Kind::Workload(Workload::ReplicaSet)),
    ("ReplicationController", Kind::Workload(Workload::ReplicaSet)),
    ("StatefulSet", Kind::Workload(Workload::StatefulSet)),
    ("DaemonSet", Kind::Workload(Workload::DaemonSet)),
    ("Job", Kind::Workload(Workload::Job)),
    ("CronJob", Kind::Workload(Workload::CronJob)),
    ("Pod", Kind::Workload(Workload::Pod)),
    ("Service", Kind::Service),
    ("ConfigMap", Kind::ConfigMap),
    ("Secret", Kind::Secret),
    ("PriorityClass", Kind::PriorityClass),
    ("ResourceQuota", Kind::ResourceQuota),
    ("PodDisruptionBudget", Kind::PodDisruptionBudget),
    ("Namespace", Kind::Namespace),
    ("PersistentVolume", Kind::Storage),
    ("PersistentVolumeClaim", Kind::Storage),
];

impl Kind {
    fn named(api_version: &str, name: &str) -> Result<Self, Problem> {
        if name.ends_with("NetworkPolicy") {
            return Ok(Self::NetworkPolicy);
        }
        if !GROUPS.contains(&api_version.rsplit_once('/').unwrap_or_default().0) {
            return Ok(Self::Other);
        }
        let resembles =
            |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) <= 1;
        match KINDS.into_iter().find(|(known, _)| resembles(known)) {
            Some((known, kind)) if known == name => Ok(kind),
            Some((nearest, _)) => Err(Problem::MisspeltKind { nearest }),
            None => Ok(Self::Other),
        }
    }
}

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
        let written = part.get("kind")?.map_or(field.location(), |it| it.field.location());
        let kind = Kind::named(&version, &kind).map_err(|problem| written.error(problem))?;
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
