//! Labels, and the conditions that select by them.

use std::collections::BTreeMap;

use omega_proto::v1::{Error, Operator, Requirement, Selector};

use super::{
    names::{check_key, check_value},
    require,
};

/// Whether labels meet a condition.
pub fn meets(labels: &BTreeMap<String, String>, requirement: &Requirement) -> bool {
    let value = labels.get(&requirement.label);
    let listed = || value.is_some_and(|value| requirement.values.contains(value));
    let number = |text: &String| text.parse::<i64>().ok();
    let numbers = || value.and_then(number).zip(requirement.values.first().and_then(number));
    match requirement.operator() {
        Operator::Above => numbers().is_some_and(|(is, bound)| is > bound),
        Operator::Below => numbers().is_some_and(|(is, bound)| is < bound),
        Operator::Unspecified | Operator::In => listed(),
        Operator::NotIn => !listed(),
        Operator::Exists => value.is_some(),
        Operator::Absent => value.is_none(),
    }
}

/// Spells a condition as on the command line.
pub fn show_requirement(requirement: &Requirement) -> String {
    let label = &requirement.label;
    match (requirement.operator(), &requirement.values[..]) {
        (Operator::Exists, _) => label.clone(),
        (Operator::Absent, _) => format!("!{label}"),
        (Operator::Above, bound) => format!("{label}>{}", bound.concat()),
        (Operator::Below, bound) => format!("{label}<{}", bound.concat()),
        (Operator::NotIn, [value]) => format!("{label}!={value}"),
        (Operator::NotIn, values) => format!("{label} notin ({})", values.join(",")),
        (_, [value]) => format!("{label}={value}"),
        (_, values) => format!("{label} in ({})", values.join(",")),
    }
}

/// Spells selectors of which one must be met.
pub fn show_selectors(selectors: &[Selector]) -> String {
    let show =
        |it: &Selector| Vec::from_iter(it.requirements.iter().map(show_requirement)).join(",");
    Vec::from_iter(selectors.iter().map(show)).join(" or ")
}

pub(super) fn check_labels(field: &str, labels: &BTreeMap<String, String>) -> Result<(), Error> {
    for (label, value) in labels {
        check_key(field, label)?;
        check_value(&format!("{field}.{label}"), value)?;
    }
    Ok(())
}

pub(super) fn complete_requirement(requirement: &mut Requirement) -> Result<(), Error> {
    check_key("label", &requirement.label)?;
    require!(
        Operator::try_from(requirement.operator).is_ok(),
        "operator",
        "this operator is not known"
    );
    if requirement.operator() == Operator::Unspecified {
        requirement.set_operator(Operator::In);
    }
    match requirement.operator() {
        Operator::In | Operator::NotIn => {
            require!(!requirement.values.is_empty(), "values", "give at least one value")
        }
        Operator::Above | Operator::Below => require!(
            matches!(&requirement.values[..], [bound] if bound.parse::<i64>().is_ok()),
            "values",
            "give one whole number"
        ),
        _ => require!(requirement.values.is_empty(), "values", "this operator takes no values"),
    }
    requirement.values.iter().try_for_each(|value| check_value("values", value))
}
