//! Has a majority confirm that this member still leads, once for all the heartbeats that wait.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use crate::member::Member;

/// Bounds the rounds, however many agents ask, at a small cost to each one's lease.
const PAUSE: Duration = Duration::from_millis(20);

/// The rounds of one term, numbered from 1.
#[derive(Default)]
pub(crate) struct Confirmations {
    wanted: Notify,
    begun: AtomicU64,
    confirmed: watch::Sender<u64>,
}

impl Confirmations {
    /// Completes once a round that began after this call has succeeded. The member's view then
    /// holds all that was committed before the call. If the lead is lost, it never completes.
    pub(crate) async fn next(&self) {
        let begun = self.begun.load(Ordering::SeqCst);
        self.wanted.notify_one();
        _ = self.confirmed.subscribe().wait_for(|&round| round > begun).await;
    }

    pub(super) async fn serve(&self, member: &Member, term: u64) {
        loop {
            self.wanted.notified().await;
            let round = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
            if leads(member, term).await {
                self.confirmed.send_replace(round);
            } else {
                self.wanted.notify_one();
            }
            sleep(PAUSE).await;
        }
    }
}

/// A later term does not count, even this member's own: its leases are others.
async fn leads(member: &Member, term: u64) -> bool {
    let Ok(index) = member.replica.read_index().await else { return false };
    member.replica.reach(|view| view.state.point.index >= index).await.is_ok()
        && member.replica.standing.borrow().term == term
}
