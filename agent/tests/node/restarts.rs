//! Agents and supervisors that die.

use std::fs;

use nix::sys::signal::{Signal, kill};
use omega_agent::OnShutdown;
use omega_proto::v1::{EndCause, Phase};

use crate::{
    rig::{Rig, is_alive, until},
    stopping::{family, pids},
    store::attempt,
};

#[tokio::test]
async fn a_killed_agents_successor_adopts_its_tasks_and_reports_true_exit_codes() {
    let rig = Rig::new();
    let first = rig.agent_process(OnShutdown::LeaveTasks);
    rig.place(0, rig.script("echo $$ >service; exec sleep 100"));
    let script = "echo run >>runs; echo $$ >batch
                  until [ -e go ]; do sleep 0.01; done
                  echo done; exit 9";
    rig.place(1, rig.script(script));
    let (service, batch) = (rig.pid("service").await, rig.pid("batch").await);
    drop(first);
    fs::write(rig.file("go"), "").unwrap();
    until("the batch task to exit", || (!is_alive(batch)).then_some(())).await;

    let second = rig.agent();
    assert_eq!(rig.ending(1).await.exit_code, Some(9));
    until("the second agent", || {
        rig.store.cell().hello.as_ref()?.session.as_ref().filter(|it| it.epoch == 2).map(drop)
    })
    .await;
    assert_eq!(rig.log(1).await, "done\n");
    assert_eq!(fs::read_to_string(rig.file("runs")).unwrap(), "run\n");
    assert!(
        is_alive(service) && rig.store.cell().hello.as_ref().unwrap().running.contains(&attempt(0))
    );
    second.shut_down().await;
    assert!(!is_alive(service));
}

#[tokio::test]
async fn a_killed_supervisors_attempts_are_lost_and_their_processes_killed() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, rig.script(&format!("{}; exec env -i sleep 100", family("a"))));
    let tree = pids(&rig, "a").await;
    rig.reaches(0, Phase::Running).await;
    kill(rig.supervisor().unwrap(), Signal::SIGKILL).unwrap();

    assert_eq!(rig.ending(0).await.cause(), EndCause::Lost);
    assert!(!tree.into_iter().any(is_alive));
    assert_eq!(rig.output_of(1, rig.script("echo again")).await, "again\n");
    agent.shut_down().await;
}

#[tokio::test]
async fn tasks_that_are_left_keep_their_supervisor_until_an_agent_has_their_outcomes() {
    let mut rig = Rig::new();
    rig.options.on_shutdown = OnShutdown::LeaveTasks;
    let first = rig.agent();
    rig.place(0, rig.script("echo $$ >service; exec sleep 100"));
    let service = rig.pid("service").await;
    first.shut_down().await;
    assert!(is_alive(service) && !rig.store.cell().has_left);

    rig.store.cell().stop(0);
    let second = rig.agent();
    assert_eq!(rig.ending(0).await.signal, Some(15));
    second.shut_down().await;
    until("the supervisor to exit", || rig.supervisor().is_none().then_some(())).await;
}

#[tokio::test]
async fn after_a_reboot_what_ran_is_lost_and_its_scratch_folder_goes() {
    let rig = Rig::new();
    let first = rig.agent_process(OnShutdown::LeaveTasks);
    rig.place(0, rig.script("touch ~/data; echo ~ >>homes; echo $$ >main; exec sleep 100"));
    let main = rig.pid("main").await;
    drop(first);
    for process in [rig.supervisor().unwrap(), main] {
        kill(process, Signal::SIGKILL).unwrap();
    }

    let second = rig.agent();
    let ending = rig.ending(0).await;
    assert!(ending.cause() == EndCause::Lost && ending.message.contains("node restarted"));
    let homes = rig.text("homes");
    assert!(homes.lines().count() == 1 && !fs::exists(homes.trim()).unwrap());
    second.shut_down().await;
}
