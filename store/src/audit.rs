//! A member's regular round of the others. From their answers it learns who is silent, whether it has
//! been removed or has diverged, and whether the rules can be raised.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use omega_cell::{Cell, RULES_VERSION};
use omega_proto::{
    internal::{AuditRequest, AuditResponse, Digest, command::Action},
    v1::MemberRole,
};

use crate::{Error, OWN_ACTOR, core::may_stop, member::Member};

/// The pause between rounds, and how long a round waits for an answer.
const EVERY: Duration = Duration::from_secs(2);

/// Answers only with a reason to stop.
pub(crate) async fn run(member: Arc<Member>) -> Error {
    let id = member.identity.id;
    loop {
        tokio::time::sleep(EVERY).await;
        member.peers.certificates.renew();
        let cell = member.replica.cell();
        let asking = cell.members().filter(|other| other.id != id).map(async |other| {
            let address = member.peers.address(&cell, other.id)?;
            let audit = member
                .peers
                .call(&address, async |mut peer| peer.audit(AuditRequest { member_id: id }).await);
            Some((other.id, tokio::time::timeout(EVERY, audit).await.ok()?.ok()?))
        });
        let answers: BTreeMap<_, _> =
            futures::future::join_all(asking).await.into_iter().flatten().collect();

        note_silence(&member, &cell, &answers);

        if may_stop(&cell, id, |other| answers.get(&other).is_some_and(|answer| answer.removed)) {
            return Error::Stopped(
                "it has been removed from the cell, and its folder can be deleted".into(),
            );
        }
        let outvoted = member
            .replica
            .digests
            .lock()
            .iter()
            .find(|own| is_outvoted(own, &cell, &answers))
            .cloned();
        if let Some(digest) = outvoted {
            return Error::Unsound(format!(
                "its state at revision {} differs from that of the majority",
                digest.revision
            ));
        }
        if let Some(version) =
            rules_to_raise(&cell, &answers).filter(|_| member.leading.borrow().is_some())
        {
            _ = member.write(OWN_ACTOR, String::new(), Action::RaiseRules(version)).await;
        }
    }
}

fn note_silence(member: &Member, cell: &Cell, answers: &BTreeMap<u64, AuditResponse>) {
    let others = cell.members().map(|other| other.id).filter(|&id| id != member.identity.id);
    let silent: Vec<_> = others.filter(|id| !answers.contains_key(id)).collect();
    let earlier = std::mem::replace(&mut *member.silent.lock(), silent.clone());
    for id in silent.iter().filter(|id| !earlier.contains(id)) {
        tracing::warn!("member {id} does not answer");
    }
}

/// Whether a majority of the voters has one and the same other digest at that index.
fn is_outvoted(own: &Digest, cell: &Cell, answers: &BTreeMap<u64, AuditResponse>) -> bool {
    let voters = || cell.members().filter(|member| member.role() == MemberRole::Voter);
    let at_index = |id| answers.get(&id)?.digests.iter().find(|digest| digest.index == own.index);
    let others: Vec<_> =
        voters().filter_map(|voter| at_index(voter.id)).filter(|other| *other != own).collect();
    let outvoted = others.iter().any(|digest| {
        2 * others.iter().filter(|other| *other == digest).count() > voters().count()
    });
    if !outvoted && !others.is_empty() {
        tracing::debug!(
            "{} members differ from this one at revision {}",
            others.len(),
            own.revision
        );
    }
    outvoted
}

/// The highest rules version that every member has, if the cell is not at it yet.
fn rules_to_raise(cell: &Cell, answers: &BTreeMap<u64, AuditResponse>) -> Option<u32> {
    let shared =
        answers.values().map(|answer| answer.supported_rules).fold(RULES_VERSION, u32::min);
    (answers.len() + 1 == cell.members().count() && shared > cell.info().rules_version)
        .then_some(shared)
}
