//! Places as many of a job's tasks as a policy finds nodes for.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use omega_cell::{Fit, Job, Node, NodeId, TaskId};
use omega_proto::v1::Claim;

use super::{ClaimError, Draft, sample::Ranking};
use crate::{Policy, Victims, policy::TOLERANCE};

/// Why a job gets no more claims.
enum Stop {
    RoundFull,
    Waits(String),
}

impl From<ClaimError> for Stop {
    fn from(error: ClaimError) -> Self {
        match error {
            ClaimError::RoundFull => Self::RoundFull,
            other => Self::Waits(other.to_string()),
        }
    }
}

impl Draft {
    /// Claims nodes for as many of a job's tasks as may start and fit, and says why the others
    /// wait. A gang is placed whole or not at all, and each task of a system job on its own node.
    /// Answers how many claims it made.
    pub fn place(&mut self, job: &Job, mut policy: Policy) -> usize {
        self.close_gang();
        let before = self.claims;
        let result = if job.spec().is_system() {
            self.place_on_each_node(job, &policy)
        } else if job.spec().is_gang() {
            self.place_gang(job, policy)
        } else {
            self.place_tasks(job, &mut policy)
        };
        if let Err(Stop::Waits(reason)) = result {
            self.wait(job.id(), reason);
        }
        self.claims - before
    }

    fn place_tasks(&mut self, job: &Job, policy: &mut Policy) -> Result<(), Stop> {
        let (mut ranking, mut repels) = (Ranking::new(), false);
        let mut allowed = if job.spec().is_gang() { usize::MAX } else { policy.most_tasks };
        self.set_cut_short(job, None);
        while let Some(task) = self.next_task(job.id()) {
            if allowed == 0 {
                self.set_cut_short(job, Some(job.spec().priority()));
                break;
            }
            allowed -= 1;
            self.check_limits(job, 1)?;
            ranking = self.rank(job, policy, &ranking);
            let claim = match ranking.split_first() {
                Some((&(node, best), others)) => {
                    let close = others.iter().take_while(|(_, score)| best - score <= TOLERANCE);
                    let alternates = close.take(self.settings.alternates).map(|(id, _)| id.0);
                    Claim { node_id: node.0, alternates: alternates.collect(), ..Claim::default() }
                }
                None => {
                    let eviction = policy.preempts.then(|| self.cheapest_eviction(job, policy));
                    let (node, victims) = eviction.flatten().ok_or_else(|| no_room(job, policy))?;
                    evicting(node, &victims)
                }
            };
            let node = NodeId(claim.node_id);
            self.claim_with(task, claim)?;
            if repels {
                self.withdraw_previous_alternates(job);
            }
            repels = self.cell().node(node).is_some_and(|node| {
                policy.placed(node);
                ranking.first().is_some_and(|(_, best)| best - policy.rate(node) > TOLERANCE)
            });
        }
        Ok(())
    }

    fn set_cut_short(&mut self, job: &Job, priority: Option<u32>) {
        self.round.turns.entry(job.id()).and_modify(|turn| turn.cut_short_at = priority);
    }

    /// Where a task makes its node a worse place for the next, as in a spread, its alternates are
    /// the nodes that the next ones take. A rescue would put two together, so it plans again instead.
    fn withdraw_previous_alternates(&mut self, job: &Job) {
        if let Some(at) = self.turn(job.id()).transaction
            && let [.., previous, _] = &mut self.round.transactions[at].claims[..]
        {
            previous.alternates.clear();
        }
    }

    /// A gang that must be near itself is held to the domain of its first task, so it tries one
    /// domain after another.
    fn place_gang(&mut self, job: &Job, policy: Policy) -> Result<(), Stop> {
        let tasks = job.unfinished();
        let waits = |why: &str| Stop::Waits(format!("the gang of {tasks} {why}"));
        if job.counts().demand < tasks {
            return Err(waits("waits until all its tasks can start again"));
        }
        self.check_limits(job, tasks)?;
        let no_room = || waits("does not fit the room that there is");
        if !self.room.may_hold(self.trial.cell(), job.spec(), tasks) {
            return Err(no_room());
        }

        let mut rules = job.spec().placement().near.iter();
        let label = rules.find(|it| !it.soft && it.job == job.name()).map(|it| it.label.as_str());
        let domain = move |node: &Node| match label? {
            "" => Some(node.name().to_owned()),
            label => node.labels().get(label).cloned(),
        };
        let tried = Rc::new(RefCell::new(BTreeSet::new()));
        let too_small = tried.clone();
        let mut policy = policy
            .filter(move |node| domain(node).is_none_or(|it| !too_small.borrow().contains(&it)));
        loop {
            let result = self.place_tasks(job, &mut policy);
            let first = self.cell().attempts_of(job.id()).find(|attempt| attempt.is_live());
            let first = first.and_then(|attempt| domain(self.cell().node(attempt.node())?));
            self.close_gang();
            match (result, first) {
                (Err(Stop::Waits(_)), Some(domain)) => _ = tried.borrow_mut().insert(domain),
                (Err(Stop::Waits(_)), None) => return Err(no_room()),
                (result, _) => return result,
            }
        }
    }

    fn place_on_each_node(&mut self, job: &Job, policy: &Policy) -> Result<(), Stop> {
        let (snapshot, mut left_out) = (self.cell().clone(), 0);
        for task in snapshot.demand(job) {
            match self.claim_for_own_node(job, task, policy) {
                Some(claim) => {
                    self.check_limits(job, 1)?;
                    self.claim_with(task, claim)?;
                }
                None => left_out += 1,
            }
        }
        match left_out {
            0 => Ok(()),
            nodes => Err(Stop::Waits(format!("{nodes} of its nodes cannot take a task"))),
        }
    }

    fn claim_for_own_node(&mut self, job: &Job, task: TaskId, policy: &Policy) -> Option<Claim> {
        let (fit, cell) = self.trial.fit(job.id())?;
        let node = cell.node(NodeId(task.index)).filter(|node| policy.allows(node))?;
        let victims = Victims::find(cell, fit, job.spec(), node)?;
        (policy.preempts || victims.attempts().is_empty()).then(|| evicting(node.id(), &victims))
    }

    /// Checks all that can hold some tasks back but the nodes.
    fn check_limits(&mut self, job: &Job, tasks: u32) -> Result<(), Stop> {
        let (cell, spec) = (self.cell(), job.spec());
        if cell.job(job.id()).is_none_or(|job| job.headroom(spec.priority()) < tasks) {
            return Err(Stop::Waits("it runs as many tasks at once as it asked for".into()));
        }
        if let Some(resource) = Fit::over_quota(cell, spec, spec.priority(), tasks) {
            let namespace = spec.namespace();
            return Err(Stop::Waits(format!("the quota of {namespace} has too little {resource}")));
        }
        Ok(self.turn_to(job.id())?)
    }
}

fn evicting(node: NodeId, victims: &Victims) -> Claim {
    let victims = victims.attempts().iter().map(|&victim| victim.into()).collect();
    Claim { node_id: node.0, victims, ..Claim::default() }
}

fn no_room(job: &Job, policy: &Policy) -> Stop {
    let even = if policy.preempts { ", even by evicting" } else { "" };
    Stop::Waits(format!("no node can take a task of {}{even}", job.spec().needs()))
}
