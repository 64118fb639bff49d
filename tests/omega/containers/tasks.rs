//! What the containers of a task get, share, and are kept from.

use serde_json::json;

use super::dock::Dock;
use crate::harness::{Rows, eventually};

#[test]
#[ignore = "needs Docker"]
fn containers_share_an_address_and_volumes_and_get_their_imports() {
    let dock = Dock::new();
    let (image, mut up) = (dock.image("page"), dock.up(""));
    let log = dock.output_of("pod", &format!(r#"
        - {{secret: keys, data: {{token: swordfish}}}}
        - job: pod
          image: {image}
          stop_grace: 0s
          user: "1234"
          ports: {{http: 8080}}
          mounts: {{/work: work, /part: {{volume: work, sub_path: part, read_only: true}}}}
          init:
            - {{name: server, sidecar: true, command: [httpd, -f, -p, 8080, -h, /www], startup: {{tcp: http}}}}
            - {{name: fill, command: 'echo filled > /work/part/file; echo noted > $OMEGA_SCRATCH/note'}}
          expand: true
          env: {{TOKEN: {{secret: keys, key: token}}, URL: "http://$(OMEGA_TASK_ADDRESS):$(OMEGA_PORT_HTTP)"}}
          files: {{/etc/token: {{secret: keys, key: token}}, token: {{secret: keys, key: token}}}}
          command: |
            wget -qO- $URL http://127.0.0.1:8080; echo " $(TOKEN) $$(id -u) $$(hostname)"
            cat /part/file $OMEGA_SCRATCH/note /etc/token $OMEGA_SCRATCH/token"#));
    let lines = ["pagepage swordfish 1234 pod-0", "filled", "noted", "swordfishswordfish"];
    assert_eq!(log, lines.map(|line| format!("[main] {line}\n")).concat());
    let yards = dock.yards();
    up.stop();
    dock.until_cleared(&yards);
    assert!(!dock.files_in("cell").iter().any(|file| file.ends_with("/token")));
}

#[test]
#[ignore = "needs Docker"]
fn services_with_the_same_port_are_told_apart_by_name_and_stop_gracefully() {
    let dock = Dock::new();
    let (images, _up) = (["red", "blue"].map(|tag| dock.image(tag)), dock.up(""));
    let service = |name: &str, image: &str| {
        format!(
            "
        - job: {name}
          type: service
          image: {image}
          ports: {{http: 80}}
          health: {{command: [wget, -q, --spider, 'http://127.0.0.1'], timeout: 30s}}
          stop_grace: 1h
          command: trap 'echo bye; exit' TERM; httpd -h /www; sleep 86400 & wait"
        )
    };
    dock.deploy(&(service("red", &images[0]) + &service("blue", &images[1]))).succeeds();
    let calls = "wget -qO- http://red http://blue.default http://red.default.svc.cluster.local:80";
    dock.omega("run --wait --image")
        .arg(&images[0])
        .words("--")
        .words(calls)
        .succeeds()
        .prints("redbluered");
    dock.omega("top tasks").succeeds().prints("blue/0");

    dock.omega("cancel red").succeeds();
    eventually("the task says bye", || {
        dock.omega("logs red").succeeds().stdout.contains("bye").then_some(())
    });
}

#[test]
#[ignore = "needs Docker"]
fn a_container_reaches_into_the_node_only_as_far_as_it_is_allowed() {
    let dock = Dock::new();
    let (image, _up) = (dock.image("page"), dock.up("--allow host-mounts,host-network"));
    dock.write("shared/file", "the node's\n");
    let job = |name: &str, keys: &str| format!("{{job: {name}, image: '{image}', {keys}}}");
    let mounted = "mounts: {/in: {host: shared, read_only: true}}, command: 'cat /in/file; ! touch /in/new 2>&-'";
    assert_eq!(dock.output_of("mounted", &job("mounted", mounted)), "the node's\n");
    let networked = job("networked", "host_network: true, command: [readlink, /proc/self/ns/net]");
    let own = std::fs::read_link("/proc/self/ns/net").unwrap();
    assert_eq!(dock.output_of("networked", &networked).trim(), own.to_str().unwrap());
    let warnings = dock.apply(&job("privileged", "privileged: true")).column("warnings");
    assert!(warnings.to_string().contains("--allow privileged"), "{warnings}");

    let escape = "init: {command: 'ln -s / /work/way', mounts: {/work: work}}, 
        processes: {command: [ls, /out], mounts: {/out: {volume: work, sub_path: way}}}";
    dock.deploy(&job("escape", escape)).exits(1);
    dock.until_described("escape", "a link or a special file is in the way");
    dock.deploy(&job("rooted", "non_root: true")).exits(1);
    dock.until_described("rooted", "must not run as root");
    assert_eq!(dock.get("nodes").column("drivers"), json!([["process", "container"]]));
}
