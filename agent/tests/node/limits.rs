//! Limits on memory, CPU and processes, in this machine's cgroups.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use nix::sys::signal::{Signal, kill};
use omega_proto::v1::{self, EndCause, Phase};

use crate::rig::{AgentProcess, Rig, command, is_alive, stand_in, until, wait_for};

const NOBODY: u32 = 65534;
/// Takes 96 MiB, and no more.
const HOG: &str = "dd if=/dev/zero of=/dev/null bs=96M count=1";

fn limited(memory_bytes: u64, task: v1::TaskSpec) -> v1::TaskSpec {
    let limits = v1::Limits { memory_bytes: Some(memory_bytes), ..Default::default() };
    v1::TaskSpec { limits: Some(limits), ..task }
}

/// The cgroups of a rig's tasks that exist.
fn cgroups(rig: &Rig) -> Vec<PathBuf> {
    let record = fs::read_to_string(rig.options.data_dir.join("cgroups"))
        .expect("an agent that can make cgroups");
    let beneath = |prefix: &str| {
        let entries = fs::read_dir(prefix.rsplit_once('/').expect("a path").0).expect("a home");
        let paths = entries.flatten().map(|entry| entry.path());
        paths.filter(|path| path.to_string_lossy().starts_with(prefix)).collect::<Vec<_>>()
    };
    record.lines().flat_map(beneath).collect()
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_task_fails_whole_when_any_of_its_processes_passes_its_memory_limit() {
    let rig = Rig::new();
    let agent = rig.agent();
    let scripts = [format!("exec {HOG}"), format!("{HOG}; sleep 100"), format!("{HOG}; exit 0")];
    for (index, script) in (0..).zip(scripts) {
        let log = rig.output_of(index, limited(32 << 20, rig.script(&script))).await;
        let ending = rig.ending(index).await;
        assert_eq!(
            (ending.cause(), ending.exit_code, ending.signal),
            (EndCause::OutOfMemory, None, Some(9))
        );
        assert!(ending.message.contains("memory limit of 32 MiB") && log.contains(&ending.message));
    }

    rig.place(3, limited(128 << 20, rig.script(HOG)));
    assert_eq!(rig.ending(3).await.exit_code, Some(0));
    rig.place(4, limited(32 << 20, command(&["no-such-program"])));
    assert_eq!(rig.ending(4).await.cause(), EndCause::StartFailed);
    for (index, too_little) in (5..).zip([0, 4096, 40_000]) {
        rig.place(index, limited(too_little, command(&["true"])));
        let ending = rig.ending(index).await;
        assert!(ending.cause() != EndCause::NodeFault && ending.message.contains("memory limit"));
    }
    assert!(cgroups(&rig).is_empty());
    assert!(rig.store.cell().node.labels.is_empty());
    agent.shut_down().await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_tasks_cgroups_are_beneath_the_agents() {
    let rig = Rig::new();
    let agent = rig.agent();
    let own = fs::read_to_string("/proc/self/cgroup").unwrap();
    let show = command(&["cat", "/proc/self/cgroup"]);
    assert!(rig.output_of(0, show.clone()).await.contains("-plain-0\n"));

    let limits = Some(v1::Limits {
        cpu_millis: Some(u64::MAX),
        memory_bytes: Some(u64::MAX),
        processes: Some(u64::MAX),
    });
    let confined = rig.output_of(1, v1::TaskSpec { limits, ..show }).await;
    assert!(confined.contains("/omega-task-"), "{confined}");
    for (own, its) in own.lines().zip(confined.lines()) {
        assert!(its.starts_with(own.trim_end_matches("omega-leaf")), "{its}");
    }
    agent.shut_down().await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_busy_task_is_slowed_to_its_cpu_limit() {
    let rig = Rig::new();
    let agent = rig.agent();
    let limits = Some(v1::Limits { cpu_millis: Some(10), ..Default::default() });
    rig.place(0, v1::TaskSpec { limits, ..command(&["timeout", "60", "sha256sum", "/dev/zero"]) });
    rig.reaches(0, Phase::Running).await;
    let stat = cgroups(&rig).iter().map(|it| it.join("cpu.stat")).find(|it| it.exists()).unwrap();
    until("throttling", || {
        fs::read_to_string(&stat).ok().filter(|stat| !stat.contains("nr_throttled 0\n"))
    })
    .await;
    agent.shut_down().await;
    assert!(cgroups(&rig).is_empty());
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_killed_supervisors_cgroups_are_removed_and_those_of_its_neighbour_stay() {
    let (rig, neighbour) = (Rig::new(), Rig::new());
    let agents = [rig.agent(), neighbour.agent()];
    // Once the main process has gone, only its cgroup shows whose this child is.
    let script = "trap '' TERM; env -i setsid sh -c 'echo $$ >stray; exec /bin/sleep 100' &";
    rig.place(0, limited(32 << 20, rig.script(script)));
    neighbour.place(0, limited(32 << 20, neighbour.script("echo $$ >main; exec sleep 100")));
    let (stray, main) = (rig.pid("stray").await, neighbour.pid("main").await);
    let left = cgroups(&rig);
    kill(rig.supervisor().unwrap(), Signal::SIGKILL).unwrap();

    assert_eq!(rig.ending(0).await.cause(), EndCause::Lost);
    assert!(!is_alive(stray) && !left[0].exists());
    assert!(is_alive(main) && !cgroups(&neighbour).is_empty());
    for agent in agents {
        agent.shut_down().await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn without_the_right_to_make_cgroups_a_task_runs_unconfined_and_that_shows() {
    let rig = Rig::new();
    chown(rig.dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    // A file that this process had open for writing could not be run while other tests fork.
    rig.install(stand_in(), "omega");
    let mut agent = Command::new(rig.file("omega"));
    agent.arg("agent").arg(&rig.options.data_dir).args([&rig.store.address, "StopTasks"]);
    let _agent = AgentProcess(agent.uid(NOBODY).gid(NOBODY).spawn().unwrap());

    let log = rig.output_of(0, limited(32 << 20, rig.script(HOG))).await;
    assert!(log.starts_with("omega: its limit on memory is not enforced"), "{log}");
    assert_eq!(rig.ending(0).await.exit_code, Some(0));
    assert_eq!(rig.output_of(1, command(&["true"])).await, "");
    assert_eq!(rig.store.cell().node.labels["omega/unconfined"], "true");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_task_that_meets_the_default_cap_on_processes_harms_only_itself() {
    let rig = Rig::new();
    let agent = rig.agent();
    let hold = format!("omega=$1; $omega threads 5000 >count; {}; exit 1", wait_for("go"));
    let mut greedy = rig.script(&hold);
    greedy.command.extend(["sh".into(), stand_in()]);
    rig.place(0, greedy);
    until("the cap", || rig.text("count").ends_with('\n').then_some(())).await;
    assert_eq!(rig.text("count"), "4094\n", "with the shell and the program itself, 4096");
    assert_eq!(rig.output_of(1, rig.script("echo $(echo unharmed)")).await, "unharmed\n");
    rig.touch("go");

    let ending = rig.ending(0).await;
    assert!(ending.message.contains("limit of 4096 processes"), "{ending:?}");
    assert!(rig.log(0).await.contains(&ending.message));
    assert_eq!(rig.output_of(2, command(&["false"])).await, "", "its cgroup is not used again");

    let limits = Some(v1::Limits { processes: Some(3), ..Default::default() });
    rig.place(3, v1::TaskSpec { limits, ..rig.script("sleep 9 & sleep 9 & sleep 9 & wait") });
    assert!(rig.ending(3).await.message.contains("limit of 3 processes"));
    until("spare cgroups to go", || cgroups(&rig).is_empty().then_some(())).await;
    agent.shut_down().await;
}
