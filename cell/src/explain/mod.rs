//! Why a job's tasks are not placed, from one snapshot.

mod warnings;

use std::{cmp::Reverse, collections::BTreeMap};

use omega_proto::v1::{Claim, Explanation, Misfit as Rule, NodeCount, Obstacle};
pub use warnings::{alias_warnings, warnings};

use crate::{
    Cell, Fence, Fit, Job, JobId, Misfit, Node, NodeId, Setback, Spec, Trial, priority,
    resources::WHOLE_GPU,
};

/// Explains a job. It asks every node, so it is not for hot paths.
pub fn explain(cell: &Cell, job: &Job) -> Explanation {
    let fit = Fit::new(cell, job);
    let mut answers = BTreeMap::new();
    for node in cell.nodes() {
        let answer = fit.check(cell, node).err().unwrap_or(Misfit::new(Rule::Fits, ""));
        *answers.entry(answer).or_insert(0) += 1;
    }
    let count = |(misfit, nodes): (Misfit, u32)| NodeCount {
        misfit: misfit.rule.into(),
        description: misfit.to_string(),
        subject: misfit.subject.into(),
        nodes,
    };
    let mut nodes: Vec<_> = answers.into_iter().map(count).collect();
    nodes.sort_by_key(|count| Reverse(count.nodes));

    let (obstacle, mut summary) =
        cell.obstacle(job).unwrap_or_else(|| room(cell, job, &fit, &nodes));
    let surges = || cell.select(job.id(), |it| it.outgoing).any(|it| cell.in_demand(it.id.task));
    if matches!(obstacle, Obstacle::NoFit | Obstacle::Quota) && surges() {
        summary = format!("a new attempt cannot start beside the old one: {summary}");
    }
    Explanation {
        obstacle: obstacle.into(),
        summary,
        unplaced: job.counts().demand,
        nodes,
        fits_empty_cell: fits_empty_cell(cell, job.spec()),
        scheduler_reason: String::new(),
        expected_start_at_ms: cell
            .reservation(job.id())
            .map(|reservation| reservation.starts_at_ms),
    }
}

/// What a task needs, after some words, unless that is nothing.
fn needs(words: &str, spec: &Spec) -> String {
    spec.needs().iter().next().map(|_| format!("{words} {}", spec.needs())).unwrap_or_default()
}

/// Hard rules that name a label or a job that is not there, which is most often a slip.
fn dangling_rules<'a>(cell: &'a Cell, spec: &'a Spec) -> impl Iterator<Item = String> {
    let spreads = spec
        .placement()
        .spread
        .iter()
        .filter(|rule| !rule.soft && cell.label_values(&rule.label).next().is_none());
    let nears = spec
        .placement()
        .near
        .iter()
        .filter(|rule| !rule.soft && cell.job_named(spec.namespace(), &rule.job).is_none());
    (spreads.map(|rule| format!("no node has the label {}", rule.label)))
        .chain(nears.map(|rule| format!("there is no job {} to be near", rule.job)))
}

#[doc(hidden)]
impl Cell {
    /// What holds a job back, as far as that can be told without asking the nodes.
    pub fn obstacle(&self, job: &Job) -> Option<(Obstacle, String)> {
        let (spec, counts) = (job.spec(), job.counts());
        let together = job.tasks_at_once();
        Some(if !job.is_active() {
            let summary = match job.status.reason.as_str() {
                "" => "the job has ended".into(),
                reason => format!("the job has ended: {reason}"),
            };
            (Obstacle::None, summary)
        } else if self.info.paused {
            (Obstacle::Paused, "the cell is paused after a restore".into())
        } else if job.status.held {
            (Obstacle::Held, "held by a user".into())
        } else if let Some(schedule) = &spec.declared().schedule {
            (Obstacle::None, format!("starts a run at {} in {}", schedule.cron, schedule.time_zone))
        } else if !job.status.waiting_for.is_empty() {
            let name = |&id| {
                self.job(JobId(id)).map_or_else(|| format!("job {id}"), |job| job.name().into())
            };
            (
                Obstacle::Dependency,
                format!(
                    "waiting for {}",
                    job.status.waiting_for.iter().map(name).collect::<Vec<_>>().join(", ")
                ),
            )
        } else if job.status.fenced {
            let whose =
                if self.run_fence(job) == Fence::Report { "an earlier run's" } else { "earlier" };
            (Obstacle::StopFirst, format!("it is stop-first, and {whose} attempts may still run"))
        } else if counts.demand < together || counts.demand == 0 {
            let is_fenced =
                |it: &Setback| !self.task_fence(job, it.last.task).is_down(self.time_ms);
            let failed = || self.awaiting_restart(job).filter(|setback| setback.is_failure());
            match failed().filter(|setback| !setback.is_final(spec)).count() {
                0 if failed().next().is_some() => {
                    (Obstacle::None, "a task has failed, with no retry left".into())
                }
                0 if job.open_stage().is_none() => (Obstacle::None, "about to begin".into()),
                0 if spec.is_stop_first() && self.awaiting_restart(job).any(is_fenced) => (
                    Obstacle::StopFirst,
                    "it is stop-first, and a task's last attempt may still run".into(),
                ),
                0 => (Obstacle::None, "all its tasks are placed".into()),
                1 => (Obstacle::BackOff, "1 task failed and waits to start again".into()),
                tasks => {
                    (Obstacle::BackOff, format!("{tasks} tasks failed and wait to start again"))
                }
            }
        } else if let Some(absent) = absent_scheduler(self, spec) {
            (Obstacle::NoScheduler, absent)
        } else if job.headroom(spec.priority()) == 0 {
            (Obstacle::Parallelism, "it runs as many tasks at once as it asked for".into())
        } else {
            let resource = Fit::over_quota(self, spec, spec.priority(), together)?;
            let band = priority::band_name(priority::band(spec.priority()));
            (
                Obstacle::Quota,
                format!("the {band} quota of {} has too little {resource} left", spec.namespace()),
            )
        })
    }

