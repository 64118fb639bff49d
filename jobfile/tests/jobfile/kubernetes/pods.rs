//! What a pod and its containers say.

use expect_test::expect;

use super::{container, converted, pod, together, workload};
use crate::job;

fn reserved(spec: &str) -> (u64, u64, u64) {
    let resources = job(&pod(spec)).task.unwrap().resources.unwrap();
    (resources.cpu_millis.unwrap(), resources.memory_bytes.unwrap(), resources.gpu_millis())
}

#[test]
fn quantities_are_exact_in_every_spelling() {
    for (cpu, memory, expected) in [
        ("0.1", "128974848", (100, 128_974_848)),
        ("'100m'", "129e6", (100, 129_000_000)),
        ("1e0", "129M", (1000, 129_000_000)),
        (".5", "128974848000m", (500, 128_974_848)),
        ("100u", "1.5Gi", (1, 3 << 29)),
        ("+2", "400m", (2000, 1)),
        ("0", "1001", (0, 1001)),
    ] {
        let spec = format!(
            "containers: [{{image: i, resources: {{requests: {{cpu: {cpu}, memory: {memory}}}}}}}]"
        );
        assert_eq!(reserved(&spec), (expected.0, expected.1, 0), "{cpu} {memory}");
    }
}

#[test]
fn a_pod_reserves_the_most_that_it_needs_at_once() {
    let needs = |name: &str, cpu: u32, more: &str| {
        format!("{{name: {name}, image: i, resources: {{limits: {{cpu: {cpu}}}}}, {more}}}")
    };
    let (sidecar, mains) = (
        needs("s", 1, "restartPolicy: Always"),
        format!("{}, {}", needs("a", 1, ""), needs("b", 2, "")),
    );
    let cpus = |inits: &[&str]| {
        reserved(&format!("initContainers: [{}], containers: [{mains}]", inits.join(","))).0 / 1000
    };
    let init = needs("i", 5, "");
    assert_eq!(
        [cpus(&[]), cpus(&[&sidecar]), cpus(&[&init, &sidecar]), cpus(&[&sidecar, &init])],
        [3, 4, 5, 6]
    );

    assert_eq!(reserved("containers: [{image: i}]"), (0, 0, 0));
    let limited = "containers: [{name: c, image: i, resources: {requests: {cpu: 1}, limits: {cpu: 2, nvidia.com/gpu: 2}}}]";
    assert_eq!(reserved(limited), (1000, 0, 2000));
    assert_eq!(
        reserved(&format!("{limited}, resources: {{limits: {{cpu: 4, memory: 1Ki}}}}")),
        (1000, 1024, 2000)
    );
    assert_eq!(
        reserved(&format!("{limited}, resources: {{requests: {{cpu: 3}}}}, overhead: {{cpu: 1m}}")),
        (3001, 0, 2000)
    );
}

