//! Configs and secrets. Only the store has their values; a spec just pins their versions.

use std::{collections::BTreeSet, ops::Bound, sync::Arc};

use imbl::OrdMap;
use omega_proto::{
    internal::StoredConfig,
    v1::{self, ConfigKind},
};
use prost::Message;

use crate::{Cell, Job, JobId, Revision, Spec, state::full_name};

/// Names a config or a secret, by its kind and full name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ConfigKey(ConfigKind, Arc<str>);

impl ConfigKey {
    pub(crate) fn new(kind: ConfigKind, namespace: &str, name: &str) -> Self {
        Self(kind.max(ConfigKind::Config), full_name(namespace, name).into())
    }

    fn of(config: &StoredConfig) -> Self {
        let names = config.spec.as_ref().map_or(("", ""), |it| (&it.namespace, &it.name));
        Self::new(config.kind(), names.0, names.1)
    }

    fn namespace(&self) -> &str {
        self.1.split('/').next().unwrap_or_default()
    }
}

/// What people call a kind.
pub(crate) fn noun(kind: ConfigKind) -> &'static str {
    if kind == ConfigKind::Secret { "secret" } else { "config" }
}

/// The version at which an import is pinned, unless it is optional and its object was missing.
pub(crate) fn pin_of(pins: &[v1::ConfigVersion], import: &v1::Import) -> Option<Revision> {
    pins.iter().find(|pin| pin.kind == import.kind && pin.name == import.name).map(|it| it.version)
}

/// Every version that is kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Configs {
    pub(crate) versions: OrdMap<(ConfigKey, Revision), Arc<StoredConfig>>,
    namespace_bytes: OrdMap<String, usize>,
    pub(crate) bytes: usize,
}

impl Configs {
    pub(crate) fn put(&mut self, config: StoredConfig) {
        let (key, bytes) = (ConfigKey::of(&config), config.encoded_len());
        self.remove(&key, config.version);
        self.bytes += bytes;
        *self.namespace_bytes.entry(key.namespace().into()).or_default() += bytes;
        self.versions.insert((key, config.version), Arc::new(config));
    }

    pub(crate) fn remove(&mut self, key: &ConfigKey, version: Revision) {
        let Some(old) = self.versions.remove(&(key.clone(), version)) else { return };
        self.bytes -= old.encoded_len();
        match self.bytes_of(key.namespace()) - old.encoded_len() {
            0 => self.namespace_bytes.remove(key.namespace()),
            left => self.namespace_bytes.insert(key.namespace().into(), left),
        };
    }

    pub(crate) fn bytes_of(&self, namespace: &str) -> usize {
        self.namespace_bytes.get(namespace).copied().unwrap_or(0)
    }

    pub(crate) fn get(&self, key: &ConfigKey, version: Revision) -> Option<&StoredConfig> {
        self.versions.get(&(key.clone(), version)).map(|config| &**config)
    }

    pub(crate) fn current(&self, key: &ConfigKey) -> Option<&StoredConfig> {
        let ((found, _), config) = self.versions.get_prev(&(key.clone(), Revision::MAX))?;
        (found == key).then_some(&**config)
    }
}

/// A mirror has no configs. A secret's values are sealed.
#[doc(hidden)]
impl Cell {
    /// The present version of a config or a secret.
    pub fn config(&self, kind: ConfigKind, namespace: &str, name: &str) -> Option<&StoredConfig> {
        self.configs.current(&ConfigKey::new(kind, namespace, name))
    }

    /// The version that a spec of a namespace pins.
    pub(crate) fn pinned(&self, namespace: &str, pin: &v1::ConfigVersion) -> Option<&StoredConfig> {
        self.configs.get(&ConfigKey::new(pin.kind(), namespace, &pin.name), pin.version)
    }

    /// The present versions of one kind from `namespace/name` on, in that order.
    pub fn configs_from(
        &self,
        kind: ConfigKind,
        from: &str,
    ) -> impl Iterator<Item = &StoredConfig> + use<'_> {
        let kind = kind.max(ConfigKind::Config);
        let first = (ConfigKey(kind, from.into()), 0);
        let all = self.configs.versions.range((Bound::Included(first), Bound::Unbounded));
        all.take_while(move |((key, _), _)| key.0 == kind)
            .map(|(_, config)| &**config)
            .filter(|config| config.current)
    }

    /// The values that a spec's tasks import, and no others, for each object that it pins.
    pub fn imported_values(&self, spec: &Spec) -> Vec<v1::ImportedValues> {
        let values = |pin: &v1::ConfigVersion| {
            let mut values =
                v1::ImportedValues { kind: pin.kind, name: pin.name.clone(), ..Default::default() };
            let imports = || spec.imports().filter(|it| it.kind == pin.kind && it.name == pin.name);
            match self.pinned(spec.namespace(), pin).and_then(|config| config.spec.as_ref()) {
                Some(config) => values.data.extend(
                    (config.data.iter())
                        .filter(|(key, _)| imports().any(|it| it.key.is_empty() || it.key == **key))
                        .map(|(key, value)| (key.clone(), value.clone())),
                ),
                None => values.unavailable = "it has been deleted".into(),
            }
            values
        };
        spec.pins().iter().map(values).collect()
    }

    /// The jobs that have not ended and that run with an object, would start with it, or would
    /// roll back to it, by id.
    pub fn config_users(&self, kind: ConfigKind, namespace: &str, name: &str) -> Vec<&Job> {
        let needs = |job: &Job, spec: &Spec| {
            [job.spec.task_version(), job.status.rolled_out_version].contains(&spec.task_version())
                || self.count(job.id(), |it| it.task_version == spec.task_version()) > 0
        };
        let users: BTreeSet<_> = (self.importers(&ConfigKey::new(kind, namespace, name)))
            .filter(|&(pin, job, spec)| pin > 0 && needs(job, spec))
            .map(|(_, job, _)| job.id())
            .collect();
        users.into_iter().filter_map(|id| self.job(id)).collect()
    }

    /// The kept specs of active jobs that import an object, and the version that each pins, or 0.
    pub(crate) fn importers(
        &self,
        key: &ConfigKey,
    ) -> impl Iterator<Item = (Revision, &Job, &Spec)> + use<'_> {
        let last = (key.clone(), Revision::MAX, JobId(u64::MAX), u32::MAX);
        let entries = self.index.importers.range((key.clone(), 0, JobId(0), 0)..=last);
        entries.filter_map(|&(_, pin, job, version)| {
            Some((pin, self.job(job).filter(|job| job.is_active())?, self.spec(job, version)?))
        })
    }

    /// Whether any kept spec pins a version.
    pub(crate) fn is_pinned(&self, key: &ConfigKey, version: Revision) -> bool {
        let next = self.index.importers.get_next(&(key.clone(), version, JobId(0), 0));
        next.is_some_and(|entry| entry.0 == *key && entry.1 == version)
    }
}
