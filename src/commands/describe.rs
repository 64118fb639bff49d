//! `omega describe`: all that is known of one job or node.

use anyhow::{Context as _, Result};
use omega_client::Client;
use omega_proto::v1::{
    Event, ExplainJobRequest, Job, JobFilter, ListEventsRequest, ListNodesRequest,
    ListTasksRequest, Obstacle, State,
};

use super::object::kind_and_name;
use crate::{
    context::Context,
    output::{Json, elapsed, fields, section, table, timestamp, word},
    reads::{first_tasks, read_job, run_with_id},
    views::{explanation, job::JobView, node, spec},
};

/// How many tasks of each state and how many events are shown. `get` and `events` have the rest.
const SHOWN: usize = 10;

/// Show a job or a node in detail
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega describe render
  omega describe node node-1")]
pub(crate) struct Describe {
    /// A job's name or @ID, or `node NAME`
    #[arg(value_name = "OBJECT", required = true, num_args = 1..=2)]
    object: Vec<String>,
}

impl Describe {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match kind_and_name(&self.object, &["job", "node"])? {
            ("node", name) => describe_node(&context.client()?, name, context).await,
            (_, name) => describe_job(&context.client()?, name, context).await,
        }
    }
}

async fn describe_job(client: &Client, name: &str, context: &Context) -> Result<()> {
    let job = read_job(client, context.job_ref(name)).await?;
    let events = events(client, &job.namespace, format!("job/{}", job.name)).await?;
    let mut tasks = first_tasks(client, &job, State::Failed, SHOWN).await?;
    let mut why = None;
    if !job.has_ended() {
        tasks.extend(first_tasks(client, &job, State::Running, SHOWN).await?);
        let request = ExplainJobRequest { job: Some(run_with_id(job.id)), consistency: None };
        why = client.explain_job(request).await?.explanation;
    }

    let mut json = job.json();
    json["spec"] = job.spec.json();
    json["explanation"] = why.json();
    json["events"] = events.json();
    let obstacle = why.as_ref().filter(|why| why.obstacle() != Obstacle::None);
    let stages = if job.schedule().is_some() { &[] } else { &job.stages[..] };
    let text = [
        job_details(&job),
        section("Spec", &job.spec.as_ref().map(spec::details).unwrap_or_default()),
        section("Stages", &table(stages)),
        section("Why it waits", &obstacle.map(explanation::details).unwrap_or_default()),
        section("First failed and running tasks", &table(&tasks)),
        section("Events", &table(&events)),
    ];
    context.output.show(&json, text.concat())
}

fn job_details(job: &Job) -> String {
    fields([
        ("Name", job.name.clone()),
        ("Namespace", job.namespace.clone()),
        ("Id", job.id.to_string()),
        ("State", word(job.state())),
        ("Reason", job.reason.clone()),
        ("Held", if job.held { "until `omega release`".into() } else { String::new() }),
        ("Next run", timestamp(job.next_run_at_ms)),
        ("Tasks", job.progress()),
        ("Submitted", timestamp(job.submitted_at_ms)),
        ("Started", timestamp(job.started_at_ms)),
        ("Ended", timestamp(job.ended_at_ms)),
        ("Run time", elapsed(job.started_at_ms, job.ended_at_ms)),
    ])
}

async fn describe_node(client: &Client, name: &str, context: &Context) -> Result<()> {
    let nodes = client.all_nodes(ListNodesRequest::default()).await?;
    let node = (nodes.iter().find(|node| node::name(node) == name))
        .with_context(|| format!("there is no node {name:?}; `omega get nodes` lists them"))?;
    let everywhere = JobFilter { all_namespaces: true, ..Default::default() };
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