#[test]
fn a_variable_sees_only_the_earlier_ones() {
    let keys = "args: ['$(B)'], envFrom: [{configMapRef: {name: all, optional: true}, prefix: X_}],
        resources: {limits: {cpu: 1500m}}, env: [
        {name: A, value: 1$}, {name: EMPTY},
        {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k}}},
        {name: B, value: '$(A)(x) $(KEY) $(LATER) $$(A) $(X_IMPORTED)'},
        {name: LATER, valueFrom: {fieldRef: {fieldPath: status.podIP}}},
        {name: APP, valueFrom: {fieldRef: {fieldPath: \"metadata.labels['app']\"}}},
        {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}},
        {name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}]";
    expect![[r#"
        job: p
        labels: {app: p}
        annotations: {omega/origin: Pod}
        type: service
        image: i:1
        args: ["$(B)"]
        expand: true
        env:
          A: "1$$"
          EMPTY: ""
          KEY: {secret: s, key: k}
          B: "1$$(x) $(KEY) $$(LATER) $$(A) $(X_IMPORTED)"
          LATER: "$(OMEGA_TASK_ADDRESS)"
          APP: p
          CPUS: 2
        env_from: [{config: all, optional: true, prefix: X_}]
        limits: {cpu: 1500m}
        resources: {cpu: 1500m, memory: 0}
        hostname: p
        stop_grace: 30s
        # ignored: Pod/p spec.containers[0].env[7].valueFrom
    "#]]
    .assert_eq(&converted(&container(keys)));
}

#[test]
fn probes_keep_their_defaults_and_may_name_any_port() {
    let keys = "ports: [{name: web, containerPort: 80}, {containerPort: 53, protocol: UDP}, {containerPort: 81, hostPort: 8081}],
        env: [{name: FILE, value: /ready}],
        readinessProbe: {httpGet: {path: 'up now', port: web, scheme: HTTPS, httpHeaders: [{name: X-A, value: b}]}},
        livenessProbe: {tcpSocket: {port: '9000'}, initialDelaySeconds: 0, timeoutSeconds: 2},
        startupProbe: {exec: {command: [cat, '$(FILE)']}, periodSeconds: 1}";
    expect![[r#"
        job: p
        labels: {app: p}
        annotations: {omega/origin: Pod}
        type: service
        image: i:1
        env: {FILE: /ready}
        health:
          http: /up%20now
          port: web
          tls: true
          headers: {X-A: b}
          interval: 10s
        liveness: {tcp: true, port: port-9000, interval: 10s, timeout: 2s}
        startup: {command: [cat, /ready], interval: 1s, failures: 3}
        resources: {cpu: 0, memory: 0}
        ports: {web: 80, port-81: {container: 81, host: 8081}, port-9000: 9000}
        hostname: p
        stop_grace: 30s
        # ignored: Pod/p spec.containers[0].ports[1]
    "#]]
    .assert_eq(&converted(&container(keys)));
}

#[test]
fn volumes_are_shared_and_hold_what_they_list() {
    let spec = "securityContext: {runAsUser: 1, fsGroup: 2, seccompProfile: {type: RuntimeDefault}},
        imagePullSecrets: [{name: registry}],
        volumes: [{name: work, emptyDir: {sizeLimit: 1Gi}}, {name: logs, hostPath: {path: /var/log}},
          {name: keys, secret: {secretName: s, defaultMode: 0400, items: [{key: a, path: x/a}, {key: b, path: b, mode: 493}]}},
          {name: both, projected: {sources: [{configMap: {name: c}}, {secret: {name: s}}, {serviceAccountToken: {path: t}}]}},
          {name: data, persistentVolumeClaim: {claimName: d}}, {name: unused, nfs: {server: n}}],
        initContainers: [{name: proxy, image: 'p:1', restartPolicy: Always}, {name: fill, image: i, imagePullPolicy: Never,
          volumeMounts: [{name: work, mountPath: work}, {name: data, mountPath: /data}]}],
        containers: [{name: app, image: i, resources: {limits: {memory: 64Mi}},
          securityContext: {runAsGroup: 3, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}},
          volumeMounts: [{name: work, mountPath: /in, subPath: ./out/}, {name: keys, mountPath: /keys},
            {name: both, mountPath: /both}, {name: logs, mountPath: /logs, subPath: app, readOnly: true}]}]";
    expect![[r#"
        job: p
        labels: {app: p}
        annotations: {omega/origin: Pod}
        type: service
        init:
          - {name: proxy, sidecar: true, image: p:1, user: 1, groups: [2]}
          - name: fill
            image: i
            pull: never
            mounts: {/work: {volume: work}, /data: {volume: data}}
            user: 1
            groups: [2]
        processes:
          - name: app
            image: i
            pull: newer
            limits: {memory: 64Mi}
            mounts:
              /in: {volume: work, sub_path: out}
              /keys: {volume: keys, read_only: true}
              /both: {volume: both, read_only: true}
              /logs: {host: /var/log/app, create: true, read_only: true}
            user: 1:3
            groups: [2]
            no_new_privileges: true
            capabilities: {drop: [ALL]}
        resources: {cpu: 0, memory: 64Mi}
        volumes:
          keys:
            b: {secret: s, key: b, mode: 0755}
            x/a: {secret: s, key: a, mode: 0444}
          both: {".": [{config: c}, {secret: s}]}
        pull_secrets: [{secret: registry, optional: true}]
        hostname: p
        stop_grace: 30s
        # ignored: Pod/p spec.volumes[0].emptyDir.sizeLimit
        # ignored: Pod/p spec.volumes[3].projected.sources[2].serviceAccountToken
        # hazard: Pod/p spec.volumes[4].persistentVolumeClaim
        # ignored: Pod/p spec.volumes[5].nfs
    "#]]
    .assert_eq(&converted(&pod(spec)));
}

#[test]
fn placement_names_the_jobs_that_its_selectors_select() {
    let spec = "containers: [{image: 'i:1'}], nodeSelector: {beta.kubernetes.io/os: linux}, nodeName: n1,
        tolerations: [{key: a, operator: Exists}, {key: b, value: c, effect: NoExecute, tolerationSeconds: 5}, {operator: Exists}],
        topologySpreadConstraints: [{maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: p}}}],
        affinity: {
          nodeAffinity: {
            requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
              {matchExpressions: [{key: zone, operator: In, values: [a, b]}, {key: spot, operator: DoesNotExist}]},
              {matchExpressions: [{key: cores, operator: Gt, values: ['8']}]}]},
            preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]},
          podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
            {labelSelector: {matchLabels: {app: w}}, topologyKey: zone}, {labelSelector: {matchLabels: {app: x}}, topologyKey: zone}]},
          podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
            {weight: 9, podAffinityTerm: {labelSelector: {matchLabels: {app: p}}, topologyKey: kubernetes.io/hostname}}]}}";
    expect![[r#"
        job: p
        labels: {app: p}
        annotations: {omega/origin: Pod}
        type: service
        image: i:1
        resources: {cpu: 0, memory: 0}
        hostname: p
        stop_grace: 30s
        any_of: ["zone in (a,b),!spot", "cores>8"]
        selector: "kubernetes.io/os=linux,kubernetes.io/hostname=n1"
        prefer: ssd
        tolerate: [a, b=c, "*"]
        spread: [{label: zone, max_skew: 2, soft: true}]
        near: [{job: w, label: zone}]
        avoid: [{job: p, soft: true}]
        ---
        job: w
        labels: {app: w}
        annotations: {omega/origin: ReplicaSet}
        type: service
        image: i:1
        resources: {cpu: 0, memory: 0}
        stop_grace: 30s
        rollout: {max_failures: 0, auto_rollback: false}
        # ignored: Pod/p spec.tolerations[1].tolerationSeconds
        # ignored: Pod/p spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[1]
    "#]]
    .assert_eq(&converted(&together(&[pod(spec), workload("ReplicaSet", "TEMPLATE")])));
}
