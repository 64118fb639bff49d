//! The defaults, checks and limits of what users and agents declare.

use expect_test::expect;
use omega_cell::{limits::*, spec};

use crate::world::*;

fn complaints<T: std::fmt::Debug>(results: impl IntoIterator<Item = Result<T, Error>>) -> String {
    let errors = results.into_iter().map(Result::unwrap_err);
    errors.map(|error| format!("{:?} {error}\n", error.reason())).collect()
}

#[test]
fn defaults_depend_on_the_type_and_filling_them_in_twice_changes_nothing() {
    let bare = |job: JobSpec| JobSpec { tasks: None, ..job.task(|task| task.resources = None) };
    for (job, scheduler, priority, tasks) in [
        (batch("job", 0), "batch", 100, Some(1)),
        (service("job", 0), "service", 200, Some(1)),
        (system("job"), "service", 200, None),
        (mapreduce("job", 0), "mapreduce", 100, None),
    ] {
        let job = spec::complete(bare(job)).unwrap();
        assert_eq!((&*job.namespace, &*job.scheduler), ("default", scheduler));
        assert_eq!((job.priority, job.tasks), (Some(priority), tasks));
        let task = job.task.clone().unwrap();
        let needs = omega_cell::Resources::from(&task.resources.unwrap());
        assert_eq!(
            (&*needs.to_string(), task.stop_grace_ms),
            ("cpu=100m,memory=128Mi", Some(10_000))
        );
        assert_eq!(spec::complete(job.clone()), Ok(job));
    }
}

#[test]
fn a_bad_job_is_told_the_field_at_fault() {
    let job = || batch("job", 1);
    let bad = [
        batch("", 1),
        batch("job", 0),
        job().but(|it| it.namespace = "a.b".into()),
        job().but(|it| it.r#type = 9),
        job().ranked(400),
        job().task(|it| it.command.clear()),
        job().task(|it| it.workdir = "here".into()),
        job().task(|it| _ = it.env.insert("OMEGA_JOB".into(), "mine".into())),
        job().gpu_millis(1500),
        job().port(65_536),
        job().port(80).port(80),
        job().near("db", "").avoid("db", ""),
        job().rules(|it| it.gpu_models.push("t4".into())),
        job().rules(|it| it.selector.push(label("zone", Operator::In, &[]))),
        gang("job", 2).but(|it| it.parallelism = 1),
        service("job", 1).but(|it| it.gang = true),
        service("job", 1).but(|it| it.retries = 1),
        system("job").but(|it| it.tasks = Some(1)),
        mapreduce("job", 0).but(|it| it.mapreduce = None),
    ];
    expect![[r#"
        Invalid name: a name is needed
        Invalid tasks: a batch job needs at least one task
        Invalid namespace: "a.b" is not a valid name: use 1 to 63 lower-case letters, digits and '-', with no '-' at either end
        Invalid type: this type is not known
        Invalid priority: 400 is above the highest priority, 399
        Invalid task.command: give the program to run
        Invalid task.workdir: "here" is not an absolute path
        Invalid task.env.OMEGA_JOB: names that start with OMEGA_ are set by the agent; choose another
        Invalid task.resources.gpu_millis: a share never spans two devices: ask for less than one GPU, or for a whole number
        Invalid task.ports[0].number: 65536 is not a port number
        Invalid task.ports[1].number: the port 80 is listed twice
        Invalid placement.near[0]: a job cannot both be near db and avoid it
        Invalid placement.gpu_models: the job asks for no GPU
        Invalid placement.selector[0].values: give at least one value
        Invalid parallelism: all tasks of a gang run at once
        Invalid gang: only a batch job can be a gang
        Invalid retries: this is only for batch and mapreduce jobs
        Invalid tasks: a system job has one task on each matching node
        Invalid mapreduce.input: name the files to read
    "#]].assert_eq(&complaints(bad.map(spec::complete)));
}

#[test]
fn a_job_past_a_limit_is_told_the_limit() {
    let job = || batch("job", 1);
    let large = [
        batch("job", MAX_ARRAY_TASKS + 1),
        service("job", MAX_SERVICE_TASKS + 1),
        gang("job", MAX_CLAIMS as u32 + 1),
        job().but(|it| it.deadline_ms = u64::MAX),
        job().gpu_millis(u64::MAX),
        job().task(|it| it.command.push("x".repeat(MAX_SPEC_BYTES))),
        job().rules(|it| it.spread = vec![Spread::default(); MAX_RULES + 1]),
    ];
    expect![[r#"
        TooLarge tasks: 10000001 tasks is over the limit of 10000000
        TooLarge tasks: 1000001 tasks is over the limit of 1000000
        TooLarge tasks: 10001 tasks is over the limit of 10000
        TooLarge deadline_ms: 18446744073709551615 ms is over the limit of 3162240000000
        TooLarge task.resources.gpu_millis: 18446744073709551615 milli-GPUs is over the limit of 1125899906842624
        TooLarge task: 1048602 bytes of spec is over the limit of 1048576
        TooLarge placement.spread: 65 entries is over the limit of 64
    "#]].assert_eq(&complaints(large.map(spec::complete)));
}

#[test]
fn bad_nodes_quotas_and_sets_of_documents_are_refused() {
    let nodes = [
        node(1).with_gpus(MAX_GPUS + 1, "t4"),
        node(1).but(|it| it.capacity.as_mut().unwrap().gpu_millis = Some(500)),
        node(1).but(|it| it.max_tasks = MAX_TASKS_PER_NODE + 1),
        node(1).labelled("zone", "far away"),
    ];
    let quotas = [
        quota(Band::Unspecified, 1),
        quota(Band::Batch, 1).but(|it| it.limits.push(it.limits[0].clone())),
    ];
    let sets = [
        vec![],
        vec![Document::default()],
        vec![Document::default(); MAX_DOCUMENTS + 1],
        jobs([batch("job", 1), service("job", 1)]).documents,
    ];
    let told = complaints(nodes.map(spec::complete_node))
        + &complaints(quotas.iter().map(spec::check_quota))
        + &complaints(sets.map(|documents| spec::check_together(&documents)));
    expect![[r#"
        TooLarge capacity.gpu_millis: 257 GPUs is over the limit of 256
        Invalid capacity.gpu_millis: a node has whole GPUs
        TooLarge max_tasks: 10001 tasks is over the limit of 10000
        Invalid labels.zone: "far away" is not a valid value: use up to 317 letters, digits, '-', '_', '.' and '/'
        Invalid limits[0].band: name the band that this limits
        Invalid limits[1].band: the band batch is listed twice
        Invalid documents: there is nothing to apply
        Invalid documents[0]: give a job, an alias, a config, a secret or a quota
        TooLarge documents: 20001 documents is over the limit of 20000
        Invalid documents[1].job.name: the job job is declared twice
    "#]].assert_eq(&told);
}
