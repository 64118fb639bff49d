//! Reads the keys that put a job, or one of its processes, in a container.

use omega_proto::v1::{Container, Mount, Pull, Sandbox, mount::From};

use super::{
    Reader,
    record::{Record, parsed, unless_empty},
};
use crate::{
    Error, Problem,
    parse::small_count,
    yaml::{Field, Value},
};

/// A job and a process both have these.
#[rustfmt::skip]
pub(super) const KEYS: [&str; 12] = [
    "image", "pull", "args", "expand", "user", "groups", "non_root", "read_only", "no_new_privileges",
    "privileged", "capabilities", "mounts",
];

/// Only a job has these.
pub(super) const SANDBOX: [&str; 4] =
    ["host_network", "host_processes", "share_processes", "hostname"];

#[rustfmt::skip]
const PULLS: [(&str, Pull); 4] = [
    ("missing", Pull::Missing), ("always", Pull::Always), ("newer", Pull::Newer), ("never", Pull::Never),
];

impl Reader<'_> {
    pub(super) fn container(&self, process: &Record) -> Result<Option<Container>, Error> {
        let names = |record: &Option<Record>, key| {
            record
                .as_ref()
                .map_or(Ok(Vec::new()), |it| it.get(key, |list| list.each(Field::filled_text)))
        };
        let capabilities =
            process.optional("capabilities", |it| self.record(it, &["add", "drop"]))?;
        let container = Container {
            image: process.get("image", Field::filled_text)?,
            pull: process.get("pull", |field| field.choice(&PULLS))?.into(),
            args: process.get("args", |field| field.each(Field::text))?,
            expand: process.get("expand", Field::boolean)?,
            user: process.get("user", Field::filled_text)?,
            groups: process.get("groups", |field| field.each(parsed(small_count)))?,
            non_root: process.get("non_root", Field::boolean)?,
            read_only: process.get("read_only", Field::boolean)?,
            no_new_privileges: process.get("no_new_privileges", Field::boolean)?,
            privileged: process.get("privileged", Field::boolean)?,
            add_capabilities: names(&capabilities, "add")?,
            drop_capabilities: names(&capabilities, "drop")?,
            limits: None,
            mounts: process.get("mounts", |field| self.mounts(field))?,
        };
        let needs_image = |key: &str| KEYS.contains(&key) || SANDBOX.contains(&key);
        process.check_keys(|key| match !self.is_contained.get() && needs_image(key) {
            true => Err(Problem::NoImage),
            false => Ok(()),
        })?;
        Ok(unless_empty(container))
    }

    fn mounts(&self, field: &Field) -> Result<Vec<Mount>, Error> {
        let entries = field.entries().map_err(|_| field.not("paths, as in `{/cache: VOLUME}`"))?;
        let mount = |(path, field): &(&str, Field)| {
            Ok(Mount { path: path.to_string(), ..self.mount(field)? })
        };
        entries.iter().map(mount).collect()
    }

    fn mount(&self, field: &Field) -> Result<Mount, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return Ok(Mount {
                from: Some(From::Volume(field.filled_text()?)),
                ..Mount::default()
            });
        }
        let mount = self.record(field, &["volume", "host", "sub_path", "read_only", "create"])?;
        Ok(Mount {
            path: String::new(),
            from: Some(match mount.one_of(&["volume", "host"])? {
                ("volume", name) => From::Volume(name.filled_text()?),
                (_, path) => From::Host(self.path(path)?),
            }),
            sub_path: mount.get("sub_path", Field::filled_text)?,
            read_only: mount.get("read_only", Field::boolean)?,
            create: mount.get("create", Field::boolean)?,
        })
    }
}

pub(super) fn sandbox(job: &Record) -> Result<Option<Sandbox>, Error> {
    Ok(unless_empty(Sandbox {
        host_network: job.get("host_network", Field::boolean)?,
        host_processes: job.get("host_processes", Field::boolean)?,
        share_processes: job.get("share_processes", Field::boolean)?,
        hostname: job.get("hostname", Field::filled_text)?,
    }))
}
