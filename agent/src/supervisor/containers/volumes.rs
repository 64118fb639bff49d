//! The folder of an attempt that runs in containers: its scratch folder and its volumes.
//!
//! Only the supervisor's user can enter it, so what is in it may be open to any user of a container.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use omega_proto::v1::{self, mount::From};

use crate::{
    driver::{File, Task},
    supervisor::{
        files,
        scratch::{read_result, remove_all, write_peers},
        start_failure::{NodeFault, StartFailure},
    },
};

const OPEN: u32 = 0o777;

pub(super) struct Volumes(PathBuf);

/// The name of a mount's volume, if it has one.
pub(super) fn volume_of(mount: &v1::Mount) -> Option<&str> {
    match &mount.from {
        Some(From::Volume(name)) => Some(name),
        _ => None,
    }
}

impl Volumes {
    pub(super) fn make(
        folder: PathBuf,
        task: &Task,
        imports: &[File],
    ) -> Result<Self, StartFailure> {
        DirBuilder::new().mode(0o700).create(&folder).map_err(NodeFault::Scratch)?;
        let volumes = Self(folder);
        volumes.furnish(task, imports).inspect_err(|_| remove_all(&volumes.0))?;
        Ok(volumes)
    }

    fn furnish(&self, task: &Task, imports: &[File]) -> Result<(), StartFailure> {
        let containers = || task.processes.iter().flat_map(|process| &process.container);
        let mounted = containers().flat_map(|it| &it.mounts).filter_map(volume_of);
        for volume in mounted.chain(imports.iter().map(|file| file.volume.as_str())).chain([""]) {
            make_open(&self.volume(volume)).map_err(NodeFault::Scratch)?;
        }
        imports.iter().try_for_each(|file| files::make(&self.volume(&file.volume), file, None))?;
        write_peers(&self.scratch(), &task.peers).map_err(NodeFault::Scratch)?;
        containers().for_each(|container| self.make_mount_points(&container.mounts));
        Ok(())
    }

    /// The engine cannot make one within a volume that is read-only. If this fails, it says so.
    fn make_mount_points(&self, mounts: &[v1::Mount]) {
        for (outer, inner) in
            mounts.iter().flat_map(|outer| mounts.iter().map(move |it| (outer, it)))
        {
            let Some(volume) = volume_of(outer).filter(|_| outer.read_only) else { continue };
            let within = inner.path.strip_prefix(&outer.path).and_then(|it| it.strip_prefix('/'));
            let Some(within) = within else { continue };
            let Ok(point) = self.source(volume, &outer.sub_path).map(|it| it.join(within)) else {
                continue;
            };
            let is_file = match &inner.from {
                Some(From::Volume(name)) => self.volume(name).join(&inner.sub_path).is_file(),
                Some(From::Host(path)) => Path::new(path).metadata().is_ok_and(|it| !it.is_dir()),
                None => false,
            };
            if !point.exists() {
                let folder = if is_file { point.parent().unwrap_or(&point) } else { &point };
                // If it is to be a folder, the second step finds it there.
                fs::create_dir_all(folder).and_then(|()| fs::File::create_new(&point)).ok();
            }
        }
    }

    fn volume(&self, name: &str) -> PathBuf {
        self.0.join(if name.is_empty() { "scratch".into() } else { format!("volume-{name}") })
    }

    pub(super) fn scratch(&self) -> PathBuf {
        self.volume("")
    }

    pub(super) fn result(&self) -> Option<String> {
        read_result(&self.scratch(), None)
    }

    /// Where a part of a volume is on the node. The engine would follow a link that a container has
    /// put in the way, so none that can write there may run until the engine has mounted it.
    pub(super) fn source(&self, volume: &str, sub_path: &str) -> Result<PathBuf, StartFailure> {
        let mut path = self.volume(volume);
        for part in Path::new(sub_path) {
            path.push(part);
            make_open(&path).map_err(|error| {
                StartFailure::Container(format!(
                    "cannot mount {sub_path} of the volume {volume}: {error}"
                ))
            })?;
        }
        Ok(path)
    }
}

/// Makes a folder, unless there is a folder or a plain file.
fn make_open(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() || found.is_file() => Ok(()),
        Ok(_) => Err(io::Error::other("a link or a special file is in the way")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir(path)?;
            fs::set_permissions(path, Permissions::from_mode(OPEN))
        }
        Err(error) => Err(error),
    }
}
