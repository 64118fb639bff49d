//! What the leader hears from nodes and schedulers outside the log: heartbeats and reasons.
//!
//! Stop-first rests on one promise: no node is given up until a whole lease after a heartbeat that
//! was acknowledged. This leader keeps it because it renews before it acknowledges, and does
//! neither once it has judged a lease to have run out. A later one keeps it because it is elected
//! after the majority that confirmed this one, and starts every lease afresh. An earlier one's
//! judgement is bound to its term, so it is either in the cell already or never will be.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use omega_cell::{Cell, Job, NodeId, Revision};
use omega_controllers::{Holder, LeaseTerms, Leases};
use omega_proto::internal::{Command, Control, Operation, command::Action, operation::Kind};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{OWN_ACTOR, member::Member, replica::Lane};

/// How late a lease may be found to have run out.
const CHECK_EVERY: Duration = Duration::from_millis(250);
/// A check that comes this late means that the leader was stalled, and could not have listened.
const STALL: Duration = Duration::from_secs(1);

pub(crate) struct Sessions {
    began: Instant,
    book: Mutex<Book>,
    /// Why jobs wait, by the epoch of the instance that says so and by job id.
    reasons: Mutex<BTreeMap<Revision, BTreeMap<u64, String>>>,
}

struct Book {
    leases: Leases,
    /// The sessions of nodes whose lease has been judged to have run out, until the cell shows it.
    doomed: BTreeSet<(NodeId, Revision)>,
}

impl Sessions {
    pub(super) fn new(terms: LeaseTerms, cell: &Cell) -> Self {
        Self {
            began: Instant::now(),
            book: Book { leases: Leases::new(terms, cell, 0), doomed: BTreeSet::new() }.into(),
            reasons: Mutex::default(),
        }
    }

    fn now_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    /// Answers false if it is too late for that.
    pub(crate) fn renew(&self, holder: Holder) -> bool {
        let mut book = self.book.lock();
        if matches!(holder, Holder::Node(id, epoch) if book.doomed.contains(&(id, epoch))) {
            return false;
        }
        // The time is rounded up, so that the lease is never short.
        book.leases.renew(holder, self.now_ms() + 1);
        true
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
    pub(super) async fn expire_silent(&self, member: &Member, term: u64, mut seen: Cell) {
        let mut busy = false;
        loop {
            let before = Instant::now();
            sleep(if busy { Duration::ZERO } else { CHECK_EVERY }).await;
            let cell = member.replica.cell();
            let operations = self.check(&seen, &cell, before.elapsed() > STALL);
            seen = cell;
            busy = !operations.is_empty() && {
                let action = Some(Action::Control(Control { operations }));
                let command = Command { actor: OWN_ACTOR.into(), action, ..Default::default() };
                member.replica.write(Lane::Store, command, Some(term)).await.is_ok()
            };
        }
    }

    fn check(&self, seen: &Cell, cell: &Cell, stalled: bool) -> Vec<Operation> {
        let epochs: Vec<_> = cell
            .schedulers()
            .flat_map(|scheduler| &scheduler.instances)
            .map(|instance| instance.epoch)
            .collect();
        self.reasons.lock().retain(|&epoch, _| epoch > cell.revision() || epochs.contains(&epoch));

        let (Book { leases, doomed }, now_ms) = (&mut *self.book.lock(), self.now_ms());
        leases.admit(seen, cell, now_ms + 1);
        if stalled || cell.info().paused {
            leases.renew_all(now_ms + 1);
        }
        let operations = leases.expire(cell, now_ms);
        doomed.retain(|&(id, epoch)| {
            cell.node(id).is_some_and(|node| node.is_ready() && node.epoch() == epoch)
        });
        doomed.extend(operations.iter().filter_map(|operation| match &operation.kind {
            Some(Kind::LoseNode(lost)) => Some((NodeId(lost.node_id), lost.epoch)),
            _ => None,
        }));
        operations
    }
}

#[test]
fn a_heartbeat_is_too_late_once_its_node_is_being_given_up() {
    use omega_proto::{internal::RegisterNode, v1::NodeSpec};
    let mut cell = omega_cell::genesis("cell", "first", &["host:1".into()], 0).unwrap();
    let mut register = || {
        let node = Some(NodeSpec { name: "n1".into(), ..Default::default() });
        let action = Action::RegisterNode(RegisterNode { node, key_hash: "key".into() });
        let command = Command { action: Some(action), ..Default::default() };
        omega_cell::apply(&mut cell, &command).outcome.unwrap();
        (Holder::Node(NodeId(1), cell.revision()), cell.clone())
    };
    let (holder, first) = register();
    let mut sessions = Sessions::new(LeaseTerms { node_ms: 60_000, scheduler_ms: 0 }, &first);
    assert!(sessions.check(&first, &first, false).is_empty() && sessions.renew(holder.clone()));

    sessions.began -= Duration::from_secs(61);
    for _ in ["in flight", "lost on its way to the log"] {
        assert_eq!(sessions.check(&first, &first, false).len(), 1);
        assert!(!sessions.renew(holder.clone()));
    }
    let (next_session, second) = register();
    assert!(sessions.check(&first, &second, false).is_empty() && sessions.renew(next_session));
}
