//! Serves attempts' logs, and prunes the old ones.

mod segments;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, VecDeque},
    fs,
    io::{self, ErrorKind},
    path::Path,
};

use omega_proto::v1;

use self::segments::Reader;
pub(crate) use self::segments::Writer;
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
            let attempt = AttemptKey::parse(file.path().file_stem()?.to_str()?)?;
            Some((attempt, file.metadata().ok()?.modified().ok()?))
        });
        // A log that has been rotated can have two entries.
        let dates: HashMap<_, _> = dated.filter(|&(attempt, _)| !is_live(attempt)).collect();
        let mut old: Vec<_> = dates.into_iter().map(|(attempt, date)| (date, attempt)).collect();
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
        if segments::remove(&self.folder.log(attempt)) {
            self.old.retain(|&(old, _)| old != attempt);
            self.old_bytes = self.old.iter().map(|(_, bytes)| bytes).sum();
        }
    }

    /// Counts an attempt's log as old, and prunes the oldest.
    pub(crate) fn ended(&mut self, attempt: AttemptKey) {
        let Some(size) = segments::size(&self.folder.log(attempt)) else { return };
        self.old.push_back((attempt, size));
        self.old_bytes += size;
        while self.old.len() > limits::OLD_LOGS || self.old_bytes > limits::OLD_LOG_BYTES {
            let Some((oldest, bytes)) = self.old.pop_front() else { break };
            segments::remove(&self.folder.log(oldest));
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

/// The bytes that were asked for, or a line in place of those that are gone, and the offset after.
fn piece(path: &Path, read: &v1::LogRead) -> io::Result<(Vec<u8>, u64)> {
    let log = Reader::open(path)?;
    let kept = log.kept();
    let start = match read.tail_lines {
        Some(lines) => start_of_last_lines(&log, lines)?,
        None => read.offset_bytes,
    };
    if start < kept.start {
        let (fresh_line, dropped) = (if start > 0 { "\n" } else { "" }, kept.start - start);
        let line = format!(
            "{fresh_line}omega: {dropped} bytes were dropped here, as the log passed its cap\n"
        );
        return Ok((line.into(), kept.start));
    }
    let end = start.saturating_add(limits::LOG_PIECE_BYTES).min(kept.end).max(start);
    Ok((log.read(start..end)?, end))
}

fn start_of_last_lines(log: &Reader, mut lines: u32) -> io::Result<u64> {
    let kept = log.kept();
    if lines == 0 {
        return Ok(kept.end);
    }
    // The last byte belongs to the last line, whether it is a newline or not.
    let mut end = kept.end.saturating_sub(1);
    while end > kept.start {
        let start = end.saturating_sub(SEARCH_BYTES).max(kept.start);
        let block = log.read(start..end)?;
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
