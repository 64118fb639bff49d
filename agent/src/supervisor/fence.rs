//! The deadline of stop-first attempts. It is kept here so that it holds when the agent is dead.

use std::{collections::HashMap, future, time::Duration};

use omega_proto::v1::{self, EndCause};
use tokio::time::{Instant, sleep_until};

use crate::{
    attempt::{AttemptKey, ending},
    lease::BootTime,
    limits,
};

#[derive(Default)]
pub(super) struct Fence {
    deadline: BootTime,
    /// The stop-first attempts, each with the deadline that it has passed, if it has.
    attempts: HashMap<AttemptKey, Option<BootTime>>,
    look_at: Option<Instant>,
}

impl Fence {
    pub(super) fn has_expired(&self) -> bool {
        self.deadline <= BootTime::now()
    }

    pub(super) fn move_to(&mut self, deadline: BootTime) {
        self.deadline = deadline;
    }

    pub(super) fn add(&mut self, attempt: AttemptKey) {
        self.attempts.insert(attempt, None);
    }

    pub(super) fn remove(&mut self, attempt: AttemptKey) {
        self.attempts.remove(&attempt);
    }

    /// Waits until it is time to `look`. The future may be dropped.
    pub(super) async fn next_look(&self) {
        if self.attempts.is_empty() {
            future::pending().await
        } else if let Some(at) = self.look_at {
            sleep_until(at).await;
        }
    }

    /// The attempts that must stop, and for how long that has been so. They are named at each
    /// look, as a suspend may have used up their grace.
    pub(super) fn look(&mut self) -> Vec<(AttemptKey, Duration)> {
        let now = BootTime::now();
        let left = Some(self.deadline.since(now)).filter(|left| !left.is_zero());
        let wait = left.map_or(limits::FENCE_LOOK, |left| left.min(limits::FENCE_LOOK));
        self.look_at = Some(Instant::now() + wait);
        let overdue = self.attempts.iter_mut().filter_map(|(&attempt, passed)| {
            *passed = passed.or(left.is_none().then_some(self.deadline));
            Some((attempt, now.since((*passed)?)))
        });
        overdue.collect()
    }
}

pub(super) fn reason() -> v1::Ending {
    ending(EndCause::Lost, "its node lost touch with the store, and its job is stop-first")
}
