//! Each key becomes the right field, and each field leads back to its key.

use std::collections::BTreeMap;

use expect_test::expect;
use omega_jobfile::parse;
use omega_proto::v1::{document::Kind, *};

use crate::{job, jobs, read};

const BATCH: &str = "\
job: render
namespace: film
type: batch
labels: {example.com/team: fx}
annotations: {note: any text}
scheduler: mine
parameters: {weight: 1.50}
tasks: 1000
priority: production
command: [../bin/render, ./scene]
env: {MODE: fast}
workdir: ./scenes/
resources: {cpu: 1.5, memory: 2Gi, gpu: 0.5, licence: 3}
limits: {cpu: 2, memory: 3Gi}
ports: [debug, {http: 8080, admin: 8081}]
stop_grace: 0s
after: prepare
retries: 2
max_failures: 0
time_limit: 10m
deadline: 1h30m
parallelism: 50
selector: {zone: [a, b], disk: ssd}
prefer: '!spot'
tolerate: [spot, team=fx, '*']
spread: [zone, {label: rack, max_skew: 2, soft: true}]
near: cache
avoid: {job: db, label: zone, soft: yes}
max_per_node: 4
gpu_models: A100
";

const QUOTA: &str = "\
quota: film
max_priority: batch
weight: 3
limits:
  production: {tasks: 0}
  batch: {cpu: 100, memory: 1Ti, gpu: 8, tasks: 500}
";

