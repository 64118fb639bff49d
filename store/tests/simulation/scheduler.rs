//! An instance of a built-in scheduler, on a mirror of its own.

use std::collections::VecDeque;

use omega_controllers::Holder;
use omega_proto::{
    internal::{command::Action, outcome::Kind},
    v1::{CommitRequest, Reason, RegisterSchedulerRequest, SchedulerSession, Transaction},
};
use omega_schedulers::{Planner, Settings, built_in};

use crate::{
    caller::{Role, Scene},
    host::LEASE_TERMS,
    network::{Answer, Call},
    watch::Mirror,
};

pub(crate) struct Instance {
    registration: RegisterSchedulerRequest,
    planner: Planner,
    mirror: Mirror,
    session: Option<SchedulerSession>,
    sequence: u64,
    plans: VecDeque<Vec<Transaction>>,
    paused_until_ms: u64,
}

impl Instance {
    pub(crate) fn new(scheduler: &str, instance: &str, seed: u64) -> Self {
        Self {
            registration: RegisterSchedulerRequest {
                scheduler: scheduler.into(),
                instance: instance.into(),
                ..Default::default()
            },
            planner: Planner::new(built_in(scheduler).unwrap(), Settings::default(), seed),
            mirror: Mirror::default(),
            session: None,
            sequence: 0,
            plans: VecDeque::new(),
            paused_until_ms: 0,
        }
    }

    fn end_session(&mut self) {
        (self.session, self.sequence) = (None, 0);
        self.plans.clear();
        self.planner.reset();
    }
}

impl Role for Instance {
    fn keep_up(&mut self, scene: &mut Scene) {
        if !scene.calm && scene.net.chance(0.002) {
            self.paused_until_ms = scene.net.now_ms + scene.net.below(3 * LEASE_TERMS.scheduler_ms);
        }
        if scene.net.now_ms < self.paused_until_ms {
            return;
        }
        self.mirror.keep_up(scene);
        let Some(session) = &self.session else { return };
        if scene.net.chance(0.3) {
            scene.heartbeat(Holder::Scheduler(session.scheduler.clone(), session.epoch));
        }
        self.plans.extend(self.planner.plan(self.mirror.cell(), session, scene.net.now_ms));
    }

    fn next_call(&mut self, scene: &mut Scene) -> Option<Call> {
        if scene.net.now_ms < self.paused_until_ms {
            return None;
        }
        let cell = self.mirror.cell();
        if self.session.as_ref().is_some_and(|it| {
            cell.revision() >= it.epoch && cell.instance_of(it).is_err() && self.plans.is_empty()
        }) {
            self.end_session();
        }
        if !self.mirror.is_connected() {
            Some(Call::Read)
        } else if self.session.is_none() {
            Some(scene.write(Action::RegisterScheduler(self.registration.clone())))
        } else {
            let transactions = self.plans.pop_front()?;
            self.sequence += 1;
            Some(scene.write_in_session(Action::Commit(CommitRequest {
                session: self.session.clone(),
                sequence: self.sequence,
                transactions,
            })))
        }
    }

    fn answered(&mut self, answer: Answer, scene: &mut Scene) {
        match answer {
            Answer::Read(member, cell) => self.mirror.connect(member, &cell, scene),
            Answer::Written(Ok(Kind::SchedulerSession(session))) => self.session = Some(session),
            Answer::Written(Ok(Kind::Committed(response))) => self.planner.settled(&response),
            Answer::Written(outcome) => {
                assert_eq!(outcome.unwrap_err().reason(), Reason::SessionEnded);
                self.end_session();
            }
        }
    }
}
