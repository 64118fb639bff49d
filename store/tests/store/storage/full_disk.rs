//! A full disk gives errors and never a false acknowledgement. These tests mount a small one.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
};

use omega_client::Client;
use omega_proto::v1::Reason;

use crate::harness::*;

const BYTES: u64 = 8 << 20;

/// A small file system in place of a member's folder, with the same files.
struct Disk(PathBuf);

impl Disk {
    fn under(folder: &Path) -> Self {
        let aside = folder.with_extension("aside");
        fs::rename(folder, &aside).unwrap();
        fs::create_dir(folder).unwrap();
        let size = format!("size={BYTES}");
        run(Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(folder));
        let disk = Self(folder.into());
        run(Command::new("cp").arg("-a").arg(aside.join(".")).arg(folder));
        disk
    }

    fn fill(&self) {
        let mut filler = File::create(self.0.join("filler")).unwrap();
        let error = io::copy(&mut io::repeat(1).take(BYTES), &mut filler).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Submits jobs until the disk is full, and gives those that were acknowledged.
async fn submit_until_refused(client: &Client) -> Vec<String> {
    let mut names = Vec::new();
    loop {
        let name = format!("job-{:03}", names.len());
        match client.apply(jobs([bulky(&name, 20_000)])).await {
            Ok(_) => names.push(name),
            refusal => {
                says(&refused(refusal, Reason::DiskFull), &["No space left"]);
                return names;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root"]
async fn a_lone_member_refuses_writes_serves_reads_and_recovers_when_there_is_room() {
    let mut cell = LiveCell::init(1);
    let disk = Disk::under(&cell.folder(1));
    cell.options = forgetful;
    cell.start_all().await;
    disk.fill();
    let admin = cell.admin();
    let mut acknowledged = submit_until_refused(&admin).await;
    assert!(!acknowledged.is_empty(), "the log had room ahead of it");
    assert_eq!(admin.names().await, acknowledged);

    cell.stop_all().await;
    cell.start_all().await;
    assert_eq!(admin.names().await, acknowledged);
    refused(admin.apply(jobs([bulky("still-full", 100_000)])).await, Reason::DiskFull);

    disk.free();
    admin.submit(bulky("with-room", 100_000)).await;
    acknowledged.push("with-room".into());
    cell.stop_all().await;
    cell.start_all().await;
    assert_eq!(admin.names().await, acknowledged);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root"]
async fn a_full_member_gives_up_the_lead_counts_for_no_majority_and_catches_up_later() {
    let mut cell = LiveCell::init(3);
    let disk = Disk::under(&cell.folder(1));
    cell.start_all().await;
    cell.make_leader(1).await;
    disk.fill();
    let admin = cell.admin();
    let mut acknowledged = submit_until_refused(&admin).await;
    eventually("the lead moves", async || (cell.leader().await != 1).then_some(())).await;
    admin.submit(bulky("on-the-others", 100_000)).await;
    acknowledged.push("on-the-others".into());

    cell.make_leader(2).await;
    cell.stop(3).await;
    let hasty = cell.at(2).with_patience(BRIEFLY * 5);
    assert!(gave_up(hasty.apply(jobs([bulky("with-room", 100_000)])).await));

    disk.free();
    admin.submit(bulky("with-room", 100_000)).await;
    acknowledged.push("with-room".into());
    assert_eq!(cell.at(1).names().await, acknowledged);
}
