//! Turns task events into jobs.
//!
//! A task is submitted once, and runs for the sum of its attempts: evictions and restarts were the
//! work of Google's scheduler, which the simulated one replaces.

use std::collections::{HashMap, HashSet};

use omega_cell::priority::{BATCH, MAX, MONITORING, PRODUCTION};

use super::{Origin, Remarks, amounts, cells, time};
use crate::workload::{Amounts, Class, Durations, FOREVER, Job, SECOND, names::Users};

/// The tasks of one submission are logged one by one. Those that come later were added to the job.
const SUBMISSION_US: u64 = 10 * SECOND;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending,
    Running,
    Ended,
}

pub(super) struct Event {
    pub(super) at_us: u64,
    origin: Origin,
    job: u64,
    index: u32,
    user: u32,
    priority: u8,
    /// The task's state from now on.
    state: State,
    needs: Option<Amounts>,
}

impl Event {
    pub(super) fn parse(line: &str, origin: Origin, users: &mut Users) -> Option<Self> {
        let [at, _, job, index, _, kind, user, _, priority, cpu, memory, _, _] = cells(line)?;
        let state = match kind.parse().ok()? {
            0u8 | 7 => State::Pending,
            1 | 8 => State::Running,
            2..=6 => State::Ended,
            _ => return None,
        };
        Some(Self {
            at_us: time(at)?,
            origin,
            job: job.parse().ok()?,
            index: index.parse().ok()?,
            priority: priority.parse().ok()?,
            state,
            needs: amounts(cpu, memory)?,
            user: users.number(user),
        })
    }
}

struct Task<'a> {
    first: &'a Event,
    needs: Option<Amounts>,
    state: State,
    since_us: u64,
    /// `None` if it has not run.
    ran_us: Option<u64>,
}

/// The tasks in order of submission, as they are when the events end.
fn tasks(events: &[Event], start: u64) -> Vec<Task<'_>> {
    let (mut tasks, mut indexes) = (Vec::new(), HashMap::new());
    for event in events {
        let at_us = event.at_us.saturating_sub(start);
        let index = *indexes.entry((event.job, event.index)).or_insert_with(|| {
            let state = State::Pending;
            tasks.push(Task { first: event, needs: None, state, since_us: at_us, ran_us: None });
            tasks.len() - 1
        });
        let task = &mut tasks[index];
        if task.state == State::Running {
            *task.ran_us.get_or_insert(0) += at_us - task.since_us;
        }
        (task.state, task.since_us) = (event.state, at_us);
        task.needs = task.needs.or(event.needs);
    }
    tasks
}

/// The tasks of one of the trace's jobs that are alike, and were submitted together, make a job.
pub(super) fn jobs(events: &[Event], start: u64, remarks: &mut Remarks) -> Vec<Job> {
    let tasks = tasks(events, start);
    let siblings: HashMap<_, _> =
        tasks.iter().filter_map(|task| Some((task.first.job, task.needs?))).collect();
    let mut jobs: Vec<(Job, Vec<u64>)> = Vec::new();
    let (mut open, mut seen, mut split) = (HashMap::new(), HashSet::new(), HashSet::new());
    for task in &tasks {
        let Event { origin, job: id, priority, user, .. } = *task.first;
        let Some(needs) = task.needs.or_else(|| siblings.get(&id).copied()) else {
            remarks.skip(origin, "tasks of jobs whose requests are never given");
            continue;
        };
        let duration = match (task.state, task.ran_us) {
            (State::Ended, Some(ran_us)) => ran_us,
            (State::Ended, None) => {
                remarks.skip(origin, "tasks that end without being seen to start");
                continue;
            }
            _ => {
                remarks.repair(origin, "tasks whose end lies beyond the trace never end");
                FOREVER
            }
        };
        if task.needs.is_none() {
            remarks.repair(origin, "tasks with no request take that of another of their job");
        }
        let submit_us = task.first.at_us.saturating_sub(start);
        let key = (id, needs, priority);
        match open.get(&key).map(|&index: &usize| &mut jobs[index]) {
            Some((job, durations)) if submit_us - job.submit_us <= SUBMISSION_US => {
                durations.push(duration);
            }
            _ => {
                if !seen.insert(id) && split.insert(id) {
                    remarks.repair(origin, "jobs whose tasks differ or arrive apart are split");
                }
                let priority = cell_priority(priority.into());
                let class = if priority >= PRODUCTION { Class::Service } else { Class::Batch };
                let job = Job::new(submit_us, class, 1, needs, duration);
                open.insert(key, jobs.len());
                jobs.push((Job { priority: Some(priority), user, ..job }, vec![duration]));
            }
        }
    }
    jobs.into_iter().map(|(job, durations)| with_tasks(job, durations)).collect()
}

fn with_tasks(mut job: Job, durations: Vec<u64>) -> Job {
    job.tasks = durations.len() as u32;
    if durations.iter().any(|&duration| duration != job.durations.of(0)) {
        job.durations = Durations::Each(durations.into());
    }
    job
}

/// The trace's bands are free (0 and 1), other (2 to 8), production (9) and monitoring.
fn cell_priority(priority: u32) -> u32 {
    match priority {
        0..2 => priority,
        2..9 => BATCH + priority - 2,
        9 => PRODUCTION,
        10.. => (MONITORING + priority - 10).min(MAX),
    }
}
