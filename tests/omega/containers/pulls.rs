//! Pulls from a registry on loopback that asks for a password.

use std::{env, net::TcpStream};

use super::dock::{Dock, docker};
use crate::harness::until;

/// The user `ada`, with the password `sesame`: as the registry keeps it, and as a client sends it.
const ACCOUNT: &str = "ada:$2b$04$21vCY2ogMSpMEHWHhp9HF.kUIKHLSL3evFsw5MQkcfu1D.M6pneg6";
const LOGIN: &str = "YWRhOnNlc2FtZQ==";

#[test]
#[ignore = "needs Docker and a registry"]
fn a_private_image_is_pulled_with_its_login_and_not_without() {
    let dock = Dock::new();
    let (address, _up) = (dock.free_address(), dock.up(""));
    dock.write("accounts", ACCOUNT);
    dock.write(
        "registry.yaml",
        format!(
            "{{version: 0.1, storage: {{filesystem: {{rootdirectory: blobs}}}},
        http: {{addr: '{address}'}}, auth: {{htpasswd: {{realm: test, path: accounts}}}}}}"
        ),
    );
    let program = env::var_os("OMEGA_TEST_REGISTRY").expect("set OMEGA_TEST_REGISTRY");
    let _registry = dock.command(program).words("serve registry.yaml").start();
    until("the registry listens", || TcpStream::connect(&address).is_ok());

    let (image, logins) = (
        format!("{address}/team/app"),
        format!(r#"{{"auths": {{"{address}": {{"auth": "{LOGIN}"}}}}}}"#),
    );
    dock.write("docker/config.json", &logins);
    let publish = |page: &str| {
        docker(&[
            "--config",
            dock.path("docker").to_str().unwrap(),
            "push",
            &dock.import(&image, page),
        ]);
        docker(&["rmi", &image]);
    };
    let job = |name: &str, keys: &str| {
        format!("{{job: {name}, image: '{image}', command: [cat, /www/index.html], {keys}}}")
    };
    publish("first");

    dock.apply(&job("stranger", ""));
    dock.until_described("stranger", "no basic auth credentials");
    dock.omega("wait stranger").exits(1);
    dock.apply("{secret: login, data: {.dockerconfigjson: {file: docker/config.json}}}");
    assert_eq!(dock.output_of("member", &job("member", "pull_secrets: login")), "first");

    let log = dock.output_of("content", &job("content", "pull: newer"));
    assert!(log.contains("using the node's copy") && log.ends_with("first"), "{log}");
    docker(&["rmi", &image]);
    publish("second");
    dock.import(&image, "stale");
    let stale = docker(&["images", "-q", &image]);
    assert_eq!(
        dock.output_of("fresh", &job("fresh", "pull_secrets: login, pull: always")),
        "second"
    );
    docker(&["rmi", &stale]);
}
