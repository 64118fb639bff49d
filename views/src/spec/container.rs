//! A process's container, and what a task's containers share.

use omega_proto::v1::{Container, Mount, Sandbox, mount::From};
use serde_json::{Value, json};

use super::limits;
use crate::{
    cell,
    form::{Json, joined, word},
    given,
};

/// Under the keys that job files use.
pub(super) fn lines(container: Option<&Container>) -> impl Iterator<Item = (&'static str, String)> {
    container.into_iter().flat_map(|it| {
        let capabilities = (it.drop_capabilities.iter().map(|name| format!("-{name}")))
            .chain(it.add_capabilities.iter().map(|name| format!("+{name}")));
        [
            ("image", it.image.clone()),
            ("pull", word(it.pull())),
            ("args", joined("", given(&it.args).map(|args| format!("{args:?}")))),
            ("expand", cell(&it.expand)),
            ("user", it.user.clone()),
            ("groups", joined(", ", &it.groups)),
            ("non_root", cell(&it.non_root)),
            ("read_only", cell(&it.read_only)),
            ("no_new_privileges", cell(&it.no_new_privileges)),
            ("privileged", cell(&it.privileged)),
            ("capabilities", joined(" ", capabilities)),
            ("limits", limits(it.limits.unwrap_or_default())),
            ("mounts", joined(", ", it.mounts.iter().map(mount))),
        ]
    })
}

pub(super) fn sandbox(sandbox: Option<&Sandbox>) -> impl Iterator<Item = (&'static str, String)> {
    sandbox.into_iter().flat_map(|it| {
        [
            ("hostname", it.hostname.clone()),
            ("host_network", cell(&it.host_network)),
            ("host_processes", cell(&it.host_processes)),
            ("share_processes", cell(&it.share_processes)),
        ]
    })
}

fn mount(mount: &Mount) -> String {
    let source = match &mount.from {
        Some(From::Volume(name)) => joined("/", [name].into_iter().chain(given(&mount.sub_path))),
        Some(From::Host(path)) => format!("the node's {path}"),
        None => String::new(),
    };
    format!("{} from {source}{}", mount.path, if mount.read_only { " (read-only)" } else { "" })
}

impl Json for Container {
    fn json(&self) -> Value {
        json!({
            "image": self.image,
            "pull": word(self.pull()),
            "args": self.args,
            "expand": self.expand,
            "user": given(&self.user),
            "groups": self.groups,
            "non_root": self.non_root,
            "read_only": self.read_only,
            "no_new_privileges": self.no_new_privileges,
            "privileged": self.privileged,
            "add_capabilities": self.add_capabilities,
            "drop_capabilities": self.drop_capabilities,
            "limits": self.limits.json(),
            "mounts": self.mounts.json(),
        })
    }
}

impl Json for Mount {
    fn json(&self) -> Value {
        let (volume, host) = match &self.from {
            Some(From::Volume(name)) => (Some(name), None),
            Some(From::Host(path)) => (None, Some(path)),
            None => (None, None),
        };
        json!({
            "path": self.path,
            "volume": volume,
            "host": host,
            "sub_path": given(&self.sub_path),
            "read_only": self.read_only,
            "create": self.create,
        })
    }
}

impl Json for Sandbox {
    fn json(&self) -> Value {
        json!({
            "hostname": given(&self.hostname),
            "host_network": self.host_network,
            "host_processes": self.host_processes,
            "share_processes": self.share_processes,
        })
    }
}
