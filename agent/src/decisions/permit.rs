//! Decides when an acknowledged heartbeat may extend the lives of stop-first attempts.
//!
//! A new session can follow the node's loss, when the cell gave its attempts up. Its
//! acknowledgements count only once the agent has heard which attempts are still wanted.

use std::{mem, time::Instant};

use crate::lease::{BootTime, Deadline};

/// What one session allows.
#[derive(Default)]
pub(super) struct Permit {
    deadline: Option<Deadline>,
    has_caught_up: bool,
    is_news: bool,
}

impl Permit {
    pub(super) fn extend(&mut self, deadline: Deadline) {
        if self.deadline.is_none_or(|known| known.at < deadline.at) {
            (self.deadline, self.is_news) = (Some(deadline), true);
        }
    }

    /// The session's complete assignments have been acted on.
    pub(super) fn caught_up(&mut self) {
        self.has_caught_up = true;
    }

    /// The driver may have lost the deadline.
    pub(super) fn resend(&mut self) {
        self.is_news = true;
    }

    /// A deadline that the driver has yet to get.
    pub(super) fn news(&mut self) -> Option<BootTime> {
        let deadline = self.in_force()?;
        mem::take(&mut self.is_news).then_some(deadline.at)
    }

    pub(super) fn allows_starts(&self, now: Instant) -> bool {
        self.in_force().is_some_and(|deadline| now < deadline.start_by)
    }

    fn in_force(&self) -> Option<Deadline> {
        self.deadline.filter(|_| self.has_caught_up)
    }
}
