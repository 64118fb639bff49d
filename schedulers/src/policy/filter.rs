//! Ready-made filters for [`Policy::filter`](crate::Policy::filter).
//!
//! A job's own hard rules need none: the fit rule holds them.

use omega_cell::{Node, Spec, spec::meets};
use omega_proto::v1::Requirement;

/// Nodes whose labels meet all of some conditions.
pub fn matching(conditions: &[Requirement]) -> impl Fn(&Node) -> bool {
    |node| conditions.iter().all(|condition| meets(node.labels(), condition))
}

/// Nodes that run nothing.
pub fn idle() -> impl Fn(&Node) -> bool {
    |node| node.used().tasks() == 0
}

/// Nodes that would still have an amount of a resource free beside one more task of a job.
pub fn leaving_free(spec: &Spec, resource: &str, amount: u64) -> impl Fn(&Node) -> bool {
    move |node| node.free(resource) >= spec.needs().get(resource).saturating_add(amount)
}
