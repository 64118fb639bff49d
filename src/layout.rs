//! The folder that `init` and `restore` write, and the commands that run it.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use omega_client::Config;
use serde_json::{Value, json};

use crate::output::Json;

pub(crate) struct Layout {
    dir: PathBuf,
    addresses: Vec<String>,
}

impl Layout {
    pub(crate) fn read(dir: &Path) -> Result<Self> {
        Ok(Self { dir: dir.into(), addresses: Config::read(&dir.join("client.toml"))?.members })
    }

    fn path(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }

    /// Each member's folder and address.
    fn members(&self) -> impl Iterator<Item = (String, &String)> {
        (1..).map(|number| self.path(&format!("member-{number}"))).zip(&self.addresses)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (folder, address) in self.members() {
            writeln!(f, "  omega server {folder}    # at {address}")?;
        }
        let (agent, client) = (self.path("agent.toml"), self.path("client.toml"));
        writeln!(f, "  omega agent --config {agent} --data DIR --name NAME    # on each node")?;
        write!(f, "  omega get nodes --config {client}")
    }
}

impl Json for Layout {
    fn json(&self) -> Value {
        let member = |(folder, address)| json!({"folder": folder, "address": address});
        json!({
            "members": Value::from_iter(self.members().map(member)),
            "client_config": self.path("client.toml"),
            "agent_config": self.path("agent.toml"),
            "scheduler_config": self.path("scheduler.toml"),
        })
    }
}
