//! The simulator, through its public interface.

#![allow(clippy::unwrap_used)]

mod backfilling;
mod engine;
mod generator;
mod packing;
mod paper;
mod readers;
mod sweeps;
