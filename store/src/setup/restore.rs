//! Checks a backup, and makes a cell from one.

use std::{fs, io::Read, path::Path};

use omega_cell::Cell;
use omega_proto::v1;

use super::{short_id, usage, write_cell};
use crate::{
    Error,
    limits::MAX_KEY_FILE_BYTES,
    now_ms,
    sealing::SecretsKey,
    storage::{Folder, Keys, read_state},
};

/// What a restore has brought back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restored {
    /// The backup's revision.
    pub revision: u64,
    /// The secrets, as `namespace/name`, that were sealed with a key that the cell no longer has.
    /// Tasks that import one fail to start until it is applied again.
    pub unreadable_secrets: Vec<String>,
}

/// Makes what [`init`](super::init) does from a backup, as a new incarnation that is paused.
///
/// `keys_from` is an old member's folder, with which secrets and old credentials keep working, or a
/// copy of its `secrets.key`, with which secrets do.
pub fn restore(
    backup: &Path,
    folder: &Path,
    addresses: Option<&[String]>,
    keys_from: Option<&Path>,
) -> Result<Restored, Error> {
    let cell = read_backup(backup)?;
    let keys = match keys_from {
        Some(old) if old.is_dir() => keys_of_member(old, &cell)?,
        Some(file) => Keys { secrets: secrets_key(file, &cell)?, ..Keys::generate()? },
        None => Keys::generate()?,
    };
    let unreadable_secrets = (secrets(&cell).filter(|secret| !keys.secrets.opens(secret)))
        .map(|secret| format!("{}/{}", secret.namespace, secret.name))
        .collect();
    let old_addresses: Vec<_> = cell
        .members()
        .filter(|member| !member.leaving)
        .map(|member| member.address.clone())
        .collect();
    let (revision, incarnation) = (cell.revision(), short_id());
    let cell =
        omega_cell::restore(cell, &incarnation, addresses.unwrap_or(&old_addresses), now_ms())
            .map_err(usage)?;
    write_cell(folder, cell, &keys, &format!("-{}", &incarnation[..6]))?;
    Ok(Restored { revision, unreadable_secrets })
}

fn keys_of_member(folder: &Path, cell: &Cell) -> Result<Keys, Error> {
    let old = Folder::open(folder)?;
    (old.identity.cell_id == cell.info().cell_id).then_some(old.keys).ok_or_else(|| {
        Error::Usage(format!("{} belongs to another cell than the backup", folder.display()))
    })
}

fn secrets_key(file: &Path, cell: &Cell) -> Result<SecretsKey, Error> {
    let bad = |problem: &str| Error::Usage(format!("{} {problem}", file.display()));
    let mut text = Vec::new();
    (fs::File::open(file).and_then(|file| file.take(MAX_KEY_FILE_BYTES).read_to_end(&mut text)))
        .map_err(|error| bad(&format!("cannot be read: {error}")))?;
    let key = SecretsKey::from_text(&String::from_utf8_lossy(&text))
        .ok_or_else(|| bad("is neither a member's folder nor a whole copy of its secrets.key"))?;
    let mut sealed = secrets(cell).filter(|secret| !secret.data.is_empty()).peekable();
    if sealed.peek().is_some() && !sealed.any(|secret| key.opens(secret)) {
        return Err(bad("opens none of the backup's secrets; give the right key, or none"));
    }
    Ok(key)
}

fn secrets(cell: &Cell) -> impl Iterator<Item = &v1::ConfigSpec> {
    cell.configs_from(v1::ConfigKind::Secret, "").filter_map(|secret| secret.spec.as_ref())
}

/// Reads a whole backup, and answers with its revision.
pub fn check_backup(backup: &Path) -> Result<u64, Error> {
    Ok(read_backup(backup)?.revision())
}

fn read_backup(backup: &Path) -> Result<Cell, Error> {
    match read_state(backup) {
        Ok(state) if state.cell.info().rules_version > omega_cell::RULES_VERSION => {
            Err(Error::Usage(format!(
                "{} is from a later release of omega; restore it with that",
                backup.display()
            )))
        }
        // A member that has yet to join has an empty snapshot.
        Ok(state) if state.point.index == 0 => {
            Err(Error::Usage(format!("{} is not a whole backup: it is empty", backup.display())))
        }
        Ok(state) => Ok(state.cell),
        Err(Error::Damaged { problem, .. }) => {
            Err(Error::Usage(format!("{} is not a whole backup: {problem}", backup.display())))
        }
        Err(error) => Err(Error::Usage(error.to_string())),
    }
}
