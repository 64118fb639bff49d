//! The defaults and checks of health checks, processes, imports, rollouts and configs.

use omega_cell::{Spec, limits::*, spec};

use crate::world::*;

fn web() -> JobSpec {
    service("web", 1).port(0)
}

fn checked(job: JobSpec, by: check::By) -> JobSpec {
    let readiness = Some(Check { by: Some(by), ..Default::default() });
    job.task(|task| task.health = Some(Health { readiness, ..Default::default() }))
}

fn process(name: &str, kind: ProcessKind) -> Process {
    Process {
        name: name.into(),
        kind: kind.into(),
        command: vec!["true".into()],
        ..Default::default()
    }
}

fn at(key: &str, path: &str) -> Import {
    Import { to: Some(import::To::Path(path.into())), ..import("db", key) }
}

fn paced(job: JobSpec, surge: u32, unavailable: u32) -> JobSpec {
    let [max_surge, max_unavailable] =
        [surge, unavailable].map(|it| Some(Portion { of: Some(portion::Of::Percent(it)) }));
    JobSpec { rollout: Some(Rollout { max_surge, max_unavailable, ..Default::default() }), ..job }
}

fn stop_first(job: JobSpec) -> JobSpec {
    job.but(|it| it.set_on_cut_off(CutOff::StopFirst))
}

#[test]
fn defaults_are_filled_in_once() {
    let job = checked(web(), check::By::Http(HttpCheck::default())).importing(at("key", "a/b"));
    let job =
        spec::complete(job.task(|it| it.processes.push(process("more", ProcessKind::Unspecified))))
            .unwrap();
    let task = job.task.clone().unwrap();
    let check = task.health.unwrap().readiness.unwrap();
    let http = HttpCheck { port: "p0".into(), path: "/".into(), ..Default::default() };
    assert_eq!(
        (check.by, check.interval_ms, check.failures),
        (Some(check::By::Http(http)), 2000, 3)
    );
    assert_eq!((task.imports[0].mode, task.stop_delay_ms), (Some(0o600), Some(1000)));
    assert_eq!(
        (task.processes[0].kind(), task.limits.unwrap().processes),
        (ProcessKind::Main, Some(4096))
    );
    assert_eq!(spec::complete(job.clone()), Ok(job));
}

#[test]
fn the_bounds_are_rounded_so_that_an_update_can_always_move() {
    for (job, tasks, expected) in [
        (web(), 1, [1, 0, 0]),
        (web(), 10, [3, 2, 2]),
        (web().port(80), 3, [0, 1, 1]),
        (stop_first(web()), 1, [0, 1, 1]),
        (system("logs"), 8, [0, 2, 2]),
        (paced(web(), 0, 10), 5, [0, 1, 1]),
    ] {
        let it = Spec::from(SpecVersion { spec: spec::complete(job).ok(), ..Default::default() });
        assert_eq!(
            [it.max_surge(tasks), it.max_unavailable(tasks), it.disruption_budget(tasks)],
            expected
        );
    }
}

#[test]
fn no_path_leaves_the_task_s_folder() {
    for path in ["", "/etc/passwd", "..", "a/../../b", "a//b", "a/", "./a", "a\0b"] {
        assert_eq!(
            refused(spec::complete(web().importing(at("key", path)))),
            "Invalid task.imports[0].path"
        );
    }
    for key in ["", ".", "..", "a/b", "a\0"] {
        let config = ConfigSpec {
            name: "db".into(),
            data: [(key.into(), "x".into())].into(),
            ..Default::default()
        };
        assert_eq!(refused(spec::complete_config(ConfigKind::Config, config)), "Invalid data");
    }
}

#[test]
fn a_bad_service_is_told_the_field_at_fault() {
    let tcp = |port: &str| check::By::Tcp(port.into());
    let http = |path: &str| check::By::Http(HttpCheck { path: path.into(), ..Default::default() });
    let with = |process: Process| web().task(|task| task.processes.push(process));
    let variable =
        |name: &str| Import { to: Some(import::To::Variable(name.into())), ..import("db", "") };
    let startup = Some(Check { by: Some(tcp("")), ..Default::default() });
    let health = Some(Health { startup, ..Default::default() });
    for (job, field) in [
        (checked(web(), tcp("other")), "task.health.readiness.tcp"),
        (checked(web(), http("/a b\r\n")), "task.health.readiness.http.path"),
        (checked(batch("job", 1).port(0), tcp("p0")), "task.health.readiness"),
        (with(process("main", ProcessKind::Sidecar)), "task.processes[0].name"),
        (
            with(Process { health, ..process("setup", ProcessKind::Init) }),
            "task.processes[0].health",
        ),
        (with(process("side", ProcessKind::Sidecar)).task(|it| it.command.clear()), "task.command"),
        (web().importing(import("../db", "")), "task.imports[0].name"),
        (web().importing(import("db", "OMEGA_JOB")), "task.imports[0].key"),
        (web().importing(variable("OMEGA_")), "task.imports[0].variable"),
        (web().importing(at("key", "a")).importing(at("", "a")), "task.imports[1].path"),
        (web().importing(at("key", "a/b")).importing(at("key", "a")), "task.imports[0].path"),
        (web().importing(Import { mode: Some(0o4755), ..at("key", "a") }), "task.imports[0].mode"),
        (
            web().task(|it| it.limits.get_or_insert_default().processes = Some(0)),
            "task.limits.processes",
        ),
        (paced(web(), 0, 0), "rollout.max_unavailable"),
        (paced(web(), 101, 0), "rollout.max_surge"),
        (paced(stop_first(web()), 25, 25), "rollout.max_surge"),
        (paced(system("logs"), 25, 25), "rollout.max_surge"),
        (paced(batch("job", 1), 25, 25), "rollout"),
        (batch("job", 1).expose(80), "expose"),
        (service("web", 1).expose(65_536), "expose.p0"),
        (service("web", 1).expose(80).port(80), "expose.p0"),
    ] {
        assert_eq!(refused(spec::complete(job)), format!("Invalid {field}"));
    }
}

#[test]
fn a_seal_does_not_count_towards_the_size_of_a_secret() {
    let data = [("key".into(), vec![0; MAX_CONFIG_BYTES + 28].into())].into();
    let config = ConfigSpec { name: "db".into(), data, ..Default::default() };
    assert!(spec::complete_config(ConfigKind::Secret, config.clone()).is_ok());
    assert_eq!(
        refused(spec::complete_config(ConfigKind::Config, config).map(drop)),
        "TooLarge data"
    );
}
