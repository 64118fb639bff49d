//! Kubernetes manifests. Most tests show what `omega convert` would print.

mod mistakes;
mod objects;
mod pods;
mod workloads;

use omega_jobfile::Declaration;

use crate::read;

/// The translation, and then what it leaves out. The translation must read back as the same documents.
fn converted(manifests: &str) -> String {
    let declarations = read(manifests).unwrap_or_else(|error| panic!("{error}"));
    let yaml = Vec::from_iter(declarations.iter().map(Declaration::to_yaml)).join("---\n");
    if !declarations.is_empty() && declarations.iter().all(|it| it.name_prefix.is_none()) {
        assert_eq!(read(yaml.clone()).unwrap().documents(), declarations.documents());
    }
    let omissions = declarations.omissions().iter().map(|it| {
        format!(
            "# {}: {} {}",
            if it.is_hazard { "hazard" } else { "ignored" },
            it.object,
            it.location.key
        )
    });
    omissions.fold(yaml, |all, line| all + line.trim_end() + "\n")
}

/// A Pod with these keys of its `spec`, in flow style.
fn pod(spec: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: p, labels: {{app: p}}}}, spec: {{{spec}}}}}"
    )
}

/// A Pod whose one container has these keys.
fn container(keys: &str) -> String {
    pod(&format!("containers: [{{name: c, image: 'i:1', {keys}}}]"))
}

/// An object named `w` whose `spec` has these keys, and `TEMPLATE` for a plain pod template.
fn workload(kind: &str, spec: &str) -> String {
    let template =
        "template: {metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: 'i:1'}]}}";
    let spec = spec.replace("TEMPLATE", template);
    object(kind, "w", &format!("spec: {{{spec}}}"))
}

/// An object with these keys, in the present version of its kind.
fn object(kind: &str, name: &str, keys: &str) -> String {
    let version = match kind {
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "PodDisruptionBudget" => "policy/v1",
        "PriorityClass" => "scheduling.k8s.io/v1",
        _ => "v1",
    };
    format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, {keys}}}")
}

fn together(manifests: &[impl AsRef<str>]) -> String {
    Vec::from_iter(manifests.iter().map(AsRef::as_ref)).join("\n---\n")
}
