//! Grants reservations, whole and never overlapping, and ends them.

use std::collections::BTreeSet;

use omega_proto::v1::{Refusal, RefusalReason as Why, Reservation};

use super::{
    Edit,
    claim::{misfit_refusal, quota_refusal, refusal},
};
use crate::{Fit, Job, JobId, NodeId, limits::MAX_RESERVATION_MS, records::Key};

impl Edit<'_> {
    pub(crate) fn reserve(&mut self, id: JobId, wanted: &Reservation) -> Result<(), Refusal> {
        let job = self.cell.job(id).filter(|job| job.is_active());
        let job = job.ok_or_else(|| refusal(Why::JobEnded, format!("job {id} has ended")))?;
        self.check_terms(job, wanted)?;
        for room in &wanted.rooms {
            let on_node = |refusal| Refusal { node_id: room.node_id, ..refusal };
            let node = self.cell.node(NodeId(room.node_id));
            let node = node.ok_or_else(|| {
                on_node(refusal(Why::NodeGone, format!("there is no node {}", room.node_id)))
            })?;
            Fit::check_reservable(self.cell, job, node, room.tasks)
                .map_err(|misfit| on_node(misfit_refusal(node, misfit)))?;
        }
        self.release(id);
        wanted.rooms.iter().for_each(|room| self.stamp(NodeId(room.node_id), None));
        self.put_reservation(Reservation { job_id: id.0, ..wanted.clone() });
        Ok(())
    }

    /// A job may keep others out of only as much room as it could use, and not for long unless its
    /// scheduler keeps asking.
    fn check_terms(&self, job: &Job, wanted: &Reservation) -> Result<(), Refusal> {
        let (spec, rooms) = (job.spec(), &wanted.rooms);
        let nodes: BTreeSet<_> = rooms.iter().map(|room| room.node_id).collect();
        let tasks = rooms.iter().fold(0u32, |tasks, room| tasks.saturating_add(room.tasks));
        let latest_expiry = wanted.starts_at_ms.max(self.now_ms).saturating_add(MAX_RESERVATION_MS);
        if nodes.is_empty() || nodes.len() < rooms.len() || rooms.iter().any(|room| room.tasks == 0)
        {
            Err(refusal(
                Why::Malformed,
                "a reservation names nodes, each once and for at least one task".into(),
            ))
        } else if wanted.expires_at_ms <= wanted.starts_at_ms
            || wanted.expires_at_ms > latest_expiry
        {
            Err(refusal(
                Why::Malformed,
                "a reservation expires after its start, and within an hour of that or of now"
                    .into(),
            ))
        } else if spec.is_gang() && tasks < job.unfinished() {
            Err(refusal(
                Why::PartialGang,
                format!("the gang has {} tasks, not {tasks}", job.unfinished()),
            ))
        } else if tasks > job.counts().demand {
            Err(refusal(
                Why::NotInDemand,
                format!("the job has {} tasks in demand, not {tasks}", job.counts().demand),
            ))
        } else if tasks > job.headroom(spec.priority()) {
            Err(refusal(Why::Parallelism, format!("the job may not start {tasks} more tasks")))
        } else if let Some(resource) = Fit::over_quota(self.cell, spec, spec.priority(), tasks) {
            Err(quota_refusal(spec.namespace(), resource))
        } else {
            Ok(())
        }
    }

    pub(crate) fn release(&mut self, job: JobId) {
        if let Some(reservation) = self.cell.reservations.get(&job).cloned() {
            reservation.rooms.iter().for_each(|room| self.stamp(NodeId(room.node_id), None));
            self.remove(Key::Reservation(job));
        }
    }

    /// Ends every reservation that counts on a node.
    pub(super) fn release_node(&mut self, node: NodeId) {
        let holders: Vec<_> = self.cell.reserved_on(node).map(|(holder, ..)| holder.id()).collect();
        holders.into_iter().for_each(|job| self.release(job));
    }

    /// Ends the reservations of a scheduler that is no longer there to use them.
    pub(super) fn release_scheduler(&mut self, scheduler: &str) {
        let holders = self.cell.reservations.keys().filter_map(|&id| self.cell.job(id));
        let holders: Vec<_> =
            holders.filter(|job| job.spec.scheduler() == scheduler).map(Job::id).collect();
        holders.into_iter().for_each(|job| self.release(job));
    }
}
