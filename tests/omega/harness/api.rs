//! Calls the gRPC API from a synchronous test.

use std::sync::LazyLock;

use omega_client::{Client, Config, random_id};
use omega_jobfile::{Source, parse};
use omega_proto::v1::{Document, JobRef, NodeSpec, RegisterNodeRequest};
use tokio::{runtime::Runtime, time::timeout};

use super::{PATIENCE, Sandbox};

pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    &RUNTIME
}

#[track_caller]
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    runtime().block_on(async { timeout(PATIENCE, work).await }).expect("a call never ended")
}

pub(crate) fn documents(yaml: &str) -> Vec<Document> {
    omega_jobfile::read([Source::bytes("jobs.yaml", yaml, "/")]).unwrap().documents()
}

pub(crate) fn job_ref(name: &str) -> Option<JobRef> {
    Some(JobRef { name: name.into(), ..Default::default() })
}

impl Sandbox {
    /// The admin's.
    pub(crate) fn config(&self) -> Config {
        Config::read(&self.path("cell/client.toml")).unwrap()
    }

    /// An admin's client, with a connection of its own.
    pub(crate) fn client(&self) -> Client {
        Client::new(self.config()).unwrap()
    }

    /// A client that knows of only one member, until that tells it of the leader.
    pub(crate) fn client_of(&self, address: &str) -> Client {
        let mut config = self.config();
        config.members = vec![address.into()];
        Client::new(config).unwrap()
    }

    /// Registers a node that has no agent, so that what is placed there stays. Answers with its id.
    pub(crate) fn add_node(&self, name: &str, resources: &str) -> u32 {
        let capacity = Some(parse::resources(resources).unwrap());
        let node =
            NodeSpec { name: name.into(), address: name.into(), capacity, ..Default::default() };
        let request =
            RegisterNodeRequest { node: Some(node), key: random_id().into(), ..Default::default() };
        block_on(self.client().register_node(request)).unwrap().session.unwrap().node_id
    }
}
