//! Commands that users, schedulers, agents and controllers might send, decided on old snapshots.

use omega_cell::Job;

use super::{Dice, specs::*};
use crate::world::*;

/// How many commands old a snapshot can be.
const STALEST: usize = 6;

#[derive(Default)]
pub(super) struct Actors {
    snapshots: Vec<Cell>,
    sent: Vec<Command>,
}

impl Actors {
    pub(super) fn next_command(&mut self, dice: &mut Dice, world: &mut World) -> Command {
        world.now_ms += u64::from(dice.within(0..20_000));
        self.snapshots.push(world.cell.clone());
        if dice.one_in(30)
            && let Some(delayed) = dice.any(&self.sent)
        {
            return delayed.clone();
        }
        let action = loop {
            let seen = dice.any(self.snapshots.iter().rev().take(STALEST)).unwrap();
            let action = match dice.within(0..25) {
                0..8 => scheduler(dice, seen, world),
                20 => reserver(dice, seen, world),
                21 => backer(dice, seen, world),
                22 => holder(dice, seen),
                23 | 24 => releaser(dice, seen),
                8..10 => agent(dice, seen),
                10..14 => Some(control(controllers(dice, seen))),
                14..18 => user(dice, seen),
                _ => operator(dice, seen),
            };
            if let Some(action) = action {
                break action;
            }
        };
        let request_id = if dice.one_in(4) { self.sent.len().to_string() } else { String::new() };
        self.sent.push(Command { request_id, ..world.command(action) });
        self.sent.last().unwrap().clone()
    }
}

fn scheduler(dice: &mut Dice, seen: &Cell, world: &mut World) -> Option<Action> {
    let wanting = || seen.jobs().filter(|job| job.counts().demand > 0);
    let name = dice.any(wanting())?.spec().scheduler();
    let mut transactions = Vec::new();
    for job in wanting() {
        if dice.one_in(if job.spec().scheduler() == name { 1 } else { 30 }) {
            let mut tasks = Vec::from_iter(seen.demand(job).take(3));
            if !job.spec().is_gang() || dice.one_in(8) {
                tasks.truncate(dice.within(1..4) as usize);
            }
            let claims = tasks.iter().map(|&task| claim(dice, seen, job, task)).collect();
            let (fit, node, strict) = (ConflictMode::Fit, ConflictMode::Node, ConflictMode::Strict);
            transactions.push(Transaction {
                conflict_mode: dice.pick([fit, fit, node, strict]).into(),
                commit_mode: dice.pick([CommitMode::Incremental, CommitMode::Atomic]).into(),
                ..transaction(seen, job, claims)
            });
        }
    }
    Some(world.next_commit(name, transactions))
}

fn reserver(dice: &mut Dice, seen: &Cell, world: &mut World) -> Option<Action> {
    let job = dice.any(seen.jobs().filter(|job| job.wants_room()))?;
    let tasks = job.tasks_at_once();
    let rooms = vec![ReservedRoom { node_id: dice.any(seen.nodes())?.id().0, tasks }];
    let starts_at_ms = world.now_ms + u64::from(dice.within(0..100_000));
    let reserve =
        Some(Reservation { job_id: 0, rooms, starts_at_ms, expires_at_ms: starts_at_ms + 200_000 });
    Some(world.next_commit(
        job.spec().scheduler(),
        vec![Transaction { reserve, ..transaction(seen, job, Vec::new()) }],
    ))
}

fn backer(dice: &mut Dice, seen: &Cell, world: &mut World) -> Option<Action> {
    let job = dice.any(seen.jobs().filter(|job| job.spec().allows_backups()))?;
    let task = dice.any(seen.attempts_of(job.id()).filter(|attempt| attempt.is_live()))?.id().task;
    let claims = vec![Claim { backup: true, victims: Vec::new(), ..claim(dice, seen, job, task) }];
    Some(world.next_commit(job.spec().scheduler(), vec![transaction(seen, job, claims)]))
}

