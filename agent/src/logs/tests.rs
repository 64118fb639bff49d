//! Logs as readers see them.

use std::fs::File;

use tempfile::TempDir;

use super::*;

fn attempt(index: usize) -> AttemptKey {
    AttemptKey { job_id: 1, stage: 0, index: index as u32, number: 1 }
}

fn read(logs: &Logs, index: usize, offset_bytes: u64, tail_lines: Option<u32>) -> v1::LogData {
    logs.answer(v1::LogRead {
        read_id: 1,
        attempt: Some(attempt(index).into()),
        offset_bytes,
        tail_lines,
    })()
}

fn empty() -> (TempDir, Folder, Logs) {
    let dir = TempDir::new().unwrap();
    let folder = Folder::open(dir.path()).unwrap();
    let logs = Logs::open(&folder, |_| false).unwrap();
    (dir, folder, logs)
}

#[test]
fn a_tail_counts_lines_from_the_end() {
    let (_dir, folder, logs) = empty();
    let long = format!("{}\nz\n", "y".repeat(200_000));
    for (log, lines, tail) in [
        ("a\nb\nc\n", 2, "b\nc\n"),
        ("a\nb\nc", 2, "b\nc"),
        ("a\n\n", 1, "\n"),
        ("a\nb\n", 9, "a\nb\n"),
        ("a\nb\n", 0, ""),
        (&format!("x\n{long}"), 2, &long),
    ] {
        fs::write(folder.log(attempt(0)), log).unwrap();
        let piece = read(&logs, 0, 0, Some(lines));
        assert_eq!((&piece.data[..], piece.next_offset_bytes), (tail.as_bytes(), log.len() as u64));
    }
}

#[test]
fn a_log_is_empty_before_its_start_and_past_its_end() {
    let (_dir, folder, logs) = empty();
    assert_eq!(read(&logs, 0, 0, Some(5)), v1::LogData { read_id: 1, ..Default::default() });
    fs::write(folder.log(attempt(0)), "text").unwrap();
    let past = v1::LogData { read_id: 1, next_offset_bytes: u64::MAX, ..Default::default() };
    assert_eq!(read(&logs, 0, u64::MAX, None), past);
}

#[test]
fn the_oldest_logs_go_when_there_are_too_many_bytes_but_never_a_live_one() {
    let (_dir, folder, _) = empty();
    for index in 0..4 {
        File::create(folder.log(attempt(index)))
            .unwrap()
            .set_len(limits::OLD_LOG_BYTES / 2)
            .unwrap();
    }
    let logs = Logs::open(&folder, |live| live == attempt(0)).unwrap();
    assert_eq!(
        [0, 1, 2, 3].map(|index| folder.log(attempt(index)).exists()),
        [true, false, true, true]
    );
    assert!(read(&logs, 1, 0, None).unavailable.contains("removed"));
}

#[test]
fn the_oldest_log_goes_when_there_are_too_many() {
    let (_dir, folder, mut logs) = empty();
    for index in 0..=limits::OLD_LOGS {
        File::create(folder.log(attempt(index))).unwrap();
        logs.ended(attempt(index));
    }
    assert_eq!([0, 1].map(|index| folder.log(attempt(index)).exists()), [false, true]);
}

#[test]
fn a_rotated_log_keeps_its_offsets_and_tells_a_late_reader_what_it_missed() {
    const SEGMENT: u64 = limits::LOG_SEGMENT_BYTES;
    let (_dir, folder, mut logs) = empty();
    let (path, end) = (folder.log(attempt(0)), 5 * SEGMENT + 7);
    let mut writer = Writer::new(path.clone());
    writer.write(&vec![b'.'; 5 * SEGMENT as usize - 7]).unwrap();
    writer.write(b"\none\ntwo\nlast\n").unwrap();
    assert_eq!(segments::size(&path), Some(3 * SEGMENT + 7));

    let tail = read(&logs, 0, 0, Some(3));
    assert_eq!((&tail.data[..], tail.next_offset_bytes), (&b"one\ntwo\nlast\n"[..], end));
    assert_eq!(read(&logs, 0, end - 9, None).data, "two\nlast\n");
    let late = read(&logs, 0, 2 * SEGMENT - 100, None);
    assert_eq!(late.data, "\nomega: 100 bytes were dropped here, as the log passed its cap\n");
    assert_eq!(late.next_offset_bytes, 2 * SEGMENT);
    assert!(read(&logs, 0, 0, None).data.starts_with(b"omega: 16777216 bytes were dropped"));

    assert_eq!(Logs::open(&folder, |_| false).unwrap().old_bytes, 3 * SEGMENT + 7);
    logs.starting(attempt(0));
    assert_eq!(fs::read_dir(folder.logs()).unwrap().count(), 0);
}
