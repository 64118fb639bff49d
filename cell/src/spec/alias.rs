//! The defaults and checks of an alias.

use std::collections::BTreeSet;

use omega_proto::v1::{AliasSpec, Error, alias_port::Target};
use prost::Message;

use super::{
    at_most, check_label,
    fields::{check_port, each},
    labels::check_labels,
    names::check_key,
    namespace_or_default, require,
};
use crate::limits::MAX_SPEC_BYTES;

/// Fills in an alias's defaults and checks it. An error names the field at fault.
pub fn complete_alias(mut spec: AliasSpec) -> Result<AliasSpec, Error> {
    at_most("annotations", spec.encoded_len(), MAX_SPEC_BYTES, "bytes of spec")?;
    spec.namespace = namespace_or_default(&spec.namespace).into();
    check_label("name", &spec.name)?;
    check_label("namespace", &spec.namespace)?;
    check_labels("labels", &spec.labels)?;
    spec.annotations.keys().try_for_each(|key| check_key("annotations", key))?;
    require!(!spec.selector.is_empty(), "selector", "give the labels of the jobs that it leads to");
    check_labels("selector", &spec.selector)?;
    require!(!spec.ports.is_empty(), "ports", "give at least one port");
    let (mut numbers, mut exposed) = (BTreeSet::new(), BTreeSet::new());
    each("ports", &mut spec.ports, |port| {
        check_port("port", port.port)?;
        require!(numbers.insert(port.port), "port", "the port {} is listed twice", port.port);
        match port.target.get_or_insert(Target::TargetNumber(port.port)) {
            Target::TargetName(name) => check_label("target_name", name)?,
            Target::TargetNumber(number) => check_port("target_number", *number)?,
        }
        let Some(number) = port.expose.filter(|&number| number > 0) else { return Ok(()) };
        require!(exposed.insert(number), "expose", "the port {number} is exposed twice");
        check_port("expose", number)
    })?;
    Ok(spec)
}
