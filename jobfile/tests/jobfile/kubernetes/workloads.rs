//! The kinds that become jobs.

use expect_test::expect;

use super::{converted, pod, together, workload};
use crate::{job, read};

#[test]
fn a_deployment_keeps_its_pace_and_is_not_rolled_back() {
    let spec = "replicas: '3', revisionHistoryLimit: 2, progressDeadlineSeconds: 90, TEMPLATE,
        strategy: {rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}}, selector: {matchLabels: {app: w}}";
    expect![[r#"
        job: w
        labels: {app: w}
        annotations: {omega/origin: Deployment}
        type: service
        tasks: 3
        image: i:1
        resources: {cpu: 0, memory: 0}
        stop_grace: 30s
        rollout:
          max_surge: 50%
          max_unavailable: 0
          progress_deadline: 1m30s
          max_failures: 0
          auto_rollback: false
        # ignored: Deployment/w spec.revisionHistoryLimit
    "#]]
    .assert_eq(&converted(&workload("Deployment", spec)));
    expect![[r#"
        job: w
        labels: {app: w}
        annotations: {omega/origin: Deployment}
        type: service
        image: i:1
        resources: {cpu: 0, memory: 0}
        stop_grace: 30s
        rollout:
          max_surge: 0
          max_unavailable: 100%
          max_failures: 0
          auto_rollback: false
    "#]]
    .assert_eq(&converted(&workload("Deployment", "strategy: {type: Recreate}, TEMPLATE")));
}

#[test]
fn a_stateful_set_never_runs_a_task_twice_and_its_claims_are_hazards() {
    let spec = "replicas: 2, serviceName: w, volumeClaimTemplates: [{metadata: {name: data}}],
        template: {spec: {containers: [{image: 'i:1', volumeMounts: [{name: data, mountPath: /data}]}]}}";
    expect![[r#"
        job: w
        annotations: {omega/origin: StatefulSet}
        type: service
        tasks: 2
        image: i:1
        mounts: {/data: {volume: data}}
        resources: {cpu: 0, memory: 0}
        stop_grace: 30s
        rollout: {max_unavailable: 1, max_failures: 0, auto_rollback: false}
        on_cut_off: stop-first
        # hazard: StatefulSet/w spec.volumeClaimTemplates[0]
    "#]]
    .assert_eq(&converted(&workload("StatefulSet", spec)));
}

#[test]
fn a_daemon_set_does_not_surge() {
    let spec = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}, TEMPLATE";
    expect![[r#"
        job: w
        labels: {app: w}
        annotations: {omega/origin: DaemonSet}
        type: system
        image: i:1
        resources: {cpu: 0, memory: 0}
        stop_grace: 30s
        rollout: {max_unavailable: 1, max_failures: 0, auto_rollback: false}
        # ignored: DaemonSet/w spec.updateStrategy.rollingUpdate.maxSurge
        # ignored: DaemonSet/w spec.updateStrategy.rollingUpdate.maxUnavailable
    "#]]
    .assert_eq(&converted(&workload("DaemonSet", spec)));
}

#[test]
fn a_job_has_as_many_tasks_as_completions_or_else_as_parallelism() {
    let counts = |keys: &str| {
        let spec = job(&workload("Job", &format!("TEMPLATE, {keys}")));
        (spec.tasks(), spec.parallelism, spec.retries, spec.max_failures)
    };
    assert_eq!(counts(""), (1, 0, 6, Some(0)));
    assert_eq!(counts("completions: 5, backoffLimit: 0"), (5, 1, 0, Some(0)));
    assert_eq!(counts("parallelism: 4"), (4, 0, 6, Some(0)));
    assert_eq!(counts("completions: 5, parallelism: 3, backoffLimitPerIndex: 1"), (5, 3, 1, None));
}

#[test]
fn a_cron_job_overlaps_unless_told_and_can_be_suspended() {
    let spec = "schedule: 'CRON_TZ=Europe/Oslo 0 3 ? * 1', suspend: true, jobTemplate: {spec: {
        completions: 2, completionMode: Indexed, activeDeadlineSeconds: 5400,
        template: {spec: {restartPolicy: Never, containers: [{image: 'i:1'}]}}}}";
    expect![[r#"
        job: w
        annotations: {omega/origin: CronJob}
        type: batch
        tasks: 2
        parallelism: 1
        image: i:1
        expand: true
        env: {JOB_COMPLETION_INDEX: "$(OMEGA_TASK_INDEX)"}
        resources: {cpu: 0, memory: 0}
        stop_grace: 30s
        retries: 6
        max_failures: 0
        deadline: 1h30m
        schedule: "0 3 * * 1"
        time_zone: Europe/Oslo
        overlap: allow
        hold: true
    "#]]
    .assert_eq(&converted(&workload("CronJob", spec)));
}

#[test]
fn a_pod_ends_only_if_its_restart_policy_says_so() {
    let kind = |policy: &str| {
        let spec = job(&pod(&format!("containers: [{{image: i}}], {policy}")));
        (spec.r#type().as_str_name(), spec.retries > 0)
    };
    assert_eq!(kind(""), ("JOB_TYPE_SERVICE", false));
    assert_eq!(kind("restartPolicy: Never"), ("JOB_TYPE_BATCH", false));
    assert_eq!(kind("restartPolicy: OnFailure"), ("JOB_TYPE_BATCH", true));
}

#[test]
fn a_generated_name_is_new_at_each_reading() {
    let manifest = workload("Job", "TEMPLATE").replace("{name: w}", "{generateName: run-}");
    let declarations = read(together(&[&manifest, &manifest])).unwrap();
    let names = Vec::from_iter(crate::jobs(&declarations).into_iter().map(|job| job.name));
    assert!(
        names[0] != names[1] && names.iter().all(|it| it.starts_with("run-") && it.len() == 9),
        "{names:?}"
    );
    assert_eq!(declarations[0].name_prefix.as_deref(), Some("run-"));
    assert!(converted(&manifest).starts_with("job: run-\ngenerate_name: true\n"));
}

#[test]
fn priorities_keep_their_order_within_a_band() {
    let priority = |value: i64, policy: &str| {
        let class = format!(
            "{{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {{name: c}}, value: {value}}}"
        );
        let pod = pod(&format!(
            "containers: [{{image: i}}], priorityClassName: c, restartPolicy: {policy}"
        ));
        read(together(&[pod, class])).unwrap()[0].completed.as_ref().unwrap().priority()
    };
    let values = [-1, 0, 1, 1000, 1_000_000_000, 2_000_000_000];
    assert_eq!(values.map(|value| priority(value, "Never")), [0, 100, 101, 131, 191, 300]);
    assert_eq!(values.map(|value| priority(value, "Always")), [0, 200, 201, 231, 291, 300]);
    let named = |keys: &str| job(&pod(&format!("containers: [{{image: i}}], {keys}")));
    assert_eq!(named("priorityClassName: system-node-critical").priority, Some(300));
    assert_eq!(named("schedulerName: mine").scheduler, "mine");
    assert_eq!(named("schedulerName: default-scheduler").scheduler, "");
}
