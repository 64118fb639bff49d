//! The controllers on a real cell, with a trivial scheduler and obedient agents.
#![allow(clippy::unwrap_used)]

mod arrays;
mod cleanup;
mod dependencies;
mod leases;
mod mapreduce;
mod random;
mod services;
mod specs;
mod system;
mod world;
