//! Serves attempts' logs, and prunes the old ones.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::Path,
};

use omega_proto::v1;

use crate::{
    attempt::AttemptKey,
    error::{Context, Error},
    folder::Folder,
    limits,
};

const SEARCH_BYTES: u64 = 64 << 10;

/// The logs of a node. An attempt that has written nothing has no file.
pub(crate) struct Logs {
    folder: Folder,
    /// The logs of ended attempts with their sizes, oldest first.
    old: VecDeque<(AttemptKey, u64)>,
    old_bytes: u64,
    pruned: VecDeque<AttemptKey>,
}

impl Logs {
    pub(crate) fn open(
        folder: &Folder,
        is_live: impl Fn(AttemptKey) -> bool,
    ) -> Result<Self, Error> {
        let files = fs::read_dir(folder.logs()).on_file("list", &folder.logs())?.flatten();
        let dated = files.filter_map(|file| {
            Some((
                file.metadata().ok()?.modified().ok()?,
                AttemptKey::parse(file.file_name().to_str()?)?,
            ))
        });
        let mut old: Vec<_> = dated.filter(|&(_, attempt)| !is_live(attempt)).collect();
        old.sort_unstable();
        let mut logs = Self {
            folder: folder.clone(),
            old: VecDeque::new(),
            old_bytes: 0,
            pruned: VecDeque::new(),
        };
        old.into_iter().for_each(|(_, attempt)| logs.ended(attempt));
        Ok(logs)
    }

    /// Clears the way for a new attempt. A restored cell can give out an old one's name again.
    pub(crate) fn starting(&mut self, attempt: AttemptKey) {
        if fs::remove_file(self.folder.log(attempt)).is_ok() {
            self.old.retain(|&(old, _)| old != attempt);
            self.old_bytes = self.old.iter().map(|(_, bytes)| bytes).sum();
        }
    }

    /// Counts an attempt's log as old, and prunes the oldest.
    pub(crate) fn ended(&mut self, attempt: AttemptKey) {
        let Ok(file) = self.folder.log(attempt).metadata() else { return };
        self.old.push_back((attempt, file.len()));
        self.old_bytes += file.len();
        while self.old.len() > limits::OLD_LOGS
            || (self.old_bytes > limits::OLD_LOG_BYTES && self.old.len() > 1)
        {
            let Some((oldest, bytes)) = self.old.pop_front() else { break };
            fs::remove_file(self.folder.log(oldest)).ok();
            self.old_bytes -= bytes;
            if self.pruned.len() == limits::PRUNED_LOGS {
                self.pruned.pop_front();
            }
            self.pruned.push_back(oldest);
        }
    }

    /// The work of answering a read, for a thread that may block.
    pub(crate) fn answer(&self, read: v1::LogRead) -> impl FnOnce() -> v1::LogData + use<> {
        let attempt = read.attempt.unwrap_or_default().into();
        let path = self.folder.log(attempt);
        let is_pruned = !path.exists() && self.pruned.contains(&attempt);
        move || {
            let empty = v1::LogData {
                read_id: read.read_id,
                next_offset_bytes: read.offset_bytes,
                ..Default::default()
            };
            match piece(&path, &read) {
                Ok((data, next_offset_bytes)) => {
                    v1::LogData { data: data.into(), next_offset_bytes, ..empty }
                }
                Err(_) if is_pruned => v1::LogData {
                    unavailable: "the node removed this log to make room for newer ones".into(),
                    ..empty
                },
                Err(error) if error.kind() == ErrorKind::NotFound => empty,
                Err(error) => v1::LogData {
                    unavailable: format!("the node cannot read this log: {error}"),
                    ..empty
                },
            }
        }
    }
}

/// The bytes that were asked for, and the offset after them.
fn piece(path: &Path, read: &v1::LogRead) -> io::Result<(Vec<u8>, u64)> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let start = match read.tail_lines {
        Some(lines) => start_of_last_lines(&file, length, lines)?,
        None => read.offset_bytes,
    };
    let mut data = Vec::new();
    if start < length {
        file.seek(SeekFrom::Start(start))?;
        file.take(limits::LOG_PIECE_BYTES).read_to_end(&mut data)?;
    }
    let next = start + data.len() as u64;
    Ok((data, next))
}

fn start_of_last_lines(file: &File, length: u64, mut lines: u32) -> io::Result<u64> {
    if lines == 0 {
        return Ok(length);
    }
    // The last byte belongs to the last line, whether it is a newline or not.
    let mut end = length.saturating_sub(1);
    while end > 0 {
        let start = end.saturating_sub(SEARCH_BYTES);
        let mut block = vec![0; (end - start) as usize];
        file.read_exact_at(&mut block, start)?;
        for (position, _) in block.iter().enumerate().rev().filter(|&(_, &byte)| byte == b'\n') {
            lines -= 1;
            if lines == 0 {
                return Ok(start + position as u64 + 1);
            }
        }
        end = start;
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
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
            assert_eq!(
                (&piece.data[..], piece.next_offset_bytes),
                (tail.as_bytes(), log.len() as u64)
            );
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
}
