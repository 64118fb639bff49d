//! Parked jobs that wait for the same thing, so that one test answers for all of them.

use std::{cmp::Reverse, collections::BTreeSet};

use omega_cell::{Abilities, Cell, Fit, Job, JobId, Node, NodeId, Resources};
use omega_proto::v1::{Misfit, Operator};
use prost::Message;

use crate::{
    room::{Amounts, Room, selected},
    victims::evictable,
};

/// All that decides whether a job's next tasks can start, but for where its other tasks run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub(super) priority: Reverse<u32>,
    pub(super) lacks_quota: bool,
    pub(super) namespace: String,
    pub(super) needs: Resources,
    /// How many tasks must start together.
    tasks: u32,
    abilities: Abilities,
    placement: Vec<u8>,
    ports: Vec<u32>,
    /// It decides whether a task may use reserved room.
    time_limit_ms: u64,
    /// A job that must be near itself, or that has a reservation, is like no other.
    only: Option<JobId>,
}

impl Class {
    /// Nothing, if the job waits only for its own tasks.
    pub(super) fn of(cell: &Cell, job: &Job) -> Option<Self> {
        let spec = job.spec();
        let tasks = job.tasks_at_once();
        let near_itself = spec.placement().near.iter().any(|rule| rule.job == job.name());
        (job.counts().demand.min(job.headroom(spec.priority())) >= tasks).then(|| Self {
            priority: Reverse(spec.priority()),
            lacks_quota: Fit::over_quota(cell, spec, spec.priority(), tasks).is_some(),
            namespace: spec.namespace().into(),
            needs: spec.needs().clone(),
            tasks,
            abilities: spec.abilities(),
            placement: spec.placement().encode_to_vec(),
            ports: spec.ports().iter().map(|port| port.number).collect(),
            time_limit_ms: spec.declared().time_limit_ms,
            only: (near_itself || cell.reservation(job.id()).is_some()).then(|| job.id()),
        })
    }
}

/// A job, after the order that its scheduler has set.
pub(super) type Place = (u64, JobId);

/// The parked jobs of one class.
pub(super) struct Lot {
    pub(super) jobs: BTreeSet<Place>,
    /// The next job to be tested, while there is hope.
    pub(super) cursor: Option<Place>,
    /// Nodes that have had new room since the class last failed on them.
    pub(super) hopes: BTreeSet<NodeId>,
    /// Whether its selector names a label that no node has. Then only a new node can help.
    pub(super) is_hopeless: bool,
    /// Any job of the class.
    example: Job,
}

/// What there is to gain from handing a parked job to the scheduler.
#[derive(PartialEq)]
pub(super) enum Prospect {
    Good,
    NotForThisJob,
    NotForThisClass,
}

impl Lot {
    pub(super) fn new(cell: &Cell, example: Job) -> Self {
        let (jobs, cursor, hopes) = Default::default();
        let mut lot = Self { jobs, cursor, hopes, is_hopeless: false, example };
        lot.check_selector(cell);
        lot
    }

    pub(super) fn check_selector(&mut self, cell: &Cell) {
        let mut rules = self.example.spec().placement().selector.iter();
        self.is_hopeless = rules.any(|rule| {
            rule.operator() == Operator::In && selected(cell, rule, NodeId(0)).next().is_none()
        });
    }

    /// Tests one of the jobs, and gives up the hopes that are false for all of them.
    pub(super) fn prospect(
        &mut self,
        class: &Class,
        job: &Job,
        room: &mut Room,
        cell: &Cell,
    ) -> Prospect {
        let spec = job.spec();
        if class.lacks_quota {
            return match Fit::over_quota(cell, spec, spec.priority(), class.tasks) {
                Some(_) => Prospect::NotForThisClass,
                None => Prospect::Good,
            };
        }
        if !room.may_hold(cell, spec, class.tasks) {
            return Prospect::NotForThisClass;
        }
        let fit = Fit::new(cell, job);
        let (mut false_hopes, mut best) = (Vec::new(), Prospect::NotForThisClass);
        for &id in &self.hopes {
            match cell.node(id).map(|node| prospect_on(node, job, &fit, room, cell)) {
                Some(Prospect::Good) => {
                    best = Prospect::Good;
                    break;
                }
                Some(Prospect::NotForThisJob) => best = Prospect::NotForThisJob,
                Some(Prospect::NotForThisClass) | None => false_hopes.push(id),
            }
        }
        false_hopes.iter().for_each(|id| _ = self.hopes.remove(id));
        best
    }
}

fn prospect_on(node: &Node, job: &Job, fit: &Fit, room: &mut Room, cell: &Cell) -> Prospect {
    let (spec, priority) = (job.spec(), job.spec().priority());
    if !room.within_reach(cell, node, priority).covers(Amounts::of(spec.needs())) {
        return Prospect::NotForThisClass;
    }
    let answer = fit.check(cell, node).or_else(|_| {
        fit.check_without(cell, node, &evictable(cell, node, priority).collect::<Vec<_>>())
    });
    match answer.map_err(|misfit| misfit.rule) {
        Ok(()) if !spec.is_system() || cell.in_demand(job.id().task(0, node.id().0)) => {
            Prospect::Good
        }
        Ok(()) | Err(Misfit::MaxPerNode | Misfit::Avoid | Misfit::Spread) => {
            Prospect::NotForThisJob
        }
        Err(_) => Prospect::NotForThisClass,
    }
}
