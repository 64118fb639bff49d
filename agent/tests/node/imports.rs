//! Configs and secrets, as variables and files.

use std::process::Command;

use omega_proto::v1::{self, ConfigKind, EndCause, import::To};

use crate::rig::{Rig, command, template};

pub(crate) fn secret(name: &str, data: &[(&str, &[u8])]) -> v1::ImportedValues {
    let data = data.iter().map(|&(key, value)| (key.into(), value.to_vec().into())).collect();
    let kind = ConfigKind::Secret.into();
    v1::ImportedValues { kind, name: name.into(), data, ..Default::default() }
}

/// From a secret.
pub(crate) fn import(name: &str, key: &str, to: To) -> v1::Import {
    let kind = ConfigKind::Secret.into();
    v1::Import { kind, name: name.into(), key: key.into(), to: Some(to), ..Default::default() }
}

fn variable(name: &str) -> To {
    To::Variable(name.into())
}

fn path(path: &str) -> To {
    To::Path(path.into())
}

#[tokio::test]
async fn values_arrive_as_variables_and_files_in_their_order_of_precedence() {
    let rig = Rig::new();
    let agent = rig.agent();
    let kind = ConfigKind::Config.into();
    let values = vec![
        secret("app", &[("A", b"secret-a"), ("B", b"secret-b"), ("C", b"\0")]),
        v1::ImportedValues { kind, ..secret("app", &[("A", b"config-a"), ("x.conf", b"text")]) },
    ];
    let imports = vec![
        import("app", "", variable("")),
        v1::Import { kind, ..import("app", "", variable("")) },
        import("app", "A", variable("ONE")),
        v1::Import { kind, ..import("app", "", path("./etc/app")) },
        import("app", "B", path("etc/app/A")),
        v1::Import { mode: Some(0o4750), ..import("app", "C", path("tool")) },
        v1::Import { optional: true, ..import("absent", "", variable("")) },
    ];
    let script = "echo $A $B $C $ONE; cd $OMEGA_SCRATCH; cat etc/app/*; echo
                  stat -c '%n %a %s' etc/app/* tool";
    let task =
        v1::TaskSpec { imports, env: [("C".into(), "env-c".into())].into(), ..rig.script(script) };
    rig.store.cell().place(0, v1::TaskTemplate { values, ..template(task) });
    rig.ending(0).await;
    assert_eq!(
        rig.log(0).await,
        "omega: key x.conf of config app is left out, as no variable can be named x.conf\n\
         config-a secret-b env-c secret-a\n\
         secret-btext\n\
         etc/app/A 600 8\netc/app/x.conf 644 4\ntool 750 1\n"
    );
    agent.shut_down().await;
}

#[tokio::test]
async fn a_bad_import_fails_the_start_and_no_secret_is_quoted_or_kept() {
    let rig = Rig::new();
    let agent = rig.agent();
    let long = "hunter2".repeat(20_000);
    let values = vec![
        secret("db", &[("ok", b"hunter2"), ("nul", b"hunter2\0"), ("long", long.as_bytes())]),
        secret("odd", &[("../up", b"hunter2")]),
        v1::ImportedValues { unavailable: "it is sealed".into(), ..secret("sealed", &[]) },
    ];
    let outside = rig.file("outside").display().to_string();
    let file = |to| import("db", "ok", path(to));
    let cases = [
        (vec![import("db", "nul", variable("V"))], "key nul of secret db holds a NUL"),
        (vec![import("db", "long", variable("V"))], "key long of secret db is too long"),
        (vec![import("db", "other", variable("V"))], "key other of secret db is missing"),
        (vec![import("db", "ok", variable("OMEGA_JOB"))], "choose another name"),
        (vec![import("db", "ok", variable("PATH"))], "cannot start program true"),
        (vec![import("sealed", "", variable(""))], "secret sealed: it is sealed"),
        (vec![import("odd", "", path("keys"))], "cannot be the name of a file"),
        (vec![file("a/../../up")], "have no `..`"),
        (vec![file(&outside)], "must be relative"),
        (vec![file("./.omega-result")], "reserved"),
        (vec![file("a"), file("a/b")], "the same path"),
        (vec![file(".")], "the same path"),
        (vec![file("a\0")], "no file can have that name"),
    ];
    for (index, (imports, expected)) in (0..).zip(cases) {
        let task = template(v1::TaskSpec { imports, ..command(&["true"]) });
        rig.store.cell().place(index, v1::TaskTemplate { values: values.clone(), ..task });
        let ending = rig.ending(index).await;
        assert_eq!(ending.cause(), EndCause::StartFailed, "{ending:?}");
        assert!(
            ending.message.contains(expected) && !ending.message.contains("hunter2"),
            "{ending:?}"
        );
    }
    let mut search = Command::new("grep");
    let found = search.args(["-R", "-D", "skip", "hunter2"]).arg(rig.dir.path()).status();
    assert_eq!(found.unwrap().code(), Some(1));
    agent.shut_down().await;
}
