//! Pauses starts on a node that is at fault. Its failures spend no retry, so nothing else would
//! keep it from taking and failing tasks as fast as it can.

use std::time::{Duration, Instant};

use crate::limits;

#[derive(Default)]
pub(super) struct Brake {
    /// When the latest pause began, and its length.
    latest: Option<(Instant, Duration)>,
    until: Option<Instant>,
}

impl Brake {
    /// Begins a pause, twice as long as a recent one. Faults during a pause count as one.
    pub(super) fn apply(&mut self, now: Instant) {
        if self.holds(now) {
            return;
        }
        let recent = self.latest.filter(|&(began, _)| now < began + limits::FAULT_MEMORY);
        let pause = recent.map_or(limits::FIRST_PAUSE, |(_, pause)| pause * 2);
        let pause = pause.min(limits::LONGEST_PAUSE);
        (self.latest, self.until) = (Some((now, pause)), Some(now + pause));
    }

    /// Whether starts must wait. It lets go of a pause that is over.
    pub(super) fn holds(&mut self, now: Instant) -> bool {
        self.until.take_if(|until| *until <= now);
        self.until.is_some()
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.until
    }
}
