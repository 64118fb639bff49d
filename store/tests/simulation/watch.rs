//! Watches, each message of which is held against the true history.

use omega_cell::{Cell, Revision};
use omega_client::Follower;
use omega_proto::v1::{WatchRequest, WatchResponse};
use omega_store::core::Watcher;
use rand::seq::IteratorRandom;

use crate::{
    bugs::Bug,
    caller::{Role, Scene},
    judge::Judge,
    network::{Answer, Call},
};

/// The client's real follower, on a stream that breaks now and then.
#[derive(Default)]
pub(crate) struct Mirror {
    follower: Follower,
    /// The member, the revision that it had when the stream began, and the stream.
    stream: Option<(u64, Revision, Watcher)>,
}

impl Mirror {
    pub(crate) fn cell(&self) -> &Cell {
        self.follower.cell()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.stream.is_some()
    }

    /// `read` is what a linearizable read at the member has just given.
    pub(crate) fn connect(&mut self, member: u64, read: &Cell, scene: &Scene) {
        let watcher = scene
            .hosts
            .get(&member)
            .map(|host| Watcher::new(&self.follower.request(), host.view()));
        self.stream = watcher.map(|watcher| (member, read.revision(), watcher));
    }

    pub(crate) fn keep_up(&mut self, scene: &mut Scene) {
        let Some((member, floor, watcher)) = &mut self.stream else { return };
        // A member that restarts has broken its streams, and may have gone back until it has replayed its log.
        let host = scene.hosts.get(member).filter(|host| {
            host.standing.leader.is_some() && host.view().state.cell.revision() >= *floor
        });
        let Some(host) = host.filter(|_| scene.calm || scene.net.chance(0.99)) else {
            return self.stream = None;
        };
        *floor = host.view().state.cell.revision();
        for mut response in watcher.catch_up(host.view()) {
            if scene.bug == Some(Bug::DropWatchEvent) && scene.net.chance(0.01) {
                response.changes.pop();
            }
            let (reached, snapshot) = (self.follower.cell().revision(), response.chunk.is_some());
            check_order(scene.judge, reached, &response);
            if let Err(error) = self.follower.accept(response) {
                return scene
                    .judge
                    .require(false, || format!("a watch at revision {reached}: {error}"));
            }
            if snapshot || scene.net.chance(0.05) {
                check_content(scene.judge, self.follower.cell());
            }
        }
    }
}

fn check_order(judge: &mut Judge, reached: Revision, response: &WatchResponse) {
    if response.chunk.is_some() {
        if reached > 0 {
            judge.count("a watch that fell out of history");
        }
        return judge.require(response.revision >= reached, || {
            format!("a watch at revision {reached} was sent back")
        });
    }
    let expected = (reached + 1..=response.revision)
        .map(|revision| judge.revision(revision).map(|(change, _)| change));
    let exact = expected.eq(response.changes.iter().map(Some));
    judge.require(exact, || {
        format!(
            "a watch at revision {reached} was not sent just the changes up to {}",
            response.revision
        )
    });
}

fn check_content(judge: &mut Judge, mirror: &Cell) {
    let same = judge
        .revision(mirror.revision())
        .is_some_and(|(_, truth)| truth.records().eq(mirror.records()));
    judge.require(same, || {
        format!("a watch at revision {} holds other records than the store", mirror.revision())
    });
}

/// Resumes watches, and reads old revisions, just inside and just outside a member's history.
pub(crate) struct Historian;

impl Role for Historian {
    fn keep_up(&mut self, scene: &mut Scene) {
        let Some(host) =
            scene.hosts.values().choose(&mut scene.net.random).filter(|_| scene.net.chance(0.02))
        else {
            return;
        };
        let (view, judge) = (host.view(), &mut *scene.judge);
        let (oldest, latest) = (view.history.oldest(), view.state.cell.revision());
        for revision in
            (oldest.saturating_sub(1)..=latest.min(oldest + 1)).filter(|&revision| revision > 0)
        {
            let request = WatchRequest {
                incarnation: view.state.cell.info().incarnation.clone(),
                after_revision: revision,
            };
            let (mut reached, mut resumed) = (revision, true);
            for response in Watcher::new(&request, view).catch_up(view) {
                check_order(judge, reached, &response);
                (reached, resumed) = (response.revision, response.chunk.is_none());
            }
            let past = view.history.at(revision);
            let right = reached == latest && [resumed, past.is_some()] == [revision >= oldest; 2];
            judge.require(right, || format!("a watch at revision {revision} went wrong in a history from {oldest} to {latest}"));
            past.iter().for_each(|cell| check_content(judge, cell));
            if revision == oldest && oldest < latest {
                judge.count("a watch resumed at the edge of history");
            }
        }
    }

    fn next_call(&mut self, _: &mut Scene) -> Option<Call> {
        None
    }

    fn answered(&mut self, _: Answer, _: &mut Scene) {}
}
