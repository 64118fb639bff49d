//! Kubernetes manifests, where no container has to run.

use std::{env, fs, path::PathBuf};

use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox};

const WITH_A_CLAIM: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  revisionHistoryLimit: 1
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: 'db:1', volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 5432}]}}
---
{config: native, data: {a: b}}";

#[test]
fn a_lost_volume_is_refused_until_forced_and_the_job_waits_for_an_engine() {
    let cell = Sandbox::new();
    let _up = cell.up(1, 4);
    cell.write("db.yaml", WITH_A_CLAIM);
    let claim = "spec.template.spec.volumes[0].persistentVolumeClaim";
    let valid = cell.omega("validate -f db.yaml -o json").succeeds();
    assert_eq!(valid.says(claim).json()[0]["ignored"], json!(["spec.revisionHistoryLimit", claim]));

    cell.omega("apply -f db.yaml").exits(2).says(claim).says("--force");
    cell.omega("up --once db.yaml").exits(2).says("--force");
    assert_eq!(cell.get("aliases -A"), json!([]));
    cell.omega("apply -f db.yaml --force -n shop")
        .succeeds()
        .says(claim)
        .says("runs no containers");
    cell.omega("explain db -n shop").succeeds().prints("runs no containers");
    assert_eq!(cell.get("aliases -n shop").column("jobs"), json!([["db"]]));

    cell.write("native.yaml", cell.omega("convert -f db.yaml").succeeds().stdout);
    let again = cell.omega("apply -f native.yaml -n shop").json();
    assert_eq!(again.column("effect"), json!(["unchanged", "unchanged", "unchanged"]));
    assert_eq!(
        cell.omega("delete -f db.yaml -n shop").json().column("kind"),
        json!(["job", "alias", "config"])
    );

    cell.write("account.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    cell.omega("apply -f account.yaml").succeeds().says("ServiceAccount/a has no effect");
}

#[test]
#[ignore = "needs the test data"]
fn public_manifests_validate_and_convert_to_the_expected_jobs() {
    let cell = Sandbox::new();
    let folder = PathBuf::from(env::var_os("OMEGA_TEST_DATA").expect("set OMEGA_TEST_DATA"))
        .join("manifests");
    let expected: Value =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let first =
        |all: &[&Value]| all.iter().find(|it| !it.is_null()).map_or(Value::Null, |&it| it.clone());
    let as_listed = |it: &Value| {
        let size = |key: &str| first(&[&it["pod_level"][key], &it[key]]);
        let one = if it["kind"] == "DaemonSet" { Value::Null } else { json!(1) };
        let tasks = first(&[&it["replicas"], &it["completions"], &it["parallelism"], &one]);
        json!([
            first(&[&it["name"], &it["generate_name"]]),
            tasks,
            size("cpu_millicores"),
            size("memory_bytes")
        ])
    };
    let validated = |file: PathBuf| {
        let jobs = cell.omega("validate -f").arg(file).json();
        Vec::from_iter(
            jobs.rows()
                .iter()
                .map(|it| json!([it["name"], it["tasks"], it["cpu_millis"], it["memory_bytes"]])),
        )
    };
    assert_eq!(expected.as_object().unwrap().len(), 57);
    for (file, entry) in expected.as_object().unwrap() {
        let jobs = Vec::from_iter(entry["workloads"].rows().iter().map(as_listed));
        assert_eq!(validated(folder.join(file)), jobs, "{file}");
        if !jobs.is_empty() {
            cell.write(
                "native.yaml",
                cell.omega("convert -f").arg(folder.join(file)).succeeds().stdout,
            );
            assert_eq!(validated(cell.path("native.yaml")), jobs, "{file}, converted");
        }
    }
}

#[test]
fn a_workload_neither_replaces_nor_deletes_one_of_another_kind_with_its_name() {
    let sandbox = Sandbox::new();
    let _cell = sandbox.up(0, 1);
    let pod = "{containers: [{name: app, image: 'app:1'}]}";
    let file = |version, kind: &str, spec: String| {
        let text = format!(
            "{{apiVersion: {version}, kind: {kind}, metadata: {{name: web}}, spec: {spec}}}"
        );
        sandbox.write(kind, text);
    };
    file("apps/v1", "Deployment", format!("{{template: {{spec: {pod}}}}}"));
    file("batch/v1", "Job", format!("{{template: {{spec: {pod}}}}}"));
    file("v1", "Pod", pod.into());
    file("v1", "Service", "{selector: {app: wbe}, ports: [{port: 80}]}".into());
    sandbox.omega("apply -f Deployment").succeeds();
    for command in ["apply -f Job", "apply -f Pod", "delete -f Job", "delete -f Pod"] {
        sandbox.omega(command).exits(1).says("web is running as a Deployment");
    }
    sandbox.omega("apply -f Service").succeeds().says("leads nowhere yet");
    sandbox.omega("describe alias web").succeeds().prints("app=wbe");
    sandbox.omega("delete alias web").succeeds().prints("alias/web deleted");
    sandbox.omega("delete -f Deployment").succeeds().prints("job/web deleted");
}
