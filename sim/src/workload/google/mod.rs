//! Google's cluster trace of 2011: its tables of task events and machine events.

mod machines;
mod tasks;

use super::{
    Amounts, Format, GIB, MILLI, SECOND, Workload, names::Users, notes::Notes, text::Text,
};
use crate::{
    Error,
    limits::{HEAD_LINES, MAX_INPUT_SECONDS, MAX_TRACE_EVENTS},
};

/// The trace gives resources as fractions of its largest machine, whose size is secret. Any size
/// gives the same packing; this one keeps small requests exact to a percent or so.
const LARGEST: Amounts = Amounts { cpu_millis: 64 * MILLI, memory_bytes: 256 * GIB, gpu_millis: 0 };

/// The time of what happened after the recording stopped.
const AFTER_THE_TRACE: u64 = i64::MAX as u64;

/// The tables have no headers, so they are told apart by the shape of their rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Tasks,
    Machines,
}

pub(super) fn recognise(text: &Text) -> Option<Part> {
    text.lines().take(HEAD_LINES).find_map(|(_, line)| {
        let task = tasks::Event::parse(line, Origin::default(), &mut Users::default());
        let machine = || machines::Event::parse(line, Origin::default());
        task.map(|_| Part::Tasks).or_else(|| machine().map(|_| Part::Machines))
    })
}

/// Where an event was read.
#[derive(Clone, Copy, Default)]
struct Origin {
    file: u32,
    line: u32,
}

/// Notes, for events whose text is gone.
struct Remarks<'a> {
    files: &'a [String],
    notes: &'a mut Notes,
}

impl Remarks<'_> {
    fn skip(&mut self, origin: Origin, reason: &'static str) {
        self.notes.skip(&self.files[origin.file as usize], origin.line.into(), reason);
    }

    fn repair(&mut self, origin: Origin, reason: &'static str) {
        self.notes.repair(&self.files[origin.file as usize], origin.line.into(), reason);
    }
}

/// The events of any number of files, which may be added in any order.
#[derive(Default)]
pub(super) struct Trace {
    files: Vec<String>,
    users: Users,
    tasks: Vec<tasks::Event>,
    machines: Vec<machines::Event>,
}

impl Trace {
    pub(super) fn add(&mut self, part: Part, text: &Text, notes: &mut Notes) -> Result<(), Error> {
        for (number, line) in text.lines() {
            let origin = Origin { file: self.files.len() as u32, line: number as u32 };
            let added = match part {
                Part::Tasks => tasks::Event::parse(line, origin, &mut self.users)
                    .map(|event| self.tasks.push(event)),
                Part::Machines => {
                    machines::Event::parse(line, origin).map(|event| self.machines.push(event))
                }
            };
            if added.is_none() {
                notes.skip(&text.name, number, "lines that are not events of their table");
            }
            if self.tasks.len() + self.machines.len() > MAX_TRACE_EVENTS {
                let cause = format!("the trace passes {MAX_TRACE_EVENTS} events; name fewer files");
                return Err(text.error_at(number, cause));
            }
        }
        self.files.push(text.name.clone());
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn into_workload(mut self, notes: &mut Notes) -> Result<Workload, Error> {
        self.tasks.retain(|event| event.at_us != AFTER_THE_TRACE);
        self.machines.retain(|event| event.at_us != AFTER_THE_TRACE);
        self.tasks.sort_by_key(|event| event.at_us);
        self.machines.sort_by_key(|event| event.at_us);
        let Some(last) = self.tasks.last().map(|event| event.at_us) else {
            return Err(Error::Invalid(format!(
                "{}: there are machine events but no task events; name the trace's folder, or \
                 files of both",
                self.files.join(", ")
            )));
        };
        // Time 0 stands for all that came before the recording, which starts ten minutes later.
        let first = self.tasks.iter().map(|event| event.at_us).find(|&at_us| at_us > 0);
        let start = first.unwrap_or(0) / SECOND * SECOND;
        let mut remarks = Remarks { files: &self.files, notes };
        let jobs = tasks::jobs(&self.tasks, start, &mut remarks);
        let (nodes, node_events) = machines::nodes(&self.machines, start, &mut remarks);
        let end_us = Some(last - start).filter(|&end| end > 0);
        Ok(Workload { nodes, node_events, end_us, ..Workload::new(Format::Google2011, jobs) })
    }
}

/// A row of exactly `N` cells.
fn cells<const N: usize>(line: &str) -> Option<[&str; N]> {
    let mut rest = line.split(',').map(|cell| cell.trim_matches([' ', '"']));
    let mut cells = [""; N];
    for cell in &mut cells {
        *cell = rest.next()?;
    }
    rest.next().is_none().then_some(cells)
}

fn time(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&time| time <= MAX_INPUT_SECONDS * SECOND || time == AFTER_THE_TRACE)
}

/// `None` if either is no fraction, and `Some(None)` if either is missing.
fn amounts(cpu: &str, memory: &str) -> Option<Option<Amounts>> {
    let part = |text: &str, whole: u64| match text {
        "" => Some(None),
        _ => {
            let fraction = text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction));
            fraction.map(|fraction: f64| Some((fraction * whole as f64).round() as u64))
        }
    };
    let both = part(cpu, LARGEST.cpu_millis)?.zip(part(memory, LARGEST.memory_bytes)?);
    Some(both.map(|(cpu_millis, memory_bytes)| Amounts { cpu_millis, memory_bytes, gpu_millis: 0 }))
}
