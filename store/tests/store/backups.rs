//! A backup becomes a new incarnation of the cell, which nothing old can act on.

use std::fs;

use omega_client::Mirror;
use omega_proto::v1::*;
use omega_store::{check_backup, restore};

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_cell_is_paused_shows_how_its_agents_differ_and_resyncs_everyone() {
    let mut cell = LiveCell::start(1).await;
    let (admin, backup) = (cell.admin(), cell.scratch().join("backup"));
    let (n1, _n2) = (Agent::register(&admin, "n1").await, Agent::register(&admin, "n2").await);
    let mut scheduler = Instance::register(&admin).await;
    let kept = admin.submit(array("kept", 2)).await;
    let (runs_on, ended) =
        (scheduler.place(kept, 0, &n1).await, scheduler.place(kept, 1, &n1).await);
    let revision = admin.back_up(&backup).await;

    let forgotten = admin.submit(job("forgotten")).await;
    let unknown = scheduler.place(forgotten, 0, &n1).await;
    n1.report(&[ended], Some(0)).await.unwrap();
    let mut mirror = Mirror::start(admin.clone()).await.unwrap();
    cell.stop_all().await;

    let (keys, home) = (cell.folder(1), cell.scratch().join("restored"));
    assert_eq!(restore(&backup, &home, None, Some(&keys)).unwrap().revision, revision);
    cell.home = home;
    cell.start_all().await;
    let resynced = soon("the mirror resyncs", mirror.until(|cell| cell.info().paused)).await;
    assert_eq!(Vec::from_iter(resynced.unwrap().jobs().map(|job| job.name().to_owned())), ["kept"]);
    refused(scheduler.commit(Vec::new()).await, Reason::SessionEnded);
    refused(n1.report(&[], None).await, Reason::SessionEnded);
    refused(n1.attach(&[]).await, Reason::SessionEnded);

    let n1 = Agent::register(&admin, "n1").await;
    let mut stream = n1.attach(&[runs_on, unknown]).await.unwrap();
    refused(n1.report(&[runs_on], Some(0)).await, Reason::Paused);
    refused(Instance::register(&admin).await.commit(Vec::new()).await, Reason::Paused);
    let compare = async || admin.compare_agents(CompareAgentsRequest {}).await.unwrap();
    let expected = [
        NodeDifference {
            node: "n1".into(),
            attached: true,
            unknown: vec![unknown],
            missing: vec![ended],
        },
        NodeDifference { node: "n2".into(), ..Default::default() },
    ];
    assert_eq!(compare().await, CompareAgentsResponse { paused: true, nodes: expected.into() });

    let resumed = admin.resume(Default::default()).await.unwrap().revision;
    let told = assignments(&mut stream).await;
    assert!(told.complete && told.revision >= resumed, "{told:?}");
    assert_eq!(compare().await, CompareAgentsResponse::default());
    refused(admin.resume(Default::default()).await, Reason::WrongState);
    assert!(admin.submit(job("new")).await > forgotten, "an id is never used twice");
}

#[tokio::test(flavor = "multi_thread")]
async fn members_from_before_a_restore_are_shut_out() {
    let mut cell = LiveCell::start(3).await;
    let (admin, backup) = (cell.admin(), cell.scratch().join("backup"));
    admin.submit(job("kept")).await;
    admin.back_up(&backup).await;
    admin.submit(job("forgotten")).await;
    cell.stop_all().await;

    // The old member 1 has the same id, address and authority as the new one, and a longer log.
    let (old, home) = (cell.folder(1), cell.scratch().join("restored"));
    restore(&backup, &home, None, Some(&old)).unwrap();
    cell.start_member(1).await.unwrap();
    cell.home = home;
    cell.start_member(2).await.unwrap();
    gave_up(cell.at(2).with_patience(BRIEFLY * 5).names_at(None).await);
    cell.start_member(3).await.unwrap();
    assert_eq!(cell.at(2).names().await, ["kept"]);

    cell.stop(1).await;
    let minted = omega_store::mint_token(&old, token("ghost", Role::Admin, &[])).await;
    says(&minted.unwrap_err(), &["another incarnation"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_alone_makes_a_cell_of_another_size_under_a_new_authority() {
    let (old, mut new) = (LiveCell::start(1).await, LiveCell::vacant(3));
    let backup = old.scratch().join("backup");
    old.admin().submit(bulky("kept", 600 << 10)).await;
    old.admin().back_up(&backup).await;

    let stranger = LiveCell::init(1);
    let foreign = restore(&backup, &new.home, None, Some(&stranger.folder(1)));
    says(&foreign.unwrap_err(), &["another cell"]);
    says(&restore(&backup, &old.home, None, None).unwrap_err(), &["not empty"]);

    restore(&backup, &new.home, Some(&new.addresses()), None).unwrap();
    new.start_all().await;
    assert_eq!(new.at(3).names().await, ["kept"]);
    assert_ne!(new.config().authority, old.config().authority);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_that_is_cut_or_altered_is_refused() {
    let mut cell = LiveCell::start(1).await;
    let (backup, home) = (cell.scratch().join("backup"), cell.scratch().join("restored"));
    let revision = cell.admin().back_up(&backup).await;
    assert_eq!(check_backup(&backup).unwrap(), revision);

    let whole = fs::read(&backup).unwrap();
    let mut spoilt = vec![[&whole[..], b"more"].concat()];
    for at in (0..whole.len()).step_by(11) {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        spoilt.extend([flipped, whole[..at].into()]);
    }
    for frame in files::frames(&whole) {
        spoilt.push(whole[..frame.start].into());
        spoilt.push([&whole[..frame.start], &whole[frame.end..]].concat());
    }
    // A member's snapshot will do as a backup, but not while it has yet to receive the cell.
    let joining = cell.join().await;
    spoilt.push(fs::read(cell.folder(joining).join("snapshot")).unwrap());

    for bytes in spoilt {
        fs::write(&backup, bytes).unwrap();
        says(&check_backup(&backup).unwrap_err(), &["is not a whole backup"]);
        assert!(restore(&backup, &home, None, None).unwrap_err().is_usage() && !home.exists());
    }
}
