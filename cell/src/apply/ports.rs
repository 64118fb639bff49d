//! Keeps each exposed port to one job. Every node listens on it, so no task can.

use imbl::OrdSet;
use omega_proto::v1::{Error, Reason};

use super::Edit;
use crate::{Cell, Job, JobId};

impl Edit<'_> {
    /// Checks the ports of a job that may have changed since `before`.
    pub(super) fn check_ports(&self, id: JobId, before: &Cell) -> Result<(), Error> {
        let Some(job) = self.cell.job(id).filter(|job| job.is_active()) else { return Ok(()) };
        let index = &self.cell.index;
        let taken = |field: String, port: u32, how: String| {
            let message = format!("the port {port} is {how}; choose another");
            Err(Error::new(Reason::NameTaken, message).within(field))
        };
        for (at, port) in job.spec.ports().iter().enumerate() {
            if let Some(other) = self.other_holder(&index.exposed, port.number, job) {
                return taken(
                    format!("task.ports[{at}].number"),
                    port.number,
                    format!("exposed by {other}"),
                );
            }
        }
        for (name, &port) in &job.spec.declared().expose {
            // A port that was exposed has not been given to any task, which spares a look at every node.
            let is_held = || {
                before.exposed(port).is_none()
                    && self.cell.nodes().any(|node| node.used.holds_port(port))
            };
            let how = if let Some(other) = self.other_holder(&index.exposed, port, job) {
                format!("exposed by {other}")
            } else if let Some(other) = self.other_holder(&index.fixed_ports, port, job) {
                format!("a fixed port of {other}")
            } else if is_held() {
                "held by a task that still runs".into()
            } else {
                continue;
            };
            return taken(format!("expose.{name}"), port, how);
        }
        Ok(())
    }

    /// A job's name is not for other namespaces to see.
    fn other_holder(&self, ports: &OrdSet<(u32, JobId)>, port: u32, job: &Job) -> Option<String> {
        let mut holders = ports.range((port, JobId(0))..=(port, JobId(u64::MAX)));
        let other = self.cell.job(holders.find(|&&(_, id)| id != job.id())?.1)?;
        Some(match other.namespace() == job.namespace() {
            true => format!("the job {}", other.name()),
            false => "a job in another namespace".into(),
        })
    }
}
