//! Stopping a task stops all of it, and nothing else.

use nix::unistd::Pid;
use omega_agent::OnShutdown;
use omega_proto::v1::{self, EndCause, Phase};

use crate::rig::{Rig, is_alive, service, until};

/// Starts a child, and a daemon that has shed its parent, session, environment and output.
pub(crate) fn family(name: &str) -> String {
    format!(
        "sleep 100 & echo $! >{name}-child
         (env -i setsid sh -c 'echo $$ >{name}-daemon; exec sleep 100' >/dev/null 2>&1 &)
         echo $$ >{name}-main"
    )
}

pub(crate) async fn pids(rig: &Rig, name: &str) -> Vec<Pid> {
    let mut pids = Vec::new();
    for member in ["main", "child", "daemon"] {
        pids.push(rig.pid(&format!("{name}-{member}")).await);
    }
    pids
}

#[tokio::test]
async fn sigterm_reaches_the_whole_tree_and_no_other() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(
        0,
        rig.script(&format!("trap 'sleep 0.2 && echo tidied; exit 7' TERM; {}; wait", family("a"))),
    );
    rig.place(1, rig.script(&format!("{}; wait", family("b"))));
    let (stopped, bystanders) = (pids(&rig, "a").await, pids(&rig, "b").await);

    rig.store.cell().stop(0);
    assert_eq!(rig.ending(0).await.exit_code, Some(7));
    assert!(rig.log(0).await.ends_with("tidied\n"));
    assert!(!stopped.into_iter().any(is_alive) && bystanders.into_iter().all(is_alive));
    agent.shut_down().await;
}

#[tokio::test]
async fn a_tree_that_ignores_sigterm_is_killed_after_its_grace() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(
        0,
        v1::TaskSpec {
            stop_grace_ms: Some(200),
            ..rig.script(&format!("trap '' TERM; {}; wait", family("a")))
        },
    );
    let tree = pids(&rig, "a").await;
    rig.store.cell().stop(0);
    assert_eq!(rig.ending(0).await.signal, Some(9));
    assert!(!tree.into_iter().any(is_alive));
    agent.shut_down().await;
}

#[tokio::test]
async fn what_a_task_leaves_behind_is_stopped_and_its_exit_code_stands() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, rig.script(&format!("{}; wait", family("bystander"))));
    let bystanders = pids(&rig, "bystander").await;
    rig.place(
        1,
        rig.script(&format!("{}; until [ -s a-daemon ]; do sleep 0.01; done; exit 5", family("a"))),
    );
    let ending = rig.ending(1).await;
    assert_eq!((ending.cause(), ending.exit_code), (EndCause::Exited, Some(5)));
    assert!(!pids(&rig, "a").await.into_iter().any(is_alive));

    // These race with the signal as they leave their session.
    (10..40).for_each(|index| {
        rig.place(index, rig.script("setsid sleep 100 & echo $! >$OMEGA_TASK_INDEX"))
    });
    for index in 10..40 {
        assert_eq!(rig.ending(index).await.exit_code, Some(0));
        assert!(!is_alive(rig.pid(&index.to_string()).await));
    }
    assert!(bystanders.into_iter().all(is_alive));
    agent.shut_down().await;
}

#[tokio::test]
async fn a_shutdown_that_stops_tasks_reports_them_lost_and_leaves_no_process() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, rig.script(&format!("{}; wait", family("a"))));
    let tree = pids(&rig, "a").await;
    rig.reaches(0, Phase::Running).await;
    agent.shut_down().await;
    assert!(
        !tree.into_iter().any(is_alive) && rig.supervisor().is_none() && rig.store.cell().has_left
    );
    assert_eq!(rig.ending(0).await.cause(), EndCause::Lost);
    assert!(rig.options.data_dir.join("scratch").symlink_metadata().is_err());
}

#[tokio::test]
async fn an_agent_that_stops_tasks_does_so_even_if_it_is_killed() {
    let rig = Rig::new();
    let agent = rig.agent_process(OnShutdown::StopTasks);
    rig.place(0, rig.script(&format!("{}; wait", family("a"))));
    let tree = pids(&rig, "a").await;
    drop(agent);
    until("the supervisor to exit", || rig.supervisor().is_none().then_some(())).await;
    assert!(!tree.into_iter().any(is_alive));
}

#[tokio::test]
async fn a_healthy_task_is_left_alone_for_its_stop_delay_unless_its_node_shuts_down() {
    let rig = Rig::new();
    let agent = rig.agent();
    for (index, delay) in [(0, 3_600_000), (1, 50)] {
        let task = rig.script("echo $$ >$OMEGA_TASK_INDEX; exec sleep 100");
        rig.store.cell().place(index, service(v1::TaskSpec { stop_delay_ms: Some(delay), ..task }));
        rig.reaches(index, Phase::Ready).await;
        rig.store.cell().stop(index);
    }
    assert_eq!(rig.ending(1).await.signal, Some(15));
    assert!(is_alive(rig.pid("0").await));
    agent.shut_down().await;
    assert_eq!(rig.ending(0).await.signal, Some(15));
}
