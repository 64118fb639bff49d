//! Reads the values of settings, and writes them into reports.

use std::time::Duration;

use clap::builder::RangedI64ValueParser;
use omega_cell::limits::{MAX_MEMBERS, MAX_NODES};
use serde::Serializer;

use crate::limits::LONGEST_DURATION;

pub(crate) fn count(least: u32, most: usize) -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(i64::from(least)..=most as i64)
}

pub(crate) fn members() -> RangedI64ValueParser<u32> {
    count(1, MAX_MEMBERS)
}

pub(crate) fn nodes() -> RangedI64ValueParser<u32> {
    count(1, MAX_NODES)
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let duration = omega_jobfile::parse::duration(text).map_err(|error| error.to_string())?;
    if duration <= LONGEST_DURATION { Ok(duration) } else { Err("give 24h or less".into()) }
}

/// A duration to divide by.
pub(crate) fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|it| !it.is_zero()).ok_or_else(|| "give more than 0s".into())
}

/// A part of a cell that leaves some of it over.
pub(crate) fn fullness(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
    share.ok_or_else(|| "give a share from 0 to below 1, such as 0.95".into())
}

pub(crate) fn seconds<S: Serializer>(value: &Duration, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(value.as_secs_f64())
}
