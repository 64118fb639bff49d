//! Who tasks run as, and what that keeps from them.

use std::{fs, os::unix::fs::PermissionsExt};

use omega_agent::{Error, TaskUser};
use omega_proto::v1;

use crate::rig::{Rig, STAND_IN, command, template};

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
    fs::copy(STAND_IN, rig.file("omega")).unwrap();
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