    /// The tasks of an active job whose attempt has ended, and that are not yet in demand again.
    pub fn awaiting_restart(&self, job: &Job) -> impl Iterator<Item = &Setback> {
        let tasks = job.open_stage().map_or(0, |(_, stage)| stage.tasks);
        let wanted = move |index| match self.node(NodeId(index)) {
            node if job.spec.is_system() => {
                node.is_some_and(|node| Fit::check_match(job.spec(), node).is_ok())
            }
            _ => index < tasks,
        };
        (self.setbacks_of(job.id())).filter(move |setback| {
            wanted(setback.last.task.index) && self.is_idle(setback.last.task)
        })
    }
}

fn absent_scheduler(cell: &Cell, spec: &Spec) -> Option<String> {
    let absent =
        cell.scheduler(spec.scheduler()).is_none_or(|scheduler| scheduler.instances.is_empty());
    absent.then(|| format!("the scheduler {} is not running", spec.scheduler()))
}

/// Whether the nodes hold a job back, when nothing else does.
fn room(cell: &Cell, job: &Job, fit: &Fit, nodes: &[NodeCount]) -> (Obstacle, String) {
    let spec = job.spec();
    let fitting = nodes.iter().find(|count| count.misfit() == Rule::Fits);
    let answers = || {
        nodes
            .iter()
            .map(|count| format!("{} ({})", count.description, count.nodes))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let own_node_fits =
        |index| cell.node(NodeId(index)).is_some_and(|node| fit.check(cell, node).is_ok());
    let summary = if nodes.is_empty() {
        "the cell has no nodes".into()
    } else if fitting.is_none() {
        format!("no node can take a task{}: {}", needs(" of", spec), answers())
    } else if spec.is_system() && !cell.demand(job).any(|task| own_node_fits(task.index)) {
        format!("the nodes that lack a task cannot take one{}: {}", needs(" of", spec), answers())
    } else if let Some(placed) =
        spec.is_gang().then(|| room_for_gang(cell, job)).filter(|&placed| placed < job.unfinished())
    {
        format!("the nodes have room for {placed} of the gang's {} tasks", job.unfinished())
    } else {
        return (
            Obstacle::Scheduler,
            format!("tasks fit, and the scheduler {} has not placed them yet", spec.scheduler()),
        );
    };
    (
        Obstacle::NoFit,
        dangling_rules(cell, spec).fold(summary, |all, next| format!("{all}; {next}")),
    )
}

/// Fills node after node, again and again for as long as a spread lets more tasks in.
fn room_for_gang(cell: &Cell, job: &Job) -> u32 {
    let mut trial = Trial::new(cell.clone());
    let mut tasks = cell.demand(job).peekable();
    let mut placed = 0;
    loop {
        let before = placed;
        for node in cell.nodes() {
            let (spec_version, node_id) = (job.spec.version(), node.id().0);
            let claim =
                |stage, index| Claim { stage, index, spec_version, node_id, ..Default::default() };
            while tasks
                .next_if(|task| trial.claim(job.id(), &claim(task.stage, task.index)).is_ok())
                .is_some()
            {
                placed += 1;
            }
        }
        if placed == before {
            return placed;
        }
    }
}

fn fits_empty_cell(cell: &Cell, spec: &Spec) -> bool {
    let mut wanted = if spec.is_gang() { spec.declared().tasks().into() } else { 1u64 };
    cell.nodes().filter(|node| Fit::check_eligible(spec, node).is_ok()).any(|node| {
        wanted = wanted.saturating_sub(slots(spec, node));
        wanted == 0
    })
}

/// How many of a job's tasks an empty node could hold.
fn slots(spec: &Spec, node: &Node) -> u64 {
    let by_size = spec.needs().iter().map(|(name, need)| match name {
        "gpu" if need < WHOLE_GPU => node.capacity().gpu_millis / WHOLE_GPU * (WHOLE_GPU / need),
        _ => node.capacity().get(name) / need,
    });
    let placement = spec.placement();
    let alone = spec.ports().iter().any(|port| port.number > 0)
        || placement.avoid.iter().any(|rule| !rule.soft && rule.job == spec.name());
    let caps = [node.spec().max_tasks, placement.max_per_node, alone.into()];
    by_size.chain(caps.into_iter().filter(|&cap| cap > 0).map(u64::from)).min().unwrap_or(0)
}
