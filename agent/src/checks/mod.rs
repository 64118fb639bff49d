//! Repeats a process's checks, and says when one begins to pass or to fail.
//!
//! A driver supplies a [`Subject`]. A cause never quotes what the task said, which may be a secret.

mod network;
#[cfg(test)]
mod tests;
mod tls;

use std::{future, time::Duration};

use omega_proto::v1::{self, check::By};
use tokio::time::{Instant, sleep_until, timeout};

pub(crate) use self::network::Ports;
use crate::limits;

/// A running process, as its checks reach it.
pub(crate) trait Subject {
    /// Where its task's ports are.
    async fn ports(&self) -> &Ports;

    /// Waits out a fault that is not the process's, and that would fail a check by a program.
    async fn until_it_can_run(&self) {}

    /// Runs a program as the process is run, to its end. Dropping the future kills it.
    async fn run(&self, command: &[String]) -> Result<(), Failure>;

    fn judged(&self, verdict: Verdict);

    /// Adds a line to its task's log.
    fn note(&self, line: &str);
}

/// Why a try failed.
#[derive(Debug)]
pub(crate) struct Failure {
    pub cause: String,
    /// What the check printed. It goes only to the task's log.
    pub output: String,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, output: String::new() }
    }
}

/// Each message names its check and the cause.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// The start-up check has yet to pass.
    Starting(String),
    StartedUp,
    Ready,
    Unready(String),
    /// The start-up or liveness check has failed. No verdict follows.
    Dead(String),
}

/// Checks a process that has just started. It returns after [`Verdict::Dead`], and not otherwise.
pub(crate) async fn watch(health: &v1::Health, subject: &impl Subject) {
    let began = Instant::now();
    let tries = |kind, check| Tries::new(kind, check, subject, began);
    if let Some(check) = &health.startup {
        let mut startup = tries(Kind::Startup, check);
        loop {
            match startup.next().await {
                Finding::Passes => break subject.judged(Verdict::StartedUp),
                Finding::NotYet(why) => subject.judged(Verdict::Starting(why)),
                Finding::Fails(why) => return subject.judged(Verdict::Dead(why)),
            }
        }
    }
    let readiness = async {
        let Some(check) = &health.readiness else { return future::pending().await };
        let mut readiness = tries(Kind::Readiness, check);
        loop {
            subject.judged(match readiness.next().await {
                Finding::Passes => Verdict::Ready,
                Finding::NotYet(why) | Finding::Fails(why) => Verdict::Unready(why),
            });
        }
    };
    let liveness = async {
        let Some(check) = &health.liveness else { return future::pending().await };
        let mut liveness = tries(Kind::Liveness, check);
        loop {
            if let Finding::Fails(why) = liveness.next().await {
                return subject.judged(Verdict::Dead(why));
            }
        }
    };
    tokio::select! {
        () = readiness => {}
        () = liveness => {}
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Startup,
    Readiness,
    Liveness,
}

#[derive(Clone, PartialEq)]
enum Finding {
    Passes,
    /// It has never passed, and has not run out of tries.
    NotYet(String),
    Fails(String),
}

/// The tries of one check.
struct Tries<'a, S> {
    kind: Kind,
    check: &'a v1::Check,
    subject: &'a S,
    interval: Duration,
    first_at: Instant,
    /// When the next try that counts is due.
    due: Instant,
    /// Until a try passes: when the next extra one is due, and the wait after that.
    extra: Option<(Instant, Duration)>,
    passes: u32,
    failures: u32,
    finding: Option<Finding>,
}

impl<'a, S: Subject> Tries<'a, S> {
    fn new(kind: Kind, check: &'a v1::Check, subject: &'a S, began: Instant) -> Self {
        let interval = duration_or(check.interval_ms, limits::DEFAULT_CHECK_INTERVAL)
            .max(limits::SHORTEST_CHECK_INTERVAL);
        let first_at = Instant::now().max(began + limits::delay(check.delay_ms));
        let (due, extra) = match kind {
            Kind::Liveness => (first_at, None),
            _ => (first_at + interval, Some((first_at, limits::SHORTEST_CHECK_INTERVAL))),
        };
        let (passes, failures, finding) = (0, 0, None);
        Self { kind, check, subject, interval, first_at, due, extra, passes, failures, finding }
    }

