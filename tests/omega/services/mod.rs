//! Services keep answering through releases, crashes and maintenance.

mod checks;
mod configs;
mod cut_off;
mod drains;
mod limits;
mod restarts;
mod rollouts;
pub(crate) mod web;
