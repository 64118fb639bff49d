//! Makes the files that a task imports, in a scratch folder that is not yet its user's.
//!
//! Each file and folder is new, and no task can reach them yet, so there is no link to follow.

use std::{
    fs::{self, OpenOptions, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown, lchown},
    path::{Component, Path},
};

use super::{
    protocol::User,
    start_failure::{NodeFault, StartFailure},
};
use crate::driver::File;

/// The start of the names of Omega's own files. A secret in the result file would be reported.
const RESERVED: &str = ".omega-";
const FOLDER_MODE: u32 = 0o755;
/// Without set-user-id and its like.
const PERMISSION_BITS: u32 = 0o777;

pub(super) fn make(scratch: &Path, file: &File, user: Option<&User>) -> Result<(), StartFailure> {
    let refuse = |why| StartFailure::File { path: file.path.clone(), why };
    let path = Path::new(&file.path);
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(refuse("it must be relative to the scratch folder, and have no `..`"));
    }
    if file.path.starts_with(RESERVED) {
        return Err(refuse("names that start with `.omega-` are reserved"));
    }
    write(scratch, path, file, user).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::IsADirectory => {
            refuse("a file and a folder would have the same path")
        }
        ErrorKind::InvalidFilename | ErrorKind::InvalidInput => {
            refuse("no file can have that name")
        }
        _ => NodeFault::Scratch(error).into(),
    })
}

fn write(scratch: &Path, path: &Path, file: &File, user: Option<&User>) -> io::Result<()> {
    // If the uid is bad, the launch says so more clearly.
    let (uid, gid) = user.map(|user| (user.uid, user.gid)).unzip();
    let folders = if file.content.is_some() { path.parent() } else { Some(path) };
    let mut folder = scratch.to_owned();
    for name in folders.into_iter().flatten() {
        folder.push(name);
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::create_dir(&folder)?;
            fs::set_permissions(&folder, Permissions::from_mode(FOLDER_MODE))?;
            lchown(&folder, uid, gid).ok();
        }
    }
    let Some(content) = &file.content else { return Ok(()) };
    let mut new =
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(scratch.join(path))?;
    new.write_all(&content.bytes)?;
    fchown(&new, uid, gid).ok();
    new.set_permissions(Permissions::from_mode(file.mode & PERMISSION_BITS))
}
