//! `omega get`: lists one kind of object.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;
use omega_client::Client;
use omega_jobfile::parse;
use omega_proto::v1::{
    Config, ConfigKind, Consistency, GetJobRequest, Job, ListAliasesRequest, ListConfigsRequest,
    ListJobsRequest, ListMembersRequest, ListNodesRequest, ListQuotasRequest,
    ListSchedulersRequest, ListTasksRequest, ObjectFilter, Requirement, Task,
};
use omega_views::{alias, config, member::Member, node, quota};

use crate::{
    context::Context,
    exit::Exit,
    output::{Json, List, Row, has_reader_left, warn, word},
    reads::{at_revision, read_config, tasks_up_to},
};

/// An array may have ten million tasks, and a list of them all would not fit in memory.
const TASKS_UNLESS_TOLD: usize = 100_000;
/// No stream covers every kind, and a reader can follow no more.
const WATCH_EVERY: Duration = Duration::from_secs(1);

/// List jobs, tasks, aliases, configs, secrets, nodes, schedulers, members or quotas
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega get jobs -A -l team=ml
  omega get tasks --job render --limit 20
  omega get secrets -n shop
  omega get node node-1 -o json
  omega get jobs --at 1200
  omega get tasks --watch")]
pub(crate) struct Get {
    /// What to list. The singular works too
    kind: Kind,
    /// List only the one with this name; for tasks, those of this job
    name: Option<String>,
    /// List only this job, or its tasks
    #[arg(long, conflicts_with = "name")]
    job: Option<String>,
    /// Show the cell as it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
    /// List only the first N tasks [default: 100000]
    #[arg(long, value_name = "N", value_parser = parse::small_count)]
    limit: Option<u32>,
    /// List those of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["name", "job"])]
    all_namespaces: bool,
    /// Select by label, as in `tier=web,zone in (a,b)`
    #[arg(short = 'l', long, value_parser = parse::selector, conflicts_with_all = ["name", "job"])]
    selector: Vec<Selector>,
    /// Stay, and print the list again whenever it changes. In JSON, each list is one line
    #[arg(short, long, conflicts_with = "at")]
    watch: bool,
}

/// Under its own name, clap would take the list for a repeated flag.
pub(super) type Selector = Vec<Requirement>;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Kind {
    #[value(aliases = ["job", "deployments", "deployment"])]
    Jobs,
    #[value(aliases = ["task", "pods", "pod"])]
    Tasks,
    #[value(alias = "alias")]
    Aliases,
    #[value(aliases = ["config", "configmaps", "configmap"])]
    Configs,
    #[value(alias = "secret")]
    Secrets,
    #[value(alias = "node")]
    Nodes,
    #[value(alias = "scheduler")]
    Schedulers,
    #[value(alias = "member")]
    Members,
    #[value(alias = "quota")]
    Quotas,
}

