//! The simulator, through its public interface.

#![allow(clippy::unwrap_used)]

mod engine;
mod backfilling;
mod generator;
mod paper;
mod packing;
mod readers;
mod sweeps;
