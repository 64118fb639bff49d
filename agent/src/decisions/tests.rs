//! The agent's rules, as short stories. Attempt `7.2` is the second attempt of task 7.

use std::time::Duration;

use omega_proto::v1::Phase::{Placed, Ready, Running as Started, Stopping};

use super::*;
use crate::lease::BootTime;

const NOTHING: [&str; 0] = [];

struct Story {
    decisions: Decisions,
    disk: Ledger,
    now: Instant,
    revision: u64,
    stop_first: bool,
}

fn key(name: &str) -> AttemptKey {
    let (index, number) = name.split_once('.').unwrap_or((name, "1"));
    AttemptKey {
        job_id: 1,
        stage: 0,
        index: index.parse().unwrap(),
        number: number.parse().unwrap(),
    }
}

fn name(attempt: AttemptKey) -> String {
    format!("{}.{}", attempt.index, attempt.number)
}

fn status(attempt: &str, phase: Phase, sequence: u32) -> Status {
    let condition = v1::Condition { sequence, ..Default::default() };
    Status { attempt: key(attempt), phase: phase.into(), condition }
}

fn cell(incarnation: &str) -> Cell {
    Cell { id: "cell".into(), incarnation: incarnation.into() }
}

/// A node that has 1000 of everything.
fn node() -> v1::NodeSpec {
    let custom = [("seats".into(), 1000)].into();
    let capacity = v1::Resources {
        cpu_millis: Some(1000),
        memory_bytes: Some(1000),
        gpu_millis: Some(2000),
        custom,
    };
    v1::NodeSpec { capacity: Some(capacity), ..Default::default() }
}

impl Story {
    fn new() -> Self {
        let decisions = Decisions::new(node(), Ledger::default());
        let mut story = Self {
            decisions,
            disk: Ledger::default(),
            now: Instant::now(),
            revision: 10,
            stop_first: false,
        };
        story.decisions.joined(cell("first"));
        story.settle();
        story
    }

    /// What is written, then what is done, then what is reported.
    fn settle(&mut self) -> Vec<String> {
        let Effects { entries, commands } = self.decisions.settle(self.now);
        let written = entries.iter().filter_map(|entry| match entry {
            Entry::Intent(intent) => Some(format!("intend {}", name(intent.attempt))),
            Entry::Ended(outcome) => Some(format!("record {}", name(outcome.attempt))),
            _ => None,
        });
        let done = commands.iter().map(|command| match command {
            Command::Start(task) => format!("start {}", name(task.attempt)),
            Command::Stop(attempt) => format!("stop {}", name(*attempt)),
            Command::Retire(attempt) => format!("retire {}", name(*attempt)),
            Command::Permit(until) => format!("permit until {}", until.as_millis()),
            Command::Release(attempt) => format!("release {}", name(*attempt)),
        });
        let reports = self.decisions.outbox.batch();
        let reported = reports.iter().map(|report| {
            let what = report
                .ending
                .as_ref()
                .map_or(format!("{:?}", report.phase()), |e| format!("{:?}", e.cause()));
            format!("report {} {what}", name(report.attempt.unwrap().into()))
        });
        let lines = written.chain(done).chain(reported).collect();
        self.decisions.outbox.delivered(&reports);
        entries.into_iter().for_each(|entry| self.disk.apply(entry));
        lines
    }

    fn message(&mut self, attempts: &[(&str, Phase)], room: &Room) -> v1::Assignments {
        self.revision += 1;
        let assignments = attempts.iter().map(|&(attempt, phase)| v1::Assignment {
            attempt: Some(key(attempt).into()),
            phase: phase.into(),
            gpus: room.gpus.clone(),
            ports: room.ports.clone(),
            ..Default::default()
        });
        let task =
            Some(v1::TaskSpec { resources: Some(room.resources.clone()), ..Default::default() });
        let templates =
            vec![v1::TaskTemplate { task, stop_first: self.stop_first, ..Default::default() }];
        v1::Assignments {
            revision: self.revision,
            assignments: assignments.collect(),
            templates,
            ..Default::default()
        }
    }

