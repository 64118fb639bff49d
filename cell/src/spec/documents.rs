//! The checks of documents that are applied together.

use std::collections::{BTreeMap, BTreeSet};

use omega_proto::v1::{Document, Error, JobSpec, document::Kind};

use super::{at_most, invalid, namespace_or_default, require};
use crate::limits::MAX_DOCUMENTS;

/// Checks that nothing is declared twice, and that no jobs wait for each other in a cycle.
pub fn check_together(documents: &[Document]) -> Result<(), Error> {
    require!(!documents.is_empty(), "documents", "there is nothing to apply");
    at_most("documents", documents.len(), MAX_DOCUMENTS, "documents")?;
    let (mut jobs, mut quotas) = (BTreeMap::new(), BTreeSet::new());
    let (mut configs, mut aliases) = (BTreeSet::new(), BTreeSet::new());
    for (at, document) in documents.iter().enumerate() {
        match &document.kind {
            Some(Kind::Job(job)) => require!(
                jobs.insert((namespace_or_default(&job.namespace), job.name.as_str()), (at, job))
                    .is_none(),
                format!("documents[{at}].job.name"),
                "the job {} is declared twice",
                job.name
            ),
            Some(Kind::Quota(quota)) => require!(
                quotas.insert(&quota.namespace),
                format!("documents[{at}].quota.namespace"),
                "the quota of {} is declared twice",
                quota.namespace
            ),
            Some(Kind::Alias(alias)) => require!(
                aliases.insert((namespace_or_default(&alias.namespace), &alias.name)),
                format!("documents[{at}].alias.name"),
                "the alias {} is declared twice",
                alias.name
            ),
            Some(kind @ (Kind::Config(config) | Kind::Secret(config))) => {
                let noun = if matches!(kind, Kind::Secret(_)) { "secret" } else { "config" };
                require!(
                    configs.insert((noun, namespace_or_default(&config.namespace), &config.name)),
                    format!("documents[{at}].{noun}.name"),
                    "the {noun} {} is declared twice",
                    config.name
                )
            }
            None => {
                let message = "give a job, an alias, a config, a secret or a quota".into();
                return Err(invalid(format!("documents[{at}]"), message));
            }
        }
    }
    check_acyclic(&jobs)
}

/// A depth-first search with a stack of its own, because a chain of jobs can be very long.
fn check_acyclic(jobs: &BTreeMap<(&str, &str), (usize, &JobSpec)>) -> Result<(), Error> {
    let (mut entered, mut cleared) = (BTreeSet::new(), BTreeSet::new());
    for &(root, job) in jobs.values() {
        let mut path = Vec::from_iter(entered.insert(root).then(|| (root, job, job.after.iter())));
        while let Some((at, job, dependencies)) = path.last_mut() {
            let Some(name) = dependencies.next() else {
                cleared.insert(*at);
                path.pop();
                continue;
            };
            let field = format!("documents[{at}].job.after");
            let Some(&(next, dependency)) = jobs.get(&(namespace_or_default(&job.namespace), name))
            else {
                continue;
            };
            if entered.insert(next) {
                path.push((next, dependency, dependency.after.iter()));
            } else if !cleared.contains(&next) {
                let cycle =
                    path.iter().skip_while(|step| step.0 != next).map(|step| step.1.name.as_str());
                let cycle = cycle.chain([name.as_str()]).collect::<Vec<_>>().join(" after ");
                return Err(invalid(field, format!("these jobs wait for each other: {cycle}")));
            }
        }
    }
    Ok(())
}