/// Holds a job or cordons a node, and more often undoes that.
fn holder(dice: &mut Dice, seen: &Cell) -> Option<Action> {
    let undoes = !dice.one_in(3);
    Some(if dice.one_in(2) {
        let job = dice.any(seen.jobs().filter(|job| job.status().held == undoes))?;
        Action::HoldJob(HoldJobRequest {
            job: Some(by_id(job.id())),
            release: undoes,
            ..Default::default()
        })
    } else {
        let node = dice.any(seen.nodes().filter(|node| node.cordon().is_some() == undoes))?;
        Action::CordonNode(CordonNodeRequest {
            name: node.name().into(),
            lift: undoes,
            drain: !undoes && dice.one_in(2),
            ..Default::default()
        })
    })
}

/// Changes a service, an alias, or a secret that jobs may import.
fn releaser(dice: &mut Dice, seen: &Cell) -> Option<Action> {
    let job = dice.any(seen.jobs().filter(|job| !job.spec().is_finite())).map(Job::id);
    Some(match dice.within(0..11) {
        8 => delete_alias(dice.pick(["a", "b"])),
        9 | 10 => applying([alias(dice.pick(["a", "b"]), dice.pick([None, Some(0), Some(80)]))]),
        0 => scale(job?, dice.within(0..5)),
        1 | 2 => restart(job?),
        3 => rollback(job?, dice.within(0..3)),
        4 => delete_secret("db"),
        _ => applying([secret("db", &[(dice.pick(["a", "a", "b"]), dice.pick(["1", "2"]))])]),
    })
}

fn claim(dice: &mut Dice, seen: &Cell, job: &Job, task: omega_cell::TaskId) -> Claim {
    let nodes = 1..seen.info().last_node_id + 1;
    let mut claim = Claim { stage: task.stage, ..on(task.index, task.index) };
    if !job.spec().is_system() {
        claim.node_id = dice.within(nodes.clone());
        claim.alternates = (0..dice.pick([0, 0, 2])).map(|_| dice.within(nodes.clone())).collect();
    }
    if job.spec().needs().gpu_shape().0 == 1 && dice.one_in(3) {
        claim.gpus = vec![dice.within(0..2)];
    }
    claim.priority = dice.one_in(10).then_some(0);
    let (careless, gentle) = (dice.one_in(20), dice.one_in(2));
    let victims = seen.attempts_on(NodeId(claim.node_id)).filter(|victim| {
        careless
            || !gentle && omega_cell::priority::may_evict(job.spec().priority(), victim.priority())
    });
    claim.evicting(&Vec::from_iter(victims.map(|victim| victim.id())))
}

fn agent(dice: &mut Dice, seen: &Cell) -> Option<Action> {
    let node = dice.any(seen.nodes())?.id();
    let report = |attempt: &omega_cell::Attempt| match dice.within(0..6) {
        5 => condition(attempt.id(), Phase::Ready, dice.within(0..4), dice.one_in(2)),
        0 => reached(attempt.id(), Phase::Running),
        1 => reached(attempt.id(), Phase::Ready),
        2 => exited(attempt.id(), 1),
        _ => exited(attempt.id(), 0).but(|it| it.result = "2".into()),
    };
    Some(reports(seen, node, seen.attempts_on(node).map(report).collect()))
}

