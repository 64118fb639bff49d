//! `omega server`: one member of the store, with its schedulers.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use futures::future::join_all;
use omega_client::Config;
use omega_schedulers::BUILT_IN;
use tokio_util::sync::CancellationToken;

use crate::{
    exit::Exit,
    output::{note, warn},
    parts::{member, scheduler},
    signals, values,
};

const NONE: &str = "none";

/// Run one member of the store
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega server cell/member-1
  omega server cell/member-2 --schedulers none --listen 0.0.0.0:7400")]
pub(crate) struct Server {
    /// The member's folder, from `omega init`, `omega restore` or `omega member add`
    dir: PathBuf,
    /// The built-in schedulers to run an instance of
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_values = BUILT_IN)]
    #[arg(value_parser = PossibleValuesParser::new(BUILT_IN.into_iter().chain([NONE])))]
    schedulers: Vec<String>,
    /// Where to listen [default: the member's own address]
    #[arg(long, value_name = "HOST:PORT", value_parser = values::socket_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    settings: member::Settings,
}

impl Server {
    pub(super) async fn run(self) -> Result<()> {
        if self.schedulers.len() > 1 && self.schedulers.iter().any(|name| name == NONE) {
            return Err(Exit::Usage.because("--schedulers takes `none` or names, and not both"));
        }
        let stop = signals::stop_requested()?;
        let listener = self.listen.map(member::listen).transpose()?;
        let server = omega_store::Server::start(&self.dir, self.settings.options(listener)).await?;
        note(format_args!("member {} is up at {}", server.id(), server.address()));

        // The member outlasts its schedulers, so that they can resign and others take their jobs.
        let (instance, stop_member) = (format!("member-{}", server.id()), CancellationToken::new());
        let scheduling = async {
            self.run_schedulers(&instance, &stop).await;
            stop.cancelled().await;
            stop_member.cancel();
        };
        let serving = async {
            let served = server.run_until(stop_member.clone()).await;
            stop.cancel();
            served
        };
        Ok(tokio::join!(serving, scheduling).0?)
    }

    /// A scheduler that cannot run is no reason for the cell to lose a member.
    async fn run_schedulers(&self, instance: &str, stop: &CancellationToken) {
        let run = async |name: &str| {
            let config = Config::read(&self.dir.join("scheduler.toml"))?;
            let options = scheduler::options(name, Some(instance));
            tokio::spawn(scheduler::run(options, config, stop.clone())).await?
        };
        let chosen =
            BUILT_IN.into_iter().filter(|name| self.schedulers.iter().any(|it| it == name));
        join_all(chosen.map(async |name| {
            if let Err(error) = run(name).await {
                warn(format_args!("this member goes on without a {name} scheduler: {error:#}"));
            }
        }))
        .await;
    }
}
