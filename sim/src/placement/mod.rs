//! Textbook placement policies, as ordinary schedulers, and the choice among all schedulers.

mod first_fit;

use first_fit::FirstFit;
use omega_cell::{Job, NodeId};
use omega_proto::v1::Claim;
use omega_schedulers::{Draft, Policy, Round, Scheduler, Search, built_in, score};

use crate::{
    Lab, Settings, backfill,
    settings::{OwnJobs, Placement},
};

/// A new instance of the scheduler that serves a name. The batch scheduler stands in for one that
/// a backup or a job file names and this program does not have.
pub(crate) fn scheduler(lab: &Lab, settings: &Settings, name: &str) -> Option<Box<dyn Scheduler>> {
    let is_taken_over = matches!(
        (settings.own_jobs, name),
        (OwnJobs::Both | OwnJobs::Service, "service")
            | (OwnJobs::Both | OwnJobs::Batch, "batch")
            | (OwnJobs::MapReduce, "mapreduce")
    ) && settings.placement == Some(Placement::Own);
    if let Some(policy) = settings.backfill.filter(|_| name == "batch") {
        return Some(backfill::scheduler(policy));
    }
    if let Some(own) = lab.own.as_ref().filter(|own| is_taken_over || own.name == name) {
        return Some((own.make)());
    }
    let alternates = settings.alternates;
    match settings.placement.filter(|_| name != "mapreduce") {
        Some(Placement::Random) => Some(Box::new(Random { alternates })),
        Some(Placement::FirstFit) => Some(Box::new(FirstFit::new(alternates))),
        Some(Placement::BestFit) => Some(Box::new(BestFit)),
        Some(Placement::Spread) => Some(Box::new(Spread)),
        Some(Placement::BuiltIn | Placement::Own) | None => built_in(name).or(built_in("batch")),
    }
}

impl Placement {
    /// A new scheduler that places batch jobs in this way. Only a [`Lab`] can make its own.
    #[doc(hidden)]
    pub fn batch_scheduler(self, alternates: usize) -> Option<Box<dyn Scheduler>> {
        let settings = Settings { placement: Some(self), alternates, ..Settings::default() };
        scheduler(&Lab::default(), &settings, "batch").filter(|_| self != Self::Own)
    }
}

pub(crate) struct Random {
    pub(crate) alternates: usize,
}

impl Scheduler for Random {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            place_each(&job, draft, |draft| draft.draw_nodes(&job, 1 + self.alternates));
        }
    }
}

struct BestFit;

impl Scheduler for BestFit {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            let policy = Policy::new(Search::Tight).score(1.0, score::pack(job.spec()));
            draft.place(&job, policy.preempting());
        }
    }
}

struct Spread;

impl Scheduler for Spread {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            draft.place(&job, Policy::spread(draft.cell(), &job).preempting());
        }
    }
}

/// Claims for each task the first node that `choose` names, with the others as alternates.
fn place_each(job: &Job, draft: &mut Draft, mut choose: impl FnMut(&mut Draft) -> Vec<NodeId>) {
    while let Some(task) = draft.next_task(job.id()) {
        let nodes = if job.spec().is_system() { Vec::new() } else { choose(draft) };
        let is_claimed = nodes.split_first().is_some_and(|(node, others)| {
            let alternates = others.iter().map(|node| node.0).collect();
            draft
                .claim_with(task, Claim { node_id: node.0, alternates, ..Claim::default() })
                .is_ok()
        });
        if !is_claimed {
            // No choice is left to make. The SDK evicts if it may, and says why the rest wait.
            draft.place(job, Policy::new(Search::Wide).preempting());
            return;
        }
    }
}
