//! Writes the folders and credentials of a new cell, a restored cell, or a new member.

use std::{fs, io::Read, os::unix::fs::PermissionsExt, path::Path};

use omega_cell::Cell;
use omega_client::{Client, Config, random_id};
use omega_proto::{
    internal::{Command, StoredToken, command::Action},
    v1::{self, AddMemberRequest, CreateTokenRequest, Reason, Role, Token},
};

use crate::{
    Error,
    access::hash,
    core::{Point, State},
    limits::MAX_KEY_FILE_BYTES,
    network::{Authority, Certificates, Peers},
    now_ms,
    sealing::SecretsKey,
    storage::{Folder, Identity, Keys, read_state, sync_folder, write_folder},
};

const BUILT_IN_SCHEDULERS: [&str; 3] = ["service", "batch", "mapreduce"];

/// Makes a new cell: `member-1` and so on, `client.toml`, `agent.toml` and `scheduler.toml`.
pub fn init(folder: &Path, addresses: &[String]) -> Result<(), Error> {
    let cell = omega_cell::genesis(&short_id(), &short_id(), addresses, now_ms()).map_err(usage)?;
    write_cell(folder, cell, &Keys::generate()?, "")
}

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

/// Makes the same from a backup, as a new incarnation that is paused.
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

/// Adds a member to a running cell, writes its folder, and answers with its id.
pub async fn join(client: &Client, address: &str, folder: &Path) -> Result<u64, Error> {
    // A folder that cannot be written shows before the cell is changed.
    let draft = Draft::new(folder)?;
    let added = client
        .add_member(AddMemberRequest { address: address.into(), ..Default::default() })
        .await?;
    let (cell, member) = (
        added.cell.unwrap_or_default(),
        v1::Member { id: added.member_id, address: address.into(), ..Default::default() },
    );
    let token = scheduler_token(format!("member-{}-{}", member.id, &short_id()[..6]));
    let secret = client
        .create_token(CreateTokenRequest { token: Some(token), ..Default::default() })
        .await?
        .secret;

    let authority =
        Authority { certificate: added.authority_certificate, key: added.authority_key };
    let addresses = added.members.into_iter().map(|member| member.address).collect();
    let schedulers = Config::new(addresses, secret, Some(authority.certificate.clone()));
    let secrets = SecretsKey::from_bytes(&added.secrets_key)
        .ok_or_else(|| Error::Usage("the cell sent no valid key for its secrets".into()))?;
    let (identity, keys) = (Identity::new(&cell, &member), Keys { authority, secrets });
    write_folder(draft.path(), &identity, &keys, &schedulers, &State::default())
        .map_err(Error::file(folder))?;
    draft.publish()?;
    Ok(member.id)
}

/// Makes a token with no credential but a member's folder, and answers with a configuration for it.
pub async fn mint_token(folder: &Path, request: CreateTokenRequest) -> Result<Config, Error> {
    let Folder { path, identity, keys } = Folder::open(folder)?;
    let config = Config::read(&path.join("scheduler.toml"))?;
    let peers =
        Peers::new(&identity, Certificates::new(keys.authority, &identity.address)?, Vec::new())?;
    let request = CreateTokenRequest { request_id: random_id(), secret: random_id(), ..request };
    let (mut cause, mut may_have_happened) = (String::new(), false);
    for address in [&identity.address].into_iter().chain(&config.members) {
        match peers
            .call(address, async |mut peer| peer.mint_token(request.clone()).await)
            .await
            .map_err(v1::Error::from)
        {
            Ok(minted) => {
                return Ok(Config::new(
                    config.members.clone(),
                    minted.secret,
                    config.authority.clone(),
                ));
            }
            Err(error)
                if matches!(
                    error.reason(),
                    Reason::Unspecified | Reason::NoLeader | Reason::OutcomeUnknown
                ) =>
            {
                may_have_happened |= error.reason() == Reason::OutcomeUnknown;
                cause = error.message;
            }
            Err(error) => return Err(Error::Client(error.into())),
        }
    }
    Err(omega_client::Error::Unreachable {
        members: config.members.join(", "),
        cause,
        may_have_happened,
    }
    .into())
}

