//! The defaults and checks of a job's placement rules.

use omega_proto::v1::{Affinity, Error, Placement};

use super::{
    at_most, check_name, fields::each, labels::complete_requirement, names::check_key, require,
};
use crate::limits::MAX_RULES;

pub(super) fn complete_placement(placement: &mut Placement) -> Result<(), Error> {
    each("selector", &mut placement.selector, complete_requirement)?;
    each("any_of", &mut placement.any_of, |selector| {
        require!(!selector.requirements.is_empty(), "requirements", "give at least one condition");
        each("requirements", &mut selector.requirements, complete_requirement)
    })?;
    each("prefer", &mut placement.prefer, complete_requirement)?;
    each("tolerations", &mut placement.tolerations, |toleration| {
        match toleration.taint.as_str() {
            "*" => Ok(()),
            taint => check_key("taint", taint),
        }
    })?;
    each("spread", &mut placement.spread, |spread| {
        spread.max_skew = spread.max_skew.max(1);
        check_key("label", &spread.label)
    })?;
    each("near", &mut placement.near, check_affinity)?;
    each("avoid", &mut placement.avoid, check_affinity)?;
    for (at, near) in placement.near.iter().enumerate().filter(|(_, near)| !near.soft) {
        let job = &near.job;
        require!(
            !placement.avoid.contains(near),
            format!("near[{at}]"),
            "a job cannot both be near {job} and avoid it"
        );
    }
    at_most("gpu_models", placement.gpu_models.len(), MAX_RULES, "entries")
}

fn check_affinity(rule: &mut Affinity) -> Result<(), Error> {
    check_name("job", &rule.job)?;
    if rule.label.is_empty() { Ok(()) } else { check_key("label", &rule.label) }
}
