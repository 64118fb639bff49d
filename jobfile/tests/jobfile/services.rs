//! The keys of services: checks, processes, imports and rollouts.

use expect_test::expect;
use omega_proto::v1::{
    Check, CommandCheck, ConfigKind, CutOff, GrpcCheck, HttpCheck, Import, Portion, ProcessKind,
    Rollout, TaskSpec, check::By, import::To, portion::Of,
};

use crate::{job, messages::check};

const SERVICE: &str = "job: web\ntype: service\ncommand: serve\nports: [http, api]\n";

fn task(keys: &str) -> TaskSpec {
    job(&format!("{SERVICE}{keys}")).task.unwrap()
}

#[test]
fn each_way_to_check() {
    let by = |check: &str| task(&format!("health: {check}")).health.unwrap().readiness.unwrap().by;
    let http = HttpCheck { port: "http".into(), path: "/".into(), ..Default::default() };
    assert_eq!(by("{http: /, port: http}"), Some(By::Http(http)));
    for tcp in ["{tcp: api}", "{tcp: true, port: api}", "{tcp: api, port: api}"] {
        assert_eq!(by(tcp), Some(By::Tcp("api".into())));
    }
    let grpc = GrpcCheck { port: "api".into(), service: "shop.Cart".into() };
    assert_eq!(by("{grpc: api, service: shop.Cart}"), Some(By::Grpc(grpc)));
    let command = CommandCheck { command: vec!["/project/jobs/probe".into()] };
    assert_eq!(by("{command: [./probe]}"), Some(By::Command(command)));
}

#[test]
fn the_three_checks_and_their_times() {
    let health = task(
        "liveness: {tcp: api, delay: 1s, interval: 2s, timeout: 300ms, failures: 4}
startup: {http: /up, tls: true, headers: {Host: shop}}
health: {tcp: http, successes: 2}",
    );
    let health = health.health.unwrap();

    let by = Some(By::Tcp("api".into()));
    let liveness =
        Check { by, delay_ms: 1000, interval_ms: 2000, timeout_ms: 300, failures: 4, successes: 0 };
    assert_eq!(health.liveness, Some(liveness));
    let headers = [("Host".into(), "shop".into())].into();
    let http = HttpCheck { port: String::new(), path: "/up".into(), headers, tls: true };
    assert_eq!(health.startup.unwrap().by, Some(By::Http(http)));
    assert_eq!(health.readiness.unwrap().successes, 2);
}

#[test]
fn processes_start_in_one_order_whatever_the_order_of_their_keys() {
    let outline = |keys| {
        let line =
            |it: &omega_proto::v1::Process| (it.name.clone(), it.kind(), it.command.join(" "));
        task(keys).processes.iter().map(line).collect::<Vec<_>>()
    };
    let expected = [
        ("z".into(), ProcessKind::Init, "sh -c fetch".into()),
        ("a".into(), ProcessKind::Init, "migrate up".into()),
        ("sidecars".into(), ProcessKind::Sidecar, "sh -c ship".into()),
        ("work".into(), ProcessKind::Main, "sh -c work".into()),
    ];
    for keys in [
        "processes: {work: work}\nsidecars: ship\ninit: {z: fetch, a: [migrate, up]}",
        "init: [{name: z, command: fetch}, {name: a, command: [migrate, up]}]
sidecars: {command: ship}
processes: {work: {command: work}}",
    ] {
        assert_eq!(outline(keys), expected);
    }
}

#[test]
fn a_process_has_variables_checks_and_a_folder_of_its_own() {
    let task = task(
        "sidecars: {proxy: {command: run, workdir: www, env: {A: 1, B: {config: c}}, startup: {tcp: api}}}",
    );
    let proxy = &task.processes[0];

    assert_eq!((proxy.workdir.as_str(), proxy.env.len()), ("/project/jobs/www", 1));
    assert_eq!(proxy.imports[0].key, "B");
    assert!(proxy.health.clone().unwrap().startup.is_some());
    assert!(task.imports.is_empty() && task.health.is_none());
}

#[test]
fn imports_are_variables_and_files() {
    let task = task(
        "files: {tls: {secret: tls, mode: 0400}, etc/app.toml: {config: app, key: app.toml}}
env: {PLAIN: 1, PASSWORD: {secret: db, key: password}}
env_from: [{config: app, optional: true}, {secret: db, prefix: DB_}]",
    );

    let import = |kind: ConfigKind, name: &str, key: &str, to| Import {
        kind: kind.into(),
        name: name.into(),
        key: key.into(),
        to,
        ..Default::default()
    };
    let (variable, path) =
        (|it: &str| Some(To::Variable(it.into())), |it: &str| Some(To::Path(it.into())));
    let expected = [
        Import { optional: true, ..import(ConfigKind::Config, "app", "", None) },
        import(ConfigKind::Secret, "db", "", variable("DB_")),
        import(ConfigKind::Secret, "db", "password", variable("PASSWORD")),
        Import { mode: Some(0o400), ..import(ConfigKind::Secret, "tls", "", path("tls")) },
        import(ConfigKind::Config, "app", "app.toml", path("etc/app.toml")),
    ];
    assert_eq!(task.imports, expected);
    assert_eq!(task.env, [("PLAIN".into(), "1".into())].into());
}

