//! `omega events`: who changed what.

use anyhow::Result;
use omega_proto::v1::ListEventsRequest;

use crate::context::Context;

/// List who changed what, oldest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega events
  omega events web
  omega events cell --routine
  omega events node/node-1 --limit 10")]
pub(crate) struct Events {
    /// Only events of this job, or of an object such as node/node-1, token/ci or cell
    object: Option<String>,
    /// Add the routine changes: schedulers' commits, agents' reports and the controllers' work
    #[arg(long)]
    routine: bool,
    /// How many of the latest events to list
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    /// List events of every namespace, as it does unless given -n
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl Events {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let object = self.object.map(full_name).unwrap_or_default();
        let namespace = if self.all_namespaces { String::new() } else { context.namespace() };
        let request =
            ListEventsRequest { namespace, object, routine: self.routine, limit: self.limit };
        context.output.list("events", context.client()?.list_events(request).await?.events)
    }
}

/// A name alone is a job's, but for the one object that has no kind before it.
fn full_name(object: String) -> String {
    if object == "cell" || object.contains('/') { object } else { format!("job/{object}") }
}

#[test]
fn the_cell_is_not_taken_for_a_job() {
    let names = ["web", "cell", "job/cell", "node/a"].map(|it| full_name(it.into()));
    assert_eq!(names, ["job/web", "cell", "job/cell", "node/a"]);
}
