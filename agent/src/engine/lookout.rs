//! Keeps asking whether the engine is there, so that the cell sends containers only where they can run.

use std::{env::consts::ARCH, time::Duration};

use omega_proto::v1::{ContainerDriver, NodeSpec};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::{Engine, Trouble};
use crate::{attempt::clip, limits, options::Containers};

impl Containers {
    /// The driver as it is while the engine answers, but for the engine's name.
    pub(crate) fn driver(&self) -> ContainerDriver {
        let allows = self.allows.iter().map(|&access| access.into()).collect();
        ContainerDriver { allows, ..Default::default() }
    }

    /// `known` is the engine's title, if it answered the last time.
    async fn look(&self, known: &str, patience: Duration) -> ContainerDriver {
        let asking = async {
            let engine = Engine::at(&self.engine)?;
            if known.is_empty() {
                engine.title().await
            } else {
                engine.ping().await.map(|()| known.into())
            }
        };
        let late =
            || Trouble::Silent { address: self.engine.clone(), cause: "it takes too long".into() };
        match timeout(patience, asking).await.unwrap_or_else(|_| Err(late())) {
            Ok(engine) => ContainerDriver { engine, ..self.driver() },
            Err(why) => {
                ContainerDriver { unavailable: clip(&why.to_string()).into(), ..self.driver() }
            }
        }
    }
}

/// How the driver is now, and from then on for as long as the handle is kept.
pub(crate) async fn look_out(
    containers: Option<Containers>,
) -> (watch::Receiver<Option<ContainerDriver>>, Option<AbortOnDropHandle<()>>) {
    let Some(containers) = containers else { return (watch::channel(None).1, None) };
    let mut known = containers.look("", limits::FIRST_ENGINE_GREETING).await;
    let (sender, receiver) = watch::channel(Some(known.clone()));
    let looking = tokio::spawn(async move {
        loop {
            sleep(limits::ENGINE_LOOK).await;
            let found = containers.look(&known.engine, limits::ENGINE_GREETING).await;
            // Each change costs a write to the cell, so a new wording of the same absence is none.
            if found.engine != known.engine {
                match found.unavailable.as_str() {
                    "" => info!("running containers with {}", found.engine),
                    why => warn!("{why}; the node takes no containers until it does"),
                }
                known = found;
                sender.send_replace(Some(known.clone()));
            }
        }
    });
    (receiver, Some(AbortOnDropHandle::new(looking)))
}

/// A node with its driver, and with the labels that Kubernetes manifests expect of every node.
pub(crate) fn advertise(mut node: NodeSpec, driver: Option<ContainerDriver>) -> NodeSpec {
    if driver.is_some() {
        let arch = match ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        for (label, value) in [("hostname", node.name.as_str()), ("os", "linux"), ("arch", arch)] {
            node.labels.entry(format!("kubernetes.io/{label}")).or_insert_with(|| value.into());
        }
    }
    NodeSpec { containers: driver.map(Box::new), ..node }
}
