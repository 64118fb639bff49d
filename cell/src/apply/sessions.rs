//! Schedulers' sessions. An instance that was replaced, or whose lease ran out, cannot act.

use omega_proto::v1::{
    Error, Reason, RegisterSchedulerRequest, SchedulerInstance, SchedulerSession,
};

use super::Edit;
use crate::{
    Cell,
    limits::{MAX_INSTANCES, MAX_SCHEDULERS},
    records::Key,
    spec::{at_most, check_name},
};

impl Cell {
    /// The instance that a session acts for, while the session lasts.
    #[doc(hidden)]
    pub fn instance_of(&self, session: &SchedulerSession) -> Result<&SchedulerInstance, Error> {
        let scheduler = self
            .scheduler(&session.scheduler)
            .filter(|_| session.incarnation == self.info.incarnation);
        scheduler.and_then(|it| it.instances.iter().find(|instance| instance.epoch == session.epoch)).ok_or_else(|| {
            let message = "this scheduler's lease ran out or a newer instance replaced it; register again";
            Error::new(Reason::SessionEnded, message)
        })
    }
}

impl Edit<'_> {
    pub(super) fn register_scheduler(
        &mut self,
        request: &RegisterSchedulerRequest,
    ) -> Result<SchedulerSession, Error> {
        let RegisterSchedulerRequest { scheduler: name, instance, .. } = request;
        check_name("scheduler", name)?;
        check_name("instance", instance)?;
        let instances = self.cell.scheduler(name).map(|scheduler| scheduler.instances.clone());
        if instances.is_none() && self.cell.schedulers.len() >= MAX_SCHEDULERS {
            let unused = self.cell.schedulers().find(|scheduler| scheduler.instances.is_empty());
            let unused = unused.ok_or_else(|| {
                Error::new(
                    Reason::TooLarge,
                    format!("a cell has at most {MAX_SCHEDULERS} schedulers"),
                )
            })?;
            self.remove(Key::Scheduler(unused.name.as_str().into()));
        }
        let (replaced, mut instances): (Vec<_>, Vec<_>) =
            instances.into_iter().flatten().partition(|it| it.name == *instance);
        at_most("instance", instances.len() + 1, MAX_INSTANCES, "instances")?;
        for old in replaced {
            self.cell.ledger.last_commits.remove(&old.epoch);
        }
        instances.push(SchedulerInstance { name: instance.clone(), epoch: self.revision });
        self.scheduler(name).instances = instances;
        self.event("registered", format!("scheduler/{name}"), "", format!("instance {instance}"));
        Ok(SchedulerSession {
            incarnation: self.cell.info.incarnation.clone(),
            scheduler: name.clone(),
            epoch: self.revision,
        })
    }

    pub(super) fn end_session(&mut self, session: &SchedulerSession, action: &str) {
        let Ok(instance) = self.cell.instance_of(session) else { return };
        self.event(
            action,
            format!("scheduler/{}", session.scheduler),
            "",
            format!("instance {}", instance.name),
        );
        self.scheduler(&session.scheduler)
            .instances
            .retain(|instance| instance.epoch != session.epoch);
        self.cell.ledger.last_commits.remove(&session.epoch);
        if self.scheduler(&session.scheduler).instances.is_empty() {
            self.release_scheduler(&session.scheduler);
        }
    }
}
