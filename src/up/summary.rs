//! What `omega up --once` has to show: the jobs, where they ran, their results and the schedulers.

use std::{collections::BTreeMap, fmt, time::Duration};

use anyhow::Result;
use console::style;
use omega_cell::{Cell, JobId};
use omega_proto::v1::{ListMembersRequest, ReadLogsRequest, Scheduler};
use omega_views::{job::JobView, task};
use serde_json::{Value, json};

use super::local_cell::Ready;
use crate::{
    logs,
    output::{
        Json, counted, elapsed, grid, indented, joined, lines, printable_lines, section, span,
        table, word,
    },
    waiting::Outcome,
};

/// With more nodes than this, a column for each would not fit a terminal.
const MAX_NODE_COLUMNS: usize = 8;

pub(super) struct Summary {
    jobs: Vec<JobSummary>,
    nodes: Vec<String>,
    schedulers: Vec<Scheduler>,
    elapsed: Duration,
}

struct JobSummary {
    outcome: Outcome,
    /// How many of its tasks last ran on each node.
    tasks_by_node: BTreeMap<String, usize>,
    last_task: String,
    last_output: String,
}

impl Summary {
    pub(super) async fn gather(
        ready: &Ready,
        outcomes: Vec<Outcome>,
        elapsed: Duration,
    ) -> Result<Self> {
        let present = ready.client.list_members(ListMembersRequest::default()).await?.revision;
        let cell = ready.mirror.clone().reach(present).await?;
        let mut jobs = Vec::new();
        for outcome in outcomes {
            let job = &outcome.job;
            let tasks_by_node = tasks_by_node(&cell, JobId(job.id));
            let (mut last_task, mut last_output) = Default::default();
            if let Some(stage) = job.stages.last().filter(|_| outcome.is_good())
                && let Some(last) = cell.attempts_of(JobId(job.id)).last()
            {
                let index = last.id().task.index;
                last_task = task::title(&job.name, &stage.name, index);
                let (stage, index) = (stage.name.clone(), Some(index));
                let request = ReadLogsRequest { stage, index, ..Default::default() };
                last_output = logs::last_output(&ready.client, job.id, request).await;
            }
            jobs.push(JobSummary { outcome, tasks_by_node, last_task, last_output });
        }
        let nodes = cell.nodes().filter(|node| node.is_ready()).map(|node| node.name().to_owned());
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_key(|name| (name.len(), name.clone()));
        Ok(Self { jobs, nodes, schedulers: cell.schedulers().cloned().collect(), elapsed })
    }

    pub(super) fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.jobs.iter().map(|job| &job.outcome)
    }

    fn jobs_table(&self) -> String {
        let headings = ["NAME", "TYPE", "SCHEDULER", "STATE", "TASKS", "TIME"];
        let row = |outcome: &Outcome| {
            let job = &outcome.job;
            let tasks = job.stages.iter().map(|stage| format!("{} {}", stage.tasks, stage.name));
            vec![
                job.name.clone(),
                job.kind().map(word).unwrap_or_default(),
                job.spec.as_ref().map(|spec| spec.scheduler.clone()).unwrap_or_default(),
                outcome.verdict(),
                if job.stages.len() > 1 { joined(", ", tasks) } else { job.progress() },
                elapsed(job.started_at_ms, job.ended_at_ms),
            ]
        };
        grid(headings.map(String::from).into(), self.outcomes().map(row))
    }

    fn placements_table(&self) -> String {
        let name = |job: &JobSummary| job.outcome.job.name.clone();
        if self.nodes.len() > MAX_NODE_COLUMNS {
            let tasks_on = |node| {
                let count = |job: &JobSummary| {
                    Some(format!("{} {}", job.tasks_by_node.get(node)?, name(job)))
                };
                joined(", ", self.jobs.iter().filter_map(count))
            };
            let rows = self.nodes.iter().map(|node| vec![node.clone(), tasks_on(node)]);
            return grid(vec!["NODE".into(), "TASKS".into()], rows);
        }
        let row = |job: &JobSummary| {
            let counts = self.nodes.iter().map(|node| joined("", job.tasks_by_node.get(node)));
            [name(job)].into_iter().chain(counts).collect()
        };
        grid([&["JOB".into()], &self.nodes[..]].concat(), self.jobs.iter().map(row))
    }

    fn results(&self) -> String {
        let result = |job: &JobSummary| {
            let output = indented("  ", &printable_lines(&job.last_output));
            format!("{}\n{output}", style(&job.last_task).cyan())
        };
        lines(self.jobs.iter().filter(|job| !job.last_output.is_empty()).map(result))
    }

    fn conclusion(&self) -> String {
        let (jobs, time) = (counted(self.jobs.len(), "job"), span(self.elapsed.as_millis() as u64));
        match self.outcomes().filter(|outcome| !outcome.is_good()).count() {
            0 => format!("{} {jobs} went well in {time}", style("✓").green()),
            bad => format!("{} {bad} of {jobs} went wrong in {time}", style("✗").red()),
        }
    }
}

fn tasks_by_node(cell: &Cell, job: JobId) -> BTreeMap<String, usize> {
    let latest: BTreeMap<_, _> =
        cell.attempts_of(job).map(|attempt| (attempt.id().task, attempt.node())).collect();
    let mut counts = BTreeMap::new();
    for node in latest.into_values().filter_map(|id| cell.node(id)) {
        *counts.entry(node.name().into()).or_default() += 1;
    }
    counts
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sections = [
            section("Jobs", &self.jobs_table()),
            section("Tasks on each node", &self.placements_table()),
            section("Results", &self.results()),
            section("Schedulers", &table(&self.schedulers)),
        ];
        write!(f, "\n{}\n\n{}", sections.concat().trim_start(), self.conclusion())
    }
}

impl Json for Summary {
    fn json(&self) -> Value {
        json!({
            "jobs": self.jobs.json(),
            "nodes": self.nodes,
            "schedulers": self.schedulers.json(),
            "elapsed_ms": self.elapsed.as_millis() as u64,
        })
    }
}

impl Json for JobSummary {
    fn json(&self) -> Value {
        let mut json = self.outcome.json();
        json["tasks_by_node"] = json!(self.tasks_by_node);
        json["last_output"] = self.last_output.as_str().into();
        json
    }
}
