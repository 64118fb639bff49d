//! `omega member`: changes who holds the store.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use omega_client::Client;
use omega_jobfile::parse;
use omega_proto::v1::{self, ListMembersRequest, RemoveMemberRequest, TransferLeaderRequest};
use omega_views::member;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{context::Context, exit::Exit};

const POLL_PAUSE: Duration = Duration::from_millis(100);

/// Add or remove a member of the store, or choose its leader
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  omega member add 10.0.0.4:7400 member-4 && omega server member-4
  omega member remove 10.0.0.1:7400
  omega member transfer 2")]
pub(crate) enum Member {
    /// Add a member and write its folder. It gets a vote once it runs and has caught up
    Add {
        /// Where it will be reached
        #[arg(value_name = "HOST:PORT")]
        address: String,
        /// A new or empty folder, to run `omega server` on
        dir: PathBuf,
    },
    /// Remove a member, and wait until it is gone
    Remove {
        /// Its id or its address
        member: String,
        /// Stop waiting after this long, and exit 3. The removal goes on
        #[arg(long, value_name = "DURATION", value_parser = parse::duration, default_value = "1m")]
        timeout: Duration,
    },
    /// Make a member the leader
    Transfer {
        /// Its id or its address
        member: String,
    },
}

impl Member {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let (json, text) = match self {
            Self::Add { address, dir } => add(&client, &address, &dir).await?,
            Self::Remove { member, timeout } => remove(&client, &member, timeout).await?,
            Self::Transfer { member } => transfer(&client, &member).await?,
        };
        context.output.show(&json, text)
    }
}

async fn add(client: &Client, address: &str, dir: &Path) -> Result<(Value, String)> {
    let id = omega_store::join(client, address, dir).await?;
    let folder = dir.display().to_string();
    let text = format!("member/{id} added; start it at {address} with `omega server {folder}`");
    Ok((json!({"id": id, "address": address, "folder": folder}), text))
}

async fn remove(client: &Client, member: &str, patience: Duration) -> Result<(Value, String)> {
    let v1::Member { id, address, .. } = find(client, member).await?;
    client.remove_member(RemoveMemberRequest { member_id: id, ..Default::default() }).await?;
    let gone = async {
        while members(client).await?.iter().any(|member| member.record.id == id) {
            sleep(POLL_PAUSE).await;
        }
        anyhow::Ok(())
    };
    timeout(patience, gone).await.map_err(|_| {
        Exit::TimedOut.because(format!("member {id} is still leaving; see `omega get members`"))
    })??;
    Ok((json!({"id": id, "address": address}), format!("member/{id} removed")))
}

async fn transfer(client: &Client, member: &str) -> Result<(Value, String)> {
    let v1::Member { id, address, .. } = find(client, member).await?;
    client.transfer_leader(TransferLeaderRequest { member_id: id }).await?;
    Ok((json!({"id": id, "address": address}), format!("member/{id} is the leader")))
}

async fn members(client: &Client) -> Result<Vec<member::Member>> {
    Ok(member::Member::all(client.list_members(ListMembersRequest::default()).await?))
}

async fn find(client: &Client, argument: &str) -> Result<v1::Member> {
    let found = members(client).await?.into_iter().find(|member| member.answers_to(argument));
    let missing = || format!("there is no member {argument:?}; `omega get members` lists them");
    Ok(found.with_context(missing)?.record)
}
