//! Turns an attempt's health into reports: only when it changes, and never in a flood.

use std::time::Instant;

use omega_proto::v1::{self, Phase};

use crate::{
    attempt::{AttemptKey, clip},
    driver::Status,
    limits,
    pace::Pace,
};

/// How an attempt is now.
pub(super) struct Health {
    pub has_started: bool,
    pub is_ready: bool,
    pub message: String,
}

pub(super) struct Bulletin {
    latest: Status,
    pace: Pace,
    is_holding_back: bool,
}

impl Bulletin {
    pub(super) fn new(attempt: AttemptKey, now: Instant) -> Self {
        Self {
            latest: Status { attempt, phase: Phase::Placed.into(), ..Default::default() },
            pace: Pace::new(limits::CONDITION_GAP * (limits::CONDITION_BURST - 1), now),
            is_holding_back: false,
        }
    }

    pub(super) fn has_been_ready(&self) -> bool {
        self.latest.phase() == Phase::Ready
    }

    /// A new phase and the loss of readiness go out at once. Each can only follow a report that
    /// kept to the pace, or happens once.
    pub(super) fn update(&mut self, health: Health, now: Instant) -> Option<Status> {
        let phase = self.latest.phase().max(match health {
            Health { is_ready: true, .. } => Phase::Ready,
            Health { has_started: true, .. } => Phase::Running,
            _ => Phase::Placed,
        });
        let (unready, message) = (phase == Phase::Ready && !health.is_ready, clip(&health.message));
        let known = &self.latest.condition;
        let is_new = unready != known.unready || message != known.message;
        let is_urgent = phase != self.latest.phase() || (unready && !known.unready);
        self.is_holding_back = is_new && !is_urgent && self.pace.holds_until(now).is_some();
        if self.is_holding_back || !(is_new || is_urgent) {
            return None;
        }
        if is_new {
            let sequence = known.sequence.saturating_add(1);
            self.latest.condition = v1::Condition { sequence, unready, message: message.into() };
            if !is_urgent {
                self.pace.spend(limits::CONDITION_GAP, now);
            }
        }
        self.latest.set_phase(phase);
        Some(self.latest.clone())
    }

    pub(super) fn due(&self, now: Instant) -> Option<Instant> {
        self.pace.holds_until(now).filter(|_| self.is_holding_back)
    }
}
