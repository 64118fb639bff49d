//! Runs whole jobs through the public API, with real programs and real folders.

mod attempts;
mod fixture;
mod input;
mod output;
mod programs;
mod sorting;