/// More than real controllers would do, so that the preconditions are tried.
fn controllers(dice: &mut Dice, seen: &Cell) -> Vec<Op> {
    let mut operations = Vec::new();
    for job in seen.jobs() {
        let (id, stages) = (job.id(), job.status().stages.len() as u32);
        let (spec_version, task_version) = (job.spec().version(), job.spec().task_version());
        let tasks =
            job.spec().declared().tasks.unwrap_or(if job.spec().is_system() { 0 } else { 2 });
        operations.push(open(job, if job.spec().is_finite() { stages } else { 0 }, tasks));
        for &dependency_id in &job.status().waiting_for {
            let met = internal::DependencyMet { job_id: id.0, dependency_id };
            operations.push(Op::DependencyMet(met));
        }
        for node in seen.nodes().filter(|_| job.spec().is_system()) {
            let task = id.task(0, node.id().0).attempt(0).into();
            operations.extend([Op::Demand(task), Op::Withdraw(task)]);
        }
        for last in seen.setbacks_of(id).map(|setback| setback.last.into()) {
            operations.push(Op::BlameNode(last));
            operations.push(if dice.one_in(8) { Op::FailTask(last) } else { Op::Demand(last) });
        }
        for attempt in seen.attempts_of(id).map(|attempt| attempt.id()) {
            let stops = !job.is_active() || dice.one_in(20);
            operations.extend(stops.then(|| stop(job, attempt, EndCause::Cancelled)));
            operations.extend(dice.one_in(3).then(|| Op::Fold(attempt.into())));
            let surge = internal::Surge { attempt: Some(attempt.into()), spec_version };
            operations.extend([Op::Surge(surge), Op::EndSurge(attempt.into())]);
        }
        if job.spec().is_finite() && job.unfinished() == 0 && stages > 0 || dice.one_in(25) {
            operations.push(end(job, dice.pick([State::Succeeded, State::Failed])));
        }
        let failure = internal::FailRollout { job_id: id.0, spec_version, reason: "so".into() };
        operations.extend(dice.one_in(6).then_some(Op::FailRollout(failure)));
        operations.extend([
            Op::RolledOut(internal::RolledOut { job_id: id.0, task_version }),
            Op::RolloutProgress(internal::RolloutProgress {
                job_id: id.0,
                task_version,
                healthy: 1,
            }),
            Op::LiftFence(id.0),
            Op::ExpireReservation(id.0),
            Op::Sweep(id.0),
            Op::Purge(id.0),
        ]);
    }
    for node in seen.nodes().map(|node| node.id().0) {
        operations.push(if dice.one_in(8) { Op::Cordon(node) } else { Op::Uncordon(node) });
    }
    operations
}

fn user(dice: &mut Dice, seen: &Cell) -> Option<Action> {
    let job = dice.any(seen.jobs());
    let reference = job.map(|job| by_id(job.id()));
    Some(match dice.within(0..12) {
        0 => Action::CancelJob(CancelJobRequest { job: reference, ..Default::default() }),
        1 => Action::DeleteJob(DeleteJobRequest { job: reference, ..Default::default() }),
        2 => Action::Apply(jobs([job?.spec().declared().clone().ranked(dice.pick([100, 200]))])),
        3 => Action::Apply(jobs([any_job(dice), any_job(dice)]).but(|it| it.new_run = true)),
        4 => Action::Apply(
            jobs([job?.spec().declared().clone()])
                .but(|it| (it.new_run, it.keep_succeeded) = (true, true)),
        ),
        _ => Action::Apply(jobs([any_job(dice)])),
    })
}

fn operator(dice: &mut Dice, seen: &Cell) -> Option<Action> {
    let (number, member_id) = (dice.within(1..5), dice.within(1..4).into());
    Some(match dice.within(0..13) {
        0..3 => registration(any_node(dice, number)),
        3 => {
            let node = dice.any(seen.nodes())?;
            control([Op::LoseNode(internal::LoseNode {
                node_id: node.id().0,
                epoch: node.epoch(),
            })])
        }
        4 | 5 => {
            Action::DeleteNode(dice.any(seen.nodes().filter(|it| !it.is_ready()))?.name().into())
        }
        6 => Action::Apply(ApplyRequest {
            documents: vec![document(document::Kind::Quota(any_quota(dice)))],
            ..Default::default()
        }),
        7 => Action::DeleteQuota("default".into()),
        8 => {
            let token = Token { name: format!("t{number}"), role: 1, ..Default::default() };
            let secret_hash = vec![number as u8].into();
            let create =
                Action::CreateToken(internal::StoredToken { token: Some(token), secret_hash });
            dice.pick([create, Action::RevokeToken(format!("t{number}"))])
        }
        9 => dice.pick([
            Action::AddMember(format!("member:{number}")),
            Action::RemoveMember(member_id),
            Action::SetMemberRole(internal::SetMemberRole { member_id, role: number as i32 - 1 }),
        ]),
        10 => dice.pick([resume("first"), Action::RaiseRules(1)]),
        11 => Action::RegisterScheduler(RegisterSchedulerRequest {
            scheduler: "batch".into(),
            instance: dice.pick(["one", "two"]).into(),
            ..Default::default()
        }),
        _ => {
            let scheduler = dice.any(seen.schedulers())?;
            Action::Resign(SchedulerSession {
                incarnation: seen.info().incarnation.clone(),
                scheduler: scheduler.name.clone(),
                epoch: dice.any(&scheduler.instances)?.epoch,
            })
        }
    })
}
