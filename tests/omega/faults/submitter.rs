//! A stream of small jobs, none of which may be lost or started twice.

use std::{collections::BTreeMap, slice};

use omega_cell::{Cell, JobId};
use omega_client::{Client, random_id};
use omega_proto::v1::{ApplyRequest, State};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{PACE, apply_surely};
use crate::harness::documents;

/// The id that each name's submission was answered with.
type Submitted = BTreeMap<String, JobId>;

/// Sends each request twice. Without its id, the second would be refused or start another run.
pub(super) async fn submit(client: Client, stop: CancellationToken) -> Submitted {
    let (clients, mut submitted) = (slice::from_ref(&client), Submitted::new());
    while !stop.is_cancelled() {
        let name = format!("load-{}", submitted.len());
        let documents = documents(&format!("{{job: {name}, command: 'true'}}"));
        let request = ApplyRequest {
            documents,
            request_id: random_id(),
            new_run: true,
            ..Default::default()
        };
        let first = apply_surely(clients, &request).await.unwrap();
        sleep(PACE).await;
        let second = apply_surely(clients, &request).await.unwrap();
        let id = first.results[0].job_id;
        assert_eq!((second.revision, second.results[0].job_id), (first.revision, id), "{name}");
        submitted.insert(name, JobId(id));
    }
    submitted
}

pub(super) fn all_ran(cell: &Cell, submitted: &Submitted) -> bool {
    submitted.values().all(|&id| cell.job(id).is_some_and(|job| job.state() == State::Succeeded))
}

/// At no revision has a name any run but the one that was acknowledged.
pub(super) fn check(submitted: &Submitted, history: &[Cell]) {
    eprintln!("{} jobs were submitted over {} revisions", submitted.len(), history.len());
    assert!(submitted.len() > 1, "too few jobs were submitted to show anything");
    for (name, &id) in submitted {
        let runs = history.iter().map(|cell| cell.job_named("default", name).map(|job| job.id()));
        let mut runs: Vec<_> = runs.collect();
        runs.dedup();
        assert_eq!(runs, [None, Some(id)], "{name}");
    }
}