#[test]
fn the_keys_for_updates_drains_and_partitions() {
    let job = job(&format!(
        "{SERVICE}rollout: {{max_surge: 0%, max_unavailable: 2, progress_deadline: 2m, max_failures: 0, auto_rollback: no}}
disruption_budget: 10%
on_cut_off: stop-first
expose: {{http: 8080}}
stop_delay: 0s
limits: {{processes: 1k}}"
    ));

    let portion = |of| Some(Portion { of: Some(of) });
    let rollout = Rollout {
        max_surge: portion(Of::Percent(0)),
        max_unavailable: portion(Of::Tasks(2)),
        progress_deadline_ms: 120_000,
        max_failures: Some(0),
        auto_rollback: Some(false),
    };
    assert_eq!(job.rollout, Some(rollout));
    assert_eq!(job.disruption_budget, portion(Of::Percent(10)));
    assert_eq!(job.on_cut_off(), CutOff::StopFirst);
    assert_eq!(job.expose, [("http".into(), 8080)].into());
    let task = job.task.unwrap();
    assert_eq!((task.stop_delay_ms, task.limits.unwrap().processes), (Some(0), Some(1000)));
}

#[test]
fn bad_checks() {
    let cases = [
        "health: /",
        "health: {port: http}",
        "health: {http: /, tcp: api}",
        "health: {http: api}",
        "health: {path: /}",
        "health: {tcp: api, port: http}",
        "health: {tcp: api, tls: true}",
        "health: {http: /, port: web}",
        "liveness: {grpc: web}",
        "startup: {tcp: 8080}",
        "health: {http: /, interval: 5}",
        "health: {http: /, timeout: 0s}",
        "health: {http: /, interval: 1ms}",
        "readiness: {http: /}",
    ];
    check(
        SERVICE,
        &cases,
        expect![[r#"
        > health: /
        jobs.yaml:5:1: health: expected a check such as `{http: /, port: http}`, but found a single value
        > health: {port: http}
        jobs.yaml:5:1: health: one of the keys http, tcp, grpc, command is missing; add it
        > health: {http: /, tcp: api}
        jobs.yaml:5:19: health.tcp: this key cannot be given with `http`; remove one
        > health: {http: api}
        jobs.yaml:5:10: health.http: `api` does not start with `/`; write a check as `{http: /healthz, port: NAME}`
        > health: {path: /}
        jobs.yaml:5:10: health.path: unknown key; did you mean `http`?
        > health: {tcp: api, port: http}
        jobs.yaml:5:10: health.tcp: this names the port `api`, and `port` names `http`; remove one
        > health: {tcp: api, tls: true}
        jobs.yaml:5:20: health.tls: this key is not for a check by `tcp`; remove it
        > health: {http: /, port: web}
        jobs.yaml:5:19: health.port: the task has no port named "web"; it has http, api
        > liveness: {grpc: web}
        jobs.yaml:5:12: liveness.grpc: the task has no port named "web"; it has http, api
        > startup: {tcp: 8080}
        jobs.yaml:5:11: startup.tcp: the task has no port named "8080"; it has http, api
        > health: {http: /, interval: 5}
        jobs.yaml:5:19: health.interval: `5` has no unit; write `5s` for seconds, `5m` for minutes or `5h` for hours
        > health: {http: /, timeout: 0s}
        jobs.yaml:5:19: health.timeout: 0 is too small; give at least 1, or remove this key for the default
        > health: {http: /, interval: 1ms}
        jobs.yaml:5:19: health.interval: a check is tried at most every 10 ms
        > readiness: {http: /}
        jobs.yaml:5:1: readiness: unknown key; did you mean `health`?
    "#]],
    );
}

#[test]
fn bad_processes_and_imports() {
    let cases = [
        "init: [fetch, migrate]",
        "init: {fetch: {env: {A: 1}}}",
        "init: {a: x, Fetch: y}",
        "init: {a: {command: x, liveness: {tcp: api}}}",
        "init: {a: x}\nsidecars: {b: {command: y, health: {http: /, port: web}}}",
        "init: {a: x}\nprocesses: {a: y}",
        "env: {A: {secret: db, config: app}}",
        "env: {A: {key: a}}",
        "env: {B: 1, OMEGA_A: {secret: db, key: a}}",
        "env_from: db",
        "env_from: {secret: Db}",
        "secrets: [db]",
        "secret: db",
        "files: [app]",
        "env_from: {config: app}\nfiles: {../up: {config: app}}",
        "files: {/etc/app: {config: app}}",
        "files: {app: {config: app, mode: 0999}}",
    ];
    check(
        SERVICE,
        &cases,
        expect![[r#"
        > init: [fetch, migrate]
        jobs.yaml:5:1: init: a list could be one command or several; name each, as in `init: {first: COMMAND, second: COMMAND}`
        > init: {fetch: {env: {A: 1}}}
        jobs.yaml:5:8: init.fetch: the key `command` is missing; add it
        > init: {a: x, Fetch: y}
        jobs.yaml:5:14: init.Fetch: "Fetch" is not a valid name: use 1 to 63 lower-case letters, digits and '-', with no '-' at either end
        > init: {a: {command: x, liveness: {tcp: api}}}
        jobs.yaml:5:8: init.a: an init step has no checks; it just has to succeed
        > init: {a: x}
        > sidecars: {b: {command: y, health: {http: /, port: web}}}
        jobs.yaml:6:46: sidecars.b.health.port: the task has no port named "web"; it has http, api
        > init: {a: x}
        > processes: {a: y}
        jobs.yaml:6:13: processes.a: two processes are named a (the task's own command is named main)
        > env: {A: {secret: db, config: app}}
        jobs.yaml:5:23: env.A.config: this key cannot be given with `secret`; remove one
        > env: {A: {key: a}}
        jobs.yaml:5:7: env.A: one of the keys config, secret is missing; add it
        > env: {B: 1, OMEGA_A: {secret: db, key: a}}
        jobs.yaml:5:13: env.OMEGA_A: names that start with OMEGA_ are set by the agent; choose another
        > env_from: db
        jobs.yaml:5:1: env_from: expected `{config: NAME}` or `{secret: NAME}`, but found a single value
        > env_from: {secret: Db}
        jobs.yaml:5:1: env_from: "Db" is not a valid name: use lower-case letters, digits, '-' and '.', with a letter or digit at each end, at most 63 between dots and 253 in all
        > secrets: [db]
        jobs.yaml:5:1: secrets: unknown key; did you mean `env_from`?
        > secret: db
        jobs.yaml:5:1: secret: at the top of a document this key declares a secret; to give one to a job, write `env_from: {secret: NAME}` or `files: {PATH: {secret: NAME}}`
        > files: [app]
        jobs.yaml:5:1: files: expected paths, as in `{app.toml: {config: app, key: app.toml}}`, but found a list
        > env_from: {config: app}
        > files: {../up: {config: app}}
        jobs.yaml:6:9: files.../up: "../up" is not a path within the task's folder: give one such as conf/app.ini, with no '/' at either end and no part that is empty, '.', '..' or over 255 bytes
        > files: {/etc/app: {config: app}}
        jobs.yaml:5:9: files./etc/app: "/etc/app" is not a path within the task's folder: give one such as conf/app.ini, with no '/' at either end and no part that is empty, '.', '..' or over 255 bytes
        > files: {app: {config: app, mode: 0999}}
        jobs.yaml:5:28: files.app.mode: `0999` is not permission bits in octal, such as `0644`
    "#]],
    );
}

#[test]
fn bad_rollouts_and_ports() {
    let cases = [
        "rollout: {max_surge: 0, max_unavailable: 0}",
        "rollout: {max_surge: 0.5}",
        "rollout: {max_unavailable: 150%}",
        "rollout: {maxSurge: 1}",
        "on_cut_off: stop",
        "on_cut_off: stop-first\nrollout: {max_surge: 1}",
        "expose: 8080",
        "expose: {web: 8080}",
        "expose: {http: 80800}",
        "limits: {processes: 0}",
    ];
    check(
        SERVICE,
        &cases,
        expect![[r#"
        > rollout: {max_surge: 0, max_unavailable: 0}
        jobs.yaml:5:25: rollout.max_unavailable: with this and max_surge both 0, no task could ever be replaced; raise one of them
        > rollout: {max_surge: 0.5}
        jobs.yaml:5:11: rollout.max_surge: `0.5` is not a number of tasks such as `1`, or a whole percentage such as `25%`
        > rollout: {max_unavailable: 150%}
        jobs.yaml:5:11: rollout.max_unavailable: 150% is more than all of the tasks
        > rollout: {maxSurge: 1}
        jobs.yaml:5:11: rollout.maxSurge: unknown key; did you mean `max_surge`?
        > on_cut_off: stop
        jobs.yaml:5:1: on_cut_off: `stop` is not allowed here; use one of replace, stop-first
        > on_cut_off: stop-first
        > rollout: {max_surge: 1}
        jobs.yaml:6:11: rollout.max_surge: a stop-first job never runs two attempts of a task at once; use 0
        > expose: 8080
        jobs.yaml:5:1: expose: expected ports by name, as in `{http: 8080}`, but found a single value
        > expose: {web: 8080}
        jobs.yaml:5:10: expose.web: the task has no port named "web"; it has http, api
        > expose: {http: 80800}
        jobs.yaml:5:10: expose.http: 80800 is not a port number
        > limits: {processes: 0}
        jobs.yaml:5:10: limits.processes: no task can run within a limit of 0; leave it out for 4096
    "#]],
    );
}
