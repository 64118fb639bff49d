//! Tests of the real `omega` binary, as its users run it.
//!
//! Those that are ignored say what they need. `OMEGA_TEST_BINARY` names another binary to test.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod arrays;
mod backups;
mod batch;
mod bench;
mod conflicts;
mod containers;
mod durability;
mod example_schedulers;
mod explanations;
mod faults;
mod harness;
mod interface;
mod lab;
mod manifests;
mod manual;
mod mapreduce;
mod mapreduce_at_scale;
mod membership;
mod mistakes;
mod priorities;
mod races;
mod schedulers;
mod services;
mod status;
mod stopping;
mod tour;
mod web;
mod widening;