fn texts(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

fn map<T: From<V>, V: Copy>(entries: &[(&str, V)]) -> BTreeMap<String, T> {
    entries.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

#[test]
fn a_batch_job_with_every_key_of_its_own() {
    let task = TaskSpec {
        command: texts(&["/project/bin/render", "./scene"]),
        env: map(&[("MODE", "fast")]),
        workdir: "/project/jobs/scenes".into(),
        resources: Some(Resources {
            cpu_millis: Some(1500),
            memory_bytes: Some(2 << 30),
            gpu_millis: Some(500),
            custom: map(&[("licence", 3_u64)]),
        }),
        ports: [("debug", 0), ("http", 8080), ("admin", 8081)]
            .map(|(name, number)| Port { name: name.into(), number, container_port: 0 })
            .into(),
        stop_grace_ms: Some(0),
        limits: Some(Limits {
            cpu_millis: Some(2000),
            memory_bytes: Some(3 << 30),
            processes: None,
        }),
        ..TaskSpec::default()
    };
    let placement = Placement {
        selector: parse::selector("zone in (a,b),disk=ssd").unwrap(),
        prefer: parse::selector("!spot").unwrap(),
        tolerations: [("spot", None), ("team", Some("fx".into())), ("*", None)]
            .map(|(taint, value)| Toleration { taint: taint.into(), value })
            .into(),
        spread: vec![
            Spread { label: "zone".into(), max_skew: 0, soft: false },
            Spread { label: "rack".into(), max_skew: 2, soft: true },
        ],
        near: vec![Affinity { job: "cache".into(), label: String::new(), soft: false }],
        avoid: vec![Affinity { job: "db".into(), label: "zone".into(), soft: true }],
        max_per_node: 4,
        gpu_models: texts(&["A100"]),
        any_of: Vec::new(),
    };
    let expected = JobSpec {
        name: "render".into(),
        namespace: "film".into(),
        labels: map(&[("example.com/team", "fx")]),
        annotations: map(&[("note", "any text")]),
        r#type: JobType::Batch.into(),
        scheduler: "mine".into(),
        parameters: map(&[("weight", "1.50")]),
        tasks: Some(1000),
        priority: Some(200),
        task: Some(task),
        placement: Some(placement),
        after: texts(&["prepare"]),
        retries: 2,
        max_failures: Some(0),
        time_limit_ms: 600_000,
        deadline_ms: 5_400_000,
        parallelism: 50,
        gang: false,
        ..JobSpec::default()
    };
    assert_eq!(job(BATCH), expected);
    assert!(job("{job: mpi, command: solve, tasks: 4, gang: true}").gang);
}

#[test]
fn a_mapreduce_job_runs_in_its_folder() {
    let job = job("{job: count, type: mapreduce, input: [books/*.txt, /data], map: ./words.sh, reduce: [./sum.sh],
        combine: ./sum.sh, split_size: 64Ki, reducers: 4, workers: 2, output: counts, overwrite: true}");
    let expected = MapReduceSpec {
        input: texts(&["/project/jobs/books/*.txt", "/data"]),
        map: texts(&["sh", "-c", "./words.sh"]),
        reduce: texts(&["/project/jobs/sum.sh"]),
        combine: texts(&["sh", "-c", "./sum.sh"]),
        split_size_bytes: 65_536,
        reducers: 4,
        workers: 2,
        output: "/project/jobs/counts".into(),
        overwrite: true,
    };
    assert_eq!(job.mapreduce, Some(expected));
    assert_eq!(job.task.unwrap().workdir, "/project/jobs");
}

#[test]
fn s3_urls_stay_as_they_are() {
    let job = job(
        "{job: a, type: mapreduce, input: 's3://in/../*.gz', map: cat, reduce: cat, output: 's3://out/a'}",
    );
    let work = job.mapreduce.unwrap();
    assert_eq!((work.input, work.output), (texts(&["s3://in/../*.gz"]), "s3://out/a".into()));
}

#[test]
fn a_schedule_gathers_three_keys() {
    let job = job(
        "{job: a, command: date, schedule: '0 3 * * *', time_zone: Europe/Oslo, overlap: replace}",
    );
    let expected = Schedule {
        cron: "0 3 * * *".into(),
        time_zone: "Europe/Oslo".into(),
        overlap: Overlap::Replace.into(),
    };
    assert_eq!(job.schedule, Some(expected));
}

#[test]
fn a_quota_lists_its_bands_in_order() {
    let batch = parse::resources("cpu=100,memory=1Ti,gpu=8").ok();
    let limits = vec![
        BandLimit { band: Band::Batch.into(), resources: batch, tasks: Some(500) },
        BandLimit { band: Band::Production.into(), resources: None, tasks: Some(0) },
    ];
    let expected =
        QuotaSpec { namespace: "film".into(), max_priority: Some(199), weight: 3, limits };
    assert_eq!(read(QUOTA).unwrap()[0].document.kind, Some(Kind::Quota(expected)));
}

#[test]
fn defaults_are_only_in_the_completed_spec() {
    let declarations = read("job: a\ncommand: [date]\nenv:\n").unwrap();
    let task = TaskSpec { command: texts(&["date"]), ..TaskSpec::default() };
    assert_eq!(
        jobs(&declarations),
        [JobSpec { name: "a".into(), task: Some(task), ..JobSpec::default() }]
    );

    let completed = declarations[0].completed.clone().unwrap();
    assert_eq!((completed.r#type(), completed.tasks), (JobType::Batch, Some(1)));
    assert_eq!(completed.task.unwrap().resources, parse::resources("cpu=100m,memory=128Mi").ok());
}

#[test]
fn text_is_kept_exactly() {
    for text in [
        "no",
        "0644",
        "1.10",
        "1e3",
        "0x1F",
        "True",
        "2024-01-02",
        "123456789012345678901234567890",
    ] {
        let job = job(&format!(
            "job: a\ncommand: [echo, {text}]\nenv: {{V: {text}}}\nlabels: {{v: {text}}}"
        ));
        let task = job.task.unwrap();
        assert_eq!([&task.command[1], &task.env["V"], &job.labels["v"]], [text; 3]);
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_x_keys_are_listed() {
    let declarations = read(
        "- x-first: &first {retries: 1, tasks: 1}
  x-second: &second {retries: 2, command: date}
  job: a
  tasks: 3
  <<: [*first, *second]
  resources: {x-why: measured}
  labels: {x-ray: kept}
- {job: b, <<: *second}",
    )
    .unwrap();
    let [a, b] = &jobs(&declarations)[..] else { panic!("expected two jobs") };
    assert_eq!((a.tasks, a.retries, b.retries), (Some(3), 1, 2));
    assert_eq!(a.labels["x-ray"], "kept");
    assert_eq!(declarations[0].ignored, ["x-first", "x-second", "resources.x-why"]);
    assert_eq!(declarations[1].location.line, 8);
}

#[test]
fn fields_of_the_api_lead_back_to_keys() {
    let declarations = read(format!("{BATCH}---\n{QUOTA}")).unwrap();
    let fields = [
        "documents[0]",
        "documents[0].job.name",
        "documents[0].job.labels.example.com/team",
        "documents[0].job.tasks",
        "documents[0].job.task.resources.cpu_millis",
        "documents[0].job.task.resources.custom.licence",
        "documents[0].job.task.ports[2].number",
        "documents[0].job.task.stop_grace_ms",
        "documents[0].job.after[0]",
        "documents[0].job.time_limit_ms",
        "documents[0].job.gang",
        "documents[0].job.placement.selector[1].values[0]",
        "documents[0].job.placement.tolerations[1].value",
        "documents[0].job.placement.spread[0].label",
        "documents[0].job.placement.spread[1].label",
        "documents[0].job.placement.avoid[0].job",
        "documents[1].quota.namespace",
        "documents[1].quota.limits[0].resources.memory_bytes",
        "documents[1].quota.limits[1].tasks",
    ];
    let transcript =
        fields.map(|field| format!("{field} -> {}\n", declarations.locate(field).unwrap()));
    expect![[r#"
        documents[0] -> jobs.yaml:1:1
        documents[0].job.name -> jobs.yaml:1:1: job
        documents[0].job.labels.example.com/team -> jobs.yaml:4:10: labels.example.com/team
        documents[0].job.tasks -> jobs.yaml:8:1: tasks
        documents[0].job.task.resources.cpu_millis -> jobs.yaml:13:13: resources.cpu
        documents[0].job.task.resources.custom.licence -> jobs.yaml:13:46: resources.licence
        documents[0].job.task.ports[2].number -> jobs.yaml:15:29: ports[1].admin
        documents[0].job.task.stop_grace_ms -> jobs.yaml:16:1: stop_grace
        documents[0].job.after[0] -> jobs.yaml:17:1: after
        documents[0].job.time_limit_ms -> jobs.yaml:20:1: time_limit
        documents[0].job.gang -> jobs.yaml:1:1: gang
        documents[0].job.placement.selector[1].values[0] -> jobs.yaml:23:26: selector.disk
        documents[0].job.placement.tolerations[1].value -> jobs.yaml:25:18: tolerate[1]
        documents[0].job.placement.spread[0].label -> jobs.yaml:26:10: spread[0]
        documents[0].job.placement.spread[1].label -> jobs.yaml:26:17: spread[1].label
        documents[0].job.placement.avoid[0].job -> jobs.yaml:28:9: avoid.job
        documents[1].quota.namespace -> jobs.yaml:32:1: quota
        documents[1].quota.limits[0].resources.memory_bytes -> jobs.yaml:37:21: limits.batch.memory
        documents[1].quota.limits[1].tasks -> jobs.yaml:36:16: limits.production.tasks
    "#]]
    .assert_eq(&transcript.concat());
    assert_eq!(declarations.locate("documents[2].job"), None);
    assert_eq!(declarations.locate("request_id"), None);
}

#[test]
fn the_examples_of_the_manual_are_valid() {
    let pages = [include_str!("../../../docs/jobs.md"), include_str!("../../../docs/services.md")];
    for block in pages.iter().flat_map(|page| page.split("```yaml\n").skip(1)) {
        read(block.split_once("```").unwrap().0).unwrap();
    }
}
