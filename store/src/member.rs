//! What the parts of a running member share, and the two things that all calls come down to: a
//! read of some consistency, and a write.

use std::sync::Arc;

use omega_cell::Cell;
use omega_proto::{
    internal::{Command, ReadIndexRequest, command::Action, outcome::Kind},
    v1::{Consistency, Error, Reason, consistency::At},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, watch},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Forecast, LeaseTerms,
    access::Caller,
    core::View,
    leader::{Leader, Links},
    limits::{LEADER_WAIT, MAX_READS_AT_WORK},
    network::Peers,
    replica::{Lane, Replica, no_leader},
    sealing::SecretsKey,
    storage::{Identity, SnapshotFile},
};

pub(crate) struct Member {
    pub(crate) identity: Identity,
    pub(crate) secrets_key: SecretsKey,
    pub(crate) replica: Replica,
    pub(crate) peers: Arc<Peers>,
    pub(crate) snapshots: Arc<SnapshotFile>,
    pub(crate) links: Arc<Links>,
    /// Set while this member leads and has applied all that earlier leaders committed.
    pub(crate) leading: watch::Sender<Option<Arc<Leader>>>,
    /// The members that did not answer the last audit.
    pub(crate) silent: Mutex<Vec<u64>>,
    pub(crate) terms: LeaseTerms,
    pub(crate) forecast: Option<Forecast>,
    pub(crate) stopping: CancellationToken,
}

/// Who leads.
pub(crate) enum Lead {
    Here,
    /// Another member, and its address.
    There(u64, String),
}

impl Member {
    /// Who leads. During an election it waits a little.
    pub(crate) async fn lead(&self) -> Result<Lead, Error> {
        let mut standing = self.replica.standing.clone();
        let leader =
            match timeout(LEADER_WAIT, standing.wait_for(|standing| standing.leader.is_some()))
                .await
            {
                Ok(Ok(standing)) if !self.stopping.is_cancelled() => standing.leader,
                _ => None,
            };
        let lead = leader.and_then(|id| match id == self.identity.id {
            true => Some(Lead::Here),
            false => Some(Lead::There(id, self.peers.address(&self.replica.cell(), id)?)),
        });
        lead.ok_or_else(|| {
            no_leader("there is no leader; a majority of the members must run and reach each other")
        })
    }

    /// Completes when a member no longer leads, as far as this one knows.
    pub(crate) async fn deposed(&self, leader: u64) {
        _ = self
            .replica
            .standing
            .clone()
            .wait_for(|standing| standing.leader != Some(leader))
            .await;
    }

    /// This member's term as the leader.
    pub(crate) async fn leader(&self) -> Result<Arc<Leader>, Error> {
        let mut leading = self.leading.subscribe();
        let leader = timeout(LEADER_WAIT, leading.wait_for(Option::is_some)).await;
        leader
            .ok()
            .and_then(|leader| leader.ok()?.clone())
            .ok_or_else(|| no_leader("the leader is changing"))
    }

    /// A view that holds every write that was answered before now.
    pub(crate) async fn sync(&self) -> Result<View, Error> {
        let index = match self.lead().await? {
            Lead::Here => self.replica.read_index().await?,
            Lead::There(leader, address) => tokio::select! {
                answer = self.peers.call(&address, async |mut peer| peer.read_index(ReadIndexRequest {}).await) => {
                    answer.map_err(|_| no_leader("the leader cannot be reached"))?.index
                }
                () = self.deposed(leader) => return Err(no_leader("the leader is changing")),
            },
        };
        self.replica.reach(|view| view.state.point.index >= index).await
    }

    /// A linearizable view, in which the caller's token is still good.
    pub(crate) async fn view(&self, caller: &Caller) -> Result<View, Error> {
        let view = self.sync().await?;
        caller.check_token(&view.state.cell)?;
        Ok(view)
    }

    /// The snapshot that a read asks for.
    pub(crate) async fn read(
        &self,
        caller: &Caller,
        consistency: Option<Consistency>,
    ) -> Result<Cell, Error> {
        let reached = |view: &View, revision| view.state.cell.revision() >= revision;
        let outside = |revision, view: &View| {
            let (oldest, latest) = (view.history.oldest(), view.state.cell.revision());
            Error::new(
                Reason::OutsideHistory,
                format!(
                    "revision {revision} is outside the history, which runs from {oldest} to {latest}"
                ),
            )
        };
        match consistency.and_then(|consistency| consistency.at) {
            None => Ok(self.view(caller).await?.state.cell),
            Some(At::MinRevision(revision)) => {
                let view = Some(self.replica.view()).filter(|view| reached(view, revision));
                let view = if let Some(view) = view { view } else { self.view(caller).await? };
                if reached(&view, revision) {
                    Ok(view.state.cell)
                } else {
                    Err(outside(revision, &view))
                }
            }
            Some(At::ExactRevision(revision)) => {
                let view = self.view(caller).await?;
                off_thread(move || {
                    view.history.at(revision).ok_or_else(|| outside(revision, &view))
                })
                .await?
            }
        }
    }

    /// Puts a command through the log.
    pub(crate) async fn write(
        &self,
        actor: &str,
        request_id: String,
        action: Action,
    ) -> Result<Kind, Error> {
        let lane = match action {
            Action::Control(_) | Action::RaiseRules(_) => Lane::Store,
            Action::Commit(_)
            | Action::Report(_)
            | Action::RegisterNode(_)
            | Action::RegisterScheduler(_)
            | Action::Resign(_) => Lane::Workers,
            _ => Lane::Users,
        };
        let command = Command { time_ms: 0, actor: actor.into(), request_id, action: Some(action) };
        self.replica.write(lane, command, None).await
    }
}

/// Runs a read that may be long where it holds up no call, when its turn comes.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    static TURNS: Semaphore = Semaphore::const_new(MAX_READS_AT_WORK);
    let turn = TURNS.acquire().await;
    // The work goes on if its caller gives up, and keeps its turn until it ends.
    let working = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    working.await.map_err(|error| Error::new(Reason::Internal, error.to_string()))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn abandoned_reads_leave_a_thread_for_the_controllers() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(MAX_READS_AT_WORK + 1).enable_time().build();
        runtime.unwrap().block_on(async {
            let (_ends_the_reads, ended) = crossbeam_channel::bounded::<()>(0);
            for ended in std::iter::repeat_n(ended, 2 * MAX_READS_AT_WORK) {
                assert!(off_thread(move || ended.recv()).now_or_never().is_none());
            }
            let controllers = tokio::task::spawn_blocking(|| ());
            timeout(std::time::Duration::from_secs(60), controllers).await.unwrap().unwrap();
        });
    }
}
