//! `omega top`: what nodes and tasks really use.

use std::cmp::Reverse;

use anyhow::Result;
use omega_jobfile::parse;
use omega_proto::v1::{ObjectFilter, ReadUsageRequest, TaskUsage};
use omega_views::node;

use super::get::Selector;
use crate::{
    context::Context,
    exit::Exit,
    output::{List, warn},
};

/// Show the CPU and memory that nodes or tasks really use
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega top
  omega top tasks -A
  omega top web

A node's percentages are of what it offers, and a task's of what is reserved for it.
The busiest tasks come first.")]
pub(crate) struct Top {
    /// `nodes`, `tasks`, or a job's name or @ID
    #[arg(value_name = "nodes|tasks|JOB", default_value = "nodes")]
    subject: String,
    /// Show the tasks of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show the tasks of the jobs with these labels, as in `tier=web`
    #[arg(short = 'l', long, value_parser = parse::selector)]
    selector: Vec<Selector>,
}

impl Top {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let request = self.request(context)?;
        let of_nodes = request.job.is_none() && request.filter.is_none();
        let mut usage = context.client()?.all_usage(request).await?;
        for silent in usage.nodes.iter().filter(|it| !it.unavailable.is_empty()) {
            let name = silent.node.as_ref().map_or("", node::name);
            warn(format_args!("the usage on {name} is not known: {}", silent.unavailable));
        }
        if of_nodes {
            return context.output.list("nodes", usage.nodes);
        }
        usage.tasks.sort_by_key(|it| Reverse(it.usage.map(|it| (it.cpu_millis, it.memory_bytes))));
        let namespace: fn(&TaskUsage) -> &str =
            |it| it.task.as_ref().map_or("", |it| &it.namespace);
        let list = match self.all_namespaces {
            true => List::namespaced(usage.tasks, namespace),
            false => List::new(usage.tasks),
        };
        context.output.list_of("running tasks", list)
    }

    fn request(&self, context: &Context) -> Result<ReadUsageRequest> {
        let (job, filter) = match self.subject.as_str() {
            "tasks" | "task" => {
                let (namespace, selector) = (context.namespace(), self.selector.concat());
                (
                    None,
                    Some(ObjectFilter { namespace, all_namespaces: self.all_namespaces, selector }),
                )
            }
            _ if self.all_namespaces || !self.selector.is_empty() => {
                return Err(Exit::Usage.because("-A and -l are only for `omega top tasks`"));
            }
            "nodes" | "node" => (None, None),
            job => (Some(context.job_ref(job.strip_prefix("job/").unwrap_or(job))), None),
        };
        Ok(ReadUsageRequest { job, filter, ..Default::default() })
    }
}
