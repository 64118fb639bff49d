//! `omega conflicts`: who lost to whom, where, over what, and from how stale a snapshot.

use std::time::Duration;

use anyhow::Result;
use omega_jobfile::parse;
use omega_proto::v1::{GetConflictsRequest, ListNodesRequest};
use omega_views::{conflicts::Summary, resources::amounts};

use crate::context::Context;

/// Show which schedulers lost races to which, where, and from how stale a snapshot
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega conflicts
  omega conflicts --since 10m --scheduler batch --latest 20
  omega conflicts --since 1h --periods 60 -o json

The conflict fraction is failed transactions divided by successful ones. The wait runs from a job's
submission until none of its tasks waits. Members keep this record in memory, and drop the oldest.")]
pub(crate) struct Conflicts {
    /// How far back to look [default: as far as the record goes]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    since: Option<Duration>,
    /// Count only the transactions of this scheduler
    #[arg(long, value_name = "NAME")]
    scheduler: Option<String>,
    /// How many of the latest conflicts to show in detail
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=1000))]
    latest: u32,
    /// Also cut the window into this many periods, to see how it changed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    periods: Option<u32>,
}

impl Conflicts {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let millis = |since: Duration| u64::try_from(since.as_millis()).unwrap_or(u64::MAX).max(1);
        let request = GetConflictsRequest {
            within_ms: self.since.map_or(0, millis),
            scheduler: self.scheduler.unwrap_or_default(),
            latest: self.latest,
            periods: self.periods.unwrap_or(0),
        };
        let client = context.client()?;
        let (record, nodes) = tokio::try_join!(
            client.get_conflicts(request),
            client.all_nodes(ListNodesRequest::default())
        )?;
        let in_use = nodes.into_iter().filter(|node| node.tasks > 0);
        let sizes = in_use
            .map(|it| (amounts(&it.spec.unwrap_or_default().capacity), amounts(&it.reserved)));
        let packing = Some(omega_sim::packing(sizes)).filter(|&packing| packing > 0.0);
        let summary = Summary { record, packing };
        context.output.show(&summary, &summary)
    }
}
