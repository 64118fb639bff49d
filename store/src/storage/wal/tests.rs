//! The log against torn writes, damage and lost files.

use raft::Storage;
use tempfile::TempDir;

use super::*;

const OWNER: u32 = 7;

fn batch(index: u64, bytes: usize) -> Batch {
    let entry =
        Entry { index, term: 1, data: vec![index as u8 | 1; bytes].into(), ..Default::default() };
    Batch {
        reset: None,
        entries: vec![entry],
        hard: HardState { term: 1, commit: index - 1, ..Default::default() },
    }
}

/// A log of entries 1 to `count`, and where each one's frame ends.
fn written(count: u64, bytes: usize) -> (TempDir, PathBuf, Vec<usize>) {
    let scratch = TempDir::new().unwrap();
    let folder = scratch.path().join("log");
    Wal::create(&folder, OWNER).unwrap();
    let (mut wal, _) = Wal::open(&folder, OWNER).unwrap();
    let ends = (1..=count)
        .map(|index| wal.write(&batch(index, bytes)).map(|()| wal.open.end as usize).unwrap())
        .collect();
    (scratch, folder, ends)
}

fn last_index(folder: &Path) -> Result<u64, Error> {
    Wal::open(folder, OWNER).map(|(_, log)| log.last_index().unwrap())
}

#[test]
fn a_write_torn_at_any_byte_is_dropped_and_the_log_goes_on() {
    let (_scratch, folder, ends) = written(3, 10);
    let (path, whole) = (segment_path(&folder, 1), fs::read(segment_path(&folder, 1)).unwrap());
    for cut in ends[1] + 1..ends[2] {
        // Either half of the frame may be the one that reached the disk.
        for lost in [cut..ends[2], ends[1]..cut] {
            let mut bytes = whole[..ends[2] + 100].to_vec();
            bytes[lost].fill(0);
            fs::write(&path, bytes).unwrap();
            let (mut wal, log) = Wal::open(&folder, OWNER).unwrap();
            assert_eq!(log.last_index().unwrap(), 2, "cut at {cut}");
            wal.write(&batch(3, 1)).unwrap();
            assert_eq!(last_index(&folder).unwrap(), 3);
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_before_the_last_write_is_damage() {
    let (_scratch, folder, ends) = written(3, 10);
    let (path, whole) = (segment_path(&folder, 1), fs::read(segment_path(&folder, 1)).unwrap());
    for at in 0..ends[1] {
        let mut bytes = whole[..ends[2] + 100].to_vec();
        bytes[at] ^= 4;
        fs::write(&path, &bytes).unwrap();
        assert!(matches!(last_index(&folder), Err(Error::Damaged { .. })), "byte {at}");
        assert_eq!(fs::read(&path).unwrap(), bytes, "damage is left as it was found");
    }
}

#[test]
fn a_lost_segment_shows_even_if_it_was_the_last() {
    for lost in [2, 3] {
        let (_scratch, folder, _) = written(9, 1 << 20);
        assert_eq!(list_segments(&folder).unwrap(), [1, 2, 3]);
        fs::remove_file(segment_path(&folder, lost)).unwrap();
        assert!(last_index(&folder).unwrap_err().to_string().contains("is missing"));
    }
}

#[test]
fn discarding_keeps_every_entry_after_the_snapshot() {
    let (_scratch, folder, _) = written(9, 1 << 20);
    Wal::open(&folder, OWNER).unwrap().0.discard_through(6).unwrap();
    let (_, log) = Wal::open(&folder, OWNER).unwrap();
    assert_eq!((log.first_index().unwrap(), log.last_index().unwrap()), (5, 9));
}

#[test]
fn a_segment_that_was_made_but_never_linked_is_dropped() {
    let (_scratch, folder, _) = written(2, 10);
    Segment::create(&segment_path(&folder, 2), OWNER, 1).unwrap();
    assert_eq!(last_index(&folder).unwrap(), 2);
    assert_eq!(list_segments(&folder).unwrap(), [1]);
}

#[test]
fn another_members_log_is_refused() {
    let (_scratch, folder, _) = written(1, 10);
    assert!(Wal::open(&folder, OWNER + 1).err().unwrap().to_string().contains("another member"));
}