    fn hear(&mut self, message: v1::Assignments) -> Vec<String> {
        self.decisions.assigned(&message).unwrap();
        self.settle()
    }

    fn assign_in(&mut self, room: &Room, attempts: &[(&str, Phase)]) -> Vec<String> {
        let message = self.message(attempts, room);
        self.hear(message)
    }

    fn assign(&mut self, attempts: &[(&str, Phase)]) -> Vec<String> {
        self.assign_in(&Room::default(), attempts)
    }

    fn complete(&mut self, attempts: &[(&str, Phase)]) -> Vec<String> {
        let message = self.message(attempts, &Room::default());
        self.hear(v1::Assignments { complete: true, ..message })
    }

    fn remove(&mut self, attempt: &str) -> Vec<String> {
        let message = self.message(&[], &Room::default());
        self.hear(v1::Assignments { removed: vec![key(attempt).into()], ..message })
    }

    fn starts(&mut self, attempt: &str) -> Vec<String> {
        self.changes(status(attempt, Started, 0))
    }

    fn changes(&mut self, status: Status) -> Vec<String> {
        self.decisions.observed(Event::Changed(status), self.now);
        self.settle()
    }

    fn acknowledge(&mut self, until: u64) -> Vec<String> {
        let start_by = self.now + Duration::from_secs(1);
        self.decisions.acknowledged(Deadline { at: BootTime::from_millis(until), start_by });
        self.settle()
    }

    fn exits(&mut self, attempt: &str) -> Vec<String> {
        self.decisions
            .observed(Event::Ended(Outcome::new(key(attempt), EndCause::Exited, "")), self.now);
        self.settle()
    }

    fn faults(&mut self, attempt: &str) {
        let outcome = Outcome::new(key(attempt), EndCause::NodeFault, "");
        self.decisions.observed(Event::Ended(outcome), self.now);
        self.settle();
    }

    fn pass(&mut self, ms: u64) -> Vec<String> {
        self.now += Duration::from_millis(ms);
        self.settle()
    }

    fn restart(&mut self, running: &[&str], ended: &[&str]) -> Vec<String> {
        let running = running
            .iter()
            .map(|attempt| Running {
                status: status(attempt, Started, 0),
                stop_first: self.stop_first,
            })
            .collect();
        let ended =
            ended.iter().map(|attempt| Outcome::new(key(attempt), EndCause::Exited, "")).collect();
        self.decisions = Decisions::new(node(), self.disk.clone());
        self.decisions.found(Inventory { running, ended }, self.now);
        self.decisions.joined(cell("first"));
        self.settle()
    }
}

#[test]
fn an_attempt_runs_once_and_is_remembered_until_the_cell_removes_it() {
    let mut story = Story::new();
    assert_eq!(story.assign(&[("0", Placed)]), ["intend 0.1", "start 0.1"]);
    assert_eq!(story.complete(&[("0", Placed)]), NOTHING);
    assert_eq!(story.starts("0"), ["report 0.1 Running"]);
    assert_eq!(story.changes(status("0", Ready, 0)), ["report 0.1 Ready"]);
    assert_eq!(story.exits("0"), ["record 0.1", "release 0.1", "report 0.1 Exited"]);
    assert_eq!(story.restart(&[], &["0"]), ["release 0.1", "report 0.1 Exited"]);
    assert_eq!(story.complete(&[("0", Placed)]), ["report 0.1 Exited"]);
    assert_eq!(story.remove("0"), NOTHING);
    story.assign(&[("1", Placed)]);
    assert!(story.disk.ended.is_empty());
}

#[test]
fn a_restarted_agent_adopts_what_runs_and_starts_nothing_again() {
    let mut story = Story::new();
    story.assign(&[("0", Placed), ("1", Placed), ("2", Placed)]);
    assert_eq!(
        story.restart(&["0"], &["1"]),
        [
            "record 1.1",
            "record 2.1",
            "release 1.1",
            "report 0.1 Running",
            "report 1.1 Exited",
            "report 2.1 Lost"
        ]
    );
    assert_eq!(story.complete(&[("0", Started), ("2", Placed)]), ["report 2.1 Lost"]);
}

