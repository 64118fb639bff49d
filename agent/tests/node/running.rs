//! What a task is given, and what is reported of it.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use omega_agent::OnShutdown;
use omega_proto::v1::{self, EndCause, Phase};

use crate::rig::{Rig, command, template, until};

#[tokio::test]
async fn exit_codes_signals_results_and_output_are_reported() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, rig.script("echo one; echo two >/dev/stderr; echo three >&2; exit 3"));
    rig.place(1, rig.script("kill -40 $$"));
    rig.place(2, rig.script(r#"printf 42 >"$OMEGA_RESULT_FILE""#));
    rig.place(3, rig.script(r#"mkfifo "$OMEGA_RESULT_FILE""#));

    let ending = rig.ending(0).await;
    assert_eq!((ending.cause(), ending.exit_code), (EndCause::Exited, Some(3)));
    assert_eq!(rig.log(0).await, "one\ntwo\nthree\n");
    assert_eq!(rig.ending(1).await.signal, Some(40));
    assert_eq!(rig.report(2).await.result, "42");
    assert_eq!(rig.report(3).await.result, "");
    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    assert!(rig.output_of(4, command(&["seq", "200000"])).await == numbers);
    assert_eq!(rig.output_of(5, command(&["omega", "hello"])).await, "omega hello\n");
    assert_eq!(rig.log(99).await, "");
    agent.shut_down().await;
}

#[tokio::test]
async fn a_task_gets_the_documented_environment_and_nothing_of_the_agents() {
    let rig = Rig::new();
    let _agent = rig.agent_process(OnShutdown::StopTasks);
    let ports = vec![v1::Port { name: "web-ui".into(), number: 8080, container_port: 0 }];
    let task =
        v1::TaskSpec { env: [("MODE".into(), "fast".into())].into(), ports, ..command(&["env"]) };
    let output = rig.output_of(4, task).await;
    let env: BTreeMap<_, _> = output.lines().filter_map(|line| line.split_once('=')).collect();
    let result_file = format!("{}/.omega-result", env["HOME"]);
    let expected = [
        ("CUDA_VISIBLE_DEVICES", ""),
        ("HOME", env["TMPDIR"]),
        ("MODE", "fast"),
        ("OMEGA_ATTEMPT", "1"),
        ("OMEGA_CELL", "cell-a"),
        ("OMEGA_JOB", "job"),
        ("OMEGA_JOB_ID", "7"),
        ("OMEGA_NAMESPACE", "team"),
        ("OMEGA_NODE", "node-1"),
        ("OMEGA_NODE_ADDRESS", ""),
        ("OMEGA_PORT_WEB_UI", "8080"),
        ("OMEGA_RESULT_FILE", &result_file),
        ("OMEGA_SCRATCH", env["HOME"]),
        ("OMEGA_TASK_COUNT", "9"),
        ("OMEGA_TASK_INDEX", "4"),
        ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
        ("TMPDIR", env["HOME"]),
    ];
    assert_eq!(env, expected.into());

    assert_eq!(
        rig.output_of(5, rig.script("ls /proc/$$/fd; readlink /proc/$$/fd/0")).await,
        "0\n1\n2\n/dev/null\n"
    );
    let signals =
        rig.output_of(6, command(&["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"])).await;
    assert_eq!(signals, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    let scratch =
        rig.output_of(7, command(&["sh", "-c", "mkdir -p a/b && chmod 0 a && pwd"])).await;
    assert!(scratch.ends_with("/7-0-7-1\n") && !Path::new(scratch.trim()).exists(), "{scratch}");
}

#[tokio::test]
async fn a_task_that_cannot_start_says_why_in_its_report_and_its_log() {
    let rig = Rig::new();
    let agent = rig.agent();
    fs::write(rig.file("plain"), "true").unwrap();
    fs::write(rig.file("script"), "#!/no/such/shell\n").unwrap();
    rig.install(rig.file("script"), "orphan");
    let here = |program: &str| v1::TaskSpec { command: vec![program.into()], ..rig.script("") };
    let cases = [
        (here("no-such-program"), "no-such-program was not found in PATH"),
        (
            v1::TaskSpec { env: [("PATH".into(), "/nowhere".into())].into(), ..here("true") },
            "PATH (/nowhere)",
        ),
        (here("echo hi"), "run the line with `sh -c`"),
        (here("./missing"), "/missing was not found"),
        (here("./plain"), "/plain is not executable"),
        (here("./orphan"), "the interpreter of"),
        (here("/usr"), "/usr is a folder"),
        (here("a\0b"), "cannot start program"),
        (command(&[]), "no command"),
        (
            v1::TaskSpec { workdir: "/no/such/folder".into(), ..here("true") },
            "workdir /no/such/folder does not exist",
        ),
    ];
    for (index, (task, expected)) in (0..).zip(cases) {
        let log = rig.output_of(index, task).await;
        let ending = rig.ending(index).await;
        assert_eq!(ending.cause(), EndCause::StartFailed);
        assert!(
            ending.message.contains(expected) && log.contains(&ending.message),
            "{ending:?} {log}"
        );
    }
    agent.shut_down().await;
}

#[tokio::test]
async fn a_failure_that_any_task_would_have_had_is_the_nodes_fault() {
    let rig = Rig::new();
    let agent = rig.agent();
    assert_eq!(rig.output_of(0, command(&["echo", "well"])).await, "well\n");
    let fails_with = async |index, expected| {
        rig.place(index, command(&["true"]));
        let ending = rig.ending(index).await;
        assert!(
            ending.cause() == EndCause::NodeFault && ending.message.contains(expected),
            "{ending:?}"
        );
    };
    for (index, folder, expected) in [(1, "scratch", "scratch folder"), (2, "logs", "a log")] {
        let folder = rig.options.data_dir.join(folder).canonicalize().unwrap();
        fs::rename(&folder, folder.with_extension("away")).unwrap();
        fails_with(index, expected).await;
        fs::rename(folder.with_extension("away"), &folder).unwrap();
    }
    assert_eq!(rig.output_of(3, command(&["echo", "mended"])).await, "mended\n");

    let supervisor = format!("--pid={}", rig.supervisor().unwrap());
    assert!(Command::new("prlimit").args([&supervisor, "--nofile=3:"]).status().unwrap().success());
    fails_with(4, "Too many open files").await;
    agent.shut_down().await;
}

#[tokio::test]
async fn a_gangs_tasks_learn_their_rank_and_their_peers() {
    let rig = Rig::new();
    let agent = rig.agent();
    let output_of = async |rank, peers: Vec<String>, script| {
        let gang = v1::TaskTemplate { peers, ..template(rig.script(script)) };
        rig.store.cell().place(rank, gang);
        rig.ending(rank).await;
        rig.log(rank).await
    };
    let peers = vec!["a:1".into(), "b:2".into()];
    let show = r#"echo $OMEGA_RANK $OMEGA_PEERS; cat "$OMEGA_PEERS_FILE""#;
    assert_eq!(output_of(1, peers, show).await, "1 a:1,b:2\na:1\nb:2\n");

    let measure = r#"echo ${#OMEGA_PEERS} $(wc -c <"$OMEGA_PEERS_FILE")"#;
    assert_eq!(output_of(2, vec!["x".repeat(131_059)], measure).await, "131059 131060\n");
    assert_eq!(output_of(3, vec!["x".repeat(131_060)], measure).await, "0 131061\n");
    agent.shut_down().await;
}

#[tokio::test]
async fn a_service_becomes_ready() {
    let rig = Rig::new();
    let agent = rig.agent();
    rig.store.cell().place(
        0,
        v1::TaskTemplate { ready_after_ms: Some(50), ..template(command(&["sleep", "100"])) },
    );
    rig.reaches(0, Phase::Ready).await;
    agent.shut_down().await;
}

#[tokio::test]
async fn each_task_of_a_large_array_runs_once() {
    const TASKS: u32 = 1000;
    let rig = Rig::new();
    let agent = rig.agent();
    (0..TASKS).for_each(|index| rig.place(index, rig.script("echo $OMEGA_TASK_INDEX >>runs")));
    until("the array", || rig.store.cell().live.is_empty().then_some(())).await;
    let mut runs: Vec<u32> =
        fs::read_to_string(rig.file("runs")).unwrap().lines().flat_map(str::parse).collect();
    runs.sort_unstable();
    assert!(runs.into_iter().eq(0..TASKS));
    agent.shut_down().await;
}

#[tokio::test]
async fn a_task_that_floods_its_log_loses_only_the_start_of_it() {
    const WRITTEN: u64 = 50_000_000;
    let rig = Rig::new();
    let agent = rig.agent();
    rig.place(0, rig.script(&format!("yes 123456789 | head -c {WRITTEN}; echo last")));
    assert_eq!(rig.output_of(1, command(&["echo", "heard"])).await, "heard\n");
    assert_eq!(rig.ending(0).await.exit_code, Some(0));

    let tail = rig.piece(0, 0, Some(2)).await;
    assert_eq!((&tail.data[..], tail.next_offset_bytes), (&b"123456789\nlast\n"[..], WRITTEN + 5));
    let first = rig.piece(0, 0, None).await;
    assert!(
        first.data.starts_with(format!("omega: {} bytes were", first.next_offset_bytes).as_bytes())
    );
    assert!(WRITTEN - first.next_offset_bytes <= 32 << 20);
    agent.shut_down().await;
}
