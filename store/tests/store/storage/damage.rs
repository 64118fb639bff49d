//! A torn last write is repaired. Any other harm stops the member, which says what to do.

use std::{fs, path::Path};

use omega_proto::v1::MemberRole::Voter;
use omega_store::{Error, Server};

use crate::harness::{files::FIRST_SEGMENT, *};

const INSTRUCTIONS: [&str; 3] = ["omega member remove", "omega member add", "omega restore"];

/// A cell that has stopped, in which every member has the job `precious`.
async fn stopped(members: u64) -> LiveCell {
    let mut cell = LiveCell::start(members).await;
    cell.admin().submit(job("precious")).await;
    cell.admin().apply(quota("later")).await.unwrap();
    for id in 1..=members {
        cell.at(id).names().await;
    }
    cell.stop_all().await;
    cell
}

/// Why member 1 does not start while one of its files is harmed. The harm is then undone.
async fn refusal(cell: &mut LiveCell, name: &str, harm: impl FnOnce(&Path)) -> Error {
    let file = cell.folder(1).join(name);
    let sound = fs::read(&file).unwrap();
    harm(&file);
    let error = cell.start_member(1).await.expect_err(name);
    fs::write(&file, sound).unwrap();
    error
}

fn flip(file: &Path, text: &str) {
    files::edit(file, |bytes| {
        let at = files::find(bytes, text).unwrap();
        bytes[at] ^= 1;
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_serves_one_member_at_a_time() {
    let cell = LiveCell::start(1).await;
    let second = Server::start(&cell.folder(1), options()).await.err().unwrap();
    says(&second, &["member-1 is in use by another process"]);
    let astray = Server::start(&cell.home, options()).await.err().unwrap();
    says(&astray, &["is not a member's folder"]);
    cell.admin().submit(job("undisturbed")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_torn_last_write_is_dropped_and_the_log_goes_on() {
    let mut cell = stopped(1).await;
    files::edit(&cell.folder(1).join(FIRST_SEGMENT), |bytes| {
        let last = files::frames(bytes).pop().unwrap();
        bytes.copy_within(last.start..last.end - 3, last.end);
    });
    cell.start_all().await;
    cell.admin().submit(job("since")).await;
    cell.stop_all().await;
    cell.start_all().await;
    assert_eq!(cell.admin().names().await, ["precious", "since"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flipped_bit_or_a_missing_file_stops_a_member_with_instructions() {
    let mut cell = stopped(1).await;
    for (name, text) in [
        (FIRST_SEGMENT, "precious"),
        ("snapshot", "admin"),
        ("member.toml", "="),
        ("secrets.key", ""),
    ] {
        let error = refusal(&mut cell, name, |file| flip(file, text)).await;
        says(&error, &[name, "is damaged"]);
        says(&error, &INSTRUCTIONS);
    }
    for name in [FIRST_SEGMENT, "snapshot", "authority.pem", "authority.key", "secrets.key"] {
        says(&refusal(&mut cell, name, |file| fs::remove_file(file).unwrap()).await, &INSTRUCTIONS);
    }
    cell.start_all().await;
    assert_eq!(cell.admin().names().await, ["precious"], "a refusal changes nothing");
}

#[tokio::test(flavor = "multi_thread")]
async fn files_of_another_cell_or_member_are_refused() {
    let (mut cell, other) = (LiveCell::init(3), LiveCell::init(3));
    for (name, from, problem) in [
        ("snapshot", other.folder(1), "belongs to another cell"),
        (FIRST_SEGMENT, other.folder(1), "another member or another cell"),
        (FIRST_SEGMENT, cell.folder(2), "another member or another cell"),
        ("member.toml", cell.folder(2), "another member or another cell"),
    ] {
        let replace = |file: &Path| _ = fs::copy(from.join(name), file).unwrap();
        says(&refusal(&mut cell, name, replace).await, &[problem]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_format_is_refused_as_such() {
    let mut cell = LiveCell::init(1);
    let later = ["format version 2", "later release"];
    for name in [FIRST_SEGMENT, "snapshot"] {
        says(&refusal(&mut cell, name, |file| files::set_format_version(file, 2)).await, &later);
    }
    let rewrite = |file: &Path| fs::write(file, "format = 2\nall_else = 'differs'").unwrap();
    says(&refusal(&mut cell, "member.toml", rewrite).await, &later);

    let backup = cell.folder(1).join("snapshot");
    files::set_format_version(&backup, 2);
    says(&omega_store::check_backup(&backup).unwrap_err(), &later);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_member_is_replaced_as_its_instructions_say() {
    let mut cell = stopped(3).await;
    flip(&cell.folder(3).join(FIRST_SEGMENT), "precious");
    says(&cell.start_member(3).await.unwrap_err(), &INSTRUCTIONS);
    for id in [1, 2] {
        cell.start_member(id).await.unwrap();
    }
    cell.admin().remove_member(remove(3)).await.unwrap();
    let new = cell.join().await;
    cell.start_member(new).await.unwrap();
    cell.settle(&[(1, Voter), (2, Voter), (new, Voter)]).await;
    cell.stop(1).await;
    assert_eq!(cell.at(new).names().await, ["precious"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_whose_log_has_gone_back_in_time_stops() {
    let mut cell = LiveCell::init(3);
    let log = cell.folder(3).join(FIRST_SEGMENT);
    let empty = fs::read(&log).unwrap();
    cell.start_all().await;
    // The leader can commit this only once member 3 has said that it holds it.
    cell.stop(2).await;
    cell.make_leader(1).await;
    cell.admin().submit(job("precious")).await;
    cell.start_member(2).await.unwrap();
    cell.at(2).names().await;

    cell.stop(3).await;
    fs::write(&log, empty).unwrap();
    cell.start_member(3).await.unwrap();
    says(&cell.halted(3).await, &["it acknowledged entry", "omega member remove"]);
    assert_eq!(cell.admin().names().await, ["precious"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_whose_state_differs_stops_says_so_and_stays_stopped() {
    let mut cell = LiveCell::init(3);
    // Member 1 is the one that campaigns first, so it is most likely the leader that differs.
    files::forge(&cell.folder(1).join("snapshot"), |bytes| {
        bytes[files::find(bytes, "agents").unwrap()] = b'e';
    });
    cell.start_all().await;
    for error in [cell.halted(1).await, cell.start_member(1).await.unwrap_err()] {
        says(&error, &["differs from that of the majority"]);
        says(&error, &INSTRUCTIONS);
    }
    cell.admin().submit(job("carries-on")).await;
}
