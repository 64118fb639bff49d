//! The defaults and checks of a config or a secret. No message here quotes a value.

use omega_proto::v1::{ConfigKind, ConfigSpec, Error};
use prost::Message;

use super::{
    at_most, check_label, check_name, labels::check_labels, names::check_key, namespace_or_default,
    require,
};
use crate::limits::*;

/// Fills in the defaults of a config or a secret, and checks it. A secret's values may be sealed.
pub fn complete_config(kind: ConfigKind, mut spec: ConfigSpec) -> Result<ConfigSpec, Error> {
    spec.namespace = namespace_or_default(&spec.namespace).into();
    check_name("name", &spec.name)?;
    check_label("namespace", &spec.namespace)?;
    check_labels("labels", &spec.labels)?;
    spec.annotations.keys().try_for_each(|key| check_key("annotations", key))?;

    let data = std::mem::take(&mut spec.data);
    at_most("annotations", spec.encoded_len(), MAX_NOTES_BYTES, "bytes of labels and annotations")?;
    at_most("data", data.len(), MAX_CONFIG_KEYS, "keys")?;
    data.keys().try_for_each(|key| check_data_key("data", key))?;
    let seal = if kind == ConfigKind::Secret { MAX_SEAL_BYTES } else { 0 };
    let bytes = data.values().map(|value| value.len().saturating_sub(seal)).sum();
    at_most("data", bytes, MAX_CONFIG_BYTES, "bytes of values")?;
    Ok(ConfigSpec { data, ..spec })
}

/// A key can become the name of a file.
pub(super) fn check_data_key(field: &str, key: &str) -> Result<(), Error> {
    let allowed = |c: u8| c.is_ascii_alphanumeric() || b"-_.".contains(&c);
    require!(
        (1..=253).contains(&key.len()) && key.bytes().all(allowed) && key != "." && key != "..",
        field,
        "{key:?} is not a valid key: use 1 to 253 letters, digits, '-', '_' and '.', and not just '.' or '..'"
    );
    Ok(())
}
