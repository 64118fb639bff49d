//! Heartbeats, and the deadline that their acknowledgements give to stop-first attempts.

use std::time::{Duration, Instant};

use futures::{Stream, stream};
use nix::time::{ClockId, clock_gettime};
use omega_proto::v1;
use tokio::{
    sync::watch,
    time::{MissedTickBehavior, interval},
};

/// A time on the clock that counts from boot. It runs on through a suspend, as the store's clock
/// does, and is the same in every process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BootTime(u64);

impl BootTime {
    pub(crate) fn now() -> Self {
        // Without a clock every deadline has passed, which is the safe side.
        let since_boot = clock_gettime(ClockId::CLOCK_BOOTTIME);
        Self(since_boot.map_or(u64::MAX, |time| Duration::from(time).as_millis() as u64))
    }

    pub(crate) fn from_millis(ms: u64) -> Self {
        Self(ms)
    }

    pub(crate) fn as_millis(self) -> u64 {
        self.0
    }

    /// Zero if `earlier` is later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

/// Until when stop-first attempts may run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    pub at: BootTime,
    /// The last moment at which one is worth starting: the next heartbeat can still renew it.
    pub start_by: Instant,
}

impl Deadline {
    /// What an acknowledgement allows. A heartbeat's number is the time at which it was sent.
    pub(crate) fn of(ack: v1::HeartbeatAck, lease: Duration) -> Option<Self> {
        let now = BootTime::now();
        let sent = Some(BootTime(ack.sequence)).filter(|&sent| sent <= now)?;
        let at = BootTime(sent.0.saturating_add(lease.as_millis() as u64));
        Some(Self { at, start_by: Instant::now() + at.since(now).saturating_sub(lease / 3) })
    }
}

/// One for each `period`, and one more as soon as `asks` turns true.
pub(crate) fn heartbeats(
    period: Duration,
    asks: watch::Receiver<bool>,
) -> impl Stream<Item = v1::NodeHeartbeat> {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    stream::unfold((ticks, asks), async |(mut ticks, mut asks)| {
        loop {
            tokio::select! {
                _ = ticks.tick() => break,
                Ok(()) = asks.changed() => if *asks.borrow() { break },
            }
        }
        let sequence = if *asks.borrow_and_update() { BootTime::now().0 } else { 0 };
        Some((v1::NodeHeartbeat { sequence }, (ticks, asks)))
    })
}
