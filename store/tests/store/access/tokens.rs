//! How tokens are made, kept, recorded and revoked.

use std::{fs, os::unix::fs::PermissionsExt};

use omega_client::{Client, Config, Mirror};
use omega_proto::v1::{jobs_client::JobsClient, *};

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn revoking_a_token_ends_all_that_it_has_open() {
    let cell = LiveCell::start(1).await;
    let secret = cell.grant("doomed", Role::Admin, &[]).await;
    let doomed = cell.client(&secret);
    let job = numbered(doomed.submit(job("endless")).await);

    let mut stub = JobsClient::new(channel(&cell, 1));
    let request = signed(&secret, WaitJobRequest { job: job.clone() });
    let wait = tokio::spawn(async move { stub.wait_job(request).await });
    let watch = doomed.watch(Default::default()).await.unwrap();
    let jobs = doomed.watch_jobs(Default::default()).await.unwrap();
    let logs = ReadLogsRequest { job, follow: true, ..Default::default() };
    let logs = doomed.read_logs(logs).await.unwrap();
    let attached = Agent::register(&doomed, "n1").await.attach(&[]).await.unwrap();
    let mut mirror = Mirror::start(doomed).await.unwrap();

    cell.admin().revoke_token(revoke("doomed")).await.unwrap();
    let endings = [
        soon("the wait ends", wait).await.unwrap().unwrap_err().into(),
        last_words(watch).await,
        last_words(jobs).await,
        last_words(logs).await,
        last_words(attached).await,
    ];
    assert_eq!(endings.map(|error| error.reason()), [Reason::Unauthenticated; 5]);
    refused(soon("the mirror stops", mirror.until(|_| false)).await, Reason::Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_honours_a_new_token_and_its_revocation_at_once() {
    let cell = LiveCell::start(3).await;
    let mut config = cell.config();
    config.members = vec![cell.address(cell.followers().await[0]).into()];
    config.token = cell.grant("brief", Role::Viewer, &[]).await;
    let viewer = Client::new(config).unwrap();
    let mut mirror = Mirror::start(viewer.clone()).await.unwrap();

    cell.admin().revoke_token(revoke("brief")).await.unwrap();
    refused(viewer.names_at(None).await, Reason::Unauthenticated);
    refused(soon("the mirror stops", mirror.until(|_| false)).await, Reason::Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn secrets_are_in_no_log_snapshot_or_backup_and_files_are_private() {
    let mut cell = LiveCell::start_with(1, forgetful).await;
    let secret = cell.grant("a-new-token", Role::Node, &[]).await;
    Agent::register(&cell.client(&secret), "n1").await.report(&[], None).await.unwrap();
    cell.admin().submit(bulky("brings-on-a-snapshot", 10_000)).await;
    let backup = cell.scratch().join("backup");
    cell.admin().back_up(&backup).await;
    cell.join().await;
    cell.stop_all().await;

    let mut secrets = vec![secret.into_bytes(), node("n1").key.into(), b"PRIVATE KEY".into()];
    for file in files::within(&cell.home) {
        let mode = fs::metadata(&file).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{}", file.display());
        secrets.extend(Config::read(&file).map(|config| config.token.into_bytes()));
    }
    assert_eq!(secrets.len(), 3 + 5, "three configurations for the cell, and one for each member");
    for file in [cell.folder(1).join(files::FIRST_SEGMENT), cell.folder(1).join("snapshot"), backup]
    {
        let bytes = fs::read(&file).unwrap();
        assert!(files::find(&bytes, "a-new-token").is_some(), "{} is stale", file.display());
        let leaked = secrets.iter().position(|secret| files::find(&bytes, secret).is_some());
        assert_eq!(leaked, None, "{}", file.display());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_members_folder_mints_a_token_when_the_last_admins_is_gone() {
    let cell = LiveCell::start(3).await;
    let folder = cell.folder(cell.followers().await[0]);
    _ = cell.admin().revoke_token(revoke("admin")).await;
    refused(cell.admin().names_at(None).await, Reason::Unauthenticated);

    let minted = omega_store::mint_token(&folder, token("rescue", Role::Admin, &[])).await.unwrap();
    let tokens = Client::new(minted).unwrap().all_tokens(Default::default()).await.unwrap();
    let admins = tokens.iter().filter(|token| token.role() == Role::Admin);
    assert_eq!(Vec::from_iter(admins.map(|token| &token.name)), ["rescue"]);
    let again = omega_store::mint_token(&folder, token("rescue", Role::Admin, &[])).await;
    says(&again.unwrap_err(), &["already a token rescue"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_name_who_made_each_change() {
    let cell = LiveCell::start(1).await;
    let ada = cell.client(&cell.grant("ada", Role::Submitter, &["default"]).await);
    let rack = cell.client(&cell.grant("rack", Role::Node, &[]).await);
    let (admin, id) = (cell.admin(), ada.submit(array("report", 2)).await);
    let agent = Agent::register(&rack, "n1").await;
    let attempt = Instance::register(&admin).await.place(id, 0, &agent).await;
    agent.report(&[attempt], Some(0)).await.unwrap();
    admin.cancel_job(cancel(numbered(id))).await.unwrap();

    let told = async |request| {
        let events = admin.list_events(request).await.unwrap().events.into_iter();
        Vec::from_iter(events.map(|it| format!("{} {} {}", it.actor, it.action, it.object)))
    };
    let expected = [
        "admin created token/ada",
        "admin created token/rack",
        "ada created job/report",
        "rack registered node/n1",
        "admin registered scheduler/batch",
        "admin cancelled job/report",
    ];
    assert_eq!(told(ListEventsRequest { limit: 6, ..Default::default() }).await, expected);
    let routine = told(ListEventsRequest { routine: true, ..Default::default() }).await.join("\n");
    says(&routine, &["omega controlled cell", "admin committed cell", "rack reported cell"]);
}
