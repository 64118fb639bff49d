//! Measures what the machine and the node's attempts use, when the store asks.

mod counters;

use std::{collections::BTreeMap, path::Path, thread, time::Instant};

use futures::{Stream, StreamExt, stream};
use omega_proto::v1;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;

use self::counters::Counters;
use crate::{attempt::AttemptKey, folder::Folder, limits, supervisor::census};

/// A way to ask by a read's id, and the answers. Reads that wait together share one measurement.
pub(crate) fn meter(folder: Folder) -> (mpsc::Sender<u64>, impl Stream<Item = v1::UsageData>) {
    let (ask, asked) = mpsc::channel(limits::USAGE_READS_QUEUED);
    let rounds = ReceiverStream::new(asked).ready_chunks(limits::USAGE_READS_QUEUED);
    let answers = rounds.then(move |read_ids| {
        let folder = folder.clone();
        async move {
            let data = spawn_blocking(move || measure(&folder)).await.unwrap_or_default();
            stream::iter(read_ids).map(move |read_id| v1::UsageData { read_id, ..data.clone() })
        }
    });
    (ask, answers.flatten())
}

struct Sample {
    at: Instant,
    machine: Counters,
    attempts: BTreeMap<AttemptKey, Counters>,
}

impl Sample {
    fn take(folder: &Folder) -> Self {
        let (census, cgroups) = (census(folder).unwrap_or_default(), cgroup_prefixes(folder));
        let (at, proc) = (Instant::now(), Path::new("/proc"));
        let attempts = census.into_iter().map(|(attempt, pids)| {
            let cgroups = cgroups.iter().map(|prefix| format!("{prefix}{attempt}").into());
            (attempt, Counters::of_attempt(proc, &pids, &Vec::from_iter(cgroups)))
        });
        Self { at, machine: Counters::of_machine(proc), attempts: attempts.collect() }
    }
}

/// What the paths of the supervisor's cgroups start with, in each hierarchy.
fn cgroup_prefixes(folder: &Folder) -> Vec<String> {
    std::fs::read_to_string(folder.cgroups()).unwrap_or_default().lines().map(Into::into).collect()
}

fn measure(folder: &Folder) -> v1::UsageData {
    let before = Sample::take(folder);
    thread::sleep(limits::USAGE_INTERVAL);
    let after = Sample::take(folder);
    let elapsed = after.at - before.at;
    let attempts = after.attempts.into_iter().map(|(attempt, counters)| {
        let earlier = before.attempts.get(&attempt).copied().unwrap_or_default();
        v1::AttemptUsage {
            attempt: Some(attempt.into()),
            usage: Some(counters.since(earlier, elapsed)),
        }
    });
    v1::UsageData {
        read_id: 0,
        machine: Some(after.machine.since(before.machine, elapsed)),
        attempts: attempts.collect(),
    }
}
