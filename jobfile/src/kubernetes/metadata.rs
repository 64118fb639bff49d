//! What every object has: a name, a namespace, labels and annotations.

use omega_cell::spec::ORIGIN;

use super::part::Part;
use crate::{Error, yaml::Draft};

/// It repeats the whole object, a secret's values included, and annotations are not secret.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) fn name(root: &Part) -> Result<String, Error> {
    root.section("metadata")?.need("name")?.text()
}

/// The start of a document of a `kind`. The labels and annotations of `templates` win over the object's.
pub(super) fn heading(root: &Part, kind: &str, templates: &[&Part]) -> Result<Draft, Error> {
    let (metadata, mut draft) = (root.section("metadata")?, root.draft());
    match metadata.copy("generateName")? {
        Some(prefix) if kind == "job" && metadata.get("name")?.is_none() => {
            draft.set(kind, prefix);
            draft.flag("generate_name", true);
        }
        _ => draft.set(kind, metadata.need("name")?.node()?),
    }
    draft.set_some("namespace", metadata.copy("namespace")?);
    for key in ["labels", "annotations"] {
        let mut all = metadata.section(key)?.draft();
        for owner in [root].iter().chain(templates) {
            for (name, value) in owner.section("metadata")?.map(key)? {
                if name == LAST_APPLIED { value.ignore() } else { all.set(name, value.node()?) }
            }
        }
        if key == "annotations" && kind == "job" {
            all.set_some(ORIGIN, root.copy("kind")?);
        }
        draft.set(key, all);
    }
    Ok(draft)
}
