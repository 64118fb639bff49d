//! Lives of attempts, as short stories. Each process is named by one letter.

use omega_proto::v1::ProcessKind::{Init, Main, Sidecar};

use super::*;
use crate::driver::Process;

const NOTHING: [&str; 0] = [];

struct Story {
    life: Lifecycle,
    names: Vec<String>,
    now: Instant,
}

fn process(name: &str, kind: ProcessKind) -> Process {
    Process { name: name.into(), kind: kind.into(), ..Default::default() }
}

fn checked(name: &str, kind: ProcessKind) -> Process {
    let check = Some(v1::Check::default());
    let health = v1::Health { readiness: check.clone(), startup: check, liveness: None };
    Process { health, ..process(name, kind) }
}

impl Story {
    fn batch(processes: Vec<Process>) -> Self {
        Self::of(Task { processes, ..Default::default() })
    }

    fn service(processes: Vec<Process>) -> Self {
        let (ready_after_ms, stop_delay_ms) = (Some(1000), 500);
        Self::of(Task { processes, ready_after_ms, stop_delay_ms, ..Default::default() })
    }

    fn of(task: Task) -> Self {
        let (task, now) = (Task { stop_grace_ms: 10_000, ..task }, Instant::now());
        let names = task.processes.iter().map(|process| process.name.clone()).collect();
        Self { life: Lifecycle::new(&task, now), names, now }
    }

    fn steps(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(action) = self.life.step(self.now) {
            lines.push(match action {
                Action::Start(index) => {
                    self.life.started(index, self.now);
                    format!("start {}", self.names[index])
                }
                Action::Stop(index, at) => {
                    format!("stop {} in {:?}", self.names[index], at - self.now)
                }
                Action::Note(_) => continue,
                Action::Report(status) => {
                    let unready = if status.condition.unready { " unready" } else { "" };
                    format!("{:?}{unready} {}", status.phase(), status.condition.message)
                        .trim()
                        .into()
                }
                Action::End(end) => {
                    lines.push(
                        format!("{:?} {:?} {}", end.cause(), end.exit_code, end.message)
                            .trim()
                            .into(),
                    );
                    break;
                }
            });
        }
        lines
    }

    fn index(&self, name: &str) -> usize {
        self.names.iter().position(|known| known == name).unwrap()
    }

    fn exits(&mut self, name: &str, code: i32) -> Vec<String> {
        let index = self.index(name);
        let was_stopped = matches!(self.life.members[index].state, State::Stopping(_));
        self.life.exited(index, Exit { code: Some(code), signal: None, was_stopped }, self.now);
        self.life.gone(index, self.now);
        self.steps()
    }

    fn judged(&mut self, name: &str, verdict: Verdict) -> Vec<String> {
        self.life.judged(self.index(name), verdict, self.now);
        self.steps()
    }

    /// Waits for just as long as the lifecycle asks, which must be this long.
    fn wait(&mut self, ms: u64) -> Vec<String> {
        assert_eq!(self.life.due(self.now), Some(self.now + Duration::from_millis(ms)));
        self.now += Duration::from_millis(ms);
        self.steps()
    }
}

#[test]
fn steps_and_sidecars_start_in_order_and_sidecars_stop_last() {
    let mut story = Story::batch(vec![
        checked("s", Sidecar),
        process("i", Init),
        process("t", Sidecar),
        process("a", Main),
        process("b", Main),
    ]);
    assert_eq!(story.steps(), ["start s", "Running"]);
    assert_eq!(story.judged("s", Verdict::StartedUp), ["start i"]);
    assert_eq!(story.wait(1000), ["Running waiting for init step i"]);
    assert_eq!(story.exits("i", 0), ["start t", "start a", "start b", "Running"]);
    assert_eq!(story.exits("a", 0), NOTHING);
    assert_eq!(story.exits("b", 0), ["stop t in 10s"]);
    assert_eq!(story.exits("t", 1), ["stop s in 10s"]);
    assert_eq!(story.exits("s", 1), ["Exited Some(0)"]);
}

#[test]
fn the_ending_names_the_process_that_failed() {
    let mut story = Story::batch(vec![process("i", Init), process("a", Main)]);
    story.steps();
    assert_eq!(story.exits("i", 3), ["Exited Some(3) init step i exited with code 3"]);

    let mut story = Story::batch(vec![process("a", Main), process("b", Main)]);
    story.steps();
    assert_eq!(story.exits("b", 4)[0], "stop a in 10s");
    assert_eq!(story.exits("a", 0), ["Exited Some(4) process b exited with code 4"]);

    let mut story = Story::service(vec![process("a", Main), process("b", Main)]);
    story.steps();
    assert_eq!(story.exits("a", 0)[0], "stop b in 10s");
    assert_eq!(story.exits("b", 9), ["Exited Some(0) process a exited with code 0"]);
}

