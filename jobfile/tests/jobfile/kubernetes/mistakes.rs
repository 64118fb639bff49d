//! Manifests that are wrong, or were saved oddly.

use expect_test::expect;

use super::{container, object, pod, workload};
use crate::read;

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: web
          image: web:1
          args:
            - |
              one
              two
          ports:
            - containerPort: 80
          resources:
            limits:
              cpu: 2
";

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{DEPLOYMENT}").encode_utf16().flat_map(order).collect()
    };
    let quoted =
        DEPLOYMENT.replace(": 3", ": '3'").replace(": 80", ": \"80\"").replace(": 2", ": '2'");
    let texts = [
        format!("\u{feff}{DEPLOYMENT}"),
        DEPLOYMENT.replace('\n', "\r\n"),
        format!("---\n# nothing\n---\n{DEPLOYMENT}---\n\n...\n---\n"),
        quoted,
    ];
    let expected = read(DEPLOYMENT).unwrap().documents();
    for bytes in
        texts.map(Vec::from).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        assert_eq!(read(bytes).unwrap().documents(), expected);
    }
}

#[test]
fn an_error_points_at_the_manifests_own_field() {
    let edits = [
        ("replicas: 3", "replicas: three"),
        ("replicas: 3", "replicas: -1"),
        ("name: web\nspec", "name: Web\nspec"),
        ("image: web:1", "image: web 1"),
        ("          image: web:1\n", ""),
        ("containerPort: 80", "containerPort: 80000"),
        ("cpu: 2", "cpu: 2 cores"),
        (
            "          ports:",
            "          volumeMounts: [{name: data, mountPath: /data}]\n          ports:",
        ),
        ("          ports:", "          livenessProbe: {periodSeconds: 1}\n          ports:"),
        ("        - name: web\n", "          name: web\n"),
        ("apiVersion: apps/v1\n", ""),
        ("kind: Deployment\n", ""),
        ("              cpu: 2\n", "              cpu: 2\napiVersion: v1\n"),
    ];
    let messages =
        edits.map(|(from, to)| read(DEPLOYMENT.replace(from, to)).unwrap_err().to_string() + "\n");
    expect![[r#"
        jobs.yaml:6:3: spec.replicas: `three` is not a whole number
        jobs.yaml:6:3: spec.replicas: `-1` is negative; give 0 or more
        jobs.yaml:4:3: metadata.name: "Web" is not a valid name: use lower-case letters, digits, '-' and '.', with a letter or digit at each end, at most 63 between dots and 253 in all
        jobs.yaml:11:11: spec.template.spec.containers[0].image: "web 1" is not the name of an image; write it as in redis:7 or registry.example/team/app:1.2
        jobs.yaml:10:11: spec.template.spec.containers[0]: the key `image` is missing; add it
        jobs.yaml:17:15: spec.template.spec.containers[0].ports[0].containerPort: 80000 is not a port number
        jobs.yaml:20:15: spec.template.spec.containers[0].resources.limits.cpu: `2 cores` is not a number of CPUs such as `2`, `0.5` or `250m`
        jobs.yaml:16:27: spec.template.spec.containers[0].volumeMounts[0].name: the pod has no volume named `data`; declare it, or correct the name
        jobs.yaml:16:11: spec.template.spec.containers[0].livenessProbe: one of the keys httpGet, tcpSocket, grpc, exec is missing; add it
        jobs.yaml:9:7: spec.template.spec.containers: expected a list, but found a map
        jobs.yaml:1:1: the key `apiVersion` is missing; add it
        jobs.yaml:1:1: the key `kind` is missing; add it
        jobs.yaml:21:1: apiVersion: this key is already on line 1; remove one, or put `---` between two documents
    "#]].assert_eq(&messages.concat());
}

#[test]
fn no_error_quotes_a_secret() {
    for data in
        ["data: {key: hunter2!}", "stringData: {key: a,hunter2?}", "stringData: {hunter2: [a]}"]
    {
        let secret = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, {data}}}");
        let message = read(secret).unwrap_err().to_string();
        assert!(message.starts_with("jobs.yaml:1:") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn variables_cannot_double_without_end() {
    let doubling = (1..40).map(|n| format!("{{name: V{n}, value: '$(V{0})$(V{0})'}}", n - 1));
    let env = format!("env: [{{name: V0, value: x}}, {}]", Vec::from_iter(doubling).join(","));
    assert!(
        read(container(&env)).unwrap_err().to_string().contains("longer than a variable can be")
    );
}

#[test]
fn a_misspelt_kind_is_refused_and_not_ignored() {
    for kind in ["deployment", "DEPLOYMENT", "Deployments", "Deploymnet"] {
        let error = read(DEPLOYMENT.replace("Deployment", kind)).unwrap_err().to_string();
        assert!(error.ends_with("kind: unknown kind; did you mean `Deployment`?"), "{error}");
    }
}

/// The message without its file, line and column.
fn refusal(manifest: String) -> String {
    read(manifest).unwrap_err().to_string().split_once(": ").unwrap().1.to_owned()
}

#[test]
fn a_request_above_its_limit_is_refused() {
    let resources = |name: &str, request: &str, limit: &str| {
        format!("resources: {{requests: {{{name}: {request}}}, limits: {{{name}: {limit}}}}}")
    };
    assert_eq!(
        refusal(container(&resources("cpu", "1001m", "1"))),
        "spec.containers[0].resources.requests.cpu: `1001m` is more than the limit of `1`; \
         lower it, or raise the limit"
    );
    for (name, request, limit) in
        [("memory", "1Gi", "1G"), ("nvidia.com/gpu", "2", "1"), ("ephemeral-storage", "2Gi", "1Gi")]
    {
        let message = refusal(container(&resources(name, request, limit)));
        assert!(message.contains(&format!("requests.{name}: `{request}` is more")), "{message}");
    }
    let (over, main) = (resources("cpu", "2", "1"), "containers: [{name: c, image: i}]");
    let init = refusal(pod(&format!("{main}, initContainers: [{{name: i, image: i, {over}}}]")));
    assert!(init.starts_with("spec.initContainers[0].resources.requests.cpu: `2`"), "{init}");
    let own = refusal(pod(&format!("{main}, {over}")));
    assert!(own.starts_with("spec.resources.requests.cpu: `2`"), "{own}");

    read(container(&resources("cpu", "1000m", "1"))).unwrap();
    read(container(&resources("memory", "1G", "1Gi"))).unwrap();
}

#[test]
fn a_selector_that_misses_its_own_pods_is_refused() {
    let selecting = |kind, selector| workload(kind, &format!("TEMPLATE, selector: {selector}"));
    let expected =
        "spec.selector: the labels of the pod template do not meet `app=x`; make the two agree";
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"] {
        assert_eq!(refusal(selecting(kind, "{matchLabels: {app: x}}")), expected);
        read(selecting(kind, "{matchLabels: {app: w}}")).unwrap();
    }
    assert_eq!(refusal(selecting("ReplicationController", "{app: x}")), expected);
    read(selecting("ReplicationController", "{app: w}")).unwrap();

    let tiered = "{matchExpressions: [{key: tier, operator: Exists}]}";
    assert!(refusal(selecting("Deployment", tiered)).contains("do not meet `tier`"));
    // Kubernetes gives this label to the pods of a Job itself.
    read(selecting("Job", "{matchLabels: {job-name: w}}")).unwrap();
}

#[test]
fn a_kind_is_read_only_in_the_versions_that_have_had_it() {
    let deployment = |version| DEPLOYMENT.replace("apps/v1", version);
    let present = read(DEPLOYMENT).unwrap().documents();
    for old in ["apps/v1beta1", "apps/v1beta2", "extensions/v1beta1"] {
        assert_eq!(read(deployment(old)).unwrap().documents(), present);
    }
    for wrong in ["v1", "batch/v1", "apps/v2", "app/v1", "apps", "apps.k8s.io/v1"] {
        let advice = "write `apiVersion: apps/v1`";
        assert_eq!(
            read(deployment(wrong)).unwrap_err().to_string(),
            format!("jobs.yaml:1:1: apiVersion: `{wrong}` has no kind Deployment; {advice}")
        );
    }
    assert_eq!(
        refusal(object("ConfigMap", "c", "").replace("v1", "apps/v1")),
        "apiVersion: `apps/v1` has no kind ConfigMap; write `apiVersion: v1`"
    );
    assert!(read(deployment("example.com/v1")).unwrap().is_empty());
}
