//! Whether a task would take room that is promised to another job.

use std::collections::BTreeSet;

use omega_proto::v1::{Misfit as Rule, Reservation};

use super::{Fit, Misfit, lacking};
use crate::{
    Attempt, Cell, Job, Node, Resources,
    resources::{Sign, WHOLE_GPU},
};

/// The room that some tasks take together on one node.
#[derive(Default)]
struct Load {
    resources: Resources,
    tasks: u64,
}

impl Load {
    fn add(&mut self, needs: &Resources, tasks: u32) {
        // The fit rule has bounded both factors, so this cannot wrap.
        self.resources.adjust(&needs.times(tasks), Sign::Plus);
        self.tasks += u64::from(tasks);
    }

    fn fits(&self, node: &Node) -> bool {
        lacking(&self.resources, node.capacity(), &Resources::default()).is_none()
            && self.tasks <= node.spec().max_tasks.into()
    }
}

impl Fit {
    /// A task may use reserved room if it outranks the holder or will be gone by the start. If not,
    /// it must fit beside the reservation and all that may still run then.
    pub(super) fn check_reservations(
        &self,
        cell: &Cell,
        node: &Node,
        victims: &[&Attempt],
        priority: u32,
    ) -> Result<(), Misfit> {
        if cell.reservations.is_empty() {
            return Ok(());
        }
        let limit_ms = self.spec.declared().time_limit_ms;
        // Of two holders on one node, the earlier goes first. Otherwise each would wait for room for both.
        let turn = |reservation: &Reservation| (reservation.starts_at_ms, reservation.job_id);
        let own = cell.reservation(self.spec.job()).or(self.gangs_reservation.as_deref());
        let own = own.filter(|own| own.rooms.iter().any(|room| room.node_id == node.id().0));
        let binding: Vec<_> = (cell.reserved_on(node.id()))
            .filter(|(holder, reservation, _)| {
                let gone_by_then = limit_ms > 0
                    && self.now_ms.saturating_add(limit_ms) <= reservation.starts_at_ms;
                own.is_none_or(|own| turn(reservation) < turn(own))
                    && reservation.expires_at_ms > self.now_ms
                    && priority <= holder.spec.priority()
                    && !gone_by_then
            })
            .collect();
        let Some(&(_, reservation, _)) =
            binding.iter().min_by_key(|(_, reservation, _)| reservation.starts_at_ms)
        else {
            return Ok(());
        };

        let stays = |attempt: &&Attempt| {
            let gone_by_then = cell
                .latest_end_ms(attempt)
                .is_some_and(|end_ms| end_ms <= reservation.starts_at_ms);
            attempt.is_live() && !gone_by_then && !victims.contains(attempt)
        };
        let (mut load, mut devices) = (Load::default(), BTreeSet::<u32>::new());
        for attempt in cell.attempts_on(node.id()).filter(stays) {
            load.add(attempt.spec.needs(), 1);
            devices.extend(attempt.gpus());
        }
        load.add(self.spec.needs(), 1);
        if binding.iter().any(|(holder, ..)| holder.spec.needs().gpu_millis >= WHOLE_GPU) {
            // A share spoils its whole device for a holder that needs whole ones.
            load.resources.gpu_millis =
                (devices.len() + self.spec.needs().gpu_shape().0) as u64 * WHOLE_GPU;
        }
        binding.iter().for_each(|&(holder, _, tasks)| load.add(holder.spec.needs(), tasks));
        if load.fits(node) { Ok(()) } else { Err(Misfit::new(Rule::Reserved, "")) }
    }

    /// Whether room for this many of a job's tasks can be promised on a node, beside the other
    /// reservations there.
    pub fn check_reservable(cell: &Cell, job: &Job, node: &Node, tasks: u32) -> Result<(), Misfit> {
        Self::check_in_service(job.spec(), node)?;
        Self::check_eligible(&job.spec, node)?;
        let mut load = Load::default();
        load.add(job.spec.needs(), tasks.min(node.spec().max_tasks + 1));
        if !load.fits(node) {
            let resource = lacking(&load.resources, node.capacity(), &Resources::default());
            return Err(Misfit::new(Rule::TooSmall, resource.unwrap_or("tasks".into())));
        }
        for (holder, _, tasks) in
            cell.reserved_on(node.id()).filter(|(holder, ..)| holder.id() != job.id())
        {
            load.add(holder.spec.needs(), tasks);
            if !load.fits(node) {
                return Err(Misfit::new(Rule::Reserved, ""));
            }
        }
        Ok(())
    }
}
