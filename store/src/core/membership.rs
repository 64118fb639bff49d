//! Brings Raft's configuration into line with the members that the cell lists, one step at a time.

use std::collections::BTreeSet;

use omega_cell::Cell;
use omega_proto::{
    internal::{Command, SetMemberRole, command::Action},
    v1::{Member, MemberRole},
};
use prost::Message;
use raft::eraftpb::{ConfChange, ConfChangeType, ConfState};

use crate::OWN_ACTOR;

/// Raft's configuration at a state. The entry that changes one changes the other.
pub(super) fn configuration(cell: &Cell) -> ConfState {
    let ids =
        |role| cell.members().filter(move |member| member.role() == role).map(|member| member.id);
    ConfState::from((ids(MemberRole::Voter), ids(MemberRole::Learner)))
}

/// What the leader should do next.
#[derive(Debug, PartialEq)]
pub(super) enum Move {
    /// Give a member a role. `Unspecified` removes it.
    Set(u64, MemberRole),
    /// The leader is leaving, and must not be the one to remove itself.
    HandOver,
}

/// `in_touch` holds the members that answer, the leader among them.
pub(super) fn next_move(
    cell: &Cell,
    leader: u64,
    in_touch: &BTreeSet<u64>,
    caught_up: impl Fn(u64) -> bool,
) -> Option<Move> {
    cell.members().find_map(|member| match (member.role(), member.leaving) {
        (_, true) if member.id == leader => Some(Move::HandOver),
        (_, true) => can_spare(cell, member, in_touch)
            .then_some(Move::Set(member.id, MemberRole::Unspecified)),
        (MemberRole::Joining, _) => Some(Move::Set(member.id, MemberRole::Learner)),
        (MemberRole::Learner, _) if in_touch.contains(&member.id) && caught_up(member.id) => {
            Some(Move::Set(member.id, MemberRole::Voter))
        }
        _ => None,
    })
}

/// The two halves of the entry that gives a member a role: the cell's encoded command, and Raft's.
pub(super) fn proposal(member_id: u64, role: MemberRole) -> (Vec<u8>, ConfChange) {
    let change_type = match role {
        MemberRole::Unspecified => ConfChangeType::RemoveNode,
        MemberRole::Joining | MemberRole::Learner => ConfChangeType::AddLearnerNode,
        MemberRole::Voter => ConfChangeType::AddNode,
    };
    let action = Some(Action::SetMemberRole(SetMemberRole { member_id, role: role.into() }));
    let command = Command { actor: OWN_ACTOR.into(), action, ..Default::default() };
    (command.encode_to_vec(), ConfChange { change_type, node_id: member_id, ..Default::default() })
}

/// Whether the lead may be handed to a member.
pub(crate) fn can_lead(member: &Member, in_touch: &BTreeSet<u64>) -> bool {
    member.role() == MemberRole::Voter && !member.leaving && in_touch.contains(&member.id)
}

/// Of the others that can lead, the one whose log has `matched` the most of the leader's.
pub(super) fn successor(
    cell: &Cell,
    leader: u64,
    in_touch: &BTreeSet<u64>,
    matched: impl Fn(u64) -> Option<u64>,
) -> Option<u64> {
    let others = cell.members().filter(|member| member.id != leader && can_lead(member, in_touch));
    others.map(|member| member.id).max_by_key(|&id| matched(id))
}

/// Whether a majority of the voters would still answer without a member.
pub(crate) fn can_spare(cell: &Cell, member: &Member, in_touch: &BTreeSet<u64>) -> bool {
    let others = || {
        cell.members().filter(|other| other.id != member.id && other.role() == MemberRole::Voter)
    };
    member.role() != MemberRole::Voter
        || 2 * others().filter(|other| in_touch.contains(&other.id)).count() > others().count()
}

/// Whether a member that has been removed may stop. Until a majority of the others `knows` of the
/// removal, they may still need its vote to elect a leader.
pub fn may_stop(cell: &Cell, member: u64, knows: impl Fn(u64) -> bool) -> bool {
    let others =
        || cell.members().filter(|other| other.id != member && other.role() == MemberRole::Voter);
    2 * others().filter(|other| knows(other.id)).count() > others().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lead_goes_to_the_other_voter_in_touch_with_the_longest_log() {
        let addresses: Vec<_> = (1..=4).map(|id| format!("member:{id}")).collect();
        let cell = omega_cell::genesis("cell", "first", &addresses, 0).unwrap();
        let matched = |id| Some(100 - id);
        for (in_touch, next) in [(&[1, 2, 3][..], Some(2)), (&[1, 3, 4], Some(3)), (&[1], None)] {
            let in_touch: BTreeSet<u64> = in_touch.iter().copied().collect();
            assert_eq!(successor(&cell, 1, &in_touch, matched), next);
        }
    }

    #[test]
    fn a_removed_member_stays_until_a_majority_of_the_others_knows() {
        let addresses: Vec<_> = (1..=4).map(|id| format!("member:{id}")).collect();
        let cell = omega_cell::genesis("cell", "first", &addresses, 0).unwrap();
        for (knowing, stops) in [(&[1, 4, 5][..], false), (&[1, 2], true)] {
            assert_eq!(may_stop(&cell, 4, |other| knowing.contains(&other)), stops);
        }
    }
}