#[test]
fn only_a_placed_attempt_is_started() {
    let lines = Story::new().complete(&[("0", Started), ("1", Ready), ("2", Stopping)]);
    assert_eq!(
        lines,
        [
            "record 0.1",
            "record 1.1",
            "record 2.1",
            "report 0.1 Lost",
            "report 1.1 Lost",
            "report 2.1 Lost"
        ]
    );
}

#[test]
fn an_assignment_without_a_template_fails_to_start() {
    let mut story = Story::new();
    let message = story.message(&[("0", Placed)], &Room::default());
    assert_eq!(
        story.hear(v1::Assignments { templates: Vec::new(), ..message }),
        ["record 0.1", "report 0.1 StartFailed"]
    );
}

#[test]
fn an_unlisted_attempt_is_stopped_only_by_a_complete_message_or_a_removal() {
    let mut story = Story::new();
    story.assign(&[("0", Placed), ("1", Placed)]);
    assert_eq!(story.assign(&[]), NOTHING);
    assert_eq!(story.complete(&[("1", Placed)]), ["stop 0.1"]);
    assert_eq!(story.remove("1"), ["stop 1.1"]);
    assert_eq!(story.starts("0"), NOTHING);
    assert_eq!(story.exits("0"), ["record 0.1", "release 0.1"]);
    assert!(story.disk.ended.is_empty());
}

#[test]
fn an_older_revision_is_ignored_across_a_restart_but_not_across_a_restore() {
    let mut story = Story::new();
    story.assign(&[("0", Placed)]);
    story.restart(&["0"], &[]);
    let old = v1::Assignments { revision: 3, complete: true, ..Default::default() };
    assert_eq!(story.decisions.assigned(&old), Err(Stale));
    assert_eq!(story.settle(), NOTHING);

    story.decisions.joined(cell("restored"));
    story.revision = 1;
    assert_eq!(story.complete(&[("0", Placed)]), ["report 0.1 Running"]);
}

#[test]
fn a_newcomer_waits_for_each_kind_of_room_that_a_stopping_attempt_holds() {
    let of = |resources| Room { resources, ..Default::default() };
    for room in [
        of(v1::Resources { cpu_millis: Some(600), ..Default::default() }),
        of(v1::Resources { memory_bytes: Some(600), ..Default::default() }),
        of(v1::Resources { custom: [("seats".into(), 600)].into(), ..Default::default() }),
        Room { gpus: vec![1], ..of(v1::Resources { gpu_millis: Some(600), ..Default::default() }) },
        Room { ports: vec![80], ..Default::default() },
    ] {
        let mut story = Story::new();
        story.assign_in(&room, &[("0", Placed)]);
        assert_eq!(
            story.assign_in(&room, &[("1", Placed), ("0", Stopping)]),
            ["retire 0.1"],
            "{room:?}"
        );
        assert_eq!(story.assign(&[("2", Placed)]), ["intend 2.1", "start 2.1"]);
        assert_eq!(
            story.exits("0"),
            ["record 0.1", "intend 1.1", "release 0.1", "start 1.1", "report 0.1 Exited"]
        );
    }
}

#[test]
fn newcomers_that_fit_beside_a_stopping_attempt_do_not_wait() {
    let half = Room {
        resources: v1::Resources { cpu_millis: Some(500), ..Default::default() },
        ..Default::default()
    };
    let mut story = Story::new();
    story.assign_in(&half, &[("0", Placed)]);
    let lines = story.assign_in(&half, &[("0", Stopping), ("1", Placed), ("2", Placed)]);
    assert_eq!(lines, ["intend 1.1", "retire 0.1", "start 1.1"]);
    assert_eq!(story.assign(&[("2", Stopping)]), ["record 2.1", "report 2.1 Lost"]);
    assert_eq!(story.exits("0"), ["record 0.1", "release 0.1", "report 0.1 Exited"]);
}

#[test]
fn an_attempt_waits_for_its_stopping_predecessor_but_may_overlap_a_running_one() {
    let mut story = Story::new();
    story.assign(&[("0.1", Placed)]);
    assert_eq!(story.assign(&[("0.2", Placed)]), ["intend 0.2", "start 0.2"]);
    assert_eq!(story.assign(&[("0.1", Stopping), ("0.3", Placed)]), ["retire 0.1"]);
    assert!(story.exits("0.1").contains(&"start 0.3".into()));
}