#[test]
fn a_sidecar_comes_back_ever_more_slowly_and_leaves_its_task_ready() {
    let mut story = Story::service(vec![process("s", Sidecar), process("a", Main)]);
    story.steps();
    assert_eq!(story.wait(1000), ["Ready"]);
    for pause in [250, 500] {
        assert_eq!(story.exits("s", 1), ["Ready sidecar s exited with code 1"]);
        assert_eq!(story.wait(pause), ["start s", "Ready"]);
    }
    story.now += 3 * limits::LONGEST_SIDECAR_PAUSE;
    assert_eq!(
        story.judged("s", Verdict::Dead("hung".into())),
        ["stop s in 10s", "Ready sidecar s: hung"]
    );
    assert_eq!(story.exits("s", 1), NOTHING);
    assert_eq!(story.wait(250), ["start s", "Ready"]);
}

#[test]
fn checks_decide_readiness_and_a_dead_process_ends_its_attempt() {
    let mut story = Story::service(vec![checked("a", Main)]);
    story.steps();
    assert_eq!(story.judged("a", Verdict::Starting("slow".into())), ["Running slow"]);
    assert_eq!(story.judged("a", Verdict::StartedUp), ["Running"]);
    assert_eq!(story.judged("a", Verdict::Ready), ["Ready"]);
    assert_eq!(story.judged("a", Verdict::Unready("busy".into())), ["Ready unready busy"]);
    assert_eq!(story.judged("a", Verdict::Ready), ["Ready"]);
    assert_eq!(
        story.judged("a", Verdict::Dead("hung".into())),
        ["stop a in 10s", "Ready unready hung"]
    );
    assert_eq!(story.exits("a", 0), ["Unhealthy None hung"]);
}

#[test]
fn a_flapping_check_causes_no_flood_and_its_last_word_gets_through() {
    let mut story = Story::service(vec![checked("a", Main)]);
    story.steps();
    story.judged("a", Verdict::StartedUp);
    story.judged("a", Verdict::Ready);
    let mut reports = Vec::new();
    for round in 0..1000 {
        reports.extend(story.judged("a", Verdict::Unready(round.to_string())));
        reports.extend(story.judged("a", Verdict::Ready));
    }
    assert_eq!(reports.len() as u32, 2 * limits::CONDITION_BURST + 1);
    assert!(reports.last().unwrap().contains("unready"));
    assert_eq!(story.wait(2000), ["Ready"]);
}

#[test]
fn only_an_attempt_that_has_been_ready_waits_before_its_stop() {
    let mut story = Story::service(vec![process("a", Main)]);
    story.steps();
    story.life.retire(story.now);
    assert_eq!(story.steps()[0], "stop a in 10s");

    let mut story = Story::service(vec![process("a", Main)]);
    story.steps();
    story.wait(1000);
    story.life.retire(story.now);
    assert_eq!(story.steps(), NOTHING);
    assert_eq!(story.wait(500)[0], "stop a in 10s");
    assert_eq!(story.exits("a", 0), ["Lost Some(0) its node stopped it"]);
}

#[test]
fn all_processes_share_one_grace_which_a_passed_deadline_shortens() {
    let mut story = Story::batch(vec![process("s", Sidecar), process("a", Main)]);
    story.steps();
    let fenced = ending(EndCause::Lost, "fenced");
    story.life.stop(fenced.clone(), Duration::ZERO, story.now);
    assert_eq!(story.steps()[0], "stop a in 10s");
    story.life.stop(fenced, Duration::from_secs(7), story.now);
    assert_eq!(story.steps(), ["stop a in 3s"]);
    assert_eq!(story.wait(3000), ["stop s in 0ns"]);
}

#[test]
fn a_stop_overtakes_a_start_that_is_slow() {
    let mut story = Story::batch(vec![process("i", Init), process("a", Main)]);
    assert_eq!(story.life.step(story.now), Some(Action::Start(0)));
    assert_eq!(story.steps(), NOTHING);
    story.life.retire(story.now);
    assert_eq!(story.steps()[0], "stop i in 10s");
    story.life.started(0, story.now);
    assert_eq!(story.exits("i", 0), ["Lost Some(0) its node stopped it"]);
}
