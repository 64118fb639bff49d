//! Shortens a search by the job's own rules, where they name few nodes.

use std::collections::BTreeSet;

use omega_cell::{Cell, Node, NodeId, Spec};
use omega_proto::v1::{Affinity, Operator, Requirement};

type Nodes<'a> = Box<dyn Iterator<Item = NodeId> + 'a>;

/// Takes from the nodes with room and from those that each hard rule allows, in turn. Every list
/// holds all the nodes that fit, so the search is complete when the shortest has ended.
pub(super) fn narrow<'a>(
    cell: &'a Cell,
    spec: &'a Spec,
    with_room: impl Iterator<Item = NodeId> + 'a,
    first: NodeId,
) -> impl Iterator<Item = NodeId> {
    let mut lists: Vec<Nodes> = Vec::new();
    for rule in spec.placement().selector.iter().filter(|it| it.operator() == Operator::In) {
        lists.push(Box::new(selected(cell, rule, first).map(Node::id)));
    }
    let others = spec.placement().near.iter().filter(|it| !it.soft && it.job != spec.name());
    lists.extend(others.map(|rule| near(cell, spec, rule)));
    lists.push(Box::new(with_room));
    (0..lists.len()).cycle().map_while(move |turn| lists[turn].next())
}

/// The nodes that have one of a rule's values, from some id on and then the rest.
pub(crate) fn selected<'a>(
    cell: &'a Cell,
    rule: &'a Requirement,
    first: NodeId,
) -> impl Iterator<Item = &'a Node> {
    let (before, after) = rule.values.split_at(first.0 as usize % rule.values.len().max(1));
    after.iter().chain(before).flat_map(move |value| labelled(cell, &rule.label, value, first))
}

/// The nodes on which a label has a value, from some id on and then the rest.
pub(crate) fn labelled<'a>(
    cell: &'a Cell,
    label: &str,
    value: &str,
    first: NodeId,
) -> impl Iterator<Item = &'a Node> + use<'a> {
    let rest = cell.nodes_labelled(label, value).take_while(move |node| node.id() < first);
    cell.nodes_labelled_from(label, value, first).chain(rest)
}

/// The nodes that are together with a task of the rule's job.
fn near<'a>(cell: &'a Cell, spec: &Spec, rule: &'a Affinity) -> Nodes<'a> {
    let attempts = cell.job_named(spec.namespace(), &rule.job).map(|it| cell.attempts_of(it.id()));
    let hosts = attempts.into_iter().flatten().filter(|it| it.is_live()).map(|it| it.node());
    if rule.label.is_empty() {
        return Box::new(hosts);
    }
    let mut seen = BTreeSet::new();
    let domains = hosts.filter_map(|id| cell.node(id)?.labels().get(&rule.label));
    let domains = domains.filter(move |&domain| seen.insert(domain));
    Box::new(domains.flat_map(|domain| cell.nodes_labelled(&rule.label, domain)).map(Node::id))
}
