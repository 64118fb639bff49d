//! The Dockerfile and the Compose file, on a base image made of Busybox and this machine's C library.

use std::{env, fs};

use crate::harness::{Command, Sandbox, binary, checkout, until};

const IMPORT_BASE: &str = r#"
    mkdir -p base/bin base/tmp target/release
    cp "$OMEGA" target/release/omega
    cp "$BUSYBOX" base/bin/busybox
    for name in sh cp rm hostname; do ln -s busybox base/bin/$name; done
    cp -L --parents $(ldd "$OMEGA" | grep -o '/[^ ]*') base
    tar -C base -c . | docker import - "$OMEGA_IMAGE-base"
    docker build --quiet --force-rm --build-arg BASE="$OMEGA_IMAGE-base" -t "$OMEGA_IMAGE" .
"#;

#[test]
#[ignore = "needs Docker"]
fn the_compose_file_runs_a_cell_that_outlasts_its_containers() {
    let sandbox = Sandbox::new();
    for file in ["Dockerfile", ".dockerignore", "compose.yaml"] {
        sandbox.write(file, fs::read(checkout(file)).unwrap());
    }
    let project = format!("omega-test-{}", &omega_client::random_id()[..12]);
    let image = format!("localhost:1/{project}");
    let program = |name: &str| -> Command<'_> {
        sandbox.command(name).env("OMEGA_IMAGE", &image).env("OMEGA_PORT", "")
    };
    let compose = |words: &str| program("docker-compose").words(&format!("-p {project} {words}"));
    scopeguard::defer! {
        compose("down --volumes --timeout 0").run();
        program("docker").words(&format!("rmi {image} {image}-base")).run();
    }
    let busybox = env::var_os("OMEGA_TEST_BUSYBOX").expect("set OMEGA_TEST_BUSYBOX");
    program("sh")
        .env("OMEGA", binary())
        .env("BUSYBOX", busybox)
        .arg("-ec")
        .arg(IMPORT_BASE)
        .succeeds();

    let omega = |words: &str| compose("run --rm -T omega").words(words);
    compose("up -d").succeeds();
    until("both nodes are ready", || omega("status").json()["nodes"]["ready"] == 2);
    omega("run --name first --wait -- hostname").succeeds().prints("agent-");
    compose("down").succeeds();
    compose("up -d").succeeds();
    omega("get jobs first").succeeds().prints("succeeded");
}
