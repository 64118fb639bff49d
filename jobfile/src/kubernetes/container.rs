//! One container of a pod, which becomes a process.

use super::{
    env::Env,
    part::Part,
    pod::Pod,
    ports::Ports,
    probe,
    resources::{Peak, Resources},
    security,
    volumes::Volumes,
};
use crate::{
    Error,
    yaml::{Draft, Node},
};

const PULLS: [(&str, &str); 3] =
    [("Always", "always"), ("IfNotPresent", "missing"), ("Never", "never")];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Init,
    Sidecar,
    Main,
}

/// What the containers of a pod add to.
pub(super) struct Shared<'a> {
    pub pod: &'a Pod<'a>,
    pub ports: Ports,
    pub volumes: Volumes<'a>,
    pub peak: Peak,
}

impl Shared<'_> {
    pub(super) fn container(&mut self, container: &Part, role: Role) -> Result<Draft, Error> {
        let (mut draft, image) = (container.draft(), container.need("image")?);
        let name = image.text()?;
        draft.set("image", image.as_text(name.trim()));
        let pull =
            container.choice("imagePullPolicy", &PULLS)?.unwrap_or(default_pull(name.trim()));
        if pull != "missing" {
            draft.say("pull", pull);
        }
        for key in ["command", "args"] {
            draft.set(
                key,
                Node::list(container.section(key)?.field.position(), container.copies(key)?),
            );
        }
        if let Some(folder) = container.get("workingDir")? {
            draft.set("workdir", folder.as_text(absolute(&folder.text()?)));
        }
        let resources = Resources::read(container)?;
        let env = Env::read(container, self.pod, &resources)?;
        env.add_to(&mut draft, container)?;
        self.peak.add(resources.reserved(), role != Role::Init);
        let caps = resources.caps(container)?;
        draft.set_some("limits", (!caps.is_empty()).then_some(caps));
        draft.set("mounts", self.volumes.mounts(container)?);
        security::add(&mut draft, container, &self.pod.spec)?;

        let named = self.ports.declare(container)?;
        let probes = [
            ("readinessProbe", "health"),
            ("livenessProbe", "liveness"),
            ("startupProbe", "startup"),
        ];
        for (theirs, ours) in probes {
            // Nothing is ever sent to a task that ends, so it is neither ready nor not.
            if role != Role::Init && !(ours == "health" && self.pod.is_finite) {
                draft.set_some(
                    ours,
                    probe::check(container, theirs, &env, &named, &mut self.ports)?,
                );
            }
        }
        container.only("stdin", &["false"])?;
        container.only("tty", &["false"])?;
        Ok(draft)
    }
}

/// Kubernetes always pulls `latest`. Here the node's copy will do if that fails, so that an image
/// which was built on the node runs.
fn default_pull(image: &str) -> &'static str {
    let last = image.rsplit('/').next().unwrap_or_default();
    if last.ends_with(":latest") || !last.contains(':') { "newer" } else { "missing" }
}

pub(super) fn absolute(path: &str) -> String {
    format!("/{}", path.trim_start_matches('/'))
}
