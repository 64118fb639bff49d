//! Hosts the controllers: steps them when the cell changes or a time comes, and proposes what
//! they decide.

use std::time::Duration;

use omega_controllers::{Controllers, Retention};
use omega_proto::internal::{Control, command::Action};
use tokio::time::{sleep, timeout};

use crate::{OWN_ACTOR, member::Member, now_ms};

/// Timers follow the wall clock, which can jump, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// A write fails when the disk is full or the lead is passing, and neither is over at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

pub(super) async fn run(member: &Member, retention: Retention) {
    let (mut controllers, mut views) = (Controllers::new(retention), member.replica.views.clone());
    loop {
        let cell = views.borrow_and_update().state.cell.clone();
        // The cell's time is ahead of this clock if an earlier leader's was.
        let now_ms = now_ms().max(cell.time_ms());
        let operations = controllers.step(&cell, now_ms);
        if operations.is_empty() {
            let until_due = controllers
                .wake_at_ms()
                .map(|at_ms| Duration::from_millis(at_ms.saturating_sub(now_ms)));
            if let Ok(Err(_stopped)) =
                timeout(until_due.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP), views.changed())
                    .await
            {
                return;
            }
        } else if let Err(error) =
            member.write(OWN_ACTOR, String::new(), Action::Control(Control { operations })).await
        {
            tracing::debug!("the controllers start again: {error}");
            controllers = Controllers::new(retention);
            sleep(PAUSE_AFTER_FAILURE).await;
        }
    }
}
