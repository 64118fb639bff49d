//! What must hold between a task and the kind of node that it was placed on.

use omega_proto::v1::{
    HostAccess, JobSpec, NodeSpec, Operator, Placement, Requirement, mount::From,
};

use crate::spec::containers_of;

pub(super) fn check_labels(rules: &Placement, node: &NodeSpec) -> Result<(), &'static str> {
    let holds = |rule: &Requirement| {
        let value = node.labels.get(&rule.label);
        let mut numbers = value.into_iter().chain(&rule.values).flat_map(|it| it.parse::<i64>());
        match (rule.operator(), numbers.next().zip(numbers.next())) {
            (Operator::Above, numbers) => numbers.is_some_and(|(is, bound)| is > bound),
            (Operator::Below, numbers) => numbers.is_some_and(|(is, bound)| is < bound),
            (Operator::Exists, _) => value.is_some(),
            (Operator::Absent, _) => value.is_none(),
            (operator, _) => {
                rule.values.iter().any(|it| Some(it) == value) != (operator == Operator::NotIn)
            }
        }
    };
    let meets_one = rules.any_of.iter().any(|selector| selector.requirements.iter().all(holds));
    match rules.selector.iter().all(holds) && (rules.any_of.is_empty() || meets_one) {
        true => Ok(()),
        false => Err("breaks its selector"),
    }
}

pub(super) fn check_driver(spec: &JobSpec, node: &NodeSpec) -> Result<(), &'static str> {
    let Some(task) = &spec.task else { return Ok(()) };
    for container in containers_of(task) {
        let driver = node.containers.as_ref().filter(|driver| driver.unavailable.is_empty());
        let driver = driver.ok_or("is on a node that runs no containers")?;
        let mounts_host = container.mounts.iter().any(|it| matches!(it.from, Some(From::Host(_))));
        let asked = [
            (HostAccess::HostMounts, mounts_host),
            (HostAccess::HostNetwork, task.sandbox.as_ref().is_some_and(|it| it.host_network)),
            (HostAccess::Privileged, container.privileged),
        ];
        if asked.iter().any(|&(access, asks)| asks && !driver.allows().any(|it| it == access)) {
            return Err("has access that its node does not allow");
        }
    }
    Ok(())
}
