//! Who tasks run as, and what that keeps from them.

use std::{fs, os::unix::fs::PermissionsExt};

use omega_agent::{Error, TaskUser};
use omega_client::Config;
use omega_proto::v1::{self, EndCause, import::To};

use crate::{
    imports::{import, secret},
    rig::{Rig, command, stand_in, template},
};

#[tokio::test]
async fn an_unknown_task_user_is_fatal() {
    let mut rig = Rig::new();
    rig.options.task_user = TaskUser::Named("no-such-user".into());
    assert!(matches!(rig.agent().result().await, Err(Error::UnknownUser { .. })));
}

#[tokio::test]
#[ignore = "needs root"]
async fn each_namespace_has_a_uid_that_works_beneath_a_closed_folder() {
    let mut rig = Rig::new();
    fs::set_permissions(rig.dir.path(), fs::Permissions::from_mode(0o700)).unwrap();
    rig.install(stand_in(), "omega");
    (rig.options.task_user, rig.options.program) = (TaskUser::PerNamespace, rig.file("omega"));
    let agent = rig.agent();

    let ids =
        command(&["sh", "-c", r#"touch "$HOME/file" && echo $(id -u) $(id -G) >/dev/stdout"#]);
    let team = rig.output_of(0, ids.clone()).await;
    let numbers: Vec<u32> = team.split_whitespace().map(|id| id.parse().unwrap()).collect();
    assert!(matches!(numbers[..], [uid, gid] if uid == gid && uid > 65535), "{team}");
    rig.store.cell().place(1, v1::TaskTemplate { namespace: "other".into(), ..template(ids) });
    assert_eq!(rig.ending(1).await.exit_code, Some(0));
    assert_ne!(rig.log(1).await, team);

    assert_eq!(rig.output_of(2, command(&["omega", "hello"])).await, "omega hello\n");
    assert!(rig.output_of(3, rig.script("true")).await.contains("cannot enter the workdir"));
    let scratch = fs::read_link(rig.options.data_dir.join("scratch")).unwrap();
    agent.shut_down().await;
    assert!(!scratch.exists());
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_named_user_cannot_read_the_agents_files() {
    let mut rig = Rig::new();
    fs::set_permissions(rig.dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
    rig.options.task_user = TaskUser::Named("nobody".into());
    let agent = rig.agent();
    let script = r#"id -un; cd "$HOME/../.."
                    for f in key journal logs; do [ -e $f -a ! -r $f ] && echo closed; done
                    ln -s "$PWD/key" "$OMEGA_RESULT_FILE""#;
    assert_eq!(
        rig.output_of(0, command(&["sh", "-c", script])).await,
        "nobody\nclosed\nclosed\nclosed\n"
    );
    assert_eq!(rig.report(0).await.result, "");
    agent.shut_down().await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_task_runs_as_its_submitters_user_unless_the_agent_names_one() {
    let bound = |user: &str| v1::TaskTemplate {
        unix_user: user.into(),
        ..template(command(&["id", "-un"]))
    };
    for (task_user, expected) in
        [(TaskUser::PerNamespace, "daemon\n"), (TaskUser::Named("nobody".into()), "nobody\n")]
    {
        let mut rig = Rig::new();
        rig.options.task_user = task_user.clone();
        let agent = rig.agent();
        rig.store.cell().place(0, bound("daemon"));
        rig.store.cell().place(1, bound("no-such-user"));
        rig.ending(0).await;
        assert_eq!(rig.log(0).await, expected);
        let ending = rig.ending(1).await;
        assert_eq!(
            ending.cause() == EndCause::StartFailed
                && ending.message.contains("no-such-user, who has no account"),
            task_user == TaskUser::PerNamespace
        );
        agent.shut_down().await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_task_reads_its_own_secrets_and_neither_the_agents_nor_another_namespaces() {
    let mut rig = Rig::new();
    fs::set_permissions(rig.dir.path(), fs::Permissions::from_mode(0o1777)).unwrap();
    Config::new(Vec::new(), "token".into(), None).write(&rig.file("agent.toml")).unwrap();
    rig.options.task_user = TaskUser::PerNamespace;
    let agent = rig.agent();
    let file =
        v1::Import { mode: Some(0o644), ..import("db", "PASSWORD", To::Path("keys/db".into())) };
    let owner = v1::TaskSpec {
        imports: vec![file, import("db", "", To::Variable(String::new()))],
        ..rig.script("[ -O ~/keys -a -O ~/keys/db ] && echo $$ >owner; exec sleep 100")
    };
    let values = vec![secret("db", &[("PASSWORD", b"hunter2")])];
    rig.store
        .cell()
        .place(0, v1::TaskTemplate { values, namespace: "other".into(), ..template(owner) });
    let (owner, supervisor) = (rig.pid("owner").await, rig.supervisor().unwrap());

    let data = &rig.options.data_dir;
    let closed =
        ["key", "journal", "logs", "supervisor.sock", "supervisor.log", "scratch/7-0-0-1/keys/db"];
    let closed = (closed.map(|name| data.join(name)).into_iter())
        .chain([rig.file("agent.toml")])
        .chain([owner, supervisor].map(|pid| format!("/proc/{pid}/environ").into()));
    let mut task = rig.script(r#"for f; do [ -r "$f" -o -w "$f" ] && echo "$f"; done"#);
    task.command.extend(["sh".into(), "/etc/passwd".into()]);
    task.command
        .extend(closed.inspect(|path| assert!(path.exists())).map(|it| it.display().to_string()));
    assert_eq!(rig.output_of(1, task).await, "/etc/passwd\n");
    agent.shut_down().await;
}
