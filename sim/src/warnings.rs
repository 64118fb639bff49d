//! Notices inputs and settings that can be run, but whose results would mislead.

use std::collections::BTreeSet;

use omega_cell::Resources;

use crate::{
    Input, Settings,
    workload::{Format, Job, SECOND, Workload},
};

impl Input {
    /// What a run under settings that are in force should be read with.
    pub fn warnings(&self, settings: &Settings) -> Vec<String> {
        let Some(workload) = self.workload.as_ref().filter(|_| self.backup.is_none()) else {
            return Vec::new();
        };
        let pools = (workload.format == Format::Swf && settings.node_resources.is_some()).then(|| {
            "a job of an SWF log is one task, so it needs all its processors on one node; without \
             --nodes and --add-nodes the cell is the log's own machine".into()
        });
        [too_large(workload, settings), late_start(workload, settings), pools]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn too_large(workload: &Workload, settings: &Settings) -> Option<String> {
    let mut nodes = BTreeSet::from_iter(settings.node_resources.iter().map(|it| it.0.clone()));
    if settings.nodes.is_none() {
        let later = workload.node_events.iter().filter_map(|event| event.capacity);
        nodes.extend(workload.nodes.iter().map(|it| it.capacity).chain(later).map(Resources::from));
    }
    let fits_none = |job: &&Job| {
        let needs = Resources::from(job.needs);
        !nodes.iter().any(|node| needs.iter().all(|(name, need)| need <= node.get(name)))
    };
    let mut jobs = workload.jobs.iter().filter(fits_none);
    let (needs, count) = (Resources::from(jobs.next()?.needs), 1 + jobs.count());
    let (all, node) = (workload.jobs.len(), nodes.last()?);
    Some(format!(
        "{count} of {all} jobs fit no node: the first has tasks of {needs}, and the node with the most \
         CPUs has {node}"
    ))
}

fn late_start(workload: &Workload, settings: &Settings) -> Option<String> {
    let at_us = |job: &Job| (job.submit_us as f64 / settings.load) as u64;
    let (first_us, last_us) = (at_us(workload.jobs.first()?), at_us(workload.jobs.last()?));
    let end_us = settings.horizon.map_or(last_us, |horizon| horizon.micros());
    (first_us > end_us / 2 && first_us >= 60 * SECOND).then(|| {
        format!(
            "the first job arrives at {} s, but --horizon, busyness and the allocated shares count \
             from 0",
            first_us / SECOND
        )
    })
}
