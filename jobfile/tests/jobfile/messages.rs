//! Transcripts of bad files and their messages. `UPDATE_EXPECT=1` rewrites them.

use expect_test::{Expect, expect};
use omega_jobfile::Source;

use crate::read;

pub(crate) fn check(start: &str, cases: &[&str], expected: Expect) {
    let entry = |case: &&str| {
        format!(
            "> {}\n{}\n",
            case.replace('\n', "\n> ").replace('\u{a0}', "<NBSP>").replace('\t', "<TAB>"),
            message(format!("{start}{case}"))
        )
    };
    expected.assert_eq(&cases.iter().map(entry).collect::<String>());
}

fn message(bytes: impl Into<Vec<u8>>) -> String {
    read(bytes).map_or_else(|error| error.to_string(), |_| "accepted".into())
}

const JOB: &str = "job: a\ncommand: date\n";

#[test]
fn documents() {
    let cases = [
        "# nothing",
        "hello",
        "command: date",
        "name: a",
        "job: a\nquota: b",
        "job: a\nsecret: b",
        "kind: Deployment\nmetadata: {name: a}",
    ];
    let expected = expect![[r#"
        > # nothing
        jobs.yaml declares nothing; start a job with `job: NAME`
        > hello
        jobs.yaml:1:1: this document does not say what it is; add `job: NAME`, `alias: NAME`, `config: NAME`, `secret: NAME` or `quota: NAMESPACE`
        > command: date
        jobs.yaml:1:1: this document does not say what it is; add `job: NAME`, `alias: NAME`, `config: NAME`, `secret: NAME` or `quota: NAMESPACE`
        > name: a
        jobs.yaml:1:1: name: unknown key; did you mean `job`?
        > job: a
        > quota: b
        jobs.yaml:2:1: quota: a document declares one thing, and this one is a job; put `---` between two documents
        > job: a
        > secret: b
        jobs.yaml:2:1: secret: at the top of a document this key declares a secret; to give one to a job, write `env_from: {secret: NAME}` or `files: {PATH: {secret: NAME}}`
        > kind: Deployment
        > metadata: {name: a}
        jobs.yaml:1:1: the key `apiVersion` is missing; add it
    "#]];
    check("", &cases, expected);
}

#[test]
fn keys() {
    let cases = [
        "retires: 2",
        "replicas: 2",
        "timeLimit: 2s",
        "cpu: 2",
        "spread: {label: zone, colour: red}",
        "near: {soft: true}",
        "job: b",
        "env: {A: 1, A: 2}",
        "input: books",
        "type: service\nretries: 0",
        "user: nobody",
        "health: {http: /}",
        "expose: {http: 80}",
    ];
    let expected = expect![[r#"
        > retires: 2
        jobs.yaml:3:1: retires: unknown key; did you mean `retries`?
        > replicas: 2
        jobs.yaml:3:1: replicas: unknown key; did you mean `tasks`?
        > timeLimit: 2s
        jobs.yaml:3:1: timeLimit: unknown key; did you mean `time_limit`?
        > cpu: 2
        jobs.yaml:3:1: cpu: this key goes one level down; write `resources: {cpu: ...}`
        > spread: {label: zone, colour: red}
        jobs.yaml:3:23: spread.colour: unknown key; use one of label, max_skew, soft, or start it with `x-` to have it ignored
        > near: {soft: true}
        jobs.yaml:3:1: near: the key `job` is missing; add it
        > job: b
        jobs.yaml:3:1: job: this key is already on line 1; remove one, or put `---` between two documents
        > env: {A: 1, A: 2}
        jobs.yaml:3:13: A: this key is already on line 3; remove one, or put `---` between two documents
        > input: books
        jobs.yaml:3:1: input: this key is only for mapreduce jobs, and this is a batch job; remove it or set `type`
        > type: service
        > retries: 0
        jobs.yaml:4:1: retries: this key is only for batch or mapreduce jobs, and this is a service job; remove it or set `type`
        > user: nobody
        jobs.yaml:3:1: user: this key is only for containers; remove it, or give the job an `image`
        > health: {http: /}
        jobs.yaml:3:1: health: this key is only for service or system jobs, and this is a batch job; remove it or set `type`
        > expose: {http: 80}
        jobs.yaml:3:1: expose: this key is only for service or system jobs, and this is a batch job; remove it or set `type`
    "#]];
    check(JOB, &cases, expected);
}

#[test]
fn values() {
    let cases = [
        "resources: {memory: 512m}",
        "resources: {memory: 512}",
        "resources: {memory: 1GB}",
        "resources: {cpus: 2}",
        "resources: {requests: {cpu: 2}}",
        "time_limit: 30",
        "time_limit: 500us",
        "tasks: -1",
        "tasks: 2.5",
        "tasks: 5G",
        "tasks:",
        "type: cron",
        "priority: high",
        "env: [A=1]",
        "env: {A: null}",
        "ports: [8080]",
        "namespace: ''",
        "workdir: ~/work",
        "workdir: s3://bucket",
        "selector: zone is a",
        "spread: {label: zone, max_skew: 0}",
    ];
    let expected = expect![[r#"
        > resources: {memory: 512m}
        jobs.yaml:3:13: resources.memory: `512m` counts fractions of a byte; did you mean `512Mi` or `512Gi`?
        > resources: {memory: 512}
        jobs.yaml:3:13: resources.memory: `512` counts bytes; did you mean `512Mi` or `512Gi`?
        > resources: {memory: 1GB}
        jobs.yaml:3:13: resources.memory: `1GB` is not a size such as `512Mi`, `4Gi` or `1G`
        > resources: {cpus: 2}
        jobs.yaml:3:13: resources.cpus: `cpus` would be a custom resource; did you mean `cpu`?
        > resources: {requests: {cpu: 2}}
        jobs.yaml:3:13: resources.requests: expected a quantity, as in `{cpu: 250m, memory: 128Mi}`, but found a map
        > time_limit: 30
        jobs.yaml:3:1: time_limit: `30` has no unit; write `30s` for seconds, `30m` for minutes or `30h` for hours
        > time_limit: 500us
        jobs.yaml:3:1: time_limit: `500us` is not a whole number of milliseconds; round it
        > tasks: -1
        jobs.yaml:3:1: tasks: `-1` is negative; give 0 or more
        > tasks: 2.5
        jobs.yaml:3:1: tasks: `2.5` is not a whole number of units; round it
        > tasks: 5G
        jobs.yaml:3:1: tasks: `5G` is too large or has too many digits; give a smaller value
        > tasks:
        jobs.yaml:3:1: tasks: there is no value; give one or remove this, and put text that is empty, `null` or `~` in quotes
        > type: cron
        jobs.yaml:3:1: type: `cron` is not allowed here; use one of service, batch, mapreduce, system
        > priority: high
        jobs.yaml:3:1: priority: `high` is not a priority; use best-effort, batch, production, monitoring or a number from 0 to 399
        > env: [A=1]
        jobs.yaml:3:1: env: expected a map such as `{key: value}`, but found a list
        > env: {A: null}
        jobs.yaml:3:7: env.A: there is no value; give one or remove this, and put text that is empty, `null` or `~` in quotes
        > ports: [8080]
        jobs.yaml:3:9: ports[0]: a port needs a name; write `ports: {http: 8080}`
        > namespace: ''
        jobs.yaml:3:1: namespace: the value is empty; give one or remove this
        > workdir: ~/work
        jobs.yaml:3:1: workdir: `~` is not expanded in paths; write the path in full
        > workdir: s3://bucket
        jobs.yaml:3:1: workdir: this cannot be a URL; use a path, or for `input` and `output` also `s3://bucket/key`
        > selector: zone is a
        jobs.yaml:3:1: selector: `zone is a` is not a condition such as `a=b`, `a!=b`, `a`, `!a`, `a in (x,y)` or `a notin (x,y)`
        > spread: {label: zone, max_skew: 0}
        jobs.yaml:3:23: spread.max_skew: 0 is too small; give at least 1, or remove this key for the default
    "#]];
    check(JOB, &cases, expected);
}

#[test]
fn schedules_and_limits() {
    let cases = [
        "time_zone: UTC",
        "overlap: skip",
        "schedule: 0 25 * * *",
        "schedule: */5 * * * *",
        "schedule: @daily",
        "schedule: '@daily'\ntime_zone: Oslo",
        "schedule: '@daily'\noverlap: forbid",
        "schedule: '@daily'\ntype: service",
        "limits: {cpu: 1, memory: 0}",
        "limits: {gpu: 1}",
    ];
    let expected = expect![[r#"
        > time_zone: UTC
        jobs.yaml:3:1: time_zone: this key is only for a job with a schedule; remove it, or add `schedule: '0 3 * * *'`
        > overlap: skip
        jobs.yaml:3:1: overlap: this key is only for a job with a schedule; remove it, or add `schedule: '0 3 * * *'`
        > schedule: 0 25 * * *
        jobs.yaml:3:1: schedule: "25" is not a valid hour: use *, numbers from 0 to 23, a-b, a,b or */step
        > schedule: */5 * * * *
        jobs.yaml:3:11: not valid YAML or JSON: while parsing node, found unknown anchor; put a value that starts with `*` or `&` in quotes, or define the anchor earlier in this document
        > schedule: @daily
        jobs.yaml:3:11: not valid YAML or JSON: unexpected character: `@'; put a value that starts with `@` in quotes
        > schedule: '@daily'
        > time_zone: Oslo
        jobs.yaml:4:1: time_zone: "Oslo" is not a time zone; use a name such as Europe/Oslo or UTC
        > schedule: '@daily'
        > overlap: forbid
        jobs.yaml:4:1: overlap: `forbid` is not allowed here; use one of skip, allow, replace
        > schedule: '@daily'
        > type: service
        jobs.yaml:3:1: schedule: this key is only for batch or mapreduce jobs, and this is a service job; remove it or set `type`
        > limits: {cpu: 1, memory: 0}
        jobs.yaml:3:18: limits.memory: no task can run within a limit of 0; leave it out for no limit
        > limits: {gpu: 1}
        jobs.yaml:3:10: limits.gpu: unknown key; did you mean `cpu`?
    "#]];
    check(JOB, &cases, expected);
}

#[test]
fn quotas() {
    let cases = [
        "limits: {prodution: {cpu: 1}}",
        "limits: {cpu: 1}",
        "limits: {batch: {task: 1}}",
        "max_priority: 400",
        "weight: 0",
        "weight: 2M",
    ];
    let expected = expect![[r#"
        > limits: {prodution: {cpu: 1}}
        jobs.yaml:2:10: limits.prodution: unknown key; did you mean `production`?
        > limits: {cpu: 1}
        jobs.yaml:2:10: limits.cpu: unknown key; use one of best-effort, batch, production, monitoring, or start it with `x-` to have it ignored
        > limits: {batch: {task: 1}}
        jobs.yaml:2:18: limits.batch.task: unknown key; did you mean `tasks`?
        > max_priority: 400
        jobs.yaml:2:1: max_priority: 400 is above the highest priority, 399
        > weight: 0
        jobs.yaml:2:1: weight: 0 is too small; give at least 1, or remove this key for the default
        > weight: 2M
        jobs.yaml:2:1: weight: 2000000 shares is over the limit of 1000000
    "#]];
    check("quota: a\n", &cases, expected);
}

#[test]
fn syntax() {
    let cases = [
        "env:\n\tA: 1",
        "env: {A: 1",
        "workdir: a: b",
        "tolerate: *",
        "selector: !spot",
        "env: {A: {{ value }}}",
        "x-loop: &loop [*loop]",
        "<<: text",
    ];
    let expected = expect![[r#"
        > env:
        > <TAB>A: 1
        jobs.yaml:4:2: not valid YAML or JSON: tabs disallowed within this context (block indentation); indent with spaces
        > env: {A: 1
        jobs.yaml:3:6: not valid YAML or JSON: unclosed bracket '{'; check the indentation, quotes and brackets here and just above
        > workdir: a: b
        jobs.yaml:3:11: not valid YAML or JSON: mapping values are not allowed in this context; check the indentation, and put a value that holds `: ` in quotes
        > tolerate: *
        jobs.yaml:3:11: not valid YAML or JSON: while scanning an anchor or alias, did not find expected alphabetic or numeric character; put a value that starts with `*` or `&` in quotes, or define the anchor earlier in this document
        > selector: !spot
        jobs.yaml:3:11: YAML reads this as a tag, which has no meaning here; put the value in quotes
        > env: {A: {{ value }}}
        jobs.yaml:3:11: a key cannot be a list or a map; put a value that starts with `{` or `[` in quotes
        > x-loop: &loop [*loop]
        jobs.yaml:3:16: this alias is inside the value that it names; move it out
        > <<: text
        jobs.yaml:3:5: expected a map to merge, but found a single value
    "#]];
    check(JOB, &cases, expected);
}

#[test]
fn pasted_text() {
    let cases = [
        "{\"job\": \"a\"}\n{\"job\": \"b\"}",
        "```yaml\njob: a\n```",
        "// note\n[]",
        "job:\u{a0}a\ncommand: date",
    ];
    let expected = expect![[r#"
        > {"job": "a"}
        > {"job": "b"}
        jobs.yaml:2:1: not valid YAML or JSON: did not find expected <document start>; put `---` between documents, or make them one JSON list
        > ```yaml
        > job: a
        > ```
        jobs.yaml:1:1: not valid YAML or JSON: there is a Markdown fence here or just above; remove it
        > // note
        > []
        jobs.yaml:1:1: not valid YAML or JSON: there is a `//` comment here or just above; start comments with `#`
        > job:<NBSP>a
        > command: date
        jobs.yaml:1:1: not valid YAML or JSON: there is a no-break space here or just above; replace it with a plain space
    "#]];
    check("", &cases, expected);
}

#[test]
fn the_rules_of_the_cell_point_into_the_file() {
    let cases = [
        "job: My_Job\ncommand: date",
        "job: a",
        "job: a\ncommand: date\nenv: {A: 1, OMEGA_JOB: b}",
        "job: a\ncommand: date\nlabels: {ok: a, 'not ok': b}",
        "job: a\ncommand: date\nresources: {cpu: 1, gpu: 1.5}",
        "job: a\ncommand: date\nports: {http: 80, admin: 70000}",
        "job: a\ncommand: date\nspread: [zone, 'not ok']",
        "job: a\ntype: mapreduce\ninput: a\nmap: cat\nreduce: cat",
        "- {job: a, command: date}\n- {job: a, command: date}",
        "- {job: a, command: date, after: b}\n- {job: b, command: date, after: a}",
    ];
    let expected = expect![[r#"
        > job: My_Job
        > command: date
        jobs.yaml:1:1: job: "My_Job" is not a valid name: use lower-case letters, digits, '-' and '.', with a letter or digit at each end, at most 63 between dots and 253 in all
        > job: a
        jobs.yaml:1:1: command: give the program to run
        > job: a
        > command: date
        > env: {A: 1, OMEGA_JOB: b}
        jobs.yaml:3:13: env.OMEGA_JOB: names that start with OMEGA_ are set by the agent; choose another
        > job: a
        > command: date
        > labels: {ok: a, 'not ok': b}
        jobs.yaml:3:1: labels: "not ok" is not a valid key: use 1 to 317 letters, digits, '-', '_', '.' and '/'
        > job: a
        > command: date
        > resources: {cpu: 1, gpu: 1.5}
        jobs.yaml:3:21: resources.gpu: a share never spans two devices: ask for less than one GPU, or for a whole number
        > job: a
        > command: date
        > ports: {http: 80, admin: 70000}
        jobs.yaml:3:19: ports.admin: 70000 is not a port number
        > job: a
        > command: date
        > spread: [zone, 'not ok']
        jobs.yaml:3:16: spread[1]: "not ok" is not a valid key: use 1 to 317 letters, digits, '-', '_', '.' and '/'
        > job: a
        > type: mapreduce
        > input: a
        > map: cat
        > reduce: cat
        jobs.yaml:1:1: output: name the folder to write
        > - {job: a, command: date}
        > - {job: a, command: date}
        jobs.yaml:2:4: job: the job a is declared twice
        > - {job: a, command: date, after: b}
        > - {job: b, command: date, after: a}
        jobs.yaml:2:27: after: these jobs wait for each other: a after b after a
    "#]];
    check("", &cases, expected);
}

#[test]
fn unreadable_files() {
    let messages = [
        message(b"job: a\ncommand: caf\xe9"),
        message(JOB.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        omega_jobfile::read([Source::path("missing.yaml")]).unwrap_err().to_string(),
    ];
    expect![[r#"
        jobs.yaml:2:13: this is not text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8
        jobs.yaml:1:2: this is not text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8
        cannot read missing.yaml: No such file or directory (os error 2)
    "#]].assert_eq(&messages.map(|message| message + "\n").concat());
}
