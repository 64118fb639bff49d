//! Random nodes, jobs and quotas, from so few names that they keep meeting.

use super::Dice;
use crate::world::*;

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

pub(super) fn any_node(dice: &mut Dice, number: u32) -> NodeSpec {
    let mut node =
        node(number).with_cpus(dice.pick([1, 3, 4])).at(dice.pick(["", "here", "there"]));
    node = node.with_gpus(dice.pick([0, 1, 2]), dice.pick(["t4", "a100"]));
    node.max_tasks = dice.pick([0, 0, 3]);
    if !dice.one_in(6) {
        node = node.labelled("zone", dice.pick(["a", "b"]));
    }
    if !dice.one_in(3) {
        node = node.allowing(dice.pick([&[][..], &[HostAccess::Privileged]]));
    }
    if dice.one_in(8) { node.tainted("spot", "") } else { node }
}

pub(super) fn any_job(dice: &mut Dice) -> JobSpec {
    let (name, tasks) = (dice.pick(NAMES), dice.within(2..7));
    let job = match dice.within(0..12) {
        0..4 => service(name, tasks),
        4..7 => batch(name, tasks),
        7 => batch(name, tasks).but(|job| job.parallelism = 1),
        8..10 => gang(name, 2),
        10 => mapreduce(name, 1),
        _ => system(name),
    };
    let job = job.cpus(dice.pick([1, 1, 2])).ranked(dice.pick([0, 100, 150, 200, 250, 300]));
    (0..dice.within(0..3)).fold(job, |job, _| any_option(dice, job))
}

fn any_option(dice: &mut Dice, job: JobSpec) -> JobSpec {
    let (own, other, domain) = (job.name.clone(), dice.pick(NAMES), dice.pick(["", "zone"]));
    let other = dice.pick([own.as_str(), other]);
    match dice.within(0..20) {
        0 => job.rules(|it| it.selector.push(label("zone", Operator::In, &["a"]))),
        1 => job.rules(|it| it.tolerations.push(Toleration { taint: "spot".into(), value: None })),
        2 => job.rules(|it| it.max_per_node = 1),
        3 => job.gpu_millis(dice.pick([400, 600, 1000, 2000])),
        4 => job.gpu_millis(400).rules(|it| it.gpu_models.push("t4".into())),
        5 => job.port(dice.pick([0, 80, 80])),
        6 | 7 => job.spread("zone", dice.within(1..3)),
        8 | 9 => job.near(other, domain),
        10 => job.avoid(other, domain),
        11 => job.after(dice.pick(NAMES)),
        13 => job.but(|it| it.set_on_cut_off(CutOff::StopFirst)),
        14 if job.r#type() == JobType::Service => job.expose(dice.pick([80, 81])),
        14..17 => job
            .importing(Import { optional: !dice.one_in(4), ..import("db", dice.pick(["", "a"])) }),
        17 => job.contained(|it| it.privileged = dice.one_in(2)),
        18 | 19 => job.aliased().port(0),
        _ => job.but(|it| it.scheduler = "rival".into()),
    }
}

pub(super) fn any_quota(dice: &mut Dice) -> QuotaSpec {
    quota(dice.pick([Band::Batch, Band::Production]), dice.pick([1, 3, 5]))
        .but(|it| it.max_priority = dice.one_in(4).then_some(250))
}
