//! The Standard Workload Format of the Parallel Workloads Archive.

use super::{
    Amounts, Class, Format, Job, MILLI, Node, SECOND, Workload, names::Users, notes::Notes,
    text::Text,
};
use crate::limits::{HEAD_LINES, MAX_INPUT_SECONDS, MAX_PROCESSORS};

const FIELDS: usize = 18;
const SUBMIT: usize = 1;
const RUN_TIME: usize = 3;
const ALLOCATED_PROCESSORS: usize = 4;
const REQUESTED_PROCESSORS: usize = 7;
const REQUESTED_TIME: usize = 8;
const STATUS: usize = 10;
const USER: usize = 11;

/// Negative for unknown.
type Record = [f64; FIELDS];

pub(super) fn recognises(text: &Text) -> bool {
    records(text).take(HEAD_LINES).any(|(_, record)| record.is_some())
        || header(text, "MaxProcs").is_some()
}

pub(super) fn read(text: &Text, notes: &mut Notes) -> Workload {
    let declared = header(text, "MaxProcs").or_else(|| header(text, "MaxNodes"));
    let (mut jobs, mut users) = (Vec::new(), Users::default());
    for (line, record) in records(text) {
        let repair = |reason| notes.repair(&text.name, line, reason);
        let job = record.ok_or("lines that are not 18 numbers").and_then(|record| {
            let job = job(&record, declared.unwrap_or(MAX_PROCESSORS), repair)?;
            let user = if record[USER] < 0.0 { 0 } else { users.number(&record[USER].to_string()) };
            Ok(Job { user, ..job })
        });
        match job {
            Ok(job) => jobs.push(job),
            Err(reason) => notes.skip(&text.name, line, reason),
        }
    }
    let cpu_millis = declared.map(|processors| processors * MILLI).unwrap_or_else(|| {
        let reason = "with no MaxProcs or MaxNodes line, the pool is as large as the widest job";
        notes.repair(&text.name, 1, reason);
        jobs.iter().map(|job| job.needs.cpu_millis).max().unwrap_or(0)
    });
    let capacity = Amounts { cpu_millis, ..Amounts::default() };
    Workload { nodes: vec![Node::new("pool", capacity)], ..Workload::new(Format::Swf, jobs) }
}

/// The job of a record, or why it is skipped.
fn job(
    record: &Record,
    pool: u64,
    mut repair: impl FnMut(&'static str),
) -> Result<Job, &'static str> {
    let requested = Some(record[REQUESTED_PROCESSORS]).filter(|&processors| processors > 0.0);
    let processors = requested.unwrap_or(record[ALLOCATED_PROCESSORS]).ceil();
    let faults = [
        ((2.0..=4.0).contains(&record[STATUS]), "parts of jobs that another line sums up"),
        (record[SUBMIT] < 0.0, "jobs with no submit time"),
        (record[RUN_TIME] < 0.0, "jobs with no run time"),
        (processors <= 0.0, "jobs with no processors"),
        (processors > pool as f64, "jobs that are wider than the pool"),
        (
            record[SUBMIT].max(record[RUN_TIME]) > MAX_INPUT_SECONDS as f64,
            "jobs with a time of over a century",
        ),
    ];
    if let Some((_, reason)) = faults.into_iter().find(|(applies, _)| *applies) {
        return Err(reason);
    }
    if requested.is_none() {
        repair("jobs with no requested processors ask for those that they were given");
    }
    let micros = |seconds: f64| (seconds * SECOND as f64).round() as u64;
    let limit = record[REQUESTED_TIME].min(MAX_INPUT_SECONDS as f64);
    let limit_us = Some(micros(limit)).filter(|&limit| limit > 0);
    let mut duration = micros(record[RUN_TIME]);
    if duration == 0 {
        repair("jobs with a run time of 0 run for a second");
        duration = SECOND;
    }
    match limit_us {
        None => repair("jobs with no requested time have no limit"),
        Some(limit) if duration > limit => {
            repair("jobs that ran past their requested time are stopped there");
            duration = limit;
        }
        Some(_) => {}
    }
    let needs = Amounts { cpu_millis: processors as u64 * MILLI, ..Amounts::default() };
    Ok(Job { limit_us, ..Job::new(micros(record[SUBMIT]), Class::Batch, 1, needs, duration) })
}

/// Each line that is not a comment, and its fields if it has them all.
fn records(text: &Text) -> impl Iterator<Item = (u64, Option<Record>)> {
    let record = |line: &str| {
        let mut fields =
            line.split(|c: char| c.is_whitespace() || c == ';').filter(|field| !field.is_empty());
        let mut record = [0.0; FIELDS];
        for value in &mut record {
            *value = fields.next()?.parse().ok().filter(|value: &f64| value.is_finite())?;
        }
        Some(record)
    };
    let lines = text.lines().filter(|(_, line)| !line.starts_with([';', '#']));
    lines.map(move |(number, line)| (number, record(line)))
}

/// The positive number of a comment such as `; MaxProcs: 100`.
fn header(text: &Text, label: &str) -> Option<u64> {
    text.lines().find_map(|(_, line)| {
        let (name, value) = line.strip_prefix(';')?.split_once(':')?;
        let value = value.split_whitespace().next()?.parse().ok()?;
        (name.trim().eq_ignore_ascii_case(label) && (1..=MAX_PROCESSORS).contains(&value))
            .then_some(value)
    })
}
