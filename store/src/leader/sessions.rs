//! What the leader hears from nodes and schedulers outside the log: heartbeats and reasons.

use std::{collections::BTreeMap, time::Duration};

use omega_cell::{Cell, Job, Revision};
use omega_controllers::{Holder, LeaseTerms, Leases};
use omega_proto::internal::{Control, Operation, command::Action};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::member::Member;

const CHECK_EVERY: Duration = Duration::from_millis(250);
/// A check that comes this late means that the leader was stalled, and could not have listened.
const STALL: Duration = Duration::from_secs(1);

pub(crate) struct Sessions {
    began: Instant,
    leases: Mutex<Leases>,
    /// Why jobs wait, by the epoch of the instance that says so and by job id.
    reasons: Mutex<BTreeMap<Revision, BTreeMap<u64, String>>>,
}

impl Sessions {
    pub(super) fn new(terms: LeaseTerms, cell: &Cell) -> Self {
        Self {
            began: Instant::now(),
            leases: Leases::new(terms, cell, 0).into(),
            reasons: Mutex::default(),
        }
    }

    fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    pub(crate) fn renew(&self, holder: Holder) {
        self.leases.lock().renew(holder, self.now_ms());
    }

    pub(crate) fn set_reasons(&self, epoch: Revision, reasons: BTreeMap<u64, String>) {
        self.reasons.lock().insert(epoch, reasons);
    }

    /// What the job's own scheduler last said of it.
    pub(crate) fn reason(&self, cell: &Cell, job: &Job) -> Option<String> {
        let (reasons, instances) =
            (self.reasons.lock(), &cell.scheduler(job.spec().scheduler())?.instances);
        instances
            .iter()
            .find_map(|instance| reasons.get(&instance.epoch)?.get(&job.id().0).cloned())
    }

    /// Ends the sessions that fall silent, for as long as it runs.
    pub(super) async fn expire_silent(&self, member: &Member, mut seen: Cell) {
        let mut busy = false;
        loop {
            let before = Instant::now();
            sleep(if busy { Duration::ZERO } else { CHECK_EVERY }).await;
            let cell = member.replica.cell();
            let operations = self.check(&seen, &cell, before.elapsed() > STALL);
            seen = cell;
            busy = !operations.is_empty()
                && member
                    .write("omega", String::new(), Action::Control(Control { operations }))
                    .await
                    .is_ok();
        }
    }

    fn check(&self, seen: &Cell, cell: &Cell, stalled: bool) -> Vec<Operation> {
        let epochs: Vec<_> = cell
            .schedulers()
            .flat_map(|scheduler| &scheduler.instances)
            .map(|instance| instance.epoch)
            .collect();
        self.reasons.lock().retain(|&epoch, _| epoch > cell.revision() || epochs.contains(&epoch));

        let (mut leases, now_ms) = (self.leases.lock(), self.now_ms());
        leases.admit(seen, cell, now_ms);
        if stalled || cell.info().paused {
            leases.renew_all(now_ms);
        }
        leases.expire(cell, now_ms)
    }
}
