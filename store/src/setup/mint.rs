//! The way back into a cell whose admin tokens are all lost.

use std::path::Path;

use omega_client::{Config, random_id};
use omega_proto::v1::{self, CreateTokenRequest, Reason};

use crate::{
    Error,
    network::{Certificates, Peers},
    storage::Folder,
};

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
