//! What an agent is told of its node's attempts. Nowhere else is a secret opened for anyone.

use std::{collections::BTreeMap, mem::take};

use omega_cell::{Attempt, AttemptId, Cell, JobId, NodeId, Spec};
use omega_proto::v1::{Assignment, Assignments, ConfigKind, ImportedValues, TaskTemplate};
use prost::Message;

use super::progress::stage_size;
use crate::{
    leader::host_and_port,
    limits::PAGE_BYTES,
    sealing::{Place, SecretsKey},
};

const UNREADABLE: &str = "it was sealed with a key that the cell lost when it was restored; apply \
                          the secret again, and rerun any finite job that imports it";

/// The attempts that an agent has been told of, and whether each was live.
#[derive(Default)]
pub(super) struct Told(Option<BTreeMap<AttemptId, bool>>);

/// What attempts must have in common to share a template.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    job: JobId,
    stage: u32,
    spec_version: u32,
    /// A gang has other peers at each attempt.
    gang_attempt: Option<u32>,
    is_live: bool,
}

impl Likeness {
    fn of(attempt: &Attempt) -> Self {
        let (id, spec) = (attempt.id(), attempt.spec());
        Self {
            job: id.task.job,
            stage: id.task.stage,
            spec_version: spec.version(),
            gang_attempt: spec.is_gang().then_some(id.number),
            is_live: attempt.is_live(),
        }
    }
}

impl Told {
    /// The messages that say what differs between a node's attempts and what its agent was told.
    /// Each is made when it is asked for, so that only one is in memory. The agent counts as told.
    pub(super) fn news<'a>(
        &mut self,
        cell: &'a Cell,
        node: NodeId,
        key: &'a SecretsKey,
    ) -> impl Iterator<Item = Assignments> + use<'a> {
        let complete = self.0.is_none();
        let told = self.0.get_or_insert_default();
        let (mut earlier, mut groups) = (take(told), BTreeMap::<_, Vec<_>>::new());
        for attempt in cell.attempts_on(node) {
            told.insert(attempt.id(), attempt.is_live());
            if earlier.remove(&attempt.id()) != Some(attempt.is_live()) {
                groups.entry(Likeness::of(attempt)).or_default().push(attempt);
            }
        }
        let mut removed: Vec<_> = earlier.into_keys().map(Into::into).collect();
        let mut more = complete || !groups.is_empty() || !removed.is_empty();
        std::iter::from_fn(move || {
            more.then(|| {
                let part = next_part(cell, key, &mut groups);
                more = !groups.is_empty();
                let (revision, removed) = (cell.revision(), take(&mut removed));
                Assignments { revision, complete, removed, more, ..part }
            })
        })
    }
}

fn next_part(
    cell: &Cell,
    key: &SecretsKey,
    groups: &mut BTreeMap<Likeness, Vec<&Attempt>>,
) -> Assignments {
    let (mut part, mut bytes) = (Assignments::default(), 0);
    while bytes < PAGE_BYTES
        && let Some((_, attempts)) = groups.pop_first()
    {
        let (at, template) = (part.templates.len() as u32, template(cell, key, attempts[0]));
        bytes += template.encoded_len();
        part.templates.push(template);
        for assignment in attempts.into_iter().map(|attempt| assignment(attempt, at)) {
            bytes += assignment.encoded_len();
            part.assignments.push(assignment);
        }
    }
    part
}

fn assignment(attempt: &Attempt, template: u32) -> Assignment {
    Assignment {
        attempt: Some(attempt.id().into()),
        template,
        phase: attempt.phase().into(),
        gpus: attempt.gpus().into(),
        ports: attempt.ports().into(),
        condition: attempt.condition().cloned(),
    }
}

fn template(cell: &Cell, key: &SecretsKey, attempt: &Attempt) -> TaskTemplate {
    let (id, spec) = (attempt.id(), attempt.spec());
    let tasks = cell.job(id.task.job).map_or(0, |job| stage_size(job, id.task.stage));
    TaskTemplate {
        peers: if spec.is_gang() { peers(cell, id, tasks) } else { Vec::new() },
        values: if attempt.is_live() { values(cell, key, spec) } else { Vec::new() },
        ..spec.template(id.task.stage, tasks)
    }
}

fn values(cell: &Cell, secrets_key: &SecretsKey, spec: &Spec) -> Vec<ImportedValues> {
    let mut all = cell.imported_values(spec);
    for secret in all.iter_mut().filter(|values| values.kind() == ConfigKind::Secret) {
        let opened = take(&mut secret.data).into_iter().map(|(key, sealed)| {
            let place = Place { namespace: spec.namespace(), name: &secret.name, key: &key };
            secrets_key.open(place, &sealed).map(|plain| (key, plain))
        });
        match opened.collect() {
            Some(data) => secret.data = data,
            None => secret.unavailable = UNREADABLE.into(),
        }
    }
    all
}

/// Where each task of a gang is. They are placed together, so their attempts have the same number.
fn peers(cell: &Cell, one: AttemptId, tasks: u32) -> Vec<String> {
    let place = |index| {
        let attempt = cell.attempt(one.task.job.task(one.task.stage, index).attempt(one.number))?;
        let host = &cell.node(attempt.node())?.spec().address;
        Some(attempt.ports().first().map_or_else(|| host.clone(), |&it| host_and_port(host, it)))
    };
    (0..tasks).map(|index| place(index).unwrap_or_default()).collect()
}
