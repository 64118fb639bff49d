//! Watches a cell, checks it at every single revision, and keeps them all.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use omega_cell::{Cell, invariants};
use omega_client::{Client, Follower};
use omega_proto::v1::{Change, ListMembersRequest, WatchResponse};
use prost::Message;
use tokio::{task::JoinHandle, time::sleep};

use super::{block_on, eventually, runtime};

const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

type History = Mutex<Vec<Cell>>;

pub(crate) struct Auditor {
    client: Client,
    history: Arc<History>,
    /// It ends only at a fault.
    watching: JoinHandle<Result<()>>,
}

impl Auditor {
    /// Returns once it has its first snapshot.
    pub(crate) fn start(client: Client) -> Self {
        let history = Arc::default();
        let watching = runtime().spawn(watch(client.clone(), Arc::clone(&history)));
        let mut auditor = Self { client, history, watching };
        auditor.until("the watch begins", |_| true);
        auditor
    }

    /// Waits for the latest revision to meet a condition.
    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, holds: impl Fn(&Cell) -> bool) -> Cell {
        eventually(what, || {
            if self.watching.is_finished() {
                panic!("the audit failed: {:?}", block_on(&mut self.watching));
            }
            let latest = self.history.lock().unwrap().last().cloned();
            latest.filter(&holds)
        })
    }

    /// Every revision from the start to the present. All have passed the checks.
    #[track_caller]
    pub(crate) fn finish(mut self) -> Vec<Cell> {
        let present = block_on(self.client.list_members(ListMembersRequest::default())).unwrap();
        self.until("the watch catches up", |cell| cell.revision() >= present.revision);
        self.history.lock().unwrap().clone()
    }
}

impl Drop for Auditor {
    fn drop(&mut self) {
        self.watching.abort();
    }
}

async fn watch(client: Client, history: Arc<History>) -> Result<()> {
    let mut follower = Follower::default();
    loop {
        if let Ok(mut stream) = client.watch(follower.request()).await {
            while let Ok(Some(response)) = stream.message().await {
                audit(response, &mut follower, &history)?;
            }
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

fn audit(mut response: WatchResponse, follower: &mut Follower, history: &History) -> Result<()> {
    let keep = |cell: &Cell| {
        history.lock().unwrap().push(cell.clone());
        invariants::check(cell).with_context(|| format!("at revision {}", cell.revision()))
    };
    let (changes, reached) = (std::mem::take(&mut response.changes), response.revision);
    if response.chunk.is_some() {
        ensure!(history.lock().unwrap().is_empty(), "the watch began again at {reached}");
        return if follower.accept(response)? { keep(follower.cell()) } else { Ok(()) };
    }
    for change in changes {
        let (last, next) = (follower.cell().revision(), Change::decode(change.clone())?.revision);
        ensure!(next == last + 1, "revision {next} came after {last}");
        follower.accept(WatchResponse { revision: next, chunk: None, changes: vec![change] })?;
        keep(follower.cell())?;
    }
    ensure!(follower.cell().revision() == reached, "the watch skipped to {reached}");
    Ok(())
}