/// `suffix` keeps the names of the new tokens apart from those that a restored cell already has.
fn write_cell(folder: &Path, mut cell: Cell, keys: &Keys, suffix: &str) -> Result<(), Error> {
    let draft = Draft::new(folder)?;
    let members: Vec<_> = cell.members().cloned().collect();
    let addresses: Vec<_> = members.iter().map(|member| member.address.clone()).collect();
    let mut grant = |token: Token| {
        let secret = random_id();
        let action = Action::CreateToken(StoredToken {
            token: Some(token),
            secret_hash: hash(&secret).into(),
        });
        let command = Command {
            time_ms: now_ms(),
            actor: "omega".into(),
            request_id: String::new(),
            action: Some(action),
        };
        omega_cell::apply(&mut cell, &command).outcome.map_err(usage)?;
        let authority = Some(keys.authority.certificate.clone());
        Ok::<_, Error>(Config::new(addresses.clone(), secret, authority))
    };
    let unscoped = |name, role: Role| Token {
        name: format!("{name}{suffix}"),
        role: role.into(),
        ..Default::default()
    };
    for (file, token) in [
        ("client.toml", unscoped("admin", Role::Admin)),
        ("agent.toml", unscoped("agents", Role::Node)),
        ("scheduler.toml", scheduler_token(format!("schedulers{suffix}"))),
    ] {
        grant(token)?.write(&draft.path().join(file)).map_err(Error::file(folder))?;
    }
    let schedulers = members
        .iter()
        .map(|member| grant(scheduler_token(format!("member-{}{suffix}", member.id))));
    let schedulers = schedulers.collect::<Result<Vec<_>, _>>()?;

    // No log holds entry 1, so a member that joins later is always sent a snapshot.
    let state = State { point: Point { index: 1, term: 1 }, cell };
    for (member, schedulers) in members.iter().zip(&schedulers) {
        let (path, identity) = (
            draft.path().join(format!("member-{}", member.id)),
            Identity::new(state.cell.info(), member),
        );
        write_folder(&path, &identity, keys, schedulers, &state).map_err(Error::file(folder))?;
    }
    draft.publish()
}

fn scheduler_token(name: String) -> Token {
    Token {
        name,
        role: Role::Scheduler.into(),
        scope: BUILT_IN_SCHEDULERS.map(String::from).into(),
        ..Default::default()
    }
}

fn short_id() -> String {
    random_id()[..16].into()
}

fn usage(error: v1::Error) -> Error {
    Error::Usage(error.message)
}

/// Files that appear in a folder only once all are written.
///
/// They are written inside it, since it may be a mount point or the current folder.
struct Draft<'a> {
    folder: &'a Path,
    files: tempfile::TempDir,
    /// Whether the folder was made for this, and must go if nothing comes of it.
    made: bool,
}

impl<'a> Draft<'a> {
    fn new(folder: &'a Path) -> Result<Self, Error> {
        let made = !folder.exists();
        fs::create_dir_all(folder).map_err(Error::file(folder))?;
        if fs::read_dir(folder)
            .map_err(Error::file(folder))?
            .flatten()
            .any(|entry| entry.file_name() != "lost+found")
        {
            return Err(Error::Usage(format!(
                "{} is not empty; name a new folder",
                folder.display()
            )));
        }
        if made {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
                .map_err(Error::file(folder))?;
        }
        Ok(Self {
            folder,
            files: tempfile::TempDir::new_in(folder).map_err(Error::file(folder))?,
            made,
        })
    }

    fn path(&self) -> &Path {
        self.files.path()
    }

    fn publish(mut self) -> Result<(), Error> {
        self.made = false;
        for entry in fs::read_dir(self.path()).map_err(Error::file(self.folder))? {
            entry
                .and_then(|entry| fs::rename(entry.path(), self.folder.join(entry.file_name())))
                .map_err(Error::file(self.folder))?;
        }
        [self.folder, &self.folder.join("..")]
            .into_iter()
            .try_for_each(sync_folder)
            .map_err(Error::file(self.folder))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if self.made {
            _ = fs::remove_dir_all(self.path()).and_then(|()| fs::remove_dir(self.folder));
        }
    }
}
