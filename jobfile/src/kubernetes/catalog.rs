//! What the objects that are read together say of each other.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashMap},
};

use omega_cell::priority;

use super::{
    kind::Kind,
    metadata,
    object::Object,
    part::Part,
    quota::Quota,
    selector::{Labels, Selector},
    service,
    workload::Parts,
};
use crate::{
    Error,
    yaml::{Draft, Node},
};

/// Kubernetes keeps the values above this for its own classes.
const HIGHEST_USER_VALUE: i64 = 1_000_000_000;
const SYSTEM_CLASSES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

pub(super) struct Catalog<'a> {
    /// For the objects that name none.
    namespace: &'a str,
    classes: HashMap<String, Class<'a>>,
    namespaces: HashMap<String, Namespace<'a>>,
}

struct Class<'a> {
    value: i64,
    is_default: bool,
    root: Part<'a>,
    is_used: Cell<bool>,
}

#[derive(Default)]
struct Namespace<'a> {
    /// The names of the workloads, and their pods' labels.
    workloads: Vec<(String, Labels)>,
    /// The numbers of the ports that services lead to.
    targets: Vec<(Selector, Vec<u32>, Part<'a>)>,
    budgets: Vec<(Selector, Part<'a>, Cell<bool>)>,
    quota: Option<Quota>,
}

/// Our priority for Kubernetes' value. It keeps their order within the band that is usual for the job.
pub(super) fn priority_of(value: i64, usual: u32) -> u32 {
    match value {
        ..0 => priority::BEST_EFFORT,
        0 => usual,
        1..=HIGHEST_USER_VALUE => usual + 1 + (10.0 * (value as f64).log10()) as u32,
        _ => priority::MONITORING,
    }
}

impl<'a> Catalog<'a> {
    pub(super) fn new(
        namespace: &'a str,
        objects: impl Iterator<Item = &'a Object> + Clone,
    ) -> Result<Self, Error> {
        let mut catalog = Self { namespace, classes: HashMap::new(), namespaces: HashMap::new() };
        for root in objects.clone().filter(|it| it.kind == Kind::PriorityClass).map(Object::root) {
            root.get("description")
                .and(root.only("preemptionPolicy", &["PreemptLowerPriority"]))?;
            let (value, is_default) = (root.need("value")?.integer()?, root.is("globalDefault")?);
            let name = metadata::name(&root)?;
            catalog
                .classes
                .insert(name, Class { value, is_default, root, is_used: Cell::new(false) });
        }
        for object in objects {
            catalog.add(object.kind, object.root())?;
        }
        Ok(catalog)
    }

    fn add(&mut self, kind: Kind, root: Part<'a>) -> Result<(), Error> {
        let name = self.namespace_of(&root)?;
        let mut namespace = self.namespaces.remove(&name).unwrap_or_default();
        match kind {
            Kind::Workload(kind) => {
                let labels =
                    Parts::of(&root, kind)?.template.section("metadata")?.text_map("labels")?;
                namespace
                    .workloads
                    .extend(root.section("metadata")?.text_of("name")?.map(|it| (it, labels)));
            }
            Kind::Service => {
                let spec = root.section("spec")?;
                let targets = service::tcp_ports(&spec)?
                    .into_iter()
                    .map(|port| service::target(&port)?.text());
                let numbers = targets
                    .collect::<Result<Vec<_>, _>>()?
                    .iter()
                    .flat_map(|it| it.parse())
                    .collect();
                let selector = Selector::of_labels(&spec, "selector")?;
                namespace.targets.extend((!selector.0.is_empty()).then_some((
                    selector,
                    numbers,
                    spec.section("selector")?,
                )));
            }
            Kind::PodDisruptionBudget => {
                let selector = root
                    .need("spec")?
                    .get("selector")?
                    .map(|it| Selector::read(&it))
                    .transpose()?;
                match selector {
                    Some(selector) => namespace.budgets.push((selector, root, Cell::new(false))),
                    None => root.ignore(),
                }
            }
            Kind::ResourceQuota => {
                Quota::add(&mut namespace.quota, &root, |class| self.class(class))?
            }
            _ => {}
        }
        self.namespaces.insert(name, namespace);
        Ok(())
    }

    pub(super) fn namespace_of(&self, root: &Part) -> Result<String, Error> {
        Ok(root.section("metadata")?.text_of("namespace")?.unwrap_or_else(|| self.namespace.into()))
    }

    /// The value of a PriorityClass.
    pub(super) fn class(&self, name: &str) -> Option<i64> {
        let own = self.classes.get(name).inspect(|class| class.is_used.set(true));
        own.map(|class| class.value).or(BTreeMap::from(SYSTEM_CLASSES).get(name).copied())
    }

    pub(super) fn default_class(&self) -> Option<i64> {
        let defaults = self.classes.values().filter(|class| class.is_default);
        defaults.inspect(|class| class.is_used.set(true)).map(|class| class.value).min()
    }

    /// The names of the workloads whose pods a selector selects.
    pub(super) fn workloads(&self, namespace: &str, selector: &Selector) -> Vec<&str> {
        let all = self.namespaces.get(namespace).into_iter().flat_map(|it| &it.workloads);
        all.filter(|(_, labels)| selector.selects(labels)).map(|(name, _)| name.as_str()).collect()
    }

    /// For each service that selects a pod, the ports that it expects. Kubernetes does not need the pod
    /// to list them.
    pub(super) fn targets(
        &self,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = &Vec<u32>> {
        let all = self.namespaces.get(namespace).into_iter().flat_map(|it| &it.targets);
        all.filter(|(selector, ..)| selector.selects(labels)).map(|(_, numbers, _)| numbers)
    }

    /// Says of the services that select a pod that ends that they cannot lead to it.
    pub(super) fn pass_over(&self, namespace: &str, labels: &Labels) {
        let all = self.namespaces.get(namespace).into_iter().flat_map(|it| &it.targets);
        for (.., part) in all.filter(|(selector, ..)| selector.selects(labels)) {
            part.ignore_for(
                "it selects a pod that ends, and leads only to those that are kept running",
            );
        }
    }

    /// The `disruption_budget` of a workload with this many pods.
    pub(super) fn budget(
        &self,
        namespace: &str,
        labels: &Labels,
        pods: u32,
    ) -> Result<Option<Node>, Error> {
        let mut all = self.namespaces.get(namespace).into_iter().flat_map(|it| &it.budgets);
        let Some((_, root, is_used)) = all.find(|it| it.0.selects(labels)) else { return Ok(None) };
        let spec = root.need("spec")?;
        if is_used.replace(true) {
            spec.need("selector")?
                .ignore_for("each workload that it selects gets the whole budget");
        }
        let Some(least) = spec.get("minAvailable")? else { return spec.copy("maxUnavailable") };
        let needed = match least.text()?.strip_suffix('%').and_then(|it| it.parse::<u64>().ok()) {
            Some(percent) => u64::from(pods).saturating_mul(percent).div_ceil(100),
            None => least.integer()?,
        };
        Ok(Some(least.as_text(u64::from(pods).saturating_sub(needed))))
    }

    /// A namespace has one quota, which stands where its first ResourceQuota does.
    pub(super) fn quota(&self, root: &Part) -> Option<Draft> {
        let namespace = self.namespace_of(root).ok()?;
        self.namespaces.get(&namespace)?.quota.as_ref()?.document(&namespace, root)
    }

    /// The cell keeps neither classes nor budgets.
    pub(super) fn report_unused(&self) {
        let classes = self.classes.values().map(|class| (&class.root, &class.is_used));
        let budgets = self.namespaces.values().flat_map(|it| &it.budgets).map(|it| (&it.1, &it.2));
        for (root, _) in classes.chain(budgets).filter(|(_, is_used)| !is_used.get()) {
            root.ignore_for("it acts only on the workloads that are read with it");
        }
    }
}
