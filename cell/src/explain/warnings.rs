//! What is worth saying about a job or an alias that was accepted, and may never work.

use std::collections::BTreeMap;

use omega_proto::v1::{AliasSpec, alias_port::Target};

use super::{absent_scheduler, dangling_rules, fits_empty_cell, needs};
use crate::{Cell, Fit, Job, Spec, target_port};

/// The reasons why a job that was just submitted may never run.
pub fn warnings(cell: &Cell, job: &Job) -> Vec<String> {
    let spec = job.spec();
    let mut warnings = Vec::from_iter(absent_scheduler(cell, spec));
    if cell.nodes.len() == 0 {
        warnings.push("the cell has no nodes".into());
    } else if !fits_empty_cell(cell, spec) {
        let mut examples = BTreeMap::new();
        for node in cell.nodes() {
            examples.extend(
                Fit::check_eligible(spec, node)
                    .err()
                    .filter(|why| !examples.contains_key(why))
                    .map(|why| (why, node.name())),
            );
        }
        let why = examples
            .iter()
            .map(|(why, node)| format!("{node}: {why}"))
            .reduce(|all, next| format!("{all}; {next}"));
        let what =
            if spec.is_gang() { "the nodes cannot hold the whole gang" } else { "it fits no node" };
        warnings.push(format!(
            "{what}{}{}",
            needs("; a task needs", spec),
            why.map(|why| format!(" ({why})")).unwrap_or_default()
        ));
    }
    warnings.extend(dangling_rules(cell, spec));
    if !spec.is_finite() {
        warnings.extend(cell.aliases_of(job).flat_map(|alias| dead_ends(alias, spec)));
    }
    warnings
}

/// That an alias leads to no job, or its ports that cannot lead to some job that it selects.
pub fn alias_warnings(cell: &Cell, alias: &AliasSpec) -> Vec<String> {
    if cell.aliased(alias).next().is_none() {
        return vec![
            "it leads nowhere yet: no service both has its labels and lists a port".into(),
        ];
    }
    cell.aliased(alias).flat_map(|job| dead_ends(alias, job.spec())).collect()
}

fn dead_ends<'a>(alias: &'a AliasSpec, spec: &'a Spec) -> impl Iterator<Item = String> {
    alias.ports.iter().filter(|port| target_port(spec, port).is_none()).filter_map(|port| {
        let target = match port.target.as_ref()? {
            Target::TargetName(name) => name.clone(),
            Target::TargetNumber(number) => number.to_string(),
        };
        let (alias, job) = (&alias.name, spec.name());
        Some(format!(
            "{alias}:{} cannot lead to {job}, which does not list the port {target}",
            port.port
        ))
    })
}
