//! Binds a spec's imports to versions of configs and secrets.

use omega_proto::{
    internal::StoredConfig,
    v1::{ConfigVersion, Error, Import, JobSpec, Reason},
};
use prost::bytes::Bytes;

use super::Edit;
use crate::{
    Revision, Spec,
    configs::{ConfigKey, noun, pin_of},
    limits::MAX_IMPORTED_BYTES,
    spec::{at_most, imports_of},
};

impl Edit<'_> {
    /// Pins each import at its object's present version, unless `keep` answers with the pin to keep,
    /// which for an optional import may be none.
    pub(super) fn pin(
        &self,
        spec: &JobSpec,
        keep: impl Fn(&Import) -> Option<Option<Revision>>,
    ) -> Result<Vec<ConfigVersion>, Error> {
        let (mut pins, mut bytes) = (Vec::new(), std::collections::BTreeMap::new());
        for (place, import) in imports_of(spec) {
            let key = ConfigKey::new(import.kind(), &spec.namespace, &import.name);
            let config = match keep(import) {
                Some(pin) => pin.and_then(|version| self.cell.configs.get(&key, version)),
                None => self.cell.configs.current(&key),
            };
            check_present(import, config, &spec.namespace)
                .map_err(|error| error.within(format!("task.{place}")))?;
            let Some(config) = config else { continue };
            let size = |(name, value): (_, &Bytes)| ((key.clone(), name), value.len());
            bytes.extend(taken(import, config).map(size));
            if pin_of(&pins, import).is_none() {
                let (kind, name) = (import.kind, import.name.clone());
                pins.push(ConfigVersion { kind, name, version: config.version });
            }
        }
        at_most("task.imports", bytes.values().sum(), MAX_IMPORTED_BYTES, "bytes of values")?;
        Ok(pins)
    }

    /// Whether one of a version's imports would give the same values with other pins.
    pub(super) fn imports_same(
        &self,
        kept: &Spec,
        import: &Import,
        pins: &[ConfigVersion],
    ) -> bool {
        self.imports_same_at(kept, import, pin_of(pins, import))
    }

    pub(super) fn imports_same_at(
        &self,
        kept: &Spec,
        import: &Import,
        pin: Option<Revision>,
    ) -> bool {
        let key = ConfigKey::new(import.kind(), kept.namespace(), &import.name);
        let was = pin_of(kept.pins(), import);
        let config = |pin: Option<Revision>| self.cell.configs.get(&key, pin?);
        let values = |pin| config(pin).into_iter().flat_map(|config| taken(import, config));
        let deleted = was.is_some() && config(was).is_none();
        !deleted && (was == pin || values(was).eq(values(pin)))
    }

    /// Drops the old versions that only a spec that has gone pinned.
    pub(super) fn unpin(&mut self, spec: &Spec) {
        for pin in spec.pins() {
            self.drop_if_unused(
                &ConfigKey::new(pin.kind(), spec.namespace(), &pin.name),
                pin.version,
            );
        }
    }

    pub(super) fn drop_if_unused(&mut self, key: &ConfigKey, version: Revision) {
        let is_old = self.cell.configs.get(key, version).is_some_and(|config| !config.current);
        if is_old && !self.cell.is_pinned(key, version) {
            self.cell.configs.remove(key, version);
        }
    }
}

/// The values that an import takes from a version.
fn taken<'a>(
    import: &'a Import,
    config: &'a StoredConfig,
) -> impl Iterator<Item = (&'a String, &'a Bytes)> {
    let data = config.spec.iter().flat_map(|spec| &spec.data);
    data.filter(|(key, _)| import.key.is_empty() || **key == import.key)
}

fn check_present(
    import: &Import,
    config: Option<&StoredConfig>,
    namespace: &str,
) -> Result<(), Error> {
    let (noun, name) = (noun(import.kind()), &import.name);
    let (field, what) = match config {
        _ if import.optional => return Ok(()),
        None => ("name", format!("there is no {noun} {name} in namespace {namespace}; create it")),
        Some(config) if !import.key.is_empty() && taken(import, config).next().is_none() => {
            ("key", format!("the {noun} {name} has no key {}; add it", import.key))
        }
        Some(_) => return Ok(()),
    };
    Err(Error::new(Reason::NotFound, format!("{what}, or make the import optional")).within(field))
}
