//! Cuts the pieces of many attempts' output into whole lines.

use std::{collections::BTreeMap, mem};

use omega_proto::v1::ReadLogsResponse;
use omega_views::task;

use super::Source;

/// A line that grows past this is broken, which bounds the memory that one attempt can take.
const MAX_LINE_BYTES: usize = 16 << 20;

pub(super) struct Lines {
    /// The job's name, if each line is to start with the name of its task.
    prefix: Option<String>,
    /// Whether pieces of different attempts can alternate. If not, each ends where the next begins.
    interleaved: bool,
    unfinished: BTreeMap<Source, Vec<u8>>,
}

impl Lines {
    pub(super) fn new(prefix: Option<String>, interleaved: bool) -> Self {
        Self { prefix, interleaved, unfinished: BTreeMap::new() }
    }

    /// The lines that a piece completes.
    pub(super) fn push(&mut self, piece: &ReadLogsResponse) -> Vec<u8> {
        let source = Source::of(piece);
        let mut line = self.unfinished.remove(&source).unwrap_or_default();
        let mut whole = if self.interleaved { Vec::new() } else { self.flush() };
        for part in piece.data.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(part);
            if line.ends_with(b"\n") || line.len() >= MAX_LINE_BYTES {
                whole.extend(self.finished(&source, mem::take(&mut line)));
            }
        }
        if !line.is_empty() {
            self.unfinished.insert(source, line);
        }
        whole
    }

    /// The lines that never got their end.
    pub(super) fn flush(&mut self) -> Vec<u8> {
        let unfinished = mem::take(&mut self.unfinished);
        unfinished.into_iter().flat_map(|(source, line)| self.finished(&source, line)).collect()
    }

    fn finished(&self, source: &Source, mut line: Vec<u8>) -> Vec<u8> {
        if !line.ends_with(b"\n") {
            line.push(b'\n');
        }
        let Some(job) = &self.prefix else { return line };
        let prefix = format!("[{}] ", task::title(job, &source.stage, source.index));
        [prefix.into_bytes(), line].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(index: u32, data: &'static str) -> ReadLogsResponse {
        ReadLogsResponse { stage: "main".into(), index, data: data.into(), ..Default::default() }
    }

    #[test]
    fn lines_of_two_tasks_never_mix() {
        let mut lines = Lines::new(Some("job".into()), true);
        assert_eq!(lines.push(&piece(0, "one\ntw")), b"[job/0] one\n");
        assert_eq!(lines.push(&piece(1, "uno\ndos")), b"[job/1] uno\n");
        assert_eq!(lines.push(&piece(0, "o\n")), b"[job/0] two\n");
        assert_eq!(lines.flush(), b"[job/1] dos\n");
    }

    #[test]
    fn a_last_line_without_an_end_stays_with_its_task() {
        let mut lines = Lines::new(None, false);
        assert_eq!(lines.push(&piece(0, "one")), b"");
        assert_eq!(lines.push(&piece(1, "uno\n")), b"one\nuno\n");
    }
}