#[test]
fn a_leaving_agent_stops_everything_and_starts_nothing() {
    let mut story = Story::new();
    story.assign(&[("0", Placed)]);
    story.starts("0");
    story.decisions.leave();
    assert_eq!(story.assign(&[("1", Placed)]), ["record 1.1", "stop 0.1", "report 1.1 Lost"]);
    assert_eq!(story.pass(1000), NOTHING);
}

#[test]
fn news_that_comes_during_a_call_outlasts_its_answer() {
    let mut story = Story::new();
    story.assign(&[("0", Placed)]);
    story.decisions.observed(Event::Changed(status("0", Started, 0)), story.now);
    let under_way = story.decisions.outbox.batch();
    story.decisions.observed(Event::Ended(Outcome::new(key("0"), EndCause::Exited, "")), story.now);
    story.decisions.outbox.delivered(&under_way);
    assert_eq!(story.settle(), ["record 0.1", "release 0.1", "report 0.1 Exited"]);
}

#[test]
fn a_node_at_fault_pauses_for_longer_each_time_until_it_has_been_well_for_a_while() {
    let mut story = Story::new();
    story.assign(&[("0", Placed), ("100", Placed)]);
    story.faults("100");
    for (index, pause) in (1..).zip([100, 200, 400, 800, 1600, 3200, 5000, 5000]) {
        story.faults(&(index - 1).to_string());
        assert_eq!(story.assign(&[(&index.to_string(), Placed)]), NOTHING);
        assert_eq!(story.decisions.due(), Some(story.now + Duration::from_millis(pause)));
        assert_eq!(story.pass(pause), [format!("intend {index}.1"), format!("start {index}.1")]);
        assert_eq!(story.decisions.due(), None);
    }
    story.pass(60_000);
    story.faults("8");
    assert_eq!(story.decisions.due(), Some(story.now + Duration::from_millis(100)));
}

#[test]
fn a_condition_is_reported_again_only_if_the_cell_has_an_older_one() {
    let mut story = Story::new();
    story.assign(&[("0", Placed)]);
    story.changes(status("0", Ready, 2));
    for (sequence, reports) in [(2, 0), (1, 1)] {
        let mut message = story.message(&[("0", Ready)], &Room::default());
        message.assignments[0].condition = Some(v1::Condition { sequence, ..Default::default() });
        assert_eq!(story.hear(message).len(), reports);
    }
}

#[test]
fn a_removal_cuts_a_stop_delay_short() {
    let mut story = Story::new();
    story.assign(&[("0", Placed)]);
    assert_eq!(story.assign(&[("0", Stopping)]), ["retire 0.1"]);
    assert_eq!(story.remove("0"), ["stop 0.1"]);
}

#[test]
fn a_stop_first_attempt_starts_only_under_a_fresh_deadline() {
    let mut story = Story { stop_first: true, ..Story::new() };
    assert!(!story.decisions.needs_acknowledgements());
    assert_eq!(story.complete(&[("0", Placed)]), NOTHING);
    assert!(story.decisions.needs_acknowledgements());
    assert_eq!(story.acknowledge(50), ["intend 0.1", "permit until 50", "start 0.1"]);
    assert_eq!(story.acknowledge(40), NOTHING);
    story.exits("0");
    assert!(!story.decisions.needs_acknowledgements());
    story.pass(1000);
    assert_eq!(story.assign(&[("1", Placed)]), NOTHING);
}

#[test]
fn a_new_session_renews_the_deadline_only_after_it_has_stopped_what_the_cell_gave_up() {
    let mut story = Story { stop_first: true, ..Story::new() };
    story.complete(&[("0", Placed)]);
    story.acknowledge(50);
    story.restart(&["0"], &[]);
    assert!(story.decisions.needs_acknowledgements());
    assert_eq!(story.acknowledge(60), NOTHING);
    assert_eq!(story.complete(&[]), ["stop 0.1", "permit until 60"]);
}
