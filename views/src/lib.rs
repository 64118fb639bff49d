//! How each object of the API looks, in a table and in JSON. Scripts rely on the JSON keys,
//! which the command line and the HTTP API share. The crate is not for other programs.
#![allow(missing_docs)]

pub mod alias;
pub mod applied;
pub mod config;
pub mod conflicts;
mod difference;
mod endpoint;
mod event;
pub mod explanation;
pub mod form;
pub mod job;
pub mod log;
pub mod member;
pub mod node;
pub mod quota;
pub mod resources;
mod scheduler;
pub mod spec;
pub mod status;
pub mod task;
mod token;
mod usage;
mod version;

/// How messages name an object: `job/web`, or beyond the default namespace `job/web in research`.
pub fn title(kind: &str, namespace: &str, name: &str) -> String {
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
pub fn cell<T: Default + PartialEq + ToString>(value: &T) -> String {
    given(value).map(T::to_string).unwrap_or_default()
}
