//! `omega delete`: forgets jobs, aliases, configs, secrets, nodes and quotas.

use std::{fmt, path::PathBuf};

use anyhow::{Result, bail};
use omega_cell::spec;
use omega_client::{Client, Error};
use omega_proto::v1::{
    ConfigKind, ConfigRef, ConfigSpec, DeleteAliasRequest, DeleteConfigRequest, DeleteJobRequest,
    DeleteNodeRequest, DeleteQuotaRequest, GetJobRequest, JobRef, JobSpec, Reason, document::Kind,
};
use omega_views::{config::kind_name, job::JobView};
use serde_json::{Value, json};

use super::object::kind_and_name;
use crate::{
    context::Context,
    exit::Exit,
    output::{Json, lines, warn},
    submission::Files,
};

/// Stop and forget a job, or remove an alias, a config, a secret, a lost node or a quota
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega delete web
  omega delete -f jobs.yaml
  omega delete secret db
  omega delete node node-3
  omega delete quota research

A config or a secret cannot be deleted while a job uses it.")]
pub(crate) struct Delete {
    /// A job's name or @ID, `alias NAME`, `config NAME`, `secret NAME`, `node NAME`, or `quota NAMESPACE`
    #[arg(value_name = "OBJECT", required_unless_present = "files", num_args = 1..=2)]
    object: Vec<String>,
    /// Delete what this job file, folder or - declares. May be repeated
    #[arg(short, long = "file", value_name = "FILE", num_args = 1.., conflicts_with = "object")]
    files: Vec<PathBuf>,
}

enum Object {
    /// With its spec, if it comes from a file.
    Job(JobRef, Option<Box<JobSpec>>),
    Alias {
        namespace: String,
        name: String,
    },
    Config(ConfigRef),
    Node(String),
    Quota(String),
}

struct Deleted {
    kind: &'static str,
    name: String,
    revision: u64,
}

impl Delete {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let objects = self.objects(context)?;
        let client = context.client()?;
        for object in &objects {
            object.check_not_a_namesake(&client).await?;
        }
        let mut deleted = Vec::new();
        let deleting = async {
            for object in objects {
                match object.delete(&client).await {
                    // A file can then be deleted again after a try that got part of the way.
                    Err(error) if error.reason() == Reason::NotFound && !self.files.is_empty() => {
                        warn(error)
                    }
                    result => deleted.push(result?),
                }
            }
            Ok(())
        };
        let result = deleting.await;
        if result.is_ok() || !deleted.is_empty() {
            context.output.show(&deleted, lines(&deleted))?;
        }
        result
    }

    fn objects(&self, context: &Context) -> Result<Vec<Object>> {
        if self.files.is_empty() {
            let kinds = ["job", "alias", "config", "secret", "node", "quota"];
            return Ok(vec![match kind_and_name(&self.object, &kinds)? {
                ("alias", name) => {
                    Object::Alias { namespace: context.namespace(), name: name.into() }
                }
                ("config", name) => Object::Config(context.config_ref(ConfigKind::Config, name)),
                ("secret", name) => Object::Config(context.config_ref(ConfigKind::Secret, name)),
                ("node", name) => Object::Node(name.into()),
                ("quota", name) => Object::Quota(name.into()),
                (_, name) => Object::Job(context.job_ref(name), None),
            }]);
        }
        let config = |kind: ConfigKind, ConfigSpec { namespace, name, .. }| {
            Object::Config(ConfigRef { kind: kind.into(), namespace, name })
        };
        let object = |kind| match kind {
            Kind::Job(job) => {
                let (namespace, name) = (job.namespace.clone(), job.name.clone());
                Object::Job(
                    JobRef { namespace, name, id: 0 },
                    spec::complete(job).ok().map(Box::new),
                )
            }
            Kind::Alias(alias) => Object::Alias { namespace: alias.namespace, name: alias.name },
            Kind::Config(spec) => config(ConfigKind::Config, spec),
            Kind::Secret(spec) => config(ConfigKind::Secret, spec),
            Kind::Quota(quota) => Object::Quota(quota.namespace),
        };
        let Files { declarations, documents } = Files::read(&self.files, context)?;
        if let Some(it) = declarations.iter().find(|it| it.name_prefix.is_some()) {
            let advice = "`omega get jobs` shows its runs, to delete by name";
            return Err(Exit::Usage
                .because(format_args!("{}: this job's name is generated; {advice}", it.location)));
        }
        let mut objects: Vec<_> =
            documents.into_iter().filter_map(|it| it.kind).map(object).collect();
        // The jobs go before what they use.
        objects.sort_by_key(|object| matches!(object, Object::Config(_)));
        Ok(objects)
    }
}

impl Object {
    /// A file must not take with it a running job that only has the name of one of its own.
    async fn check_not_a_namesake(&self, client: &Client) -> Result<()> {
        let Self::Job(job, Some(declared)) = self else { return Ok(()) };
        let found = client.get_job(GetJobRequest { job: Some(job.clone()), consistency: None });
        let running = match found.await {
            Err(error) if error.reason() == Reason::NotFound => None,
            found => found?.job.filter(|job| !job.has_ended()).and_then(|job| job.spec),
        };
        match running.and_then(|running| spec::namesake(&running, declared)) {
            Some((_, what)) => bail!(
                "{0} is running as {what}, which is not what the file declares, so nothing was \
                 deleted; `omega delete {0}` deletes it all the same",
                job.name
            ),
            None => Ok(()),
        }
    }

    async fn delete(self, client: &Client) -> Result<Deleted, Error> {
        let (kind, name, revision) = match self {
            Self::Job(job, _) => {
                let name = if job.id == 0 { job.name.clone() } else { format!("@{}", job.id) };
                let request = DeleteJobRequest { job: Some(job), ..Default::default() };
                ("job", name, client.delete_job(request).await?.revision)
            }
            Self::Alias { namespace, name } => {
                let request =
                    DeleteAliasRequest { namespace, name: name.clone(), ..Default::default() };
                ("alias", name, client.delete_alias(request).await?.revision)
            }
            Self::Config(config) => {
                let (kind, name) = (kind_name(config.kind()), config.name.clone());
                let request = DeleteConfigRequest { config: Some(config), ..Default::default() };
                (kind, name, client.delete_config(request).await?.revision)
            }
            Self::Node(name) => {
                let request = DeleteNodeRequest { name: name.clone(), ..Default::default() };
                ("node", name, client.delete_node(request).await?.revision)
            }
            Self::Quota(name) => {
                let request = DeleteQuotaRequest { namespace: name.clone(), ..Default::default() };
                ("quota", name, client.delete_quota(request).await?.revision)
            }
        };
        Ok(Deleted { kind, name, revision })
    }
}

impl fmt::Display for Deleted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} deleted", self.kind, self.name)
    }
}

impl Json for Deleted {
    fn json(&self) -> Value {
        json!({"kind": self.kind, "name": self.name, "revision": self.revision})
    }
}
