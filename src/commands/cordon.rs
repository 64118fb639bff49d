//! `omega cordon` and `omega uncordon`: take a node out of service, and put it back.

use anyhow::Result;
use omega_proto::v1::CordonNodeRequest;
use serde_json::json;

use crate::context::Context;

/// Take a node out of service: it keeps its tasks, and gets no more
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega cordon node-3")]
pub(crate) struct Cordon {
    /// The node's name
    node: String,
}

/// Put a node back in service, whether an admin or the cell took it out. This ends a drain
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega uncordon node-3")]
pub(crate) struct Uncordon {
    /// The node's name
    node: String,
}

impl Cordon {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        set_cordoned(context, &self.node, true).await
    }
}

impl Uncordon {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        set_cordoned(context, &self.node, false).await
    }
}

async fn set_cordoned(context: &Context, name: &str, cordoned: bool) -> Result<()> {
    let request = CordonNodeRequest { name: name.into(), lift: !cordoned, ..Default::default() };
    let revision = context.client()?.cordon_node(request).await?.revision;
    let json = json!({"name": name, "cordoned": cordoned, "revision": revision});
    let standing = if cordoned { "out of service" } else { "in service" };
    context.output.show(&json, format!("node/{name} is {standing}"))
}
