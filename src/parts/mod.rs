//! Sets up the long-running parts of a cell, for `omega up` and for the commands that run one each.

pub(crate) mod member;
pub(crate) mod metrics;
pub(crate) mod node;
pub(crate) mod scheduler;
