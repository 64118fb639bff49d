//! Brings Raft's configuration into line with the members that the cell lists, one step at a time.

use std::collections::BTreeSet;

use omega_cell::Cell;
use omega_proto::v1::{Member, MemberRole};
use raft::eraftpb::ConfState;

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
    fn a_removed_member_stays_until_a_majority_of_the_others_knows() {
        let addresses: Vec<_> = (1..=4).map(|id| format!("member:{id}")).collect();
        let cell = omega_cell::genesis("cell", "first", &addresses, 0).unwrap();
        for (knowing, stops) in [(&[1, 4, 5][..], false), (&[1, 2], true)] {
            assert_eq!(may_stop(&cell, 4, |other| knowing.contains(&other)), stops);
        }
    }
}
