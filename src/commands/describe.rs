//! `omega describe`: all that is known of one job, alias, config, secret or node.

use anyhow::{Context as _, Result};
use omega_client::Client;
use omega_proto::v1::{
    ConfigKind, Event, ExplainJobRequest, Job, ListAliasesRequest, ListEventsRequest,
    ListNodesRequest, ListTasksRequest, ObjectFilter, Obstacle, State, Task,
};
use omega_views::{
    alias, config, explanation,
    job::{JobView, failed_update},
    node, spec,
    task::KeptRunning,
};

use super::object::kind_and_name;
use crate::{
    context::Context,
    output::{Json, elapsed, fields, joined, lines, section, table, timestamp, word},
    reads::{first_tasks, read_config, read_job, run_with_id},
};

/// How many tasks of each state and how many events are shown. `get` and `events` have the rest.
const SHOWN: usize = 10;
/// How far to look for the unhealthy tasks of a service, which the API cannot select.
const SEARCHED: usize = 1000;

/// Show a job, an alias, a config, a secret or a node in detail
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega describe render
  omega describe node node-1
  omega describe config app

Of a secret it shows the keys, and never the values.")]
pub(crate) struct Describe {
    /// A job's name or @ID, `alias NAME`, `config NAME`, `secret NAME`, or `node NAME`
    #[arg(value_name = "OBJECT", required = true, num_args = 1..=2)]
    object: Vec<String>,
}

impl Describe {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match kind_and_name(&self.object, &["job", "alias", "config", "secret", "node"])? {
            ("alias", name) => describe_alias(&context.client()?, name, context).await,
            ("config", name) => describe_config(ConfigKind::Config, name, context).await,
            ("secret", name) => describe_config(ConfigKind::Secret, name, context).await,
            ("node", name) => describe_node(&context.client()?, name, context).await,
            (_, name) => describe_job(&context.client()?, name, context).await,
        }
    }
}

async fn describe_job(client: &Client, name: &str, context: &Context) -> Result<()> {
    let job = read_job(client, context.job_ref(name)).await?;
    let events = events(client, &job.namespace, format!("job/{}", job.name)).await?;
    let tasks = telling_tasks(client, &job).await?;
    let mut why = None;
    if !job.has_ended() {
        let request = ExplainJobRequest { job: Some(run_with_id(job.id)), consistency: None };
        why = client.explain_job(request).await?.explanation;
    }

    let mut json = job.json();
    json["spec"] = job.spec.json();
    json["explanation"] = why.json();
    json["first_tasks"] = tasks.json();
    json["events"] = events.json();
    let obstacle = why.as_ref().filter(|why| why.obstacle() != Obstacle::None);
    let stages = if job.schedule().is_some() { &[] } else { &job.stages[..] };
    let processes = job.spec.iter().flat_map(|spec| &spec.task).flat_map(|task| &task.processes);
    let tasks = if job.is_endless() {
        let rows: Vec<_> = tasks.into_iter().map(KeptRunning).collect();
        section("First tasks, the unhealthy before the others", &table(&rows))
    } else {
        section("First failed, running and starting tasks", &table(&tasks))
    };
    let text = [
        job_details(&job),
        section("Spec", &job.spec.as_ref().map(spec::details).unwrap_or_default()),
        section("Processes", &lines(processes.map(spec::processes::details))),
        section("Stages", &table(stages)),
        section("Why it waits", &obstacle.map(explanation::details).unwrap_or_default()),
        tasks,
        section("Events", &table(&events)),
    ];
    context.output.show(&json, text.concat())
}

/// The tasks that say most about how a job is doing.
async fn telling_tasks(client: &Client, job: &Job) -> Result<Vec<Task>> {
    if job.is_endless() {
        let mut tasks = first_tasks(client, job, State::Unspecified, SEARCHED).await?;
        tasks.sort_by_key(|task| task.healthy);
        tasks.truncate(SHOWN);
        return Ok(tasks);
    }
    let mut tasks = first_tasks(client, job, State::Failed, SHOWN).await?;
    tasks.extend(first_tasks(client, job, State::Running, SHOWN).await?);
    // One that has been tried says what it waits for, such as its image.
    let pending = first_tasks(client, job, State::Pending, SHOWN).await?;
    tasks.extend(pending.into_iter().filter(|task| task.attempt > 0));
    Ok(tasks)
}

