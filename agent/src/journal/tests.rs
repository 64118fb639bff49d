//! The journal after restarts, crashes and damage.

use omega_proto::v1::{self, EndCause};
use tempfile::TempDir;

use super::*;
use crate::attempt::{AttemptKey, Outcome};

fn attempt(index: u32) -> AttemptKey {
    AttemptKey { job_id: 1, stage: 0, index, number: 1 }
}

fn intent(index: u32) -> Entry {
    Entry::Intent(Intent {
        attempt: attempt(index),
        room: Room { ports: vec![80], ..Default::default() },
    })
}

fn ended(index: u32) -> Entry {
    Entry::Ended(Outcome {
        attempt: attempt(index),
        result: "r".repeat(4000),
        ..Default::default()
    })
}

fn fresh() -> (TempDir, Folder, Journal) {
    let dir = TempDir::new().unwrap();
    let folder = Folder::open(dir.path()).unwrap();
    let journal = Journal::open(&folder).unwrap();
    (dir, folder, journal)
}

#[test]
fn a_tail_that_is_torn_at_any_byte_loses_only_the_last_sync() {
    let (_dir, folder, mut journal) = fresh();
    let cell = Cell { id: "cell".into(), incarnation: "first".into() };
    journal
        .append(vec![Entry::Joined(cell), Entry::Revision(7), intent(0), intent(1), ended(1)])
        .unwrap();
    let (before, intact) = (journal.ledger().clone(), journal.bytes as usize);
    journal.append(vec![intent(2), intent(3)]).unwrap();
    let whole = fs::read(folder.journal()).unwrap();
    assert_eq!(Journal::open(&folder).unwrap().ledger(), journal.ledger());

    for (length, zeros) in (intact..whole.len()).flat_map(|length| [(length, 0), (length, 512)]) {
        fs::write(folder.journal(), [&whole[..length], &vec![0; zeros]].concat()).unwrap();
        let mut repaired = Journal::open(&folder).unwrap();
        assert_eq!(repaired.ledger(), &before, "torn at {length}");
        repaired.append(vec![intent(4)]).unwrap();
        assert_eq!(Journal::open(&folder).unwrap().ledger(), repaired.ledger());
    }
}

#[test]
fn damage_to_any_byte_before_the_last_sync_is_refused() {
    let (_dir, folder, mut journal) = fresh();
    journal.append(vec![intent(0)]).unwrap();
    let before_last = journal.bytes as usize;
    journal.append(vec![intent(1)]).unwrap();
    let whole = fs::read(folder.journal()).unwrap();

    for offset in 0..before_last {
        let mut damaged = whole.clone();
        damaged[offset] ^= 0x40;
        fs::write(folder.journal(), damaged).unwrap();
        let opened = Journal::open(&folder);
        assert!(
            matches!(opened, Err(Error::DamagedJournal { .. } | Error::JournalFormat { .. })),
            "byte {offset}"
        );
    }
}

#[test]
fn the_file_stays_bounded_and_keeps_what_still_runs() {
    let (_dir, folder, mut journal) = fresh();
    journal.append(vec![intent(0)]).unwrap();
    for _ in 0..100 {
        let lives = (1..=10)
            .flat_map(|index| [intent(index), ended(index), Entry::Forgotten(attempt(index))]);
        journal.append(lives.collect()).unwrap();
        assert!(fs::metadata(folder.journal()).unwrap().len() < 2 * limits::JOURNAL_BYTES);
    }
    let ledger = Journal::open(&folder).unwrap().ledger;
    assert_eq!((ledger.started.into_keys().collect(), ledger.ended.len()), (vec![attempt(0)], 0));
}

#[test]
fn a_journal_in_format_1_is_read() {
    let (_dir, folder, _) = fresh();
    fs::write(folder.journal(), include_bytes!("../../tests/fixtures/format-1/journal")).unwrap();

    let resources = v1::Resources {
        cpu_millis: Some(1500),
        memory_bytes: Some(1 << 30),
        gpu_millis: Some(2000),
        custom: [("seats".into(), 3)].into(),
    };
    let room = Room { resources, gpus: vec![0, 1], ports: vec![8080] };
    let mut succeeded = Outcome::new(AttemptKey { job_id: 7, ..attempt(1) }, EndCause::Exited, "");
    (succeeded.ending.exit_code, succeeded.result) = (Some(0), "42".into());
    let other = AttemptKey { job_id: 300, stage: 2, index: 5, number: 4 };
    let mut killed = Outcome::new(other, EndCause::OutOfMemory, "too large");
    killed.ending.signal = Some(9);
    let expected = Ledger {
        cell: Some(Cell { id: "cell-a".into(), incarnation: "first".into() }),
        revision: 2,
        started: [(AttemptKey { job_id: 7, ..attempt(0) }, room)].into(),
        ended: [succeeded, killed].map(|outcome| (outcome.attempt, outcome)).into(),
    };
    assert_eq!(Journal::open(&folder).unwrap().ledger(), &expected);
    assert_eq!(Journal::open(&folder).unwrap().ledger(), &expected, "once it is rewritten");
}
