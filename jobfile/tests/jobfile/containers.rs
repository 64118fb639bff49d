//! The keys of containers and aliases.

use omega_proto::v1::{ProcessKind, alias_port::Target, document::Kind, import::To, mount::From};

use crate::{job, read};

#[test]
fn a_containers_paths_and_ports_are_its_own() {
    let spec = job("
        job: web
        image: web:1
        command: [./serve]
        workdir: /app
        ports: {http: 80, admin: {container: 81, host: 8081}}
        mounts: {/cache: cache, /logs: {host: logs, read_only: true}}
        volumes: {conf: {.: [{config: a}, {secret: b}]}}
        pull_secrets: [registry]
        init: [{name: proxy, image: proxy:1, sidecar: true, limits: {memory: 64Mi}}, {args: [warm]}]");
    let task = spec.task.unwrap();
    assert_eq!((&task.command[..], &*task.workdir), (&["./serve".to_owned()][..], "/app"));
    assert_eq!(
        Vec::from_iter(task.ports.iter().map(|it| (it.container_port, it.number))),
        [(80, 0), (81, 8081)]
    );
    let sources = task.container.unwrap().mounts.into_iter().flat_map(|mount| mount.from);
    assert_eq!(
        Vec::from_iter(sources),
        [From::Volume("cache".into()), From::Host("/project/jobs/logs".into())]
    );
    let imports = task.imports.iter().map(|it| (&*it.name, &*it.volume, it.to.clone().unwrap()));
    let root = || To::Path(".".into());
    assert_eq!(
        Vec::from_iter(imports),
        [("a", "conf", root()), ("b", "conf", root()), ("registry", "", To::RegistryLogin(true))]
    );
    assert_eq!(
        Vec::from_iter(task.processes.iter().map(|it| it.kind())),
        [ProcessKind::Sidecar, ProcessKind::Init]
    );
}

#[test]
fn the_keys_of_containers_need_an_image() {
    for (keys, at) in [
        ("args: [a]", "args"),
        ("mounts: {/a: a}", "mounts"),
        ("host_network: true", "host_network"),
        ("pull_secrets: a", "pull_secrets"),
        ("init: {command: a, limits: {cpu: 1}}", "init.limits"),
    ] {
        let message = read(format!("{{job: a, command: b, {keys}}}")).unwrap_err().to_string();
        assert!(
            message.contains(&format!(": {at}")) && message.contains("only for containers"),
            "{message}"
        );
    }
}

#[test]
fn an_alias_has_short_and_long_ports() {
    let text =
        "{alias: web, selector: {app: web}, ports: {80: 8080, 81: admin, 82: {expose: any}}}";
    let Some(Kind::Alias(alias)) = read(text).unwrap().documents().remove(0).kind else { panic!() };
    let ports = Vec::from_iter(alias.ports.into_iter().map(|it| (it.port, it.target, it.expose)));
    let (number, name) = (Target::TargetNumber(8080), Target::TargetName("admin".into()));
    assert_eq!(ports, [(80, Some(number), None), (81, Some(name), None), (82, None, Some(0))]);
}
