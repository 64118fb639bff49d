//! Manifests that are wrong, or were saved oddly.

use expect_test::expect;

use super::container;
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