impl Get {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        self.check()?;
        let (client, mut shown) = (context.client()?, None);
        if !self.watch {
            return context.output.list_of(&word(self.kind), self.read(&client, context).await?);
        }
        while !has_reader_left() {
            let list = match self.read(&client, context).await {
                Err(error) if shown.is_some() && is_transient(&error) => {
                    warn(error);
                    tokio::time::sleep(WATCH_EVERY).await;
                    continue;
                }
                list => list?,
            };
            // The table's ages change when nothing has happened.
            if shown.as_ref() != Some(&list.json) {
                let none = || format!("No {}.", word(self.kind));
                let text = if list.table.is_empty() { none() } else { list.table };
                if !context.output.stream(&list.json, format_args!("{text}\n"))? {
                    return Ok(());
                }
                shown = Some(list.json);
            }
            tokio::time::sleep(WATCH_EVERY).await;
        }
        Ok(())
    }

    async fn read(&self, client: &Client, context: &Context) -> Result<List> {
        let consistency = at_revision(self.at);
        match self.kind {
            Kind::Jobs => {
                let jobs = self.jobs(client, context, consistency).await?;
                self.namespaced(jobs, |job| &job.namespace)
            }
            Kind::Tasks => {
                let tasks = self.tasks(client, context, consistency).await?;
                self.namespaced(tasks, |task| &task.namespace)
            }
            Kind::Aliases => {
                let filter = self.filter(context);
                let request = ListAliasesRequest { filter, consistency, ..Default::default() };
                let all = self.named(client.all_aliases(request).await?, |it, name| {
                    alias::spec(it).name == name
                })?;
                self.namespaced(all, |it| &alias::spec(it).namespace)
            }
            Kind::Configs | Kind::Secrets => {
                let configs = self.configs(client, context, consistency).await?;
                self.namespaced(configs, config::namespace)
            }
            Kind::Nodes => {
                let selector = self.selector.concat();
                let request = ListNodesRequest { selector, consistency, ..Default::default() };
                self.list_named(client.all_nodes(request).await?, |it, name| node::name(it) == name)
            }
            Kind::Schedulers => {
                let request = ListSchedulersRequest { consistency, ..Default::default() };
                self.list_named(client.all_schedulers(request).await?, |it, name| it.name == name)
            }
            Kind::Members => {
                let all = client.list_members(ListMembersRequest { consistency }).await?;
                self.list_named(Member::all(all), Member::answers_to)
            }
            Kind::Quotas => {
                let request = ListQuotasRequest { consistency, ..Default::default() };
                let mut all = client.all_quotas(request).await?;
                if let Some(namespace) = &context.namespace {
                    all.retain(|it| quota::spec(it).namespace == *namespace);
                }
                self.list_named(all, |it, name| quota::spec(it).namespace == name)
            }
        }
    }

    /// A filter that is ignored would pass for one that everything meets.
    fn check(&self) -> Result<()> {
        let of_jobs = matches!(self.kind, Kind::Jobs | Kind::Tasks);
        if self.job.is_some() && !of_jobs {
            return Err(Exit::Usage.because("--job is only for jobs and tasks; leave it out"));
        }
        let has_labels = !matches!(self.kind, Kind::Schedulers | Kind::Members | Kind::Quotas);
        if !self.selector.is_empty() && !has_labels {
            let kind = word(self.kind);
            return Err(Exit::Usage.because(format_args!("{kind} have no labels; leave out -l")));
        }
        if self.limit.is_some() && self.kind != Kind::Tasks {
            return Err(Exit::Usage.because("--limit is only for tasks; leave it out"));
        }
        Ok(())
    }

    fn one_job(&self) -> Option<&str> {
        self.job.as_deref().or(self.name.as_deref())
    }

    fn filter(&self, context: &Context) -> Option<ObjectFilter> {
        Some(ObjectFilter {
            namespace: context.namespace(),
            all_namespaces: self.all_namespaces,
            selector: self.selector.concat(),
        })
    }

    async fn jobs(
        &self,
        client: &Client,
        context: &Context,
        consistency: Option<Consistency>,
    ) -> Result<Vec<Job>> {
        if let Some(job) = self.one_job() {
            let request = GetJobRequest { job: Some(context.job_ref(job)), consistency };
            return Ok(Vec::from_iter(client.get_job(request).await?.job));
        }
        let filter = self.filter(context);
        Ok(client.all_jobs(ListJobsRequest { filter, consistency, ..Default::default() }).await?)
    }

    async fn tasks(
        &self,
        client: &Client,
        context: &Context,
        consistency: Option<Consistency>,
    ) -> Result<Vec<Task>> {
        let job = self.one_job().map(|job| context.job_ref(job));
        let filter = self.filter(context).filter(|_| job.is_none());
        let request = ListTasksRequest { job, filter, consistency, ..Default::default() };
        if let Some(limit) = self.limit {
            return tasks_up_to(client, request, limit as usize).await;
        }
        let mut tasks = tasks_up_to(client, request, TASKS_UNLESS_TOLD + 1).await?;
        if tasks.len() > TASKS_UNLESS_TOLD {
            tasks.truncate(TASKS_UNLESS_TOLD);
            warn(format_args!(
                "these are only the first {TASKS_UNLESS_TOLD} tasks; --limit sets how many"
            ));
        }
        Ok(tasks)
    }

    async fn configs(
        &self,
        client: &Client,
        context: &Context,
        consistency: Option<Consistency>,
    ) -> Result<Vec<Config>> {
        let kind = if self.kind == Kind::Secrets { ConfigKind::Secret } else { ConfigKind::Config };
        if let Some(name) = &self.name {
            return Ok(vec![
                read_config(client, context.config_ref(kind, name), consistency).await?,
            ]);
        }
        let (kind, filter) = (kind.into(), self.filter(context));
        let request = ListConfigsRequest { kind, filter, consistency, ..Default::default() };
        Ok(client.all_configs(request).await?)
    }

    fn namespaced<T: Json + Row>(&self, rows: Vec<T>, namespace: fn(&T) -> &str) -> Result<List> {
        Ok(if self.all_namespaces { List::namespaced(rows, namespace) } else { List::new(rows) })
    }

    fn list_named<T: Json + Row>(
        &self,
        rows: Vec<T>,
        has_name: fn(&T, &str) -> bool,
    ) -> Result<List> {
        Ok(List::new(self.named(rows, has_name)?))
    }

    /// The one that was asked for, or all.
    fn named<T>(&self, mut rows: Vec<T>, has_name: fn(&T, &str) -> bool) -> Result<Vec<T>> {
        if let Some(name) = &self.name {
            rows.retain(|row| has_name(row, name));
            if rows.is_empty() {
                let kind = word(self.kind);
                let singular =
                    if self.kind == Kind::Aliases { "alias" } else { kind.trim_end_matches('s') };
                bail!("there is no {singular} {name:?}; `omega get {kind}` lists them");
            }
        }
        Ok(rows)
    }
}

fn is_transient(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(omega_client::Error::is_transient)
}
