//! Priorities, by number or by the name of their band.

use std::ops::RangeInclusive;

use omega_cell::priority::{BATCH, BEST_EFFORT, MAX, MONITORING, PRODUCTION};
use omega_proto::v1::Band;

use super::{ParseError, small_count};

/// Each band's name and priorities.
pub(crate) const BANDS: [(&str, Band, RangeInclusive<u32>); 4] = [
    ("best-effort", Band::BestEffort, BEST_EFFORT..=BATCH - 1),
    ("batch", Band::Batch, BATCH..=PRODUCTION - 1),
    ("production", Band::Production, PRODUCTION..=MONITORING - 1),
    ("monitoring", Band::Monitoring, MONITORING..=MAX),
];

const EXPECTED: &str =
    "a priority; use best-effort, batch, production, monitoring or a number from 0 to 399";

/// A priority: a number, or a band's name for the bottom of that band.
pub fn priority(text: &str) -> Result<u32, ParseError> {
    priorities(text).map(|range| *range.start())
}

/// A ceiling on priorities: a number, or a band's name for the top of that band.
pub fn max_priority(text: &str) -> Result<u32, ParseError> {
    priorities(text).map(|range| *range.end())
}

fn priorities(text: &str) -> Result<RangeInclusive<u32>, ParseError> {
    match BANDS.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(text.trim())) {
        Some((.., range)) => Ok(range),
        None => small_count(text)
            .map(|number| number..=number)
            .map_err(|_| ParseError::malformed(text, EXPECTED)),
    }
}
