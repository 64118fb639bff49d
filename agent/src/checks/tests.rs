//! When checks are tried, and what is made of their results.

use std::cell::RefCell;

use super::*;

/// Answers tries from a script, in which `+` passes and `-` fails, and then never again.
struct Scripted {
    script: RefCell<std::str::Chars<'static>>,
    /// The tries so far, with the verdicts among them.
    story: RefCell<String>,
}

impl Subject for Scripted {
    async fn ports(&self) -> &Ports {
        unreachable!("the checks are commands")
    }

    async fn run(&self, _: &[String]) -> Result<(), Failure> {
        let Some(answer) = self.script.borrow_mut().next() else { return future::pending().await };
        self.story.borrow_mut().push(answer);
        if answer == '+' { Ok(()) } else { Err("said no".to_owned().into()) }
    }

    fn judged(&self, verdict: Verdict) {
        // Whether a start counts as slow depends on the machine.
        if !matches!(verdict, Verdict::Starting(_)) {
            self.story.borrow_mut().push_str(&format!(" {verdict:?} "));
        }
    }

    fn note(&self, _: &str) {}
}

fn check(interval_ms: u64, failures: u32, successes: u32) -> Option<v1::Check> {
    let by = Some(By::Command(v1::CommandCheck { command: vec!["probe".into()] }));
    Some(v1::Check { by, interval_ms, failures, successes, timeout_ms: u64::MAX, delay_ms: 0 })
}

async fn story(health: v1::Health, script: &'static str) -> String {
    let subject = Scripted { script: script.chars().into(), story: RefCell::default() };
    let played = async {
        while !subject.script.borrow().as_str().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let either = async {
        tokio::select! {
            () = watch(&health, &subject) => {}
            () = played => {}
        }
    };
    timeout(Duration::from_secs(60), either).await.unwrap();
    subject.story.take().trim().into()
}

#[tokio::test]
async fn only_a_run_of_results_changes_a_verdict() {
    let health = v1::Health { readiness: check(1, 2, 2), ..Default::default() };
    assert_eq!(
        story(health, "++-+---+-++").await,
        r#"++ Ready -+-- Unready("readiness: command probe said no") -+-++ Ready"#
    );
}

#[tokio::test]
async fn extra_tries_find_a_start_early_and_count_for_nothing() {
    let hour = 3_600_000;
    let health =
        v1::Health { startup: check(hour, 1, 1), liveness: check(1, 0, 0), readiness: None };
    assert_eq!(
        story(health, "---+--+---").await,
        r#"---+ StartedUp --+--- Dead("liveness: command probe said no")"#
    );
}
