//! Notices nodes and schedulers that have fallen silent. Heartbeats stay out of the log; only
//! their absence leads to an operation.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{Cell, Node, NodeId, Revision};
use omega_proto::{
    internal::{LoseNode, Operation, operation::Kind},
    v1::SchedulerSession,
};

/// When more than this share of the nodes is silent at once, and more than [`FEW_NODES`], the
/// fault is probably on the store's side, and giving them all up would only restart every task.
const MANY_NODES_PERCENT: usize = 50;
const FEW_NODES: usize = 3;
/// In that case one node in this many is given up in each lease term.
const SLOW_FRACTION: usize = 20;
/// Giving up a node ends all its attempts, so one step gives up only this many.
const NODES_PER_STEP: usize = 16;

/// How long leases last without a heartbeat.
#[derive(Clone, Copy, Debug)]
pub struct LeaseTerms {
    /// A node's.
    pub node_ms: u64,
    /// A scheduler instance's.
    pub scheduler_ms: u64,
}

impl Default for LeaseTerms {
    fn default() -> Self {
        Self { node_ms: 14_000, scheduler_ms: 6_000 }
    }
}

/// One session that holds a lease.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// A node, and its epoch.
    Node(NodeId, Revision),
    /// A scheduler's name, and its instance's epoch.
    Scheduler(String, Revision),
}

/// A leader's leases. Times are from a monotonic clock.
#[derive(Default)]
pub struct Leases {
    terms: LeaseTerms,
    expiries: BTreeSet<(u64, Holder)>,
    expiry_of: BTreeMap<Holder, u64>,
    /// The terms of nodes that another leader promised more than this one would.
    promised_ms: BTreeMap<Holder, u64>,
    slowed_until_ms: u64,
}

impl Leases {
    /// Gives every session a full term, since a new leader cannot know when each was last heard.
    pub fn new(terms: LeaseTerms, cell: &Cell, now_ms: u64) -> Self {
        let mut leases = Self { terms, ..Self::default() };
        for node in cell.nodes().filter(|node| node.is_ready()) {
            leases.start(node, now_ms);
        }
        for scheduler in cell.schedulers() {
            for instance in &scheduler.instances {
                leases.renew(Holder::Scheduler(scheduler.name.clone(), instance.epoch), now_ms);
            }
        }
        leases
    }

    /// Starts a lease for each session that began between two snapshots. Its holder may have died
    /// before its first heartbeat.
    pub fn admit(&mut self, old: &Cell, new: &Cell, now_ms: u64) {
        let nodes = new.changed_nodes(old).filter_map(|id| new.node(id));
        for node in nodes.filter(|node| node.epoch() > old.revision()) {
            self.start(node, now_ms);
        }
        for scheduler in new.schedulers() {
            for instance in
                scheduler.instances.iter().filter(|instance| instance.epoch > old.revision())
            {
                self.renew(Holder::Scheduler(scheduler.name.clone(), instance.epoch), now_ms);
            }
        }
    }

    fn start(&mut self, node: &Node, now_ms: u64) {
        let holder = Holder::Node(node.id(), node.epoch());
        if node.spec().lease_ms > self.terms.node_ms {
            self.promised_ms.insert(holder.clone(), node.spec().lease_ms);
        }
        self.renew(holder, now_ms);
    }

    /// Starts or renews a lease.
    pub fn renew(&mut self, holder: Holder, now_ms: u64) {
        let at_ms = now_ms.saturating_add(match holder {
            Holder::Node(..) => *self.promised_ms.get(&holder).unwrap_or(&self.terms.node_ms),
            Holder::Scheduler(..) => self.terms.scheduler_ms,
        });
        self.forget(&holder);
        self.expiry_of.insert(holder.clone(), at_ms);
        self.expiries.insert((at_ms, holder));
    }

    /// Extends every lease to a full term: for a leader that was itself too stalled to listen.
    pub fn renew_all(&mut self, now_ms: u64) {
        for holder in self.expiry_of.keys().cloned().collect::<Vec<_>>() {
            self.renew(holder, now_ms);
        }
    }

    fn forget(&mut self, holder: &Holder) {
        if let Some(at_ms) = self.expiry_of.remove(holder) {
            self.expiries.remove(&(at_ms, holder.clone()));
        }
    }

    /// The operations that end sessions whose lease has run out. A lease is kept until its session
    /// is seen to have ended, so an operation that gets lost is made again.
    pub fn expire(&mut self, cell: &Cell, now_ms: u64) -> Vec<Operation> {
        // A paused cell would skip them, and each try would cost a write to the log.
        if cell.info().paused {
            return Vec::new();
        }
        let expired = self
            .expiries
            .iter()
            .take_while(|(at_ms, _)| *at_ms <= now_ms)
            .map(|(_, holder)| holder.clone());
        let (mut nodes, mut operations) = (Vec::new(), Vec::new());
        for holder in expired.collect::<Vec<_>>() {
            match &holder {
                &Holder::Node(id, epoch)
                    if cell
                        .node(id)
                        .is_some_and(|node| node.is_ready() && node.epoch() == epoch) =>
                {
                    nodes.push(Kind::LoseNode(LoseNode { node_id: id.0, epoch }));
                }
                Holder::Scheduler(name, epoch) => {
                    let incarnation = cell.info().incarnation.clone();
                    let session =
                        SchedulerSession { incarnation, scheduler: name.clone(), epoch: *epoch };
                    match cell.instance_of(&session) {
                        Ok(_) => operations.push(Kind::ExpireScheduler(session)),
                        Err(_) => self.forget(&holder),
                    }
                }
                Holder::Node(..) => {
                    self.promised_ms.remove(&holder);
                    self.forget(&holder);
                }
            }
        }
        if !nodes.is_empty() {
            nodes.truncate(self.nodes_to_give_up(now_ms));
        }
        operations.into_iter().chain(nodes).map(|kind| Operation { kind: Some(kind) }).collect()
    }

    fn nodes_to_give_up(&mut self, now_ms: u64) -> usize {
        // Heartbeats are spread over a third of a term, so nodes that fell silent together do not
        // expire together. One that has missed two counts as silent.
        let nodes =
            || self.expiry_of.iter().filter(|(holder, _)| matches!(holder, Holder::Node(..)));
        let (all, silent) = (
            nodes().count(),
            nodes().filter(|&(_, &at_ms)| at_ms <= now_ms + self.terms.node_ms / 3).count(),
        );
        if silent <= FEW_NODES || silent * 100 <= all * MANY_NODES_PERCENT {
            NODES_PER_STEP
        } else if now_ms >= self.slowed_until_ms {
            let each_term = (all / SLOW_FRACTION).max(1);
            let now = each_term.min(NODES_PER_STEP);
            self.slowed_until_ms = now_ms + self.terms.node_ms * now as u64 / each_term as u64;
            now
        } else {
            0
        }
    }
}
