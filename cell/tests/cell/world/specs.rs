//! Short ways to write jobs, nodes and quotas.

use super::*;

/// A node with 4 CPUs.
pub(crate) fn node(number: u32) -> NodeSpec {
    let capacity = Resources { memory_bytes: Some(16 << 30), ..cpus(4) };
    NodeSpec { name: format!("n{number}"), capacity: Some(capacity), ..Default::default() }
}

/// A job whose tasks need 1 CPU each.
pub(crate) fn batch(name: &str, tasks: u32) -> JobSpec {
    let task =
        TaskSpec { command: vec!["true".into()], resources: Some(cpus(1)), ..Default::default() };
    JobSpec { name: name.into(), tasks: Some(tasks), task: Some(task), ..Default::default() }
}

pub(crate) fn gang(name: &str, tasks: u32) -> JobSpec {
    JobSpec { gang: true, ..batch(name, tasks) }
}

pub(crate) fn service(name: &str, tasks: u32) -> JobSpec {
    JobSpec { r#type: JobType::Service.into(), ..batch(name, tasks) }
}

pub(crate) fn system(name: &str) -> JobSpec {
    JobSpec { r#type: JobType::System.into(), tasks: None, ..batch(name, 0) }
}

pub(crate) fn mapreduce(name: &str, workers: u32) -> JobSpec {
    let work = MapReduceSpec {
        input: vec!["/in".into()],
        map: vec!["cat".into()],
        reduce: vec!["cat".into()],
        output: "/out".into(),
        workers,
        ..Default::default()
    };
    let kind = JobType::Mapreduce.into();
    JobSpec { name: name.into(), r#type: kind, mapreduce: Some(work), ..Default::default() }
}

pub(crate) fn cpus(count: u64) -> Resources {
    Resources { cpu_millis: Some(count * 1000), ..Default::default() }
}

/// A quota on the CPUs of the default namespace.
pub(crate) fn quota(band: Band, count: u64) -> QuotaSpec {
    let limit = BandLimit { band: band.into(), resources: Some(cpus(count)), tasks: None };
    QuotaSpec { namespace: "default".into(), max_priority: None, limits: vec![limit], weight: 0 }
}

pub(crate) fn label(label: &str, operator: Operator, values: &[&str]) -> Requirement {
    let values = values.iter().map(|&value| value.into()).collect();
    Requirement { label: label.into(), operator: operator.into(), values }
}

pub(crate) fn document(kind: document::Kind) -> Document {
    Document { kind: Some(kind), ..Default::default() }
}

pub(crate) fn jobs(jobs: impl IntoIterator<Item = JobSpec>) -> ApplyRequest {
    let documents = jobs.into_iter().map(|job| document(document::Kind::Job(job))).collect();
    ApplyRequest { documents, ..Default::default() }
}

pub(crate) fn secret(name: &str, values: &[(&str, &str)]) -> Document {
    let data = values.iter().map(|&(key, value)| (key.into(), value.to_owned().into())).collect();
    document(document::Kind::Secret(ConfigSpec { name: name.into(), data, ..Default::default() }))
}

/// For the jobs with the label `app=web`, from port 80 to their port `p0`.
pub(crate) fn alias(name: &str, expose: Option<u32>) -> Document {
    let target = Some(alias_port::Target::TargetName("p0".into()));
    document(document::Kind::Alias(AliasSpec {
        name: name.into(),
        selector: [("app".into(), "web".into())].into(),
        ports: vec![AliasPort { port: 80, target, expose }],
        ..Default::default()
    }))
}

pub(crate) fn delete_alias(name: &str) -> Action {
    Action::DeleteAlias(DeleteAliasRequest { name: name.into(), ..Default::default() })
}

/// Of a secret: one key, or with an empty one all of them.
pub(crate) fn import(name: &str, key: &str) -> Import {
    Import {
        kind: ConfigKind::Secret.into(),
        name: name.into(),
        key: key.into(),
        ..Default::default()
    }
}

pub(crate) fn by_id(job: JobId) -> JobRef {
    JobRef { id: job.0, ..Default::default() }
}

/// A message with something changed.
pub(crate) trait But: Sized {
    fn but(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

impl<T: prost::Message> But for T {}

pub(crate) trait JobOptions {
    fn task(self, change: impl FnOnce(&mut TaskSpec)) -> Self;
    fn rules(self, change: impl FnOnce(&mut Placement)) -> Self;
    fn cpus(self, count: u64) -> Self;
    fn gpu_millis(self, millis: u64) -> Self;
    fn port(self, number: u32) -> Self;
    fn expose(self, number: u32) -> Self;
    fn importing(self, import: Import) -> Self;
    fn running(self, program: &str) -> Self;
    fn aliased(self) -> Self;
    fn contained(self, change: impl FnOnce(&mut Container)) -> Self;
    fn ranked(self, priority: u32) -> Self;
    fn after(self, job: &str) -> Self;
    fn near(self, job: &str, label: &str) -> Self;
    fn avoid(self, job: &str, label: &str) -> Self;
    fn spread(self, label: &str, max_skew: u32) -> Self;
}

impl JobOptions for JobSpec {
    fn task(self, change: impl FnOnce(&mut TaskSpec)) -> Self {
        self.but(|job| change(job.task.get_or_insert_default()))
    }

    fn rules(self, change: impl FnOnce(&mut Placement)) -> Self {
        self.but(|job| change(job.placement.get_or_insert_default()))
    }

    fn cpus(self, count: u64) -> Self {
        self.task(|task| task.resources.get_or_insert_default().cpu_millis = Some(count * 1000))
    }

    fn gpu_millis(self, millis: u64) -> Self {
        self.task(|task| task.resources.get_or_insert_default().gpu_millis = Some(millis))
    }

    fn port(self, number: u32) -> Self {
        self.task(|task| {
            task.ports.push(Port {
                name: format!("p{}", task.ports.len()),
                number,
                container_port: 0,
            })
        })
    }

    fn expose(self, number: u32) -> Self {
        self.port(0).but(|job| _ = job.expose.insert("p0".into(), number))
    }

    fn importing(self, import: Import) -> Self {
        self.task(|task| task.imports.push(import))
    }

    fn running(self, program: &str) -> Self {
        self.task(|task| task.command = vec![program.into()])
    }

    fn aliased(self) -> Self {
        self.but(|job| _ = job.labels.insert("app".into(), "web".into()))
    }

    fn contained(self, change: impl FnOnce(&mut Container)) -> Self {
        let container = Container { image: "app:1".into(), ..Default::default() }.but(change);
        self.task(|task| task.container = Some(container.into()))
    }

    fn ranked(self, priority: u32) -> Self {
        self.but(|job| job.priority = Some(priority))
    }

    fn after(self, other: &str) -> Self {
        self.but(|job| job.after.push(other.into()))
    }

    fn near(self, job: &str, label: &str) -> Self {
        self.rules(|it| {
            it.near.push(Affinity { job: job.into(), label: label.into(), soft: false })
        })
    }

    fn avoid(self, job: &str, label: &str) -> Self {
        let rule = Affinity { job: job.into(), label: label.into(), soft: false };
        self.rules(|it| it.avoid.push(rule))
    }

    fn spread(self, label: &str, max_skew: u32) -> Self {
        self.rules(|it| it.spread.push(Spread { label: label.into(), max_skew, soft: false }))
    }
}

pub(crate) trait NodeOptions {
    fn with_cpus(self, count: u64) -> Self;
    fn with_gpus(self, count: u64, model: &str) -> Self;
    fn labelled(self, label: &str, value: &str) -> Self;
    fn tainted(self, taint: &str, value: &str) -> Self;
    fn at(self, address: &str) -> Self;
    fn allowing(self, access: &[HostAccess]) -> Self;
}

impl NodeOptions for NodeSpec {
    fn with_cpus(self, count: u64) -> Self {
        self.but(|node| node.capacity.get_or_insert_default().cpu_millis = Some(count * 1000))
    }

    fn with_gpus(mut self, count: u64, model: &str) -> Self {
        self.capacity.get_or_insert_default().gpu_millis = Some(count * 1000);
        Self { gpu_model: model.into(), ..self }
    }

    fn labelled(self, label: &str, value: &str) -> Self {
        self.but(|node| _ = node.labels.insert(label.into(), value.into()))
    }

    fn tainted(self, taint: &str, value: &str) -> Self {
        self.but(|node| _ = node.taints.insert(taint.into(), value.into()))
    }

    fn allowing(self, access: &[HostAccess]) -> Self {
        let allows = access.iter().map(|&access| access.into()).collect();
        Self { containers: Some(ContainerDriver { allows, ..Default::default() }.into()), ..self }
    }

    fn at(self, address: &str) -> Self {
        Self { address: address.into(), ..self }
    }
}
