//! `omega endpoints`: where a job's healthy tasks are.

use anyhow::Result;
use omega_client::EndpointWatch;
use omega_proto::v1::ListEndpointsRequest;

use crate::{
    context::Context,
    output::{Output, counted, table},
};

/// List the addresses of a job's healthy tasks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega endpoints web
  omega endpoints web --watch -o json | ./update-balancer")]
pub(crate) struct Endpoints {
    /// The job's name
    job: String,
    /// Stay, and print the whole list again whenever it changes. In JSON, each list is one line
    #[arg(short, long)]
    watch: bool,
}

impl Endpoints {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, job) = (context.client()?, context.job_ref(&self.job));
        if self.watch {
            return watch(EndpointWatch::new(client, job), context.output).await;
        }
        let request = ListEndpointsRequest { job: Some(job), ..Default::default() };
        context.output.list("healthy tasks", client.all_endpoints(request).await?)
    }
}

/// It ends when its reader leaves.
async fn watch(mut endpoints: EndpointWatch, output: Output) -> Result<()> {
    loop {
        let news = endpoints.changed().await?;
        let count = counted(news.endpoints.len(), "healthy task");
        let text = format!("At revision {}, {count}\n{}", news.revision, table(&news.endpoints));
        if !output.stream(&news.endpoints, format_args!("{}\n", text.trim_end()))? {
            return Ok(());
        }
    }
}
