//! Attempts that may run only while heartbeats are acknowledged.

use nix::sys::signal::{Signal, kill};
use omega_agent::OnShutdown;
use omega_proto::v1::{self, EndCause};

use crate::rig::{Rig, command, is_alive, template, until};

/// Its lease is long enough to last on a busy machine.
fn rig() -> Rig {
    let rig = Rig::new();
    rig.store.cell().lease_ms = 1500;
    rig
}

fn place(rig: &Rig, index: u32, stop_first: bool) {
    let script = "trap 'touch warned' TERM; echo $$ >$OMEGA_TASK_INDEX; while :; do sleep 1; done";
    let task = v1::TaskSpec { stop_grace_ms: Some(500), ..rig.script(script) };
    rig.store.cell().place(index, v1::TaskTemplate { stop_first, ..template(task) });
}

async fn asked(rig: &Rig, times: usize) {
    until("heartbeats", || (rig.store.cell().heartbeats_that_asked >= times).then_some(())).await;
}

#[tokio::test]
async fn an_attempt_runs_for_just_as_long_as_heartbeats_are_acknowledged() {
    let rig = rig();
    rig.store.cell().withholds_acknowledgements = true;
    let agent = rig.agent();
    place(&rig, 0, false);
    let bystander = rig.pid("0").await;
    assert_eq!(rig.store.cell().heartbeats_that_asked, 0);
    place(&rig, 1, true);
    asked(&rig, 1).await;
    rig.output_of(2, command(&["true"])).await;
    assert!(!rig.file("1").exists());

    rig.store.cell().withholds_acknowledgements = false;
    let guarded = rig.pid("1").await;
    let so_far = rig.store.cell().heartbeats_that_asked;
    asked(&rig, so_far + 4).await;
    assert!(is_alive(guarded) && !rig.file("warned").exists());

    rig.store.cell().withholds_acknowledgements = true;
    let ending = rig.ending(1).await;
    assert_eq!((ending.cause(), ending.signal), (EndCause::Lost, Some(9)));
    assert!(ending.message.contains("stop-first") && rig.file("warned").exists());
    assert!(is_alive(bystander));
    agent.shut_down().await;
}

#[tokio::test]
async fn the_deadline_holds_when_the_agent_is_dead_and_a_task_dies_with_its_supervisor() {
    let rig = rig();
    let first = rig.agent_process(OnShutdown::LeaveTasks);
    place(&rig, 0, true);
    let guarded = rig.pid("0").await;
    drop(first);
    until("the deadline", || (!is_alive(guarded)).then_some(())).await;

    let second = rig.agent_process(OnShutdown::LeaveTasks);
    assert!(rig.ending(0).await.message.contains("stop-first"));
    place(&rig, 1, true);
    let guarded = rig.pid("1").await;
    drop(second);
    kill(rig.supervisor().unwrap(), Signal::SIGKILL).unwrap();
    until("its death", || (!is_alive(guarded)).then_some(())).await;

    let third = rig.agent();
    assert_eq!(rig.ending(1).await.cause(), EndCause::Lost);
    third.shut_down().await;
}
