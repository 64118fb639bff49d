//! The controllers on a real cell, with a trivial scheduler and obedient agents.
#![allow(clippy::unwrap_used)]

mod arrays;
mod backups;
mod broken_nodes;
mod cleanup;
mod dependencies;
mod drains;
mod gangs;
mod holds;
mod leases;
mod mapreduce;
mod random;
mod reservations;
mod rollouts;
mod schedules;
mod services;
mod specs;
mod stop_first;
mod system;
mod world;
