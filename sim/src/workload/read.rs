//! Recognises each input by its content, and puts a workload together from them.

use std::path::Path;

use super::{
    Format, List, Node, Pod, Workload, alibaba, google, job_list,
    notes::Notes,
    swf,
    table::{Schema, Table},
    text::{self, Text},
};
use crate::Error;

const SCHEMAS: [&Schema; 3] = [&job_list::SCHEMA, &alibaba::NODES, &alibaba::PODS];

/// Reads a workload from files or folders, plain or gzipped: a job list; an SWF log; Google's task
/// events with or without its machine events; or a pod list. A node list may be named beside any
/// that has no nodes of its own.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Workload, Error> {
    let mut inputs = Inputs::default();
    for path in paths.iter().map(AsRef::as_ref) {
        if !path.is_dir() {
            inputs.add(&Text::read(path)?)?;
            continue;
        }
        for file in text::files(path)? {
            let head = Text::head(&file)?;
            match recognise(&head) {
                Some(_) => inputs.add(&Text::read(&file)?)?,
                None => inputs.notes.skip(&head.name, 1, "files that hold no jobs and no nodes"),
            }
        }
    }
    let names: Vec<_> = paths.iter().map(|path| path.as_ref().display().to_string()).collect();
    inputs.into_workload(&names.join(", "))
}

/// Reads a list of nodes in Alibaba's format.
pub fn read_nodes(path: &Path) -> Result<List<Node>, Error> {
    list(path, &alibaba::NODES, alibaba::nodes)
}

/// Reads what the pods of a list in Alibaba's format ask for. It needs no times.
pub fn read_pods(path: &Path) -> Result<List<Pod>, Error> {
    list(path, &alibaba::PODS, alibaba::pods)
}

fn list<T>(
    path: &Path,
    schema: &Schema,
    read: fn(&Table, &mut Notes) -> Result<Vec<T>, Error>,
) -> Result<List<T>, Error> {
    let (text, mut notes) = (Text::read(path)?, Notes::default());
    let (wanted, columns) = (schema.name, schema.required.join(", "));
    let items = match Table::find(&text, &SCHEMAS) {
        Some(table) if table.schema == schema => {
            table.note_unknown_columns(&mut notes);
            read(&table, &mut notes)?
        }
        Some(table) => {
            let found = table.schema.name;
            return Err(text.error(format!("this is a {found}; name a {wanted}, with {columns}")));
        }
        None => return Err(text.error(format!("a {wanted} needs a header with {columns}"))),
    };
    if items.is_empty() {
        return Err(notes.nothing_left(&text.name, "rows"));
    }
    Ok(List { items, notes: notes.0 })
}

enum Kind<'a> {
    Table(Table<'a>),
    Swf,
    Google(google::Part),
}

fn recognise(text: &Text) -> Option<Kind<'_>> {
    Table::find(text, &SCHEMAS)
        .map(Kind::Table)
        .or_else(|| google::recognise(text).map(Kind::Google))
        .or_else(|| swf::recognises(text).then_some(Kind::Swf))
}

/// What has been read so far, with the names of the files.
#[derive(Default)]
struct Inputs {
    jobs: Option<(String, Workload)>,
    nodes: Option<(String, Vec<Node>)>,
    trace: google::Trace,
    notes: Notes,
}

impl Inputs {
    fn add(&mut self, text: &Text) -> Result<(), Error> {
        let notes = &mut self.notes;
        let kind = recognise(text).ok_or_else(|| unrecognised(text))?;
        if let Kind::Table(table) = &kind {
            table.note_unknown_columns(notes);
        }
        let workload = match kind {
            Kind::Google(part) => return self.trace.add(part, text, notes),
            Kind::Table(table) if *table.schema == alibaba::NODES => {
                let nodes = alibaba::nodes(&table, notes)?;
                if nodes.is_empty() {
                    return Err(notes.nothing_left(&text.name, "nodes"));
                }
                return set_once(&mut self.nodes, &text.name, nodes, "nodes");
            }
            Kind::Table(table) if *table.schema == alibaba::PODS => {
                Workload::new(Format::PodList, alibaba::jobs(&table, notes)?)
            }
            Kind::Table(table) => Workload::new(Format::JobList, job_list::read(&table, notes)?),
            Kind::Swf => swf::read(text, notes),
        };
        set_once(&mut self.jobs, &text.name, workload, "jobs")
    }

    fn into_workload(mut self, names: &str) -> Result<Workload, Error> {
        if !self.trace.is_empty() {
            let workload = self.trace.into_workload(&mut self.notes)?;
            set_once(&mut self.jobs, "Google's trace", workload, "jobs")?;
        }
        let (name, mut workload) = match (self.jobs, &self.nodes) {
            (Some((name, workload)), _) if !workload.jobs.is_empty() => (name, workload),
            (None, Some((name, _))) => {
                let cause = "this lists nodes; name a list of jobs or pods beside it";
                return Err(Error::Invalid(format!("{name}: {cause}")));
            }
            _ => return Err(self.notes.nothing_left(names, "jobs")),
        };
        if !workload.nodes.is_empty() {
            set_once(&mut self.nodes, &name, workload.nodes, "nodes")?;
        }
        workload.nodes = self.nodes.map(|(_, nodes)| nodes).unwrap_or_default();
        workload.notes = self.notes.0;
        Ok(workload)
    }
}

fn set_once<T>(
    slot: &mut Option<(String, T)>,
    name: &str,
    value: T,
    what: &str,
) -> Result<(), Error> {
    match slot.replace((name.to_owned(), value)) {
        Some((first, _)) => {
            Err(Error::Invalid(format!("{first} and {name} both hold {what}; name one of them")))
        }
        None => Ok(()),
    }
}

fn unrecognised(text: &Text) -> Error {
    text.error(format!(
        "this is not a job list, an SWF log, events of Google's 2011 trace, or a list of pods or \
         nodes; a job list is CSV whose header has {}",
        job_list::SCHEMA.required.join(", ")
    ))
}
