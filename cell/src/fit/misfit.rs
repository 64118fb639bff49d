//! The fit rule's reasons.

use std::{borrow::Cow, fmt};

use omega_proto::v1::Misfit as Rule;

/// A subject can quote a whole selector, and the store keeps one for each refused claim.
const MAX_SUBJECT_BYTES: usize = 512;

/// Why a task does not fit a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Misfit {
    /// The first rule that the node fails.
    pub rule: Rule,
    /// The resource, condition, taint, port, label or job that the rule is about.
    pub subject: Cow<'static, str>,
}

impl Misfit {
    pub(crate) fn new(rule: Rule, subject: impl Into<Cow<'static, str>>) -> Self {
        let mut subject = subject.into();
        if subject.len() > MAX_SUBJECT_BYTES {
            let kept = &subject[..subject.floor_char_boundary(MAX_SUBJECT_BYTES)];
            subject = format!("{kept}...").into();
        }
        Self { rule, subject }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rule, &*self.subject) {
            (Rule::Unspecified | Rule::Fits, _) => write!(f, "room for a task"),
            (Rule::NodeLost, _) => write!(f, "lost"),
            (Rule::Cordoned, _) => write!(f, "out of service"),
            (Rule::Reserved, _) => write!(f, "reserved for a job that has waited longer"),
            (Rule::Driver, "") => write!(f, "runs no containers"),
            (Rule::Driver, why) => write!(f, "cannot run containers: {why}"),
            (Rule::HostAccess, access) => write!(f, "was not started with --allow {access}"),
            (Rule::Selector, condition) => write!(f, "labels do not meet {condition}"),
            (Rule::Taint, taint) => write!(f, "taint {taint} is not tolerated"),
            (Rule::GpuModel, models) => write!(f, "GPU model is not {models}"),
            (Rule::TooSmall, resource) => write!(f, "too little {resource} even when empty"),
            (Rule::Full, "tasks") => write!(f, "at the cap on tasks"),
            (Rule::Full, resource) => write!(f, "too little free {resource}"),
            (Rule::Port, "") => write!(f, "no free port"),
            (Rule::Port, port) => write!(f, "port {port} is in use"),
            (Rule::MaxPerNode, cap) => write!(f, "at the job's max_per_node of {cap}"),
            (Rule::Near, job) => write!(f, "not near {job}"),
            (Rule::Avoid, job) => write!(f, "too close to {job}"),
            (Rule::Spread, label) => write!(f, "would break the spread over {label}"),
        }
    }
}

impl std::error::Error for Misfit {}
