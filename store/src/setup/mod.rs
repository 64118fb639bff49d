//! Writes the folders and credentials of a new cell, a restored cell, or a new member.

mod mint;
mod new_folder;
mod restore;

use std::path::Path;

pub use mint::mint_token;
use new_folder::NewFolder;
use omega_cell::Cell;
use omega_client::{Client, Config, random_id};
use omega_proto::{
    internal::{Command, StoredToken, command::Action},
    v1::{self, AddMemberRequest, CreateTokenRequest, Role, Token},
};
pub use restore::{Restored, check_backup, restore};

use crate::{
    Error, OWN_ACTOR,
    access::hash,
    core::{Point, State},
    network::Authority,
    now_ms,
    sealing::SecretsKey,
    storage::{Identity, Keys, write_folder},
};

/// The scope of the schedulers' tokens. The store does not import the schedulers' own list.
const BUILT_IN_SCHEDULERS: [&str; 3] = ["service", "batch", "mapreduce"];

/// Makes a new cell: `member-1` and so on, `client.toml`, `agent.toml` and `scheduler.toml`.
pub fn init(folder: &Path, addresses: &[String]) -> Result<(), Error> {
    let cell = omega_cell::genesis(&short_id(), &short_id(), addresses, now_ms()).map_err(usage)?;
    write_cell(folder, cell, &Keys::generate()?, "")
}

/// Adds a member to a running cell, writes its folder, and answers with its id.
pub async fn join(client: &Client, address: &str, folder: &Path) -> Result<u64, Error> {
    // A folder that cannot be written shows before the cell is changed.
    let unpublished = NewFolder::new(folder)?;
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
    write_folder(unpublished.path(), &identity, &keys, &schedulers, &State::default())
        .map_err(Error::file(folder))?;
    unpublished.publish()?;
    Ok(member.id)
}

/// `suffix` keeps the names of the new tokens apart from those that a restored cell already has.
fn write_cell(folder: &Path, mut cell: Cell, keys: &Keys, suffix: &str) -> Result<(), Error> {
    let unpublished = NewFolder::new(folder)?;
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
            actor: OWN_ACTOR.into(),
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
        grant(token)?.write(&unpublished.path().join(file)).map_err(Error::file(folder))?;
    }
    let schedulers = members
        .iter()
        .map(|member| grant(scheduler_token(format!("member-{}{suffix}", member.id))));
    let schedulers = schedulers.collect::<Result<Vec<_>, _>>()?;

    // No log holds entry 1, so a member that joins later is always sent a snapshot.
    let state = State { point: Point { index: 1, term: 1 }, cell };
    for (member, schedulers) in members.iter().zip(&schedulers) {
        let (path, identity) = (
            unpublished.path().join(format!("member-{}", member.id)),
            Identity::new(state.cell.info(), member),
        );
        write_folder(&path, &identity, keys, schedulers, &state).map_err(Error::file(folder))?;
    }
    unpublished.publish()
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_schedulers_tokens_cover_every_built_in_scheduler() {
        assert_eq!(super::BUILT_IN_SCHEDULERS, omega_schedulers::BUILT_IN);
    }
}
