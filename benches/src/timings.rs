//! The middle and the tail of how long something took.

use std::time::Duration;

pub(crate) struct Timings(Vec<Duration>);

impl FromIterator<Duration> for Timings {
    fn from_iter<I: IntoIterator<Item = Duration>>(timings: I) -> Self {
        let mut sorted = Vec::from_iter(timings);
        sorted.sort_unstable();
        Self(sorted)
    }
}

impl Timings {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// By the same rule as the peers' scripts. Nothing, if there are no timings.
    pub(crate) fn percentile_ms(&self, percent: usize) -> Option<f64> {
        let at = (self.len() * percent / 100).min(self.len().checked_sub(1)?);
        Some(millis(self.0[at]))
    }
}

pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
