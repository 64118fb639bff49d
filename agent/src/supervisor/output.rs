//! Copies an attempt's output to its log.
//!
//! Tasks write to a pipe and not to the file, or `echo > /dev/stderr` would truncate the log.

use std::{
    cell::RefCell,
    fmt::Display,
    fs::File,
    io::{self, ErrorKind, Read},
    path::PathBuf,
    pin::pin,
    time::{Duration, Instant},
};

use tokio::{net::unix::pipe, task::yield_now, time::sleep_until};

use crate::{
    driver::{Process, Task},
    limits,
    logs::Writer,
    pace::Pace,
};

const READ_BYTES: usize = 64 << 10;
/// The most that an unprivileged process can make a pipe hold.
const PIPE_BYTES: u64 = 1 << 20;
const SECOND: Duration = Duration::from_secs(1);

/// An attempt's log. The file is created by the first write.
pub(super) struct Log {
    writer: Writer,
    is_mid_line: bool,
    pace: Pace,
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        let pace = Pace::new(SECOND, Instant::now());
        Self { writer: Writer::new(path), is_mid_line: false, pace }
    }

    /// Whether the file could be created, as far as that shows without doing so.
    pub(super) fn check(&self) -> io::Result<()> {
        self.writer.check()
    }

    /// Adds a line that is not the task's own.
    pub(super) fn note(&mut self, line: impl Display) {
        let fresh_line = if self.is_mid_line { "\n" } else { "" };
        self.append(format!("{fresh_line}omega: {line}\n").as_bytes());
    }

    /// The same for a line about one of its processes.
    pub(super) fn note_of(&mut self, task: &Task, process: &Process, line: &str) {
        match task.processes.len() {
            1 => self.note(line),
            _ => self.note(format_args!("{}: {line}", process.name)),
        }
    }

    /// Counts a piece of output, and says until when the next must wait.
    pub(super) fn count_piece(&mut self, bytes: usize) -> Option<Instant> {
        self.charge(bytes);
        self.pace.holds_until(Instant::now())
    }

    /// Drops output that cannot be written, so that a full disk does not block the task.
    fn append(&mut self, bytes: &[u8]) {
        if let Some(&last) = bytes.last() {
            self.is_mid_line = last != b'\n';
            self.writer.write(bytes).ok();
        }
    }

    fn charge(&mut self, bytes: usize) {
        self.pace.spend(SECOND * bytes as u32 / limits::LOG_BYTES_PER_SECOND, Instant::now());
    }
}

/// One process's output. If its task has several, each line is whole and starts with its name.
pub(super) struct Lines {
    label: Option<String>,
    unfinished: Vec<u8>,
}

impl Lines {
    pub(super) fn new(task: &Task, process: &Process) -> Self {
        let label = (task.processes.len() > 1).then(|| format!("[{}] ", process.name));
        Self { label, unfinished: Vec::new() }
    }

    pub(super) fn add(&mut self, log: &mut Log, bytes: &[u8]) {
        let Some(label) = &self.label else { return log.append(bytes) };
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend(piece);
            let is_whole = piece.ends_with(b"\n");
            if is_whole || self.unfinished.len() >= limits::LOG_LINE_BYTES {
                lines.extend(label.as_bytes());
                lines.append(&mut self.unfinished);
                lines.extend((!is_whole).then_some(b'\n'));
            }
        }
        log.charge(lines.len().saturating_sub(bytes.len()));
        log.append(&lines);
    }

    pub(super) fn finish(mut self, log: &mut Log) {
        if !self.unfinished.is_empty() {
            self.add(log, b"\n");
        }
    }
}

/// Passes on what comes from the pipe, at the log's pace, until `gone` says that its writers have
/// exited, and then what is left.
pub(super) async fn copy<T>(
    log: &RefCell<Log>,
    pipe: pipe::Receiver,
    gone: impl Future<Output = T>,
    mut take: impl FnMut(&mut Log, &[u8]),
) -> T {
    let mut gone = pin!(gone);
    let answer = tokio::select! {
        answer = &mut gone => answer,
        () = copy_to_end(log, &pipe, &mut take) => return gone.await,
    };
    if let Ok(pipe) = pipe.into_nonblocking_fd() {
        let mut rest = Vec::new();
        File::from(pipe).take(PIPE_BYTES).read_to_end(&mut rest).ok();
        take(&mut log.borrow_mut(), &rest);
    }
    answer
}

async fn copy_to_end(
    log: &RefCell<Log>,
    pipe: &pipe::Receiver,
    take: &mut impl FnMut(&mut Log, &[u8]),
) {
    let mut copy_once = || {
        let (mut log, mut bytes) = (log.borrow_mut(), Vec::with_capacity(READ_BYTES));
        let length = pipe.try_read_buf(&mut bytes)?;
        take(&mut log, &bytes);
        Ok((length, log.count_piece(length.max(limits::LEAST_LOG_READ_BYTES))))
    };
    loop {
        match pipe.readable().await.and_then(|()| copy_once()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok((0, _)) | Err(_) => return,
            Ok((_, Some(until))) => sleep_until(until.into()).await,
            Ok((_, None)) => yield_now().await,
        }
    }
}
