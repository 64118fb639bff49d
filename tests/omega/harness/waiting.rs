//! Waits for a condition, with a deadline.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

/// Far beyond what any step takes, so that only a fault reaches it, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// A look often starts a process, and must not take the CPU from what it waits for.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Looks until there is something to find.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(pause);
        pause = LONGEST_PAUSE.min(pause + pause / 2);
    }
}

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
