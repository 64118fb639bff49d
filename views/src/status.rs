//! The cell's health.

use omega_cell::{show_bytes, show_millis};
use omega_proto::v1::{GetStatusResponse, SchedulerLoad};
use serde_json::{Value, json};

use crate::{
    form::{Json, Row, counted, fields, joined, lines, section, table},
    member::Member,
    resources::amounts,
};

/// What an operator should look into.
fn problems(status: &GetStatusResponse) -> Vec<String> {
    let store = status.store.clone().unwrap_or_default();
    let nodes = status.nodes.clone().unwrap_or_default();
    let mut problems = Vec::new();
    if store.cell.is_some_and(|cell| cell.paused) {
        problems.push("the cell is paused after a restore; see `omega resume --dry-run`".into());
    }
    problems.extend(store.silent_ids.iter().map(|id| format!("member {id} does not answer")));
    if nodes.lost > 0 {
        problems
            .push(format!("{} lost; see `omega get nodes`", counted(nodes.lost as usize, "node")));
    }
    if nodes.ready == 0 {
        problems.push("no node takes tasks; start one with `omega agent`".into());
    }
    for load in status.schedulers.iter().filter(|load| load.unplaced_jobs > 0) {
        if let Some(absent) = load.scheduler.as_ref().filter(|it| it.instances.is_empty()) {
            let jobs = counted(load.unplaced_jobs as usize, "job");
            problems
                .push(format!("scheduler {} is not running, and has {jobs} to place", absent.name));
        }
    }
    problems
}

pub fn details(status: &GetStatusResponse) -> String {
    let (nodes, jobs) = (status.nodes.clone().unwrap_or_default(), status.jobs.unwrap_or_default());
    let (reserved, capacity, problems) =
        (amounts(&nodes.reserved), amounts(&nodes.capacity), problems(status));
    let reserved = |resource, show: fn(u64) -> String| match (
        reserved.get(resource),
        capacity.get(resource),
    ) {
        (_, 0) => String::new(),
        (reserved, all) => {
            let percent = 100.0 * reserved as f64 / all as f64;
            format!("{} of {} reserved ({percent:.0}%)", show(reserved), show(all))
        }
    };
    let overview = fields([
        (
            "Cell",
            if problems.is_empty() { "healthy".into() } else { counted(problems.len(), "problem") },
        ),
        ("Revision", status.revision.to_string()),
        (
            "Nodes",
            tally([
                (nodes.ready, "ready"),
                (nodes.cordoned, "out of service"),
                (nodes.lost, "lost"),
            ]),
        ),
        ("CPU", reserved("cpu", show_millis)),
        ("Memory", reserved("memory", show_bytes)),
        ("GPU", reserved("gpu", show_millis)),
        (
            "Jobs",
            tally([
                (jobs.pending, "pending"),
                (jobs.running, "running"),
                (jobs.succeeded, "succeeded"),
                (jobs.failed, "failed"),
                (jobs.cancelled, "cancelled"),
            ]),
        ),
    ]);
    overview
        + &section("Problems", &lines(problems))
        + &section("Members", &table(&members(status)))
        + &section("Schedulers", &table(&status.schedulers))
}

fn members(status: &GetStatusResponse) -> Vec<Member> {
    Member::all(status.store.clone().unwrap_or_default())
}

fn tally<const N: usize>(counts: [(u32, &str); N]) -> String {
    let some = counts.iter().filter(|(count, _)| *count > 0);
    let text = joined(", ", some.map(|(count, state)| format!("{count} {state}")));
    if text.is_empty() { "none".into() } else { text }
}

impl Json for GetStatusResponse {
    fn json(&self) -> Value {
        let (nodes, jobs) = (self.nodes.clone().unwrap_or_default(), self.jobs.unwrap_or_default());
        let problems = problems(self);
        json!({
            "healthy": problems.is_empty(),
            "problems": problems,
            "revision": self.revision,
            "members": members(self).json(),
            "nodes": {
                "ready": nodes.ready,
                "cordoned": nodes.cordoned,
                "lost": nodes.lost,
                "capacity": amounts(&nodes.capacity).json(),
                "reserved": amounts(&nodes.reserved).json(),
            },
            "jobs": {
                "pending": jobs.pending,
                "running": jobs.running,
                "succeeded": jobs.succeeded,
                "failed": jobs.failed,
                "cancelled": jobs.cancelled,
            },
            "schedulers": self.schedulers.json(),
        })
    }
}

impl Json for SchedulerLoad {
    fn json(&self) -> Value {
        let mut json = self.scheduler.clone().unwrap_or_default().json();
        json["unplaced_jobs"] = self.unplaced_jobs.into();
        json["unplaced_tasks"] = self.unplaced_tasks.into();
        json["placed_tasks"] = self.placed_tasks.into();
        json
    }
}

impl Row for SchedulerLoad {
    const HEADINGS: &[&str] = &["NAME", "INSTANCES", "PLACED", "UNPLACED", "COMMITS", "CONFLICTS"];

    fn cells(&self) -> Vec<String> {
        let it = self.scheduler.clone().unwrap_or_default();
        let instances = it.instances.len() as u64;
        let counts = [instances, self.placed_tasks, self.unplaced_tasks, it.commits, it.conflicts];
        [it.name].into_iter().chain(counts.map(|count| count.to_string())).collect()
    }
}
