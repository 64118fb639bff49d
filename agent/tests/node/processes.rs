//! Tasks of several processes.

use omega_agent::OnShutdown;
use omega_proto::v1::{
    self, EndCause,
    ProcessKind::{Init, Main, Sidecar},
};

use crate::{
    rig::{Rig, is_alive, process, until, wait_for},
    stopping::{family, pids},
};

#[tokio::test]
async fn processes_share_a_folder_and_a_log_and_a_sidecar_returns_and_goes_last() {
    let rig = Rig::new();
    let agent = rig.agent();
    let sidecar = "[ -e ~/again ] || { touch ~/again; exit 1; }
                   trap 'echo bye; exit' TERM; touch ~/up; sleep 100 & wait";
    let mut setup = process("setup", Init, "echo $WHO >~/data; printf 'no newline'");
    setup.env.insert("WHO".into(), "step".into());
    let task = v1::TaskSpec {
        processes: vec![setup, process("helper", Sidecar, sidecar)],
        env: [("WHO".into(), "task".into())].into(),
        ..rig.script(&format!("{}; printf \"$WHO \"; cat ~/data", wait_for("~/up")))
    };
    assert_eq!(
        rig.output_of(0, task).await,
        "[setup] no newline\n\
         omega: sidecar helper exited with code 1; starting it again in 250ms\n\
         [main] task step\n\
         [helper] bye\n"
    );
    assert_eq!(rig.ending(0).await.exit_code, Some(0));
    agent.shut_down().await;
}

#[tokio::test]
async fn a_process_that_fails_is_named_and_takes_the_others_with_their_daemons() {
    let rig = Rig::new();
    let agent = rig.agent();
    let failing = process("b", Main, &format!("{}; {}; exit 4", family("b"), wait_for("go")));
    let task = rig.script(&format!("{}; wait", family("a")));
    rig.place(0, v1::TaskSpec { processes: vec![failing], ..task });
    let all = [pids(&rig, "a").await, pids(&rig, "b").await].concat();
    rig.touch("go");
    let ending = rig.ending(0).await;
    assert_eq!((ending.exit_code, &*ending.message), (Some(4), "process b exited with code 4"));
    assert!(!all.into_iter().any(is_alive));

    let missing =
        v1::Process { command: vec!["no-such-program".into()], ..process("setup", Init, "") };
    rig.place(1, v1::TaskSpec { processes: vec![missing], ..rig.script("touch ran") });
    let ending = rig.ending(1).await;
    assert_eq!(ending.cause(), EndCause::StartFailed);
    assert!(ending.message.starts_with("init step setup: program") && !rig.file("ran").exists());
    agent.shut_down().await;
}

#[tokio::test]
async fn a_task_goes_on_from_step_to_step_while_its_agent_is_dead() {
    let rig = Rig::new();
    let first = rig.agent_process(OnShutdown::LeaveTasks);
    let step = process("setup", Init, &format!("echo setup >>runs; {}", wait_for("go")));
    let main = rig.script(&format!("echo main >>runs; {}; exit 6", wait_for("end")));
    rig.place(0, v1::TaskSpec { processes: vec![step], ..main });
    until("the init step", || (rig.text("runs") == "setup\n").then_some(())).await;
    drop(first);
    rig.touch("go");
    until("the main process", || rig.text("runs").contains("main").then_some(())).await;

    let second = rig.agent();
    rig.touch("end");
    assert_eq!(rig.ending(0).await.exit_code, Some(6));
    assert_eq!(rig.text("runs"), "setup\nmain\n");
    second.shut_down().await;
}
