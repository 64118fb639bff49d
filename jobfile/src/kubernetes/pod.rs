//! A pod, which becomes a job's task.

use super::{
    catalog::Catalog,
    container::{Role, Shared},
    part::Part,
    placement,
    ports::Ports,
    resources::{Peak, Resources},
    security,
    selector::Labels,
    volumes::Volumes,
};
use crate::{Error, Problem, yaml::Draft};

const DEFAULT_GRACE_SECONDS: u32 = 30;

pub(super) struct Pod<'a> {
    pub spec: Part<'a>,
    pub labels: Labels,
    pub annotations: Labels,
    pub namespace: String,
    /// Its workload's, unless that is generated.
    pub name: Option<String>,
    /// The volumes that its workload adds.
    pub claims: Vec<String>,
    /// Whether it is a Pod, and not the pattern of many.
    pub is_alone: bool,
    pub is_finite: bool,
    pub is_indexed: bool,
}

impl Pod<'_> {
    pub(super) fn add_to(&self, job: &mut Draft, catalog: &Catalog) -> Result<(), Error> {
        let spec = &self.spec;
        let (ports, volumes) = (Ports::new(spec.is("hostNetwork")?), Volumes::new(self)?);
        let mut shared = Shared { pod: self, ports, volumes, peak: Peak::default() };
        let own = Resources::read(spec)?;
        job.set("limits", own.caps(spec)?);
        self.add_containers(job, &mut shared)?;
        job.set("resources", shared.peak.total(&own, spec)?);
        if self.is_finite {
            catalog.pass_over(&self.namespace, &self.labels);
        } else {
            for &number in catalog.targets(&self.namespace, &self.labels).flatten() {
                shared.ports.name_of(number, spec);
            }
        }
        job.set("ports", shared.ports.draft(spec));
        job.set("volumes", shared.volumes.contents);
        self.add_sandbox(job)?;
        let grace = spec.number("terminationGracePeriodSeconds")?.unwrap_or(DEFAULT_GRACE_SECONDS);
        job.set(
            "stop_grace",
            spec.section("terminationGracePeriodSeconds")?.as_text(format!("{grace}s")),
        );
        placement::add(job, self, catalog)
    }

    fn add_containers(&self, job: &mut Draft, shared: &mut Shared) -> Result<(), Error> {
        let (inits, mains) = (self.spec.list("initContainers")?, self.spec.list("containers")?);
        if mains.is_empty() {
            return Err(self.spec.field.error(Problem::MissingKey("containers")));
        }
        // A pod's limits and its one container's would both be the job's.
        if let ([], [only], None) = (&inits[..], &mains[..], self.spec.get("resources")?) {
            only.get("name")?;
            job.append(shared.container(only, Role::Main)?);
            return Ok(());
        }
        for (key, containers) in [("init", inits), ("processes", mains)] {
            let mut processes = Vec::new();
            for container in &containers {
                let role = match key == "init" {
                    true if container.get("restartPolicy")?.is_none() => Role::Init,
                    true if container.only("restartPolicy", &["Always"])? => Role::Sidecar,
                    true => Role::Init,
                    false => Role::Main,
                };
                let mut process = container.draft();
                process.set("name", container.need("name")?.node()?);
                process.flag("sidecar", role == Role::Sidecar);
                process.append(shared.container(container, role)?);
                processes.push(process);
            }
            job.list(key, processes);
        }
        Ok(())
    }

    fn add_sandbox(&self, job: &mut Draft) -> Result<(), Error> {
        let spec = &self.spec;
        let secrets = spec.list("imagePullSecrets")?;
        let logins = secrets.iter().filter(|it| !matches!(it.get("name"), Ok(None)));
        let login = |secret: &Part| {
            let mut login = secret.draft();
            login.set("secret", secret.need("name")?.node()?);
            login.flag("optional", true);
            Ok(login)
        };
        job.list("pull_secrets", logins.map(login).collect::<Result<Vec<_>, Error>>()?);
        job.flag("host_network", spec.is("hostNetwork")?);
        job.flag("host_processes", spec.is("hostPID")?);
        job.flag("share_processes", spec.is("shareProcessNamespace")?);
        let name = self.name.as_ref().filter(|name| self.is_alone && !name.contains('.'));
        job.set_some("hostname", spec.copy("hostname")?.or(name.map(|name| spec.as_text(name))));
        spec.only(
            "dnsPolicy",
            if spec.is("hostNetwork")? { &["ClusterFirst", "Default"] } else { &["ClusterFirst"] },
        )?;
        for key in
            ["hostIPC", "automountServiceAccountToken", "enableServiceLinks", "setHostnameAsFQDN"]
        {
            spec.only(key, &["false"])?;
        }
        spec.section("os")?.only("name", &["linux"])?;
        security::note_pod(spec)
    }
}
