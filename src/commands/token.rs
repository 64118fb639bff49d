//! `omega token`: who may use the cell.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{
    Subcommand,
    builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser},
};
use omega_client::{Client, Config};
use omega_proto::v1::{self, CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Role};
use serde_json::json;

use crate::{context::Context, output::Json};

/// Create, list or revoke tokens
#[derive(Subcommand)]
pub(crate) enum Token {
    Create(Create),
    /// List the tokens, without their secrets
    List,
    /// Remove a token, and end the streams that it opened
    Revoke {
        /// The token's name
        name: String,
    },
}

/// Make a token and print its secret, which cannot be read again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega token create ci --role submitter --scope staging --write ci.toml
  omega token create bob --role submitter --scope research --unix-user bob
  OMEGA_TOKEN=$(omega token create alice --role viewer) omega get jobs
  omega token create rescue --role admin --member cell/member-1 --write client.toml")]
pub(crate) struct Create {
    /// The name that events show for it
    name: String,
    /// What it may do
    #[arg(long, value_parser = role())]
    role: Role,
    /// The namespaces of a submitter, the names of a scheduler, or the names of a node
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    scope: Vec<String>,
    /// The Unix user as whom agents that are root run the jobs that it submits
    #[arg(long, value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    unix_user: Option<String>,
    /// Also write a config file that uses it
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Act with the keys in a member's folder, for when no admin token is left
    #[arg(long, value_name = "DIR")]
    member: Option<PathBuf>,
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["admin", "viewer", "submitter", "scheduler", "node"]).map(|name| {
        Role::from_str_name(&format!("ROLE_{}", name.to_uppercase())).unwrap_or_default()
    })
}

impl Token {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Create(command) => command.run(context).await,
            Self::List => {
                let tokens = context.client()?.all_tokens(ListTokensRequest::default()).await?;
                context.output.list("tokens", tokens)
            }
            Self::Revoke { name } => {
                let request = RevokeTokenRequest { name: name.clone(), ..Default::default() };
                let revision = context.client()?.revoke_token(request).await?.revision;
                let json = json!({"name": name, "revision": revision});
                context.output.show(&json, format_args!("token/{name} revoked"))
            }
        }
    }
}

impl Create {
    async fn run(self, context: &Context) -> Result<()> {
        let (name, role, scope) = (self.name, self.role.into(), self.scope);
        let unix_user = self.unix_user.unwrap_or_default();
        let token = v1::Token { name, role, scope, unix_user, ..Default::default() };
        let request = CreateTokenRequest { token: Some(token.clone()), ..Default::default() };
        let config = match &self.member {
            Some(dir) => omega_store::mint_token(dir, request).await?,
            None => {
                let own = context.config()?;
                let secret = Client::new(own.clone())?.create_token(request).await?.secret;
                Config::new(own.members, secret, own.authority)
            }
        };
        let mut json = token.json();
        json["secret"] = config.token.as_str().into();
        context.output.show(&json, &config.token)?;
        let Some(file) = self.write else {
            return Ok(());
        };
        config
            .write(&file)
            .with_context(|| format!("the token was made, but not written to {}", file.display()))
    }
}
