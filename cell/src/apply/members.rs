//! The cell's record of its members and of the rules that they share. Users change what is wanted;
//! the leader brings Raft's configuration into line and records each step.

use omega_proto::{
    internal::SetMemberRole,
    v1::{Error, Member, MemberRole, Reason},
};

use super::Edit;
use crate::{
    limits::MAX_MEMBERS,
    records::Key,
    spec::{at_most, require},
};

impl Edit<'_> {
    pub(super) fn add_member(&mut self, address: &str) -> Result<Member, Error> {
        let plain = |host: &str| {
            (1..=253).contains(&host.len())
                && host.bytes().all(|c| c.is_ascii_alphanumeric() || b"-.:[]".contains(&c))
        };
        let valid = address.rsplit_once(':').is_some_and(|(host, port)| {
            plain(host) && port.parse::<u16>().is_ok_and(|port| port > 0)
        });
        require!(
            valid,
            "address",
            "{address:?} is not an address: give a host and a port, such as 10.0.0.1:7400"
        );
        if let Some(other) = self.cell.members().find(|member| member.address == address) {
            let message = format!("member {} has the address {address}; remove it first", other.id);
            return Err(Error::new(Reason::NameTaken, message));
        }
        at_most("address", self.cell.members.len() + 1, MAX_MEMBERS, "members")?;
        self.info().last_member_id += 1;
        let member = Member {
            id: self.cell.info.last_member_id,
            address: address.into(),
            role: MemberRole::Joining.into(),
            leaving: false,
        };
        self.event("added", format!("member/{}", member.id), "", address.into());
        self.put_member(member.clone());
        Ok(member)
    }

    pub(super) fn remove_member(&mut self, id: u64) -> Result<(), Error> {
        let member = self
            .cell
            .member(id)
            .ok_or_else(|| Error::new(Reason::NotFound, format!("there is no member {id}")))?;
        if !self
            .cell
            .members()
            .any(|other| other.id != id && other.role() == MemberRole::Voter && !other.leaving)
        {
            return Err(Error::new(
                Reason::WrongState,
                format!("member {id} is the last voter; add another first"),
            ));
        }
        if !member.leaving {
            self.put_member(Member { leaving: true, ..member.clone() });
            self.event("leaving", format!("member/{id}"), "", String::new());
        }
        Ok(())
    }

    pub(super) fn set_member_role(&mut self, change: &SetMemberRole) {
        let Some(member) =
            self.cell.member(change.member_id).filter(|member| member.role != change.role)
        else {
            return;
        };
        let Ok(role) = MemberRole::try_from(change.role) else { return };
        let action = match role {
            MemberRole::Unspecified => "removed",
            MemberRole::Joining | MemberRole::Learner => "learning",
            MemberRole::Voter => "voting",
        };
        match role {
            MemberRole::Unspecified => self.remove(Key::Member(member.id)),
            _ => self.put_member(Member { role: change.role, ..member.clone() }),
        }
        self.event(action, format!("member/{}", change.member_id), "", String::new());
    }

    pub(super) fn raise_rules(&mut self, version: u32) {
        if version > self.cell.info.rules_version {
            self.info().rules_version = version;
            self.event("upgraded", "cell".into(), "", format!("rules version {version}"));
        }
    }
}
