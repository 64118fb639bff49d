//! ConfigMap and Secret.

use super::{metadata::heading, part::Part};
use crate::{Error, yaml::Draft};

pub(super) fn config(root: &Part) -> Result<Draft, Error> {
    values(root, "config", "binaryData", "data")
}

pub(super) fn secret(root: &Part) -> Result<Draft, Error> {
    // Any other type only says which keys there are.
    if let Some(kind) = root.get("type")?
        && kind.text()? == "kubernetes.io/service-account-token"
    {
        kind.ignore_for("there is no Kubernetes API, so it gets no token");
    }
    values(root, "secret", "data", "stringData")
}

fn values(root: &Part, kind: &str, encoded: &str, plain: &str) -> Result<Draft, Error> {
    let (mut draft, mut data) = (heading(root, kind, &[])?, root.section("data")?.draft());
    root.only("immutable", &["false"])?;
    for (key, value) in root.map(encoded)? {
        let mut wrapped = value.draft();
        wrapped.set("base64", value.node()?);
        data.set(key, wrapped);
    }
    for (key, value) in root.map(plain)? {
        data.set(key, value.node()?);
    }
    draft.set("data", data);
    Ok(draft)
}
