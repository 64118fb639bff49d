//! Keeps count of how busy an instance is, for its heartbeats.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use omega_proto::v1::Activity;

pub(super) struct Timesheet {
    began: Instant,
    busy_us: AtomicU64,
    /// How long after `began` it was last handed in.
    handed_in_us: AtomicU64,
}

impl Timesheet {
    pub(super) fn new() -> Self {
        Self { began: Instant::now(), busy_us: AtomicU64::new(0), handed_in_us: AtomicU64::new(0) }
    }

    pub(super) fn add(&self, busy: Duration) {
        self.busy_us.fetch_add(busy.as_micros() as u64, Relaxed);
    }

    /// What it has gathered since the last time.
    pub(super) fn hand_in(&self) -> Activity {
        let now_us = self.began.elapsed().as_micros() as u64;
        let elapsed_us = now_us.saturating_sub(self.handed_in_us.swap(now_us, Relaxed));
        Activity { busy_us: self.busy_us.swap(0, Relaxed), elapsed_us }
    }
}
