//! A user who submits work, an operator who changes the members, and one who does maintenance.

use omega_proto::{
    internal::{command::Action, outcome::Kind},
    v1::*,
};
use rand::seq::IteratorRandom;

use crate::{
    caller::{Role, Scene},
    judge::Judge,
    network::{Answer, Call},
};

pub(crate) fn job(name: &str, kind: JobType, tasks: u32) -> JobSpec {
    let resources = Resources { cpu_millis: Some(1000), ..Default::default() };
    let task =
        TaskSpec { command: vec!["true".into()], resources: Some(resources), ..Default::default() };
    JobSpec {
        name: name.into(),
        r#type: kind.into(),
        tasks: Some(tasks),
        task: Some(task),
        ..Default::default()
    }
}

/// Its services never want more than half the cell, so all that it submits fits in the end.
#[derive(Default)]
pub(crate) struct Submitter {
    acknowledged: Vec<Applied>,
}

impl Role for Submitter {
    fn next_call(&mut self, scene: &mut Scene) -> Option<Call> {
        if scene.calm || scene.net.chance(0.93) {
            return None;
        }
        let (name, tasks) = (format!("job-{}", scene.net.now_ms), 1 + scene.net.below(10) as u32);
        let earlier = self
            .acknowledged
            .iter()
            .filter(|job| job.name.starts_with("job-"))
            .choose(&mut scene.net.random);
        let spec = match (scene.net.below(8), earlier) {
            (0, Some(earlier)) => {
                let job = Some(JobRef { id: earlier.job_id, ..Default::default() });
                return Some(
                    scene.write(Action::CancelJob(CancelJobRequest { job, ..Default::default() })),
                );
            }
            (1, Some(earlier)) => {
                JobSpec { after: vec![earlier.name.clone()], ..job(&name, JobType::Batch, tasks) }
            }
            (2, _) => {
                JobSpec { gang: true, retries: 5, ..job(&name, JobType::Batch, tasks.min(4)) }
            }
            (3 | 4, _) => {
                let mut spec = job("web", JobType::Service, tasks.min(4));
                spec.task
                    .as_mut()
                    .unwrap()
                    .env
                    .insert("RELEASE".into(), scene.net.below(2).to_string());
                spec
            }
            _ => JobSpec { retries: 1, ..job(&name, JobType::Batch, tasks) },
        };
        let documents =
            vec![Document { kind: Some(document::Kind::Job(spec)), ..Default::default() }];
        Some(scene.write(Action::Apply(ApplyRequest { documents, ..Default::default() })))
    }

    fn answered(&mut self, answer: Answer, _: &mut Scene) {
        let Answer::Written(outcome) = answer else { unreachable!() };
        if let Kind::Applied(applied) = outcome.unwrap() {
            self.acknowledged.extend(applied.results);
        }
    }

    fn close(&self, judge: &mut Judge) {
        for Applied { name, job_id, .. } in &self.acknowledged {
            let found =
                judge.latest().1.resolve(&JobRef { name: name.clone(), ..Default::default() });
            judge.require(found.is_ok_and(|run| run.job_id == *job_id), || {
                format!("an acknowledged write was lost: {name} is gone")
            });
        }
    }
}

pub(crate) struct Operator;

impl Role for Operator {
    fn next_call(&mut self, scene: &mut Scene) -> Option<Call> {
        if scene.calm || scene.net.chance(0.99) {
            return None;
        }
        let members: Vec<_> = scene.judge.latest().1.members().map(|member| member.id).collect();
        let action = match scene.net.below(6) as usize {
            // The larger the cell, the likelier it is to shrink.
            pick if pick < members.len() => Action::RemoveMember(members[pick]),
            _ => Action::AddMember(format!("host-{}:7400", scene.net.now_ms)),
        };
        Some(scene.write(action))
    }

    /// A refusal, such as that of removing the last voter, is as good an answer as any.
    fn answered(&mut self, _: Answer, _: &mut Scene) {}
}

/// Scales, restarts and rolls back the service, and drains one node at a time. It leaves none drained.
pub(crate) struct Maintainer;

impl Role for Maintainer {
    fn next_call(&mut self, scene: &mut Scene) -> Option<Call> {
        if scene.net.chance(0.97) {
            return None;
        }
        let draining = scene.judge.latest().1.nodes().find(|node| node.is_draining());
        let draining = draining.map(|node| node.name().to_owned());
        let job = Some(JobRef { name: "web".into(), ..Default::default() });
        let action = match (scene.net.below(5), draining) {
            (pick, Some(name)) if scene.calm || pick > 2 => {
                Action::CordonNode(CordonNodeRequest { name, lift: true, ..Default::default() })
            }
            _ if scene.calm => return None,
            (0, _) => {
                let tasks = scene.net.below(5) as u32;
                Action::ScaleJob(ScaleJobRequest { job, tasks, ..Default::default() })
            }
            (1, _) => Action::RestartJob(RestartJobRequest { job, ..Default::default() }),
            (2, _) => Action::RollbackJob(RollbackJobRequest { job, ..Default::default() }),
            _ => {
                let name = format!("node-{}", scene.net.below(3));
                Action::CordonNode(CordonNodeRequest { name, drain: true, ..Default::default() })
            }
        };
        Some(scene.write(action))
    }

    /// The service, an earlier version of it or the node may not be there yet.
    fn answered(&mut self, answer: Answer, scene: &mut Scene) {
        match answer {
            Answer::Written(Ok(Kind::Applied(_))) => scene.judge.count("a service revised"),
            Answer::Written(Ok(_)) => scene.judge.count("a drain begun or ended"),
            _ => {}
        }
    }
}
