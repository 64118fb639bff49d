//! Kubernetes' conditions on labels.

use std::collections::BTreeMap;

use omega_cell::spec::{meets, show_requirement};
use omega_proto::v1::{Operator, Requirement};

use super::part::Part;
use crate::Error;

pub(super) type Labels = BTreeMap<String, String>;

const OPERATORS: [(&str, Operator); 6] = [
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
    ("Exists", Operator::Exists),
    ("DoesNotExist", Operator::Absent),
    ("Gt", Operator::Above),
    ("Lt", Operator::Below),
];

/// How the labels end that Kubernetes' controllers give to pods.
const ADDED_LABELS: [&str; 5] = [
    "job-name",
    "controller-uid",
    "pod-template-hash",
    "kubernetes.io/pod-name",
    "kubernetes.io/pod-index",
];

/// Whether Kubernetes would give pods this label, though their template lacks it.
pub(super) fn is_added_label(label: &str) -> bool {
    ADDED_LABELS.iter().any(|added| label.ends_with(added))
}

/// Conditions that must all hold.
#[derive(Clone, Default)]
pub(super) struct Selector(pub Vec<Requirement>);

impl Selector {
    /// From a map of labels.
    pub(super) fn of_labels(owner: &Part, key: &str) -> Result<Self, Error> {
        let equal = |(label, value)| Requirement {
            label,
            operator: Operator::In.into(),
            values: vec![value],
        };
        Ok(Self(owner.text_map(key)?.into_iter().map(equal).collect()))
    }

    /// From a list of keys, operators and values.
    pub(super) fn of_expressions(owner: &Part, key: &str) -> Result<Self, Error> {
        let requirement = |it: &Part| {
            let operator = it.need("operator")?.field.choice(&OPERATORS)?.into();
            Ok(Requirement {
                label: it.need("key")?.text()?,
                operator,
                values: it.texts("values")?,
            })
        };
        owner.list(key)?.iter().map(requirement).collect::<Result<_, _>>().map(Self)
    }

    /// From a `LabelSelector`.
    pub(super) fn read(selector: &Part) -> Result<Self, Error> {
        Ok(Self::of_labels(selector, "matchLabels")?
            .and(Self::of_expressions(selector, "matchExpressions")?))
    }

    pub(super) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(super) fn selects(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| meets(labels, requirement))
    }

    /// As a job file has it.
    pub(super) fn spell(&self) -> String {
        Vec::from_iter(self.0.iter().map(show_requirement)).join(",")
    }
}
