//! Anything that calls the store. It has one call open, and repeats it until it has a final answer.

use std::collections::BTreeMap;

use omega_controllers::Holder;
use omega_proto::{
    internal::{Command, command::Action},
    v1::Reason,
};
use rand::seq::IteratorRandom;

use crate::{
    bugs::Bug,
    host::Host,
    judge::Judge,
    network::{Answer, Arrival, Call, Event, Network, Ticket},
};

const PATIENCE_MS: u64 = 300;

/// What a caller can reach.
pub(crate) struct Scene<'a> {
    pub(crate) net: &'a mut Network,
    pub(crate) judge: &'a mut Judge,
    pub(crate) hosts: &'a BTreeMap<u64, Host>,
    pub(crate) bug: Option<Bug>,
    /// Whether the faults have stopped, and with them all new work.
    pub(crate) calm: bool,
}

impl Scene<'_> {
    /// A write with a request id of its own.
    pub(crate) fn write(&mut self, action: Action) -> Call {
        let request_id = self.net.below(u64::MAX).to_string();
        Call::Write(Command { time_ms: 0, actor: "user".into(), request_id, action: Some(action) })
    }

    /// A write that its session makes safe to repeat.
    pub(crate) fn write_in_session(&self, action: Action) -> Call {
        Call::Write(Command { actor: "worker".into(), action: Some(action), ..Default::default() })
    }

    pub(crate) fn heartbeat(&mut self, holder: Holder) {
        if let Some(member) = self.some_leader() {
            self.net.carry(Event::Member(member, Arrival::Heartbeat(holder).into()));
        }
    }

    /// Whom a random member takes for the leader. It can be wrong.
    fn some_leader(&mut self) -> Option<u64> {
        self.hosts.values().choose(&mut self.net.random)?.standing.leader
    }
}

pub(crate) trait Role {
    /// What it does on each turn, also while a call is open.
    fn keep_up(&mut self, _: &mut Scene) {}

    fn next_call(&mut self, scene: &mut Scene) -> Option<Call>;

    fn answered(&mut self, answer: Answer, scene: &mut Scene);

    /// Its own checks, once all is over.
    fn close(&self, _: &mut Judge) {}
}

pub(crate) struct Caller {
    pub(crate) role: Box<dyn Role>,
    calls: u64,
    /// The open call, and when it is sent again.
    open: Option<(Call, u64)>,
}

impl Caller {
    pub(crate) fn new(role: impl Role + 'static) -> Self {
        Self { role: Box::new(role), calls: 0, open: None }
    }

    pub(crate) fn awaits_a_write(&self) -> bool {
        matches!(self.open, Some((Call::Write(_), _)))
    }

    pub(crate) fn take_turn(&mut self, id: usize, scene: &mut Scene) {
        self.role.keep_up(scene);
        if self.open.is_none() {
            self.calls += 1;
            self.open = self.role.next_call(scene).map(|call| (call, 0));
        }
        let Some((call, due_ms)) =
            self.open.as_mut().filter(|(_, due_ms)| *due_ms <= scene.net.now_ms)
        else {
            return;
        };
        let member = match call {
            Call::Write(_) => scene.some_leader(),
            Call::Read => scene.hosts.keys().choose(&mut scene.net.random).copied(),
        };
        if let Some(member) = member {
            *due_ms = scene.net.now_ms + PATIENCE_MS;
            scene.net.carry(Event::Member(
                member,
                Arrival::Call(Ticket::Caller(id, self.calls), call.clone()).into(),
            ));
        }
    }

    pub(crate) fn hear(&mut self, call: u64, answer: Answer, scene: &mut Scene) {
        use Reason::*;
        let passing = matches!(&answer, Answer::Written(Err(error)) if matches!(error.reason(), NoLeader | OutcomeUnknown | Overloaded | DiskFull));
        if call == self.calls && !passing && self.open.take().is_some() {
            self.role.answered(answer, scene);
        }
    }
}
