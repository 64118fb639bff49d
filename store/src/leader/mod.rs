//! What only the leader does: it hosts the controllers, and keeps leases, routes and agents' streams.
//! None of it is stored. A new leader starts afresh from the cell.

mod confirmations;
mod control;
mod links;
mod routes;
mod sessions;

use std::sync::Arc;

use confirmations::Confirmations;
pub(crate) use links::{Link, Links};
use omega_controllers::Retention;
pub(crate) use routes::{RouteTable, host_and_port};
pub(crate) use sessions::Sessions;
use tokio_util::sync::CancellationToken;

use crate::{core::Standing, member::Member};

/// One term as the leader.
pub(crate) struct Leader {
    pub(crate) sessions: Sessions,
    pub(crate) confirmations: Confirmations,
    /// None until they have been worked out, which waits for a restored cell to resume.
    pub(crate) routes: routes::Published,
    /// Cancelled when the term ends.
    pub(crate) over: CancellationToken,
}

/// Takes up the leader's duties whenever this member leads.
pub(crate) async fn serve_terms(member: Arc<Member>, retention: Retention) {
    let mut standing = member.replica.standing.clone();
    let leads = |standing: &Standing| standing.leader == Some(member.identity.id);
    while let Ok(term) = standing.wait_for(leads).await.map(|standing| standing.term) {
        tokio::select! {
            () = serve_term(&member, term, retention) => {}
            _ = standing.wait_for(|standing| !leads(standing) || standing.term != term) => {}
        }
        member.leading.send_replace(None);
    }
}

async fn serve_term(member: &Arc<Member>, term: u64, retention: Retention) {
    let Ok(view) = member.sync().await else { return tokio::task::yield_now().await };
    tracing::info!(
        "member {} leads from revision {}",
        member.identity.id,
        view.state.cell.revision()
    );
    let leader = Arc::new(Leader {
        sessions: Sessions::new(member.terms, &view.state.cell),
        confirmations: Confirmations::default(),
        routes: Default::default(),
        over: member.stopping.child_token(),
    });
    let _ends_the_term = leader.over.clone().drop_guard();
    member.leading.send_replace(Some(leader.clone()));

    // A step can take long in a large cell, so the controllers get a thread to themselves.
    let (host, over, runtime) =
        (member.clone(), leader.over.clone(), tokio::runtime::Handle::current());
    let controlling = tokio::task::spawn_blocking(move || {
        runtime.block_on(over.run_until_cancelled(control::run(&host, retention)))
    });
    tokio::select! {
        _ = controlling => {}
        () = leader.sessions.expire_silent(member, term, view.state.cell) => {}
        () = leader.confirmations.serve(member, term) => {}
        () = routes::keep(member, &leader.routes) => {}
    }
}