/// How far a service or a system job has come to its current version.
fn rollout(job: &Job) -> String {
    let Some(stage) = job.stages.last().filter(|_| job.is_endless() && !job.has_ended()) else {
        return String::new();
    };
    let (healthy, all) = (stage.up_to_date, stage.tasks);
    format!("{healthy} of {all} tasks are healthy at version {}", job.spec_version)
}

fn job_details(job: &Job) -> String {
    let failed = job.failed_rollout.as_ref().filter(|it| !job.reason.contains(&it.reason));
    let exposed = job.spec.iter().filter(|_| !job.has_ended()).flat_map(|spec| &spec.expose);
    let exposed = exposed.map(|(name, port)| format!("{name} on port {port} of every node"));
    fields([
        ("Name", job.name.clone()),
        ("Namespace", job.namespace.clone()),
        ("Id", job.id.to_string()),
        ("State", word(job.state())),
        ("Reason", job.reason.clone()),
        ("Held", if job.held { "until `omega release`".into() } else { String::new() }),
        ("Next run", timestamp(job.next_run_at_ms)),
        ("Tasks", job.progress()),
        ("Rollout", rollout(job)),
        ("Last update", joined("", failed.map(failed_update))),
        ("Exposed", joined(", ", exposed)),
        ("Submitted", timestamp(job.submitted_at_ms)),
        ("Started", timestamp(job.started_at_ms)),
        ("Ended", timestamp(job.ended_at_ms)),
        ("Run time", elapsed(job.started_at_ms, job.ended_at_ms)),
    ])
}

async fn describe_alias(client: &Client, name: &str, context: &Context) -> Result<()> {
    let filter = Some(ObjectFilter { namespace: context.namespace(), ..Default::default() });
    let all = client.all_aliases(ListAliasesRequest { filter, ..Default::default() }).await?;
    let found = (all.iter().find(|it| alias::spec(it).name == name))
        .with_context(|| format!("there is no alias {name:?}; `omega get aliases` lists them"))?;
    let events = events(client, &alias::spec(found).namespace, format!("alias/{name}")).await?;
    let mut json = found.json();
    json["events"] = events.json();
    context.output.show(&json, alias::details(found) + &section("Events", &table(&events)))
}

async fn describe_config(kind: ConfigKind, name: &str, context: &Context) -> Result<()> {
    let client = context.client()?;
    let found = read_config(&client, context.config_ref(kind, name), None).await?;
    let object = format!("{}/{name}", config::kind_name(kind));
    let events = events(&client, config::namespace(&found), object).await?;
    let mut json = config::full_json(&found);
    json["events"] = events.json();
    context.output.show(&json, config::details(&found) + &section("Events", &table(&events)))
}

async fn describe_node(client: &Client, name: &str, context: &Context) -> Result<()> {
    let nodes = client.all_nodes(ListNodesRequest::default()).await?;
    let node = node::named(&nodes, name)?;
    let everywhere = ObjectFilter { all_namespaces: true, ..Default::default() };
    let running = ListTasksRequest {
        filter: Some(everywhere),
        state: State::Running.into(),
        ..Default::default()
    };
    let mut tasks = client.all_tasks(running).await?;
    tasks.retain(|task| task.node == name);
    let events = events(client, "", format!("node/{name}")).await?;

    let mut json = node.json();
    json["running"] = tasks.json();
    json["events"] = events.json();
    let text = [
        node::details(node),
        section("Running tasks", &table(&tasks)),
        section("Events", &table(&events)),
    ];
    context.output.show(&json, text.concat())
}

async fn events(client: &Client, namespace: &str, object: String) -> Result<Vec<Event>> {
    let (namespace, limit) = (namespace.into(), SHOWN as u32);
    let request = ListEventsRequest { namespace, object, limit, routine: false };
    Ok(client.list_events(request).await?.events)
}
