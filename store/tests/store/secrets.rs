//! A secret's values reach the agents that need them, and are nowhere else.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use omega_client::Client;
use omega_proto::v1::{ConfigKind::Secret, *};
use omega_store::restore;
use prost::Message;

use crate::harness::*;

/// What every value in these tests starts with.
const MARK: &str = "sesame";
const DATA: [(&str, &str); 2] = [("password", "sesame-one"), ("unused", "sesame-two")];

fn reader(name: &str) -> JobSpec {
    importing(job(name), Secret, "db", "password")
}

/// Runs a new job that imports the password, and gives what its agent gets.
async fn delivered(admin: &Client, name: &str) -> ImportedValues {
    let agent = Agent::register(admin, name).await;
    Instance::register(admin).await.place(admin.submit(reader(name)).await, 0, &agent).await;
    Line::open(&agent).await.order().await.1.values.remove(0)
}

#[track_caller]
fn assert_clean(what: impl std::fmt::Debug, bytes: &[u8]) {
    assert_eq!(files::find(bytes, MARK), None, "{what:?} holds a secret");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_live_attempts_agent_gets_a_value_and_only_one_that_it_imports() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    admin.apply(config(Secret, "db", &DATA)).await.unwrap();
    let (n1, n2) = (Agent::register(&admin, "n1").await, Agent::register(&admin, "n2").await);
    let mut scheduler = Instance::register(&admin).await;
    scheduler.place(admin.submit(reader("reads")).await, 0, &n1).await;
    scheduler.place(admin.submit(job("other")).await, 0, &n2).await;

    let values = Line::open(&n1).await.order().await.1.values;
    assert_eq!(values[0].data, [("password".into(), "sesame-one".into())].into());
    assert_eq!(Line::open(&n2).await.order().await.1.values, []);

    admin.cancel_job(cancel(named("reads"))).await.unwrap();
    let told = eventually("it is told to stop", async || {
        let told = Line::open(&n1).await.assignments().await;
        Some(told).filter(|told| told.assignments[0].phase() == Phase::Stopping)
    });
    assert_clean("a stop", &told.await.encode_to_vec());
}

#[tokio::test(flavor = "multi_thread")]
async fn no_file_backup_watch_answer_or_error_holds_a_value() {
    // The first member keeps its log, and the others take snapshots.
    let mut cell = LiveCell::init(3);
    cell.start_member(1).await.unwrap();
    cell.options = forgetful;
    cell.start_member(2).await.unwrap();
    cell.start_member(3).await.unwrap();
    let admin = cell.admin();
    let mut watch = admin.watch(WatchRequest::default()).await.unwrap();

    let request = ApplyRequest { request_id: "once".into(), ..config(Secret, "db", &DATA) };
    let first = admin.apply(request.clone()).await.unwrap();
    cell.make_leader(cell.followers().await[0]).await;
    assert_eq!(admin.apply(request).await.unwrap(), first, "every member seals alike");
    assert_eq!(delivered(&admin, "reads").await.data["password"], "sesame-one");
    let changed = admin.apply(config(Secret, "db", &[("password", "sesame-3")])).await.unwrap();

    let over = format!("{MARK}{}", "x".repeat((1 << 20) + 1 - MARK.len()));
    let too_large =
        refused(admin.apply(config(Secret, "db", &[("a", &over)])).await, Reason::TooLarge);
    assert_eq!(too_large.field, "documents[0].secret.data");
    admin.apply(config(Secret, "full", &[("a", &over[..1 << 20])])).await.unwrap();
    let bad_key =
        refused(admin.apply(config(Secret, "db", &[("..", MARK)])).await, Reason::Invalid);
    let events = ListEventsRequest { routine: true, ..Default::default() };
    let events = admin.list_events(events).await.unwrap();
    assert_clean("an answer", format!("{changed:?} {too_large} {bad_key} {events:?}").as_bytes());
    loop {
        let news = soon("the watch goes on", watch.message()).await.unwrap().unwrap();
        assert_clean("the watch", &news.encode_to_vec());
        if news.revision >= events.revision {
            break;
        }
    }

    let holds = |file: &Path, text: &str| files::find(&fs::read(file).unwrap(), text).is_some();
    let (backup, snapshot) = (cell.scratch().join("backup"), cell.folder(2).join("snapshot"));
    admin.back_up(&backup).await;
    eventually("a snapshot is saved", async || holds(&snapshot, "password").then_some(())).await;
    cell.stop_all().await;
    assert!(
        holds(&backup, "password") && holds(&cell.folder(1).join(files::FIRST_SEGMENT), "password")
    );
    files::within(cell.scratch())
        .iter()
        .for_each(|file| assert_clean(file, &fs::read(file).unwrap()));

    let key = cell.folder(1).join("secrets.key");
    assert_eq!(fs::metadata(&key).unwrap().permissions().mode() & 0o777, 0o600);
    let (key, backup) = (fs::read_to_string(key).unwrap(), fs::read(backup).unwrap());
    assert_eq!(files::find(&backup, &key[..64]), None);
    assert_eq!(files::find(&backup, hex::decode(&key[..64]).unwrap()), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_joins_can_open_secrets() {
    let mut cell = LiveCell::start(1).await;
    cell.admin().apply(config(Secret, "db", &DATA)).await.unwrap();
    let joined = cell.join().await;
    cell.start_member(joined).await.unwrap();
    cell.make_leader(joined).await;
    assert_eq!(delivered(&cell.admin(), "reads").await.data["password"], "sesame-one");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_takes_the_key_or_else_says_what_must_be_applied_again() {
    let old = LiveCell::start(1).await;
    let backup = old.scratch().join("backup");
    old.admin().apply(config(Secret, "db", &DATA)).await.unwrap();
    old.admin().back_up(&backup).await;
    let restored = async |keys: Option<&Path>| {
        let mut cell = LiveCell::vacant(1);
        let restored = restore(&backup, &cell.home, Some(&cell.addresses()), keys).unwrap();
        cell.start_all().await;
        cell.admin().resume(Default::default()).await.unwrap();
        (cell, restored.unreadable_secrets)
    };

    for keys in [old.folder(1), old.folder(1).join("secrets.key")] {
        let (cell, unreadable) = restored(Some(&keys)).await;
        assert_eq!(unreadable, [""; 0]);
        assert_eq!(delivered(&cell.admin(), "reads").await.data["password"], "sesame-one");
    }

    let (cell, unreadable) = restored(None).await;
    assert_eq!(unreadable, ["default/db"]);
    let values = delivered(&cell.admin(), "fails").await;
    says(&values.unavailable, &["apply the secret again"]);
    assert!(values.data.is_empty());
    cell.admin().apply(config(Secret, "db", &DATA)).await.unwrap();
    assert_eq!(delivered(&cell.admin(), "mended").await.data["password"], "sesame-one");

    for (file, words) in [
        ("secrets.key", "opens none of the backup's secrets"),
        ("authority.key", "nor a whole copy"),
        ("missing", "cannot be read"),
    ] {
        let (keys, home) = (cell.folder(1).join(file), old.scratch().join("new"));
        says(&restore(&backup, &home, None, Some(&keys)).unwrap_err(), &[words]);
    }
}
