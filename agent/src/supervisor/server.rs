//! The supervisor's loop: serves one agent at a time, and decides when to exit.

use std::{future, io, pin::pin};

use nix::unistd::geteuid;
use omega_proto::v1::EndCause;
use tokio::{
    net::{UnixListener, UnixStream},
    signal::unix::{Signal, SignalKind, signal},
    task::yield_now,
    time::sleep,
};

use super::{
    attempts::Attempts,
    link::Link,
    protocol::{self, Greeting, Request, ToAgent, ToSupervisor},
};
use crate::{attempt::Outcome, driver::Event, lease::BootTime, limits};

pub(super) struct Server {
    listener: UnixListener,
    terminate: Signal,
    attempts: Attempts,
    agent: Option<Agent>,
    course: Course,
}

struct Agent {
    link: Link<ToSupervisor, ToAgent>,
    greeted: bool,
    stop_when_gone: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Course {
    /// No agent has connected yet.
    Expecting,
    Serving,
    /// The agent has gone and wanted its tasks stopped. Another may yet take over.
    Abandoned,
    Quitting,
}

impl Server {
    pub(super) fn new(listener: UnixListener, attempts: Attempts) -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { listener, terminate, attempts, agent: None, course: Course::Expecting })
    }

    pub(super) async fn serve(mut self) {
        let mut patience = pin!(sleep(limits::AGENT_PATIENCE));
        while !self.is_done() {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => self.admit(stream),
                message = receive(&mut self.agent) => match message {
                    Ok(ToSupervisor { request: Some(request) }) => self.obey(request).await,
                    Ok(_) => {}
                    Err(_) => self.lose_agent(),
                },
                event = self.attempts.next_event() => self.tell(event),
                _ = self.terminate.recv() => self.wind_down(Course::Quitting),
                () = &mut patience, if self.course == Course::Expecting => {
                    self.course = Course::Serving;
                }
            }
        }
        self.attempts.close().await;
        if let Some(agent) = &mut self.agent {
            agent.link.flush().await;
        }
    }

    fn is_done(&self) -> bool {
        match self.course {
            Course::Expecting => false,
            Course::Serving => self.agent.is_none() && self.attempts.is_empty(),
            Course::Abandoned | Course::Quitting => self.attempts.have_all_ended(),
        }
    }

    /// The data folder admits one agent at a time, so a new one means that the last has gone.
    fn admit(&mut self, stream: UnixStream) {
        if !stream.peer_cred().is_ok_and(|peer| peer.uid() == geteuid().as_raw()) {
            return;
        }
        self.lose_agent();
        self.agent = Some(Agent { link: Link::new(stream), greeted: false, stop_when_gone: false });
        if self.course != Course::Quitting {
            self.course = Course::Serving;
        }
    }

    fn lose_agent(&mut self) {
        if self.agent.take().is_some_and(|agent| agent.stop_when_gone) {
            self.wind_down(Course::Abandoned);
        }
    }

    fn wind_down(&mut self, course: Course) {
        self.course = course;
        self.attempts.stop_all();
    }

    async fn obey(&mut self, request: Request) {
        match request {
            Request::Hello(hello) => self.greet(hello.stop_when_gone),
            Request::Start(launch) if self.course == Course::Quitting => {
                let why = "the node's supervisor was shutting down";
                self.tell(Event::Ended(Outcome::new(launch.task.attempt, EndCause::Lost, why)));
            }
            Request::Start(launch) => {
                if let Some(outcome) = self.attempts.start(*launch) {
                    self.tell(Event::Ended(outcome));
                }
                // A long run of starts must not keep exits and output waiting.
                yield_now().await;
            }
            Request::Stop(attempt) => self.attempts.stop(attempt),
            Request::Retire(attempt) => self.attempts.retire(attempt),
            Request::Permit(until) => self.attempts.permit(BootTime::from_millis(until)),
            Request::Release(attempt) => self.attempts.release(attempt),
            Request::Quit(()) => self.wind_down(Course::Quitting),
        }
    }

    fn greet(&mut self, stop_when_gone: bool) {
        let Some(agent) = &mut self.agent else { return };
        (agent.greeted, agent.stop_when_gone) = (true, stop_when_gone);
        let greeting = Greeting {
            version: protocol::VERSION,
            inventory: self.attempts.inventory(),
            unconfined: self.attempts.unconfined(),
        };
        agent.link.send(ToAgent { greeting: Some(greeting), event: None });
    }

    /// An agent that misses an event learns the same from its greeting.
    fn tell(&mut self, event: Event) {
        if let Some(agent) = self.agent.as_mut().filter(|agent| agent.greeted) {
            agent.link.send(ToAgent { event: Some(event), greeting: None });
        }
    }
}

async fn receive(agent: &mut Option<Agent>) -> io::Result<ToSupervisor> {
    match agent {
        Some(agent) => agent.link.receive().await,
        None => future::pending().await,
    }
}
