//! The batch scheduler: fair share, short work first, reservations, and tight packing.

mod fair_share;
mod fragmentation;
mod lines;
mod order;
mod reservations;
mod shapes;
mod soonest;
mod vacancies;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use fair_share::{FairShare, Rival};
use fragmentation::Fragmentation;
use omega_cell::Job;
use order::Order;
use reservations::Reservations;
use shapes::Shapes;
use vacancies::Vacancies;

use crate::{Draft, Policy, Round, Scheduler};

/// The score of one whole GPU that is saved from fragmenting. Best fit, at up to 1, breaks ties.
const FRAGMENTATION: f64 = 100.0;

#[derive(Default)]
pub(super) struct Batch {
    fair_share: FairShare,
    order: Order,
    shapes: Shapes,
    vacancies: Vacancies,
    reservations: Reservations,
}

impl Scheduler for Batch {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        self.fair_share.follow(round);
        self.shapes.follow(round);
        self.order.follow(round, &self.fair_share);
        self.reservations.follow(round, &self.order);
        // Tasks end before their limits, and what backfills must not count on a start that is stale.
        self.reservations.tend(round, draft, &self.fair_share, &self.shapes);
        while let Some(priority) = round.next_priority(draft) {
            if let Some(until_ms) = self.share_out(priority, round, draft) {
                round.wake_at(until_ms);
                break;
            }
        }
        self.reservations.tend(round, draft, &self.fair_share, &self.shapes);
        self.reservations.set_alarm(round, draft);
    }
}

impl Batch {
    /// Places the jobs of one priority, always for the namespace with the lowest share. If the next
    /// task is due to a job that this round cannot place, it stops and answers how long to wait.
    fn share_out(&mut self, priority: u32, round: &mut Round, draft: &mut Draft) -> Option<u64> {
        let shares = self.fair_share.shares(draft.cell(), priority);
        let mut line: BinaryHeap<_> =
            shares.map(|(share, it)| Reverse((share, it.to_owned()))).collect();
        let mut in_hand = BTreeMap::<String, Job>::new();
        let mut rival = None::<Rival>;

        while !in_hand.is_empty() || round.next_priority(draft) == Some(priority) {
            let Some(Reverse((share, namespace))) = line.pop() else {
                // Only a dry run has jobs that stand in no line.
                if let Some(job) = round.next_job(draft) {
                    self.place(&job, usize::MAX, round, draft);
                }
                continue;
            };
            if let Some(rival) = rival.filter(|rival| share > rival.ceiling) {
                return Some(rival.until_ms);
            }
            let job = in_hand.remove(&namespace);
            let Some(job) = job.or_else(|| round.next_job_of(draft, priority, &namespace)) else {
                // Each is asked, so that the waits for all of a dead instance's namespaces overlap.
                rival =
                    rival.or(self.fair_share.rival(draft, priority, &namespace, round.now_ms()));
                continue;
            };
            let next = line.peek().map(|Reverse((share, _))| *share);
            let goal = next.into_iter().chain(rival.map(|it| it.ceiling)).min();
            let tasks = goal.map(|goal| self.fair_share.tasks_to_pass(draft.cell(), &job, goal));
            if self.place(&job, tasks.unwrap_or(usize::MAX), round, draft) {
                in_hand.insert(namespace.clone(), job);
            }
            let share = self.fair_share.share(draft.cell(), priority, &namespace);
            line.push(Reverse((share, namespace)));
        }
        None
    }

    /// Places up to a number of a job's tasks, or a whole gang. Answers whether more might fit.
    fn place(&mut self, job: &Job, tasks: usize, round: &mut Round, draft: &mut Draft) -> bool {
        let mut policy = Policy::pack(draft.cell(), job).at_most(tasks);
        if let Some(mix) = self.shapes.mix() {
            self.vacancies.follow(draft.cell());
            policy =
                policy.score(FRAGMENTATION, Fragmentation::new(mix, &self.vacancies, job.spec()));
        }
        let was_holder = draft.cell().reservation(job.id()).is_some();
        let placed = draft.place(job, policy.preempting());
        let has_more = draft.next_task(job.id()).is_some();
        let is_stuck = has_more && placed < tasks;
        if is_stuck {
            self.reservations.note_waiting(job, round, draft, &self.order, &self.fair_share);
        } else if !has_more {
            self.reservations.forget(job);
        }
        if is_stuck || was_holder {
            // At once, or the next job takes the room that has gathered for one that waits.
            self.reservations.tend(round, draft, &self.fair_share, &self.shapes);
        }
        has_more && placed >= tasks
    }
}
