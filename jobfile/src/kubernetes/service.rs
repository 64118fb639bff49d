//! A Service, which becomes an alias.

use super::{metadata::heading, part::Part, selector::is_added_label};
use crate::{Error, yaml::Draft};

/// Whether each type is reached from outside the cell.
const TYPES: [(&str, bool); 4] =
    [("ClusterIP", false), ("ExternalName", false), ("NodePort", true), ("LoadBalancer", true)];

/// The ports that can be served.
pub(super) fn tcp_ports<'a>(spec: &Part<'a>) -> Result<Vec<Part<'a>>, Error> {
    let mut ports = Vec::new();
    for port in spec.list("ports")? {
        match port.only("protocol", &["TCP"])? {
            true => ports.push(port),
            false => port.ignore_for("only TCP is passed on"),
        }
    }
    Ok(ports)
}

/// The name or the number of the pods' port.
pub(super) fn target<'a>(port: &Part<'a>) -> Result<Part<'a>, Error> {
    let given = port.get("targetPort")?.filter(|it| it.text().is_ok_and(|text| text != "0"));
    given.map_or_else(|| port.need("port"), Ok)
}

pub(super) fn alias(root: &Part) -> Result<Option<Draft>, Error> {
    let (mut draft, spec) = (heading(root, "alias", &[])?, root.section("spec")?);
    let (mut selector, mut ports) =
        (spec.section("selector")?.draft(), spec.section("ports")?.draft());
    for (label, value) in spec.map("selector")? {
        selector.set(label, value.node()?);
        if is_added_label(label) {
            value.ignore_for("Kubernetes adds this label to pods, and no job has it");
        }
    }
    let is_exposed = spec.choice("type", &TYPES)?.unwrap_or(false);
    for port in tcp_ports(&spec)? {
        // These only describe it.
        port.get("name").and(port.get("appProtocol"))?;
        let (number, to) =
            (port.need("port")?.integer::<u32>()?.to_string(), target(&port)?.node()?);
        if is_exposed {
            let (mut keys, given) = (port.draft(), port.positive("nodePort")?);
            keys.set("to", to);
            keys.set(
                "expose",
                given.map_or_else(|| port.as_text("any"), |(it, part)| part.as_text(it)),
            );
            ports.set(&number, keys);
        } else {
            ports.set(&number, to);
        }
    }
    if selector.is_empty() || ports.is_empty() {
        root.ignore_for("only a service with a selector and a TCP port gets a name");
        return Ok(None);
    }
    draft.set("selector", selector);
    draft.set("ports", ports);
    draft.flag(
        "names_tasks",
        spec.get("clusterIP")?.is_some() && spec.only("clusterIP", &["None"])?,
    );
    note_the_rest(&spec)?;
    Ok(Some(draft))
}

fn note_the_rest(spec: &Part) -> Result<(), Error> {
    if let Some(kind) = spec.get("type")?
        && kind.text()?.eq_ignore_ascii_case("LoadBalancer")
    {
        kind.ignore_for("there is no load balancer, so it is exposed as a NodePort is");
    }
    if !spec.list("loadBalancerSourceRanges")?.is_empty() {
        spec.need("loadBalancerSourceRanges")?.endangers("whoever reaches a node can connect");
    }
    spec.only("sessionAffinity", &["None"])?;
    spec.only("publishNotReadyAddresses", &["false"])?;
    spec.only("internalTrafficPolicy", &["Cluster"])?;
    spec.only("externalTrafficPolicy", &["Cluster"]).map(drop)
}
