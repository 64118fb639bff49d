//! Keeps each exposed port to one job or alias. Every node listens on it, so no task can.

use imbl::OrdSet;
use omega_proto::v1::{Error, Reason};

use super::Edit;
use crate::{Cell, JobId};

impl Edit<'_> {
    /// Checks the ports of a job that may have changed since `before`.
    pub(super) fn check_ports(&self, id: JobId, before: &Cell) -> Result<(), Error> {
        let Some(job) = self.cell.job(id).filter(|job| job.is_active()) else { return Ok(()) };
        let taken = |field: String, why| Err(Error::new(Reason::NameTaken, why).within(field));
        for (at, port) in job.spec.ports().iter().enumerate() {
            if let Some(how) = self.exposer(port.number, job.namespace(), Some(id)) {
                return taken(format!("task.ports[{at}].number"), is_taken(port.number, &how));
            }
        }
        for (name, &port) in &job.spec.declared().expose {
            if let Some(why) = self.exposure_obstacle(port, job.namespace(), Some(id), before) {
                return taken(format!("expose.{name}"), why);
            }
        }
        Ok(())
    }

    /// Why a port cannot be exposed, if it cannot, in words for a namespace. `own` may hold it.
    pub(super) fn exposure_obstacle(
        &self,
        port: u32,
        namespace: &str,
        own: Option<JobId>,
        before: &Cell,
    ) -> Option<String> {
        let fixed = || self.other_holder(&self.cell.index.fixed_ports, port, namespace, own);
        // A port that was exposed has not been given to any task, which spares a look at every node.
        let is_held =
            || !before.is_exposed(port) && self.cell.nodes().any(|node| node.used.holds_port(port));
        let how = (self.exposer(port, namespace, own))
            .or_else(|| fixed().map(|other| format!("a fixed port of {other}")))
            .or_else(|| is_held().then(|| "held by a task that still runs".into()))?;
        Some(is_taken(port, &how))
    }

    fn exposer(&self, port: u32, namespace: &str, own: Option<JobId>) -> Option<String> {
        let index = &self.cell.index;
        let other = self.other_holder(&index.exposed, port, namespace, own).or_else(|| {
            let (theirs, name) = index.alias_ports.get(&port)?.split_once('/')?;
            Some(match theirs == namespace {
                true => format!("the alias {name}"),
                false => "an alias in another namespace".into(),
            })
        })?;
        Some(format!("exposed by {other}"))
    }

    /// A job's name is not for other namespaces to see.
    fn other_holder(
        &self,
        ports: &OrdSet<(u32, JobId)>,
        port: u32,
        namespace: &str,
        own: Option<JobId>,
    ) -> Option<String> {
        let mut holders = ports.range((port, JobId(0))..=(port, JobId(u64::MAX)));
        let other = self.cell.job(holders.find(|&&(_, id)| Some(id) != own)?.1)?;
        Some(match other.namespace() == namespace {
            true => format!("the job {}", other.name()),
            false => "a job in another namespace".into(),
        })
    }
}

fn is_taken(port: u32, how: &str) -> String {
    format!("the port {port} is {how}; choose another")
}
