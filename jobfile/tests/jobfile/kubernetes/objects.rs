//! The kinds that run nothing.

use expect_test::expect;
use omega_jobfile::Source;

use super::{converted, object, together, workload};
use crate::read;

#[test]
fn a_service_and_a_budget_reach_the_workloads_that_they_select() {
    let ports = "ports: [{name: a, port: 80, targetPort: 8080, nodePort: 30080}, {name: b, port: 81}, {port: 53, protocol: UDP}]";
    let manifests = [
        object(
            "Service",
            "w",
            &format!("spec: {{type: LoadBalancer, selector: {{app: w}}, {ports}}}"),
        ),
        object(
            "Service",
            "each",
            "spec: {clusterIP: None, selector: {app: w}, ports: [{port: 81}]}",
        ),
        object("Service", "far", "spec: {type: ExternalName, externalName: far.example}"),
        workload("Deployment", "replicas: 5, TEMPLATE"),
        object(
            "PodDisruptionBudget",
            "w",
            "spec: {minAvailable: 50%, selector: {matchLabels: {app: w}}}",
        ),
        object(
            "PodDisruptionBudget",
            "x",
            "spec: {maxUnavailable: 1, selector: {matchLabels: {app: x}}}",
        ),
    ];
    expect![[r#"
        alias: w
        selector: {app: w}
        ports: {80: {to: 8080, expose: 30080}, 81: {to: 81, expose: any}}
        ---
        alias: each
        selector: {app: w}
        ports: {81: 81}
        names_tasks: true
        ---
        job: w
        labels: {app: w}
        annotations: {omega/origin: Deployment}
        type: service
        tasks: 5
        image: i:1
        resources: {cpu: 0, memory: 0}
        ports: {port-8080: 8080, port-81: 81}
        stop_grace: 30s
        rollout: {max_failures: 0, auto_rollback: false}
        disruption_budget: 2
        # ignored: Service/w spec.type
        # ignored: Service/w spec.ports[2]
        # ignored: Service/far
        # ignored: PodDisruptionBudget/x
    "#]]
    .assert_eq(&converted(&together(&manifests)));
}

#[test]
fn values_are_kept_byte_for_byte() {
    let data = r#"data: {lines: "a\n\n  b: [c]\n", ragged: " a\n\n", empty: "", "null": "null", odd: "\u0001\"\\ é: #", dashes: "---"}"#;
    let secret =
        "{apiVersion: v1, kind: Secret, data: {a: AP8=, b: eA==}, stringData: {b: y}, type: Opaque,
        metadata: {name: s, annotations: {kubectl.kubernetes.io/last-applied-configuration: all}}}";
    let manifests =
        together(&[&object("ConfigMap", "c", &format!("{data}, binaryData: {{b: AP8=}}")), secret]);
    expect![[r#"
        config: c
        data:
          b: {base64: AP8=}
          lines: |
            a

              b: [c]
          ragged: " a\n\n"
          empty: ""
          "null": "null"
          odd: "\u0001\"\\ é: #"
          dashes: "---"
        ---
        secret: s
        data: {a: {base64: AP8=}, b: y}
        # ignored: Secret/s metadata.annotations.kubectl.kubernetes.io/last-applied-configuration
    "#]]
    .assert_eq(&converted(&manifests));
}

#[test]
fn the_quotas_of_a_namespace_become_one() {
    let scope = "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [low]}]}";
    let manifests = [
        object(
            "ResourceQuota",
            "all",
            "spec: {hard: {requests.cpu: 4, pods: 10, limits.cpu: 8, requests.nvidia.com/gpu: 1}}",
        ),
        object(
            "ResourceQuota",
            "low",
            &format!("spec: {{hard: {{cpu: 1, memory: 1Gi}}, {scope}}}"),
        ),
        object("ResourceQuota", "ending", "spec: {hard: {pods: 1}, scopes: [Terminating]}"),
        object("PriorityClass", "low", "value: -10"),
    ];
    expect![[r#"
        quota: default
        limits:
          best-effort: {cpu: 1, gpu: 1, memory: 1Gi, tasks: 10}
          batch: {cpu: 4, gpu: 1, tasks: 10}
          production: {cpu: 4, gpu: 1, tasks: 10}
          monitoring: {cpu: 4, gpu: 1, tasks: 10}
        # ignored: ResourceQuota/all spec.hard.limits.cpu
        # ignored: ResourceQuota/ending
    "#]]
    .assert_eq(&converted(&together(&manifests)));
}

#[test]
fn what_has_no_effect_is_listed_with_the_nearest_job() {
    let items = [
        object("ServiceAccount", "a", ""),
        workload(
            "Deployment",
            "replicas: 1, replicas: 2, novelty: {on: true}, blank: {a: []}, TEMPLATE",
        ),
        object("Namespace", "n", ""),
        object("PersistentVolumeClaim", "d", ""),
        object("Service", "k", "").replace("v1", "serving.knative.dev/v1"),
        object("ConfigMap", "c", "immutable: true"),
    ];
    let list = format!("{{apiVersion: v1, kind: List, items: [{}]}}", items.join(",\n"));
    let declarations =
        read(together(&["{job: native, command: a, x-note: b}".into(), String::new(), list]))
            .unwrap();
    assert_eq!(declarations[0].ignored, ["x-note", "ServiceAccount/a"]);
    assert_eq!(declarations[1].completed.as_ref().unwrap().tasks, Some(2));
    let expected = [
        "spec.replicas",
        "spec.novelty",
        "PersistentVolumeClaim/d",
        "Service/k",
        "ConfigMap/c:immutable",
    ];
    assert_eq!(declarations[1].ignored, expected);
    let hazards = declarations.omissions().iter().filter(|it| it.is_hazard);
    assert_eq!(Vec::from_iter(hazards.map(|it| &it.object)), ["PersistentVolumeClaim/d"]);
}

#[test]
fn objects_without_a_namespace_are_in_the_one_that_they_are_read_for() {
    let manifests = together(&[
        workload("Deployment", "TEMPLATE").replace("{name: w}", "{name: w, namespace: default}"),
        object("Service", "w", "spec: {selector: {app: w}, ports: [{port: 80}]}"),
        object("ResourceQuota", "q", "spec: {hard: {pods: 1}}"),
    ]);
    let found = |namespace| {
        let all = omega_jobfile::read_for(namespace, [Source::bytes("a", manifests.clone(), "/")])
            .unwrap();
        (all[0].to_yaml().contains("port-80"), all[2].to_yaml().lines().next().unwrap().to_owned())
    };
    assert_eq!(found(""), (true, "quota: default".into()));
    assert_eq!(found("shop"), (false, "quota: shop".into()));
}

#[test]
fn what_would_mean_something_else_here_is_listed() {
    let odd = "strategy: {rollingUpdate: {maxSurge: 200%}}, template: {
        metadata: {labels: {all: x}, annotations: {container.apparmor.security.beta.kubernetes.io/c: localhost/strict}},
        spec: {imagePullSecrets: [{name: ''}], containers: [{image: i, livenessProbe: {tcpSocket: {port: absent}},
          env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: A, value: $(A)/x}]}]}}";
    let service = |name, selector| {
        object("Service", name, &format!("spec: {{selector: {selector}, ports: [{{port: 80}}]}}"))
    };
    let manifests = [
        workload("Deployment", odd).replace("{name: w}", "{name: odd, labels: {tier: web}}"),
        workload("Job", "TEMPLATE"),
        service("tier", "{tier: web}"),
        service("job", "{app: w}"),
        service("first", "{statefulset.kubernetes.io/pod-name: w-0}"),
        object("PodDisruptionBudget", "all", "spec: {maxUnavailable: 1, selector: {}}"),
    ];
    let text = converted(&together(&manifests));
    assert!(text.contains("labels: {all: x}") && text.contains("max_surge: 100%"), "{text}");
    expect![[r#"
        # ignored: Deployment/odd metadata.labels
        # hazard: Deployment/odd spec.template.metadata.annotations.container.apparmor.security.beta.kubernetes.io/c
        # ignored: Deployment/odd spec.template.spec.containers[0].livenessProbe
        # ignored: Deployment/odd spec.template.spec.containers[0].env[0]
        # ignored: Service/job spec.selector
        # ignored: Service/first spec.selector.statefulset.kubernetes.io/pod-name
        # ignored: PodDisruptionBudget/all spec.selector
    "#]].assert_eq(&text[text.find("# ").unwrap()..]);
}
