//! Holds a stream of work to a steady rate, after a first burst.

use std::time::{Duration, Instant};

/// Work is measured by the time that it takes at the steady rate.
pub(crate) struct Pace {
    burst: Duration,
    /// When the work so far is paid for.
    paid_at: Instant,
}

impl Pace {
    pub(crate) fn new(burst: Duration, now: Instant) -> Self {
        Self { burst, paid_at: now }
    }

    pub(crate) fn spend(&mut self, cost: Duration, now: Instant) {
        self.paid_at = self.paid_at.max(now) + cost;
    }

    /// Until when more work must wait, if it must.
    pub(crate) fn holds_until(&self, now: Instant) -> Option<Instant> {
        self.paid_at.checked_sub(self.burst).filter(|&until| until > now)
    }
}
