//! Where a pod may run: selectors, affinity, tolerations and spreading.

use omega_proto::v1::{Operator, Requirement};

use super::{catalog::Catalog, part::Part, pod::Pod, selector::Selector};
use crate::{
    Error,
    yaml::{Draft, Node},
};

/// Every node that runs containers has its name in this label.
const HOSTNAME: &str = "kubernetes.io/hostname";
const OWN_NAMESPACE: &str = "a rule holds only within the job's own namespace";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn add(job: &mut Draft, pod: &Pod, catalog: &Catalog) -> Result<(), Error> {
    let affinity = pod.spec.section("affinity")?;
    add_selectors(job, &pod.spec, &affinity.section("nodeAffinity")?)?;
    job.list("tolerate", tolerations(&pod.spec)?);
    job.list("spread", spreads(pod)?);
    for (theirs, ours) in [("podAffinity", "near"), ("podAntiAffinity", "avoid")] {
        let (rules, mut drafts) = (affinity.section(theirs)?, Vec::new());
        for term in rules.list(REQUIRED)? {
            drafts.extend(relations(&term, ours, false, pod, catalog)?);
        }
        for preference in preferences(&rules)? {
            drafts.extend(relations(
                &preference.need("podAffinityTerm")?,
                ours,
                true,
                pod,
                catalog,
            )?);
        }
        job.list(ours, drafts);
    }
    Ok(())
}

fn add_selectors(job: &mut Draft, spec: &Part, affinity: &Part) -> Result<(), Error> {
    let mut all = Selector::of_labels(spec, "nodeSelector")?;
    if let Some(name) = spec.text_of("nodeName")? {
        all.0.push(Requirement {
            label: HOSTNAME.into(),
            operator: Operator::In.into(),
            values: vec![name],
        });
    }
    let terms = affinity.section(REQUIRED)?.list("nodeSelectorTerms")?;
    let mut terms =
        terms.iter().map(|it| Ok((node_term(it)?, it))).collect::<Result<Vec<_>, Error>>()?;
    for (_, empty) in terms.extract_if(.., |(term, _)| term.0.is_empty()) {
        empty.ignore();
    }
    match &terms[..] {
        [(only, _)] => all = all.and(only.clone()),
        _ => job.list("any_of", terms.iter().map(|(term, part)| part.as_text(spell(term.clone())))),
    }
    let mut preferred = Selector::default();
    for preference in preferences(affinity)? {
        preferred = preferred.and(node_term(&preference.section("preference")?)?);
    }
    let place = spec.get("nodeSelector")?.unwrap_or_else(|| affinity.clone());
    for (key, selector, place) in [("selector", all, &place), ("prefer", preferred, affinity)] {
        job.set_some(key, (!selector.0.is_empty()).then(|| place.as_text(spell(selector))));
    }
    Ok(())
}

fn node_term(term: &Part) -> Result<Selector, Error> {
    // The only field that a node is selected by is its name.
    let mut fields = Selector::of_expressions(term, "matchFields")?;
    fields.0.iter_mut().for_each(|field| field.label = HOSTNAME.into());
    Ok(Selector::of_expressions(term, "matchExpressions")?.and(fields))
}

/// With the labels that Kubernetes has renamed under their present names.
fn spell(mut selector: Selector) -> String {
    for requirement in &mut selector.0 {
        if ["beta.kubernetes.io/os", "beta.kubernetes.io/arch"]
            .contains(&requirement.label.as_str())
        {
            requirement.label = requirement.label.replacen("beta.", "", 1);
        }
    }
    selector.spell()
}

/// Here every preference weighs the same.
fn preferences<'a>(rules: &Part<'a>) -> Result<Vec<Part<'a>>, Error> {
    let all = rules.list(PREFERRED)?;
    let weights = all.iter().map(|it| it.number("weight")).collect::<Result<Vec<_>, _>>()?;
    if weights.iter().any(|weight| *weight != weights[0]) {
        all.iter().try_for_each(|it| it.section("weight").map(|weight| weight.ignore()))?;
    }
    Ok(all)
}

/// A taint here keeps tasks from being placed, and does nothing else.
fn tolerations(spec: &Part) -> Result<Vec<Node>, Error> {
    let mut all = Vec::new();
    for toleration in spec.list("tolerations")? {
        let is_any =
            toleration.choice("operator", &[("Equal", false), ("Exists", true)])? == Some(true);
        let value = toleration.text_of("value")?.unwrap_or_default();
        let taint = match toleration.text_of("key")? {
            None => "*".into(),
            Some(key) if is_any => key,
            Some(key) => format!("{key}={value}"),
        };
        match toleration.only("effect", &["NoSchedule", "NoExecute"])? {
            true => all.push(toleration.as_text(taint)),
            false => toleration.ignore(),
        }
    }
    Ok(all)
}

fn spreads(pod: &Pod) -> Result<Vec<Draft>, Error> {
    let mut all = Vec::new();
    for constraint in pod.spec.list("topologySpreadConstraints")? {
        let selector =
            constraint.get("labelSelector")?.map(|it| Selector::read(&it)).transpose()?;
        if !selector.is_some_and(|it| it.selects(&pod.labels)) {
            constraint.ignore_for("only a job's own tasks are spread");
            continue;
        }
        let mut spread = constraint.draft();
        spread.set("label", constraint.need("topologyKey")?.node()?);
        spread.set_some("max_skew", constraint.copy("maxSkew")?);
        let choices = [("DoNotSchedule", false), ("ScheduleAnyway", true)];
        spread.flag("soft", constraint.choice("whenUnsatisfiable", &choices)? == Some(true));
        all.push(spread);
    }
    Ok(all)
}

/// Our rules name jobs, so a term gives one for each workload that it selects.
fn relations(
    term: &Part,
    key: &str,
    is_soft: bool,
    pod: &Pod,
    catalog: &Catalog,
) -> Result<Vec<Draft>, Error> {
    let selector = term.get("labelSelector")?.map(|it| Selector::read(&it)).transpose()?;
    term.get("namespaceSelector")?.inspect(|it| it.ignore_for(OWN_NAMESPACE));
    let namespaces = term.texts("namespaces")?;
    let is_here = namespaces.is_empty() || namespaces.contains(&pod.namespace);
    if namespaces.iter().any(|namespace| *namespace != pod.namespace) {
        term.need("namespaces")?.ignore_for(OWN_NAMESPACE);
    }
    let jobs = selector
        .filter(|_| is_here)
        .map(|it| catalog.workloads(&pod.namespace, &it))
        .unwrap_or_default();
    if jobs.is_empty() {
        term.ignore_for("it selects no workload that has a name and is among the files");
    } else if jobs.len() > 1 && key == "near" && !is_soft {
        term.ignore_for(
            "it selects several workloads, and a job can be near only each that it names",
        );
        return Ok(Vec::new());
    }
    let label = term.need("topologyKey")?;
    let rule = |job: &&str| {
        let mut rule = term.draft();
        rule.say("job", job);
        rule.set_some("label", (label.text()? != HOSTNAME).then_some(label.node()?));
        rule.flag("soft", is_soft);
        Ok(rule)
    };
    jobs.iter().map(rule).collect()
}
