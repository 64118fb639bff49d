//! Data folders that other releases wrote.

use std::{fs, path::Path};

use omega_agent::Error;
use omega_proto::v1::EndCause;

use crate::rig::{Rig, until};

#[tokio::test]
async fn an_agent_goes_on_from_a_folder_in_format_1() {
    let rig = Rig::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    fs::create_dir_all(rig.options.data_dir.join("logs")).unwrap();
    for file in ["key", "journal", "logs/7-0-1-1"] {
        fs::copy(fixture.join(file), rig.options.data_dir.join(file)).unwrap();
    }
    // The journal has the first as started, and the second as ended.
    rig.place(0, rig.script("echo 0 >>runs"));
    rig.place(1, rig.script("echo 1 >>runs"));

    let agent = rig.agent();
    let session = until("a stream", || rig.store.cell().hello.clone()?.session).await;
    assert_eq!(session.key, "a throwaway key, made for tests\n");
    assert_eq!(rig.ending(0).await.cause(), EndCause::Lost);
    assert_eq!(rig.report(1).await.result, "42");
    assert_eq!(rig.log(1).await, "done\n");
    agent.shut_down().await;
    assert_eq!(rig.text("runs"), "");
}

#[tokio::test]
async fn a_folder_in_a_later_format_is_refused_and_keeps_its_files() {
    let rig = Rig::new();
    let files = [("journal", "omega agent journal\n\x63\0\0\0more"), ("key", "of another kind")]
        .map(|(name, content)| (rig.options.data_dir.join(name), content));
    fs::create_dir_all(&rig.options.data_dir).unwrap();
    files.iter().for_each(|(path, content)| fs::write(path, content).unwrap());

    assert!(matches!(rig.agent().result().await, Err(Error::JournalFormat { found: 99, .. })));
    for (path, content) in files {
        assert_eq!(fs::read_to_string(path).unwrap(), content);
    }
}
