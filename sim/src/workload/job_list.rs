//! Omega's own format: CSV with one row for each job.

use std::io::{self, Write};

use omega_cell::{
    limits::{MAX_ARRAY_TASKS, MAX_CLAIMS, MAX_GPUS, MAX_REDUCERS, MAX_SERVICE_TASKS},
    priority,
};

use super::{
    Amounts, Class, Durations, FOREVER, GIB, Job, MILLI, MapReduce, SECOND,
    names::{Models, Users},
    notes::Notes,
    table::{Row, Schema, Table},
};
use crate::Error;

pub(super) const SCHEMA: Schema = Schema {
    name: "job list",
    required: &["submit_s", "workload", "tasks", "duration_s", "cpus_per_task", "mem_per_task"],
    optional: &[
        "gpus_per_task",
        "gpu_models",
        "gang",
        "limit_s",
        "priority",
        "user",
        "workers",
        "reducers",
        "reduce_duration_s",
    ],
    unused: &[JOB_ID],
};

/// Numbers the rows, for people.
const JOB_ID: &str = "job_id";
const NEVER_ENDS: &str = "forever";

pub(super) fn read(table: &Table, notes: &mut Notes) -> Result<Vec<Job>, Error> {
    let (mut jobs, mut users, mut models) = (Vec::new(), Users::default(), Models::default());
    table.each_row(|row| {
        let mut job = job(row)?;
        if job.tasks == 0 {
            notes.skip(row.file(), row.line, "jobs with no tasks");
            return Ok(());
        }
        if cut_to_limit(&mut job) {
            notes.repair(row.file(), row.line, "jobs that run past their limit are stopped there");
        }
        job.user = users.number(row.text("user"));
        job.gpu_models = models.read(row, "gpu_models")?.filter(|_| job.needs.gpu_millis > 0);
        jobs.push(job);
        Ok(())
    })?;
    Ok(jobs)
}

fn job(row: &Row) -> Result<Job, Error> {
    let class = [Class::Batch, Class::Service, Class::MapReduce]
        .into_iter()
        .find(|class| class.name().eq_ignore_ascii_case(row.text("workload")))
        .ok_or_else(|| row.not("workload", "batch, service or mapreduce"))?;
    let gang = row.optional("gang", yes_or_no)?.unwrap_or(false);
    let max_tasks = match (class, gang) {
        (Class::Batch, true) => MAX_CLAIMS as u32,
        (_, true) => return Err(row.error("only a batch job can be a gang; clear `gang`")),
        (Class::Service, _) => MAX_SERVICE_TASKS,
        _ => MAX_ARRAY_TASKS,
    };
    let needs = Amounts {
        cpu_millis: row.amount("cpus_per_task", MILLI)?,
        memory_bytes: row.amount("mem_per_task", GIB)?,
        gpu_millis: row.optional("gpus_per_task", gpus)?.unwrap_or(0),
    };
    let (submit_us, tasks) = (row.time("submit_s")?, row.count("tasks", max_tasks)?);
    Ok(Job {
        gang,
        limit_us: row.optional("limit_s", Row::time)?.filter(|&limit| limit > 0),
        priority: row.optional("priority", |row, column| row.count(column, priority::MAX))?,
        mapreduce: (class == Class::MapReduce).then(|| mapreduce(row)).transpose()?,
        ..Job::new(submit_us, class, tasks, needs, duration(row, "duration_s")?)
    })
}

fn mapreduce(row: &Row) -> Result<Box<MapReduce>, Error> {
    let workers = row.count("workers", MAX_ARRAY_TASKS)?;
    if workers == 0 {
        return Err(row.not("workers", "at least 1"));
    }
    let reducers = row.optional("reducers", |row, column| row.count(column, MAX_REDUCERS))?;
    let reducers = reducers.unwrap_or(0);
    let duration = if reducers > 0 { duration(row, "reduce_duration_s")? } else { 0 };
    Ok(Box::new(MapReduce::new(workers, reducers, duration)))
}

fn duration(row: &Row, column: &str) -> Result<u64, Error> {
    if row.text(column).eq_ignore_ascii_case(NEVER_ENDS) { Ok(FOREVER) } else { row.time(column) }
}

fn gpus(row: &Row, column: &str) -> Result<u64, Error> {
    let millis = row.amount(column, MILLI)?;
    match millis < MILLI || (millis.is_multiple_of(MILLI) && millis <= MAX_GPUS * MILLI) {
        true => Ok(millis),
        false => Err(row.not(column, format!("a share below 1, or up to {MAX_GPUS} whole GPUs"))),
    }
}

fn yes_or_no(row: &Row, column: &str) -> Result<bool, Error> {
    match row.text(column).to_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err(row.not(column, "true or false")),
    }
}

/// Says whether anything was cut.
fn cut_to_limit(job: &mut Job) -> bool {
    let limit = job.limit_us.unwrap_or(FOREVER);
    let reduce = job.mapreduce.as_mut().map(|rest| &mut rest.reduce_durations);
    let mut cut = false;
    for durations in [Some(&mut job.durations), reduce].into_iter().flatten() {
        if durations.of(0) > limit {
            (*durations, cut) = (Durations::All(limit), true);
        }
    }
    cut
}

/// Writes jobs whose tasks have one duration, with only the optional columns that they use.
pub(crate) fn write(jobs: &[Job], out: impl Write) -> io::Result<()> {
    let mut used = [false; COLUMNS];
    used[..SCHEMA.required.len()].fill(true);
    for job in jobs {
        used.iter_mut().zip(cells(job)).for_each(|(used, cell)| *used |= !cell.is_empty());
    }
    let mut out = io::BufWriter::new(out);
    let mut line = |id: &str, cells: &[String]| {
        let cells = cells.iter().zip(used).filter(|(_, used)| *used).map(|(cell, _)| cell.as_str());
        writeln!(out, "{id},{}", cells.collect::<Vec<_>>().join(","))
    };
    let header = SCHEMA.required.iter().chain(SCHEMA.optional).map(|name| name.to_string());
    line(JOB_ID, &header.collect::<Vec<_>>())?;
    (1u64..).zip(jobs).try_for_each(|(id, job)| line(&id.to_string(), &cells(job)))?;
    out.flush()
}

const COLUMNS: usize = SCHEMA.required.len() + SCHEMA.optional.len();

/// In the order of [`SCHEMA`].
fn cells(job: &Job) -> [String; COLUMNS] {
    let ratio = |amount: u64, unit: u64| (amount as f64 / unit as f64).to_string();
    let seconds = |time| if time == FOREVER { NEVER_ENDS.into() } else { ratio(time, SECOND) };
    let (needs, rest) = (job.needs, job.mapreduce.as_ref());
    [
        Some(seconds(job.submit_us)),
        Some(job.class.name().into()),
        Some(job.tasks.to_string()),
        Some(seconds(job.durations.of(0))),
        Some(ratio(needs.cpu_millis, MILLI)),
        Some(ratio(needs.memory_bytes, GIB)),
        (needs.gpu_millis > 0).then(|| ratio(needs.gpu_millis, MILLI)),
        job.gpu_models.as_ref().map(|models| models.join("|")),
        job.gang.then(|| "true".into()),
        job.limit_us.map(seconds),
        job.priority.map(|priority| priority.to_string()),
        (job.user > 0).then(|| format!("user-{}", job.user)),
        rest.map(|rest| rest.workers.to_string()),
        rest.map(|rest| rest.reducers.to_string()),
        rest.map(|rest| seconds(rest.reduce_durations.of(0))),
    ]
    .map(Option::unwrap_or_default)
}
