//! The kinds of Kubernetes objects that mean something here, and the API versions that have them.

use super::workload::Workload;
use crate::Problem;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Workload(Workload),
    Service,
    ConfigMap,
    Secret,
    PriorityClass,
    ResourceQuota,
    PodDisruptionBudget,
    Namespace,
    Storage,
    NetworkPolicy,
    Other,
}

const CORE: &[&str] = &["v1"];
const APPS: &[&str] = &["apps/v1", "apps/v1beta2", "extensions/v1beta1"];

/// Each with every version that Kubernetes has ever served it in, the present one first.
#[rustfmt::skip]
const KINDS: [(&str, Kind, &[&str]); 17] = [
    ("Deployment", Kind::Workload(Workload::Deployment),
        &["apps/v1", "apps/v1beta2", "apps/v1beta1", "extensions/v1beta1"]),
    ("ReplicaSet", Kind::Workload(Workload::ReplicaSet), APPS),
    ("ReplicationController", Kind::Workload(Workload::ReplicationController), CORE),
    ("StatefulSet", Kind::Workload(Workload::StatefulSet), &["apps/v1", "apps/v1beta2", "apps/v1beta1"]),
    ("DaemonSet", Kind::Workload(Workload::DaemonSet), APPS),
    ("Job", Kind::Workload(Workload::Job), &["batch/v1", "batch/v2alpha1", "extensions/v1beta1"]),
    ("CronJob", Kind::Workload(Workload::CronJob), &["batch/v1", "batch/v1beta1", "batch/v2alpha1"]),
    ("Pod", Kind::Workload(Workload::Pod), CORE),
    ("Service", Kind::Service, CORE),
    ("ConfigMap", Kind::ConfigMap, CORE),
    ("Secret", Kind::Secret, CORE),
    ("PriorityClass", Kind::PriorityClass,
        &["scheduling.k8s.io/v1", "scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha1"]),
    ("ResourceQuota", Kind::ResourceQuota, CORE),
    ("PodDisruptionBudget", Kind::PodDisruptionBudget, &["policy/v1", "policy/v1beta1", "policy/v1alpha1"]),
    ("Namespace", Kind::Namespace, CORE),
    ("PersistentVolume", Kind::Storage, CORE),
    ("PersistentVolumeClaim", Kind::Storage, CORE),
];

impl Kind {
    /// A refusal comes with the key that is at fault.
    pub(super) fn named(api_version: &str, name: &str) -> Result<Self, (&'static str, Problem)> {
        if name.ends_with("NetworkPolicy") {
            return Ok(Self::NetworkPolicy);
        }
        if is_another_projects(api_version) {
            return Ok(Self::Other);
        }
        let resembles =
            |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) <= 1;
        match KINDS.into_iter().find(|(known, ..)| resembles(known)) {
            None => Ok(Self::Other),
            Some((nearest, ..)) if nearest != name => {
                Err(("kind", Problem::MisspeltKind { nearest }))
            }
            Some((_, kind, versions)) if versions.contains(&api_version) => Ok(kind),
            Some((kind, _, versions)) => {
                let (given, present) = (api_version.to_owned(), versions[0]);
                Err(("apiVersion", Problem::WrongApiVersion { given, kind, present }))
            }
        }
    }
}

/// Other projects reuse the names of Kubernetes' kinds, each in a group that must be a domain.
fn is_another_projects(api_version: &str) -> bool {
    let (group, _) = api_version.rsplit_once('/').unwrap_or_default();
    group.contains('.') && !group.ends_with(".k8s.io")
}
