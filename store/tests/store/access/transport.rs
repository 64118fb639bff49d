//! Connections need TLS under the cell's own authority.

use std::fs;

use omega_client::{Client, Config};
use omega_proto::v1::{Reason, Role};
use omega_store::Options;

use crate::harness::*;

fn plaintext(cell: &LiveCell, secret: &str) -> Client {
    Client::new(Config::new(cell.addresses(), secret.into(), None)).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn plaintext_is_refused_unless_allowed_and_then_still_needs_a_token() {
    let mut cell = LiveCell::start(1).await;
    let admin = plaintext(&cell, &cell.config().token);
    gave_up(admin.clone().with_patience(BRIEFLY).apply(jobs([job("refused")])).await);

    cell.stop_all().await;
    cell.options = || Options { plaintext_on_loopback: true, ..options() };
    cell.start_all().await;
    admin.submit(job("allowed")).await;
    assert_eq!(admin.names().await, ["allowed"]);
    refused(plaintext(&cell, "").names_at(None).await, Reason::Unauthenticated);
}

#[test]
fn a_client_sends_no_token_in_plaintext_beyond_loopback() {
    let config = Config::new(vec!["store.invalid:7400".into()], "secret".into(), None);
    says(&Client::new(config).err().unwrap(), &["beyond loopback", "TLS"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn another_cells_authority_and_tokens_are_refused() {
    let (cell, other) = (LiveCell::start(1).await, LiveCell::init(1));
    refused(cell.client(&other.config().token).names_at(None).await, Reason::Unauthenticated);

    let distrustful = other.admin_at(cell.address(1)).apply(jobs([job("astray")])).await;
    says(distrustful.as_ref().unwrap_err(), &["certificate"]);
    assert!(!gave_up(distrustful));

    // This folder is right in all but the key that its certificate is signed with.
    let folder = other.folder(1);
    for file in ["member.toml", "scheduler.toml", "authority.pem"] {
        fs::copy(cell.folder(1).join(file), folder.join(file)).unwrap();
    }
    let mint = async || omega_store::mint_token(&folder, token("minted", Role::Admin, &[])).await;
    mint().await.unwrap_err();
    fs::copy(cell.folder(1).join("authority.key"), folder.join("authority.key")).unwrap();
    mint().await.unwrap();
}
