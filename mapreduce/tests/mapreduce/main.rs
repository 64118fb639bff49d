//! Runs whole jobs through the public API, with real programs and real folders.

mod attempts;
mod combiner;
mod fixture;
mod gzip;
mod input;
mod memory;
mod output;
mod programs;
mod s3;
mod s3_access;
mod seaweed;
mod sorting;
mod sweep;
