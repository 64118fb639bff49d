//! How each object of the API looks, in a table and in JSON. Scripts rely on the JSON keys.

pub(crate) mod alias;
pub(crate) mod applied;
pub(crate) mod bench;
pub(crate) mod config;
pub(crate) mod conflicts;
mod endpoint;
mod event;
pub(crate) mod explanation;
pub(crate) mod job;
pub(crate) mod layout;
pub(crate) mod log;
pub(crate) mod member;
pub(crate) mod node;
pub(crate) mod quota;
pub(crate) mod resources;
mod scheduler;
pub(crate) mod spec;
pub(crate) mod task;
mod token;
mod usage;
mod version;

/// How messages name an object: `job/web`, or beyond the default namespace `job/web in research`.
pub(crate) fn title(kind: &str, namespace: &str, name: &str) -> String {
    match namespace {
        "" | "default" => format!("{kind}/{name}"),
        _ => format!("{kind}/{name} in {namespace}"),
    }
}

/// The API's 0 and empty text mean "none", which JSON spells as `null`.
fn given<T: Default + PartialEq>(value: &T) -> Option<&T> {
    (*value != T::default()).then_some(value)
}

/// A value as a table's cell, which is empty for the API's "none".
fn cell<T: Default + PartialEq + ToString>(value: &T) -> String {
    given(value).map(T::to_string).unwrap_or_default()
}
