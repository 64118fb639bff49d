//! Where one of an attempt's processes stands.

use std::{
    fmt,
    time::{Duration, Instant},
};

use omega_proto::v1::ProcessKind;

use crate::{checks::Verdict, driver::Process, limits};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// Whether it had been signalled to stop.
    pub was_stopped: bool,
}

impl Exit {
    pub(crate) fn succeeded(self) -> bool {
        self.code == Some(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signal {
            Some(signal) => write!(f, "was killed by signal {signal}"),
            None => write!(f, "exited with code {}", self.code.unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Unstarted,
    /// The driver has been told to start it.
    Starting,
    Running,
    /// It, or what it left behind, has until this time.
    Stopping(Instant),
    /// It has exited, and the driver is stopping what it left behind.
    Exited,
    /// A sidecar that starts again at this time.
    Resting(Instant),
    Gone,
}

pub(super) struct Member {
    name: String,
    pub kind: ProcessKind,
    /// Whether it is its task's only process, and so needs no name in messages.
    pub is_alone: bool,
    has_startup: bool,
    pub has_readiness: bool,
    pub state: State,
    /// Of its latest run, as are the next five.
    pub started_at: Option<Instant>,
    pub exit: Option<Exit>,
    /// Set when it is to be stopped.
    pub kill_at: Option<Instant>,
    /// What is wrong with it, for people.
    pub trouble: Option<String>,
    has_started_up: bool,
    passes_readiness: bool,
    /// The latest wait before it was started again.
    pause: Duration,
}

impl Member {
    pub(super) fn new(process: &Process, is_alone: bool) -> Self {
        let is_checked = process.kind() != ProcessKind::Init;
        Self {
            name: process.name.clone(),
            kind: process.kind(),
            is_alone,
            has_startup: is_checked && process.health.startup.is_some(),
            has_readiness: is_checked && process.health.readiness.is_some(),
            state: State::Unstarted,
            started_at: None,
            exit: None,
            kill_at: None,
            trouble: None,
            has_started_up: false,
            passes_readiness: false,
            pause: Duration::ZERO,
        }
    }

    pub(super) fn title(&self) -> String {
        let kind = match self.kind {
            ProcessKind::Init => "init step",
            ProcessKind::Sidecar => "sidecar",
            _ => "process",
        };
        format!("{kind} {}", self.name)
    }

    /// A message about it.
    pub(super) fn says(&self, message: &str) -> String {
        if self.is_alone { message.into() } else { format!("{}: {message}", self.title()) }
    }

    pub(super) fn starting(&mut self) {
        (self.state, self.exit, self.kill_at) = (State::Starting, None, None);
        (self.has_started_up, self.passes_readiness) = (!self.has_startup, false);
    }

    /// It may have been told to stop meanwhile.
    pub(super) fn started(&mut self, now: Instant) {
        (self.started_at, self.trouble) = (Some(now), None);
        if self.state == State::Starting {
            self.state = State::Running;
        }
    }

    /// Returns why it must be stopped, if it must.
    pub(super) fn judged(&mut self, verdict: Verdict) -> Option<String> {
        self.trouble = match &verdict {
            Verdict::Starting(why) | Verdict::Unready(why) | Verdict::Dead(why) => {
                Some(self.says(why))
            }
            Verdict::StartedUp | Verdict::Ready => None,
        };
        self.has_started_up |= verdict == Verdict::StartedUp;
        self.passes_readiness = verdict == Verdict::Ready;
        self.trouble.clone().filter(|_| matches!(verdict, Verdict::Dead(_)))
    }

    pub(super) fn exited(&mut self, exit: Exit, now: Instant) {
        self.exit = Some(exit);
        if self.state == State::Running {
            self.state = State::Exited;
            self.trouble =
                (self.kind == ProcessKind::Sidecar).then(|| format!("{} {exit}", self.title()));
        }
        if self.started_at.is_some_and(|since| now > since + 2 * limits::LONGEST_SIDECAR_PAUSE) {
            self.pause = Duration::ZERO;
        }
    }

    /// Begins the wait before its next run, and returns its length.
    pub(super) fn rest(&mut self, now: Instant) -> Duration {
        self.pause =
            (self.pause * 2).clamp(limits::FIRST_SIDECAR_PAUSE, limits::LONGEST_SIDECAR_PAUSE);
        self.state = State::Resting(now + self.pause);
        self.pause
    }

    /// When it is to be killed, if the driver has yet to be told.
    pub(super) fn stop(&mut self) -> Option<Instant> {
        let is_news = |at: &Instant| self.has_processes() && self.state != State::Stopping(*at);
        let kill_at = self.kill_at.filter(is_news)?;
        self.state = State::Stopping(kill_at);
        Some(kill_at)
    }

    pub(super) fn has_processes(&self) -> bool {
        matches!(self.state, State::Starting | State::Running | State::Stopping(_) | State::Exited)
    }

    pub(super) fn lets_the_next_start(&self) -> bool {
        match self.kind {
            ProcessKind::Init => self.state == State::Gone,
            ProcessKind::Sidecar => self.state == State::Running && self.has_started_up,
            _ => true,
        }
    }

    /// Once an attempt has been ready, only a readiness check can take that away.
    pub(super) fn is_ready(&self, attempt_has_been_ready: bool) -> bool {
        let is_up = self.state == State::Running && self.has_started_up;
        match self.has_readiness {
            true => is_up && self.passes_readiness,
            false => is_up || attempt_has_been_ready || self.kind == ProcessKind::Init,
        }
    }

    /// What the attempt's condition says of it.
    pub(super) fn complaint(&self, now: Instant) -> Option<String> {
        match self.state {
            State::Running if self.kind == ProcessKind::Init => {
                self.due().filter(|&at| at <= now).map(|_| format!("waiting for {}", self.title()))
            }
            _ => self.trouble.clone(),
        }
    }

    /// When it is started again, or has held the others up for long enough to be mentioned.
    pub(super) fn due(&self) -> Option<Instant> {
        match self.state {
            State::Resting(until) => Some(until),
            State::Running if self.kind == ProcessKind::Init => {
                Some(self.started_at? + limits::QUIET_START)
            }
            _ => None,
        }
    }
}
