//! The only way in which the cell changes.
//!
//! Every member runs it on the same commands, so it is deterministic, and it refuses bad input
//! with a typed error: a panic would take down all of them. It holds invariants and has no policy.

mod access;
mod aliases;
mod attempts;
mod claim;
mod commit;
mod configs;
mod control;
mod cordons;
mod edit;
mod fences;
mod jobs;
mod members;
mod nodes;
mod offspring;
mod origin;
mod pins;
mod ports;
mod reservations;
mod rollouts;
mod services;
mod sessions;
mod submit;
mod versions;
mod winners;

pub(crate) use claim::Placer;
pub(crate) use edit::Edit;
use omega_proto::{
    internal::{Command, Outcome, Receipt, command::Action, outcome::Kind},
    v1::{Change, Error, Reason},
};
pub use origin::{genesis, restore};
use sha2::{Digest, Sha256};

use crate::{Cell, limits::MAX_REQUEST_ID_BYTES, spec::at_most};

/// The highest version of the rules that this release can apply. Once released, any change to
/// what `apply` does is gated on a higher one.
pub const RULES_VERSION: u32 = 1;

/// What a command did.
#[derive(Debug)]
pub struct Applied {
    /// The answer for its sender.
    pub outcome: Result<Kind, Error>,
    /// The records that it changed, if it raised the revision.
    pub change: Option<Change>,
}

/// Applies one command. If it changes anything, the revision rises by one.
pub fn apply(cell: &mut Cell, command: &Command) -> Applied {
    let refuse = |error| Applied { outcome: Err(error), change: None };
    let Some(action) = &command.action else {
        return refuse(Error::new(
            Reason::Invalid,
            "the command has no action that this release knows",
        ));
    };
    if let Err(error) =
        at_most("request_id", command.request_id.len(), MAX_REQUEST_ID_BYTES, "bytes")
    {
        return refuse(error);
    }
    let now_ms = command.time_ms.max(cell.time_ms);
    cell.ledger.expire_receipts(now_ms);
    if command.request_id.is_empty() {
        return act(cell, &command.actor, now_ms, action);
    }

    let mut encoded = Vec::with_capacity(action.encoded_len());
    action.encode(&mut encoded);
    let action_hash = Sha256::digest(encoded).to_vec().into();
    if let Some(receipt) = cell.ledger.receipt(&command.actor, &command.request_id) {
        return match receipt.outcome.clone().and_then(|outcome| outcome.kind) {
            Some(Kind::Error(error)) if receipt.action_hash == action_hash => refuse(error),
            Some(kind) if receipt.action_hash == action_hash => {
                Applied { outcome: Ok(kind), change: None }
            }
            _ => refuse(
                Error::new(Reason::RequestIdReused, "this id was used for another request")
                    .within("request_id"),
            ),
        };
    }
    // A refusal is remembered too, or a delayed copy of a refused request could take effect.
    let applied = act(cell, &command.actor, now_ms, action);
    cell.ledger.add_receipt(Receipt {
        actor: command.actor.clone(),
        request_id: command.request_id.clone(),
        action_hash,
        time_ms: now_ms,
        outcome: Some(Outcome { kind: Some(applied.outcome.clone().unwrap_or_else(Kind::Error)) }),
    });
    applied
}

/// The same for a cell that nobody watches, which spares listing the records that changed.
pub fn apply_unwatched(cell: &mut Cell, now_ms: u64, action: &Action) -> Result<Kind, Error> {
    let now_ms = now_ms.max(cell.time_ms);
    let mut edit = Edit::new(cell, "", now_ms);
    let outcome = dispatch(&mut edit, action);
    edit.raise_revision();
    outcome
}

fn act(cell: &mut Cell, actor: &str, now_ms: u64, action: &Action) -> Applied {
    let mut edit = Edit::new(cell, actor, now_ms);
    let outcome = dispatch(&mut edit, action);
    let change = edit.finish();
    debug_assert!(outcome.is_ok() || change.is_none(), "a refused command changed the cell");
    Applied { outcome, change }
}

fn dispatch(edit: &mut Edit, action: &Action) -> Result<Kind, Error> {
    match action {
        Action::Apply(request) => return edit.submit(request).map(Kind::Applied),
        Action::ScaleJob(request) => return edit.scale_job(request).map(Kind::Applied),
        Action::RestartJob(request) => return edit.restart_job(request).map(Kind::Applied),
        Action::RollbackJob(request) => return edit.rollback_job(request).map(Kind::Applied),
        Action::CancelJob(request) => return edit.cancel_job(request).map(Kind::JobEnded),
        Action::DeleteJob(request) => return edit.delete_job(request).map(Kind::JobEnded),
        Action::RegisterScheduler(request) => {
            return edit.register_scheduler(request).map(Kind::SchedulerSession);
        }
        Action::Commit(request) => return edit.commit(request).map(Kind::Committed),
        Action::RegisterNode(request) => return edit.register_node(request).map(Kind::NodeSession),
        Action::AddMember(address) => return edit.add_member(address).map(Kind::Member),
        Action::Resign(session) => edit.end_session(session, "resigned"),
        Action::Report(request) => edit.report(request)?,
        Action::Control(control) => edit.control(control),
        Action::HoldJob(request) => edit.hold_job(request)?,
        Action::CordonNode(request) => edit.cordon_node(request)?,
        Action::CreateToken(token) => edit.create_token(token)?,
        Action::RevokeToken(name) => edit.revoke_token(name)?,
        Action::RemoveMember(id) => edit.remove_member(*id)?,
        Action::SetMemberRole(change) => edit.set_member_role(change),
        Action::Resume(resume) => edit.resume(resume)?,
        Action::DeleteConfig(request) => edit.delete_config(request)?,
        Action::DeleteAlias(request) => edit.delete_alias(request)?,
        Action::DeleteNode(name) => edit.delete_node(name)?,
        Action::DeleteQuota(namespace) => edit.delete_quota(namespace)?,
        Action::RaiseRules(version) => edit.raise_rules(*version),
    }
    Ok(Kind::Done(edit.resulting_revision()))
}
