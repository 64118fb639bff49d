//! The link that signs the user in to the dashboard.

use anyhow::Result;
use omega_proto::v1::{CreateTokenRequest, Reason, RevokeTokenRequest, Role, Token};

use super::local_cell::Ready;

/// Links end up in logs and in browsers' histories, so this token only reads, and each start
/// revokes the last.
const TOKEN: &str = "up-dashboard";

pub(super) async fn link(ready: &Ready) -> Result<String> {
    let (client, name) = (&ready.client, String::from(TOKEN));
    let revoking = RevokeTokenRequest { name: name.clone(), ..Default::default() };
    match client.revoke_token(revoking).await {
        Err(error) if error.reason() != Reason::NotFound => return Err(error.into()),
        _ => {}
    }
    let token = Some(Token { name, role: Role::Viewer.into(), ..Default::default() });
    let created = client.create_token(CreateTokenRequest { token, ..Default::default() }).await?;
    let scheme = if ready.has_tls { "https" } else { "http" };
    Ok(format!("{scheme}://{}/#token={}", ready.addresses[0], created.secret))
}
