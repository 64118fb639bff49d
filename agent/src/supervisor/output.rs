//! Copies an attempt's output to its log.
//!
//! Tasks write to a pipe and not to the file, or `echo > /dev/stderr` would truncate the log.

use std::{
    fmt::Display,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    path::PathBuf,
    pin::pin,
};

use nix::unistd::{AccessFlags, access};
use tokio::{net::unix::pipe, task::yield_now};

use crate::folder::append_privately;

const READ_BYTES: usize = 64 << 10;
/// The most that an unprivileged process can make a pipe hold.
const PIPE_BYTES: u64 = 1 << 20;

/// An attempt's log. The file is created by the first write.
pub(super) struct Log {
    path: PathBuf,
    file: Option<File>,
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    /// Whether the file could be created, as far as that shows without doing so.
    pub(super) fn check(&self) -> io::Result<()> {
        Ok(access(&self.path.with_file_name("."), AccessFlags::W_OK)?)
    }

    /// Adds a line that is not the task's own.
    pub(super) fn note(&mut self, line: impl Display) {
        self.append(format!("omega: {line}\n").as_bytes());
    }

    /// Drops output that cannot be written, so that a full disk does not block the task.
    fn append(&mut self, bytes: &[u8]) {
        if self.file.is_none() && !bytes.is_empty() {
            self.file = append_privately(&self.path).ok();
        }
        if let Some(file) = &mut self.file {
            file.write_all(bytes).ok();
        }
    }

    /// Copies from the pipe until `gone` says that its writers have exited, and then what is left.
    pub(super) async fn copy_until<T>(
        &mut self,
        pipe: pipe::Receiver,
        gone: impl Future<Output = T>,
    ) -> T {
        let mut gone = pin!(gone);
        let answer = loop {
            tokio::select! {
                answer = &mut gone => break answer,
                readable = pipe.readable() => match readable.and_then(|()| self.copy_once(&pipe)) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Ok(0) | Err(_) => return gone.await,
                    Ok(_) => yield_now().await,
                },
            }
        };
        if let Ok(pipe) = pipe.into_nonblocking_fd() {
            let mut rest = Vec::new();
            File::from(pipe).take(PIPE_BYTES).read_to_end(&mut rest).ok();
            self.append(&rest);
        }
        answer
    }

    fn copy_once(&mut self, pipe: &pipe::Receiver) -> io::Result<usize> {
        let mut bytes = Vec::with_capacity(READ_BYTES);
        let length = pipe.try_read_buf(&mut bytes)?;
        self.append(&bytes);
        Ok(length)
    }
}
