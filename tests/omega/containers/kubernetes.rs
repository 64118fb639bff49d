//! The example manifest, from its first release to its deletion.

use std::fs;

use serde_json::json;

use super::dock::{Dock, SOCKET, docker};
use crate::{
    harness::{Rows, checkout, until},
    services::web::Traffic,
};

const CALLER: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {name: caller, namespace: other}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: caller
          image: IMAGE
          env: [{name: SITE, value: "http://web.default"}]
          command: [sh, -c]
          args: ["wget -qO- $(SITE)/config/greeting $(SITE)/token && ! wget -q http://web/"]
"#;

#[test]
#[ignore = "needs Docker"]
fn a_deployment_comes_up_is_found_by_name_rolls_out_and_outlives_a_container() {
    let dock = Dock::new();
    let (one, two) = (dock.image("one"), dock.image("two"));
    let _store = dock.store();
    let _agents = ["a", "b"].map(|name| dock.agent(name, &format!("--engine {SOCKET}")));
    let address = dock.free_address();
    let example = fs::read_to_string(checkout("examples/kubernetes.yaml")).unwrap();
    let release = |image: &str| {
        example.replace("busybox:1.37", image).replace("30080", address.rsplit(':').next().unwrap())
    };

    dock.deploy(&release(&one)).succeeds();
    let tasks = dock.get("tasks --job web");
    assert_eq!(tasks.column("healthy"), json!([true, true, true]));
    assert!(
        ["a", "b"].iter().all(|node| tasks.rows().iter().any(|task| task["node"] == *node)),
        "{tasks}"
    );
    assert_eq!(dock.omega("logs greet").succeeds().stdout, "hello\n");
    dock.deploy(&CALLER.replace("IMAGE", &one)).succeeds();
    dock.omega("logs caller -n other").succeeds().prints("hello\nswordfish").prints("bad address");

    let traffic = Traffic::to(&address);
    traffic.reaches_only("one");
    dock.deploy(&release(&two)).succeeds();
    traffic.reaches_only("two");
    drop(traffic);

    let server = ["omega.job=web", "omega.task=0", "omega.process=main"];
    until("the old containers have gone", || {
        dock.running(&["omega.job=web", "omega.process=main"]).len() == 3
    });
    let killed = dock.running(&server);
    docker(&["kill", &killed[0]]);
    dock.until_listed("tasks --job web", |task| task["failures"] == 1 && task["healthy"] == true);
    assert!(matches!(&dock.running(&server)[..], [new] if *new != killed[0]));

    let yards = dock.yards();
    dock.omega("delete -f jobs.yaml").succeeds();
    dock.until_cleared(&yards);
}
