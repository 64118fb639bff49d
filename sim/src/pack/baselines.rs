//! The two simple policies that Weng et al. compare with.

use omega_cell::{Job, Node};
use omega_proto::v1::Claim;
use omega_schedulers::{Draft, Round, Scheduler};
use rand::seq::IteratorRandom;

/// Best fit weighs what is left against the trace's largest node: 128 CPUs and 8 GPUs.
const CPUS_PER_GPU: u64 = 128 / 8;

/// Any node that fits, and then any of its devices that fit.
pub(super) struct Random;

/// The node with the least CPU and GPU left, and its fullest devices that fit. It asks every node.
pub(super) struct BestFit;

impl Scheduler for Random {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        claim_each(round, draft, |job, draft| {
            let node = draft.draw_nodes(job, 1).pop()?;
            let (count, share) = job.spec().needs().gpu_shape();
            let devices = draft.cell().node(node)?.free_gpus().zip(0..);
            let roomy: Vec<u32> =
                devices.filter(|&(free, _)| free >= share).map(|it| it.1).collect();
            let gpus = roomy.into_iter().choose_multiple(draft.rng(), count);
            Some(Claim { node_id: node.0, gpus, ..Claim::default() })
        });
    }
}

impl Scheduler for BestFit {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        claim_each(round, draft, |job, draft| {
            let (fit, cell) = draft.fit(job.id())?;
            let needs = job.spec().needs();
            let free = |node: &Node| (node.free("cpu"), node.free("gpu"));
            let roomy =
                cell.nodes().map(|node| (free(node), node)).filter(|&((cpu, gpu), node)| {
                    cpu >= needs.cpu_millis
                        && gpu >= needs.gpu_millis
                        && fit.check(cell, node).is_ok()
                });
            let (_, node) = roomy.min_by_key(|&((cpu, gpu), _)| cpu + gpu * CPUS_PER_GPU)?;
            Some(Claim { node_id: node.id().0, ..Claim::default() })
        });
    }
}

fn claim_each(round: &mut Round, draft: &mut Draft, choose: fn(&Job, &mut Draft) -> Option<Claim>) {
    while let Some(job) = round.next_job(draft) {
        while let Some(task) = draft.next_task(job.id())
            && choose(&job, draft).is_some_and(|claim| draft.claim_with(task, claim).is_ok())
        {
        }
    }
}