    /// Tries until there is something new to say.
    async fn next(&mut self) -> Finding {
        loop {
            let at = self.extra.map_or(self.due, |(at, _)| at.min(self.due));
            sleep_until(at).await;
            let began = Instant::now();
            let result = try_once(self.check, self.subject).await;
            let counts = at == self.due || result.is_ok();
            if counts {
                self.due = began + self.interval;
            }
            self.extra = (self.extra.filter(|_| result.is_err()))
                .map(|(_, wait)| (Instant::now() + wait, self.interval.min(wait + wait / 2)));
            let finding = match &result {
                Ok(()) => self.passed(),
                Err(failure) => self.failed(&failure.cause, counts),
            };
            let Some(finding) = finding.filter(|new| self.finding.as_ref() != Some(new)) else {
                continue;
            };
            if let (Finding::NotYet(why) | Finding::Fails(why), Err(failure)) = (&finding, result)
                && !failure.output.is_empty()
            {
                self.subject.note(&format!("{why}, and printed: {}", failure.output));
            }
            return self.finding.insert(finding).clone();
        }
    }

    fn passed(&mut self) -> Option<Finding> {
        (self.passes, self.failures) = (self.passes.saturating_add(1), 0);
        (self.passes >= self.check.successes).then_some(Finding::Passes)
    }

    fn failed(&mut self, cause: &str, counts: bool) -> Option<Finding> {
        (self.passes, self.failures) = (0, self.failures.saturating_add(counts.into()));
        let (name, default) = match self.kind {
            Kind::Startup => ("start-up", limits::DEFAULT_STARTUP_FAILURES),
            Kind::Readiness => ("readiness", limits::DEFAULT_CHECK_FAILURES),
            Kind::Liveness => ("liveness", limits::DEFAULT_CHECK_FAILURES),
        };
        let why = format!("{name}: {cause}");
        if self.failures >= if self.check.failures == 0 { default } else { self.check.failures } {
            return Some(Finding::Fails(why));
        }
        let is_undecided = matches!(self.finding, None | Some(Finding::NotYet(_)));
        let is_slow = self.first_at.elapsed() >= limits::QUIET_START;
        (self.kind != Kind::Liveness && is_undecided && is_slow).then_some(Finding::NotYet(why))
    }
}

async fn try_once(check: &v1::Check, subject: &impl Subject) -> Result<(), Failure> {
    let patience = duration_or(check.timeout_ms, limits::DEFAULT_CHECK_TIMEOUT);
    let (what, result) = match &check.by {
        Some(By::Http(http)) => {
            let get = subject.ports().await.get(http);
            (format!("GET {}", network::path(http)), timeout(patience, get).await)
        }
        Some(By::Tcp(port)) => {
            ("TCP".into(), timeout(patience, subject.ports().await.knock(port)).await)
        }
        Some(By::Grpc(grpc)) => {
            ("gRPC".into(), timeout(patience, subject.ports().await.ask(grpc)).await)
        }
        Some(By::Command(v1::CommandCheck { command })) => {
            subject.until_it_can_run().await;
            let program = command.first().map_or("", String::as_str);
            (format!("command {program}"), timeout(patience, subject.run(command)).await)
        }
        None => return Err(Failure::from("this node does not know its kind of check".to_owned())),
    };
    let result = result.unwrap_or_else(|_| Err(format!("timed out after {patience:?}").into()));
    result.map_err(|failure| Failure { cause: format!("{what} {}", failure.cause), ..failure })
}

fn duration_or(ms: u64, default: Duration) -> Duration {
    if ms == 0 { default } else { limits::delay(ms) }
}
