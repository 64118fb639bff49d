//! How an incarnation of a cell begins: from nothing, or from a backup.

use omega_proto::{
    internal::{Resume, SetMemberRole},
    v1::{CellInfo, Error, MemberRole, Reason, SchedulerSession},
};

use super::{Edit, RULES_VERSION};
use crate::{Cell, records::Key};

/// A new cell whose members, numbered from 1, are all voters.
pub fn genesis(
    cell_id: &str,
    incarnation: &str,
    addresses: &[String],
    now_ms: u64,
) -> Result<Cell, Error> {
    let mut cell = Cell::default();
    let mut edit = Edit::new(&mut cell, "omega", now_ms);
    *edit.info() =
        CellInfo { cell_id: cell_id.into(), rules_version: RULES_VERSION, ..Default::default() };
    edit.event("created", "cell".into(), "", String::new());
    edit.begin_incarnation(incarnation, addresses)?;
    edit.finish();
    Ok(cell)
}

/// The cell of a backup as a new, paused incarnation with new members. No old session can act on it.
pub fn restore(
    mut cell: Cell,
    incarnation: &str,
    addresses: &[String],
    now_ms: u64,
) -> Result<Cell, Error> {
    let (now_ms, revision) = (now_ms.max(cell.time_ms), cell.revision);
    let sessions: Vec<_> = (cell.schedulers())
        .flat_map(|scheduler| {
            scheduler.instances.iter().map(|instance| (scheduler.name.clone(), instance.epoch))
        })
        .map(|(scheduler, epoch)| SchedulerSession {
            incarnation: cell.info.incarnation.clone(),
            scheduler,
            epoch,
        })
        .collect();
    let mut edit = Edit::new(&mut cell, "omega", now_ms);
    sessions.iter().for_each(|session| edit.end_session(session, "lost"));
    let info = edit.info();
    info.paused = true;
    // Agents may run jobs that were submitted after the backup. Ids from the clock are above theirs.
    info.last_job_id = info.last_job_id.max(now_ms);
    edit.event("restored", "cell".into(), "", format!("from revision {revision}"));
    edit.begin_incarnation(incarnation, addresses)?;
    edit.finish();
    Ok(cell)
}

impl Edit<'_> {
    fn begin_incarnation(&mut self, incarnation: &str, addresses: &[String]) -> Result<(), Error> {
        if addresses.is_empty() {
            return Err(Error::new(Reason::Invalid, "a cell needs at least one member"));
        }
        for id in self.cell.members.keys().copied().collect::<Vec<_>>() {
            self.remove(Key::Member(id));
        }
        let info = self.info();
        (info.incarnation, info.last_member_id) = (incarnation.into(), 0);
        for address in addresses {
            let member_id = self.add_member(address)?.id;
            self.set_member_role(&SetMemberRole { member_id, role: MemberRole::Voter.into() });
        }
        Ok(())
    }

    pub(super) fn resume(&mut self, resume: &Resume) -> Result<(), Error> {
        if !self.cell.info.paused || self.cell.info.incarnation != resume.incarnation {
            return Err(Error::new(Reason::WrongState, "the cell is not paused"));
        }
        self.info().paused = false;
        self.fence_after_restore(resume.node_lease_ms);
        self.event("resumed", "cell".into(), "", String::new());
        Ok(())
    }
}
