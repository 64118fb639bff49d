//! Stores that change leader, pause, refuse or are not there.

use omega_agent::Error;
use omega_proto::v1::{Phase, Reason};

use crate::rig::{Rig, command, is_alive, until};

#[tokio::test]
async fn tasks_outlast_a_broken_stream_and_an_ended_session() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, rig.script("echo $$ >service; exec sleep 100"));
    let service = rig.pid("service").await;
    rig.reaches(0, Phase::Running).await;

    rig.store.cell().stream = None;
    assert_eq!(rig.output_of(1, command(&["echo", "same"])).await, "same\n");
    assert_eq!(rig.store.cell().epoch, 1);

    rig.store.cell().epoch = 2;
    rig.place(2, command(&["true"]));
    assert_eq!(rig.ending(2).await.exit_code, Some(0));
    assert_eq!(rig.store.cell().epoch, 3);

    rig.store.cell().heartbeats = 0;
    until("heartbeats", || (rig.store.cell().heartbeats >= 3).then_some(())).await;
    assert!(is_alive(service));
    agent.shut_down().await;
}

#[tokio::test]
async fn reports_wait_for_a_paused_cell() {
    let rig = Rig::new();
    rig.store.cell().refuse_reports = Some(Reason::Paused);
    let agent = rig.agent();
    rig.place(0, command(&["false"]));
    until("refusals", || (rig.store.cell().reports_refused >= 3).then_some(())).await;
    rig.store.cell().refuse_reports = None;
    assert_eq!(rig.ending(0).await.exit_code, Some(1));
    agent.shut_down().await;
}

#[tokio::test]
async fn a_shutdown_does_not_wait_for_a_store_that_is_down() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, command(&["sleep", "100"]));
    rig.reaches(0, Phase::Running).await;
    rig.store.cell().refuse_reports = Some(Reason::NoLeader);
    agent.shut_down().await;

    rig.store.cell().refuse_registration = Some(Reason::NoLeader);
    rig.agent().shut_down().await;
    assert_eq!(rig.supervisor(), None);
}

#[tokio::test]
async fn a_refused_registration_is_fatal() {
    let rig = Rig::new();
    for reason in [Reason::NameTaken, Reason::Unauthenticated, Reason::Forbidden, Reason::Invalid] {
        rig.store.cell().refuse_registration = Some(reason);
        let result = rig.agent().result().await;
        assert!(matches!(result, Err(Error::Refused { cause, .. }) if cause.reason() == reason));
        assert_eq!(rig.supervisor(), None);
    }
}

#[tokio::test]
async fn a_data_folder_serves_one_agent_and_one_cell() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.output_of(0, command(&["true"])).await;
    assert!(matches!(rig.agent().result().await, Err(Error::FolderInUse { .. })));
    agent.shut_down().await;

    rig.store.cell().id = "cell-b".into();
    assert!(matches!(rig.agent().result().await, Err(Error::WrongCell { .. })));
}

#[tokio::test]
async fn a_missing_binary_is_fatal() {
    let mut rig = Rig::new();
    rig.options.program = rig.file("no-such-binary");
    assert!(rig.agent().result().await.unwrap_err().to_string().contains("no-such-binary"));
}
