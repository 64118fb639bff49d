//! The cell's rules: as named scenarios, and as properties of random commands.
#![allow(clippy::unwrap_used)]

mod aliases;
mod attempts;
mod checker;
mod configs;
mod conflicts;
mod containers;
mod control;
mod dependencies;
mod devices;
mod explain;
mod gangs;
mod nodes;
mod placement;
mod quotas;
mod random;
mod refusals;
mod requests;
mod restore;
mod runs;
mod service_specs;
mod services;
mod snapshots;
mod specs;
mod victims;
mod world;
