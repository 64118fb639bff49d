//! Runs a user's program as a filter, feeding and draining it at the same time.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{panic, thread};

use crate::Error;
use crate::error::Context;
use crate::limits::CHUNK_BYTES;

/// Runs `command` until it exits. `feed` writes its input, and `drain` reads all of its output.
///
/// `role` is `map`, `combine` or `reduce`. The program may stop reading early: only its exit
/// status says whether it succeeded.
pub(crate) fn filter<T>(
    role: &'static str,
    command: &[String],
    feed: impl FnOnce(&mut ChildStdin) -> io::Result<()> + Send,
    drain: impl FnOnce(&mut BufReader<ChildStdout>) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut child = spawn(role, command)?;
    let mut stdin = child.stdin.take().expect("standard input is piped");
    let stdout = child.stdout.take().expect("standard output is piped");

    let (fed, drained) = thread::scope(|scope| {
        let feeder = scope.spawn(move || match feed(&mut stdin) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            fed => fed,
        });
        let drained = drain(&mut BufReader::with_capacity(CHUNK_BYTES, stdout));
        if drained.is_err() {
            // This frees the feeder. It can fail only if the program has already gone.
            let _ = child.kill();
        }
        (feeder.join().unwrap_or_else(|payload| panic::resume_unwind(payload)), drained)
    });

    let status = child.wait().cannot(|| format!("wait for the {role} program"))?;
    let output = drained?;
    fed.cannot(|| format!("read the input of the {role} program"))?;
    if !status.success() {
        return Err(Error::ProgramFailed { role, command: command.join(" "), status });
    }
    Ok(output)
}

fn spawn(role: &'static str, command: &[String]) -> Result<Child, Error> {
    let (program, arguments) = command.split_first().expect("a valid job names its programs");
    match Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
    {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Error::ProgramNotFound { role, program: program.clone() })
        }
        child => child.cannot(|| format!("start the {role} program `{program}`")),
    }
}

/// Copies lines of any length, ends the last one if it is open, and returns their number.
pub(crate) fn copy_lines(from: &mut impl BufRead, to: &mut impl Write) -> io::Result<u64> {
    let mut lines = 0;
    let mut line_is_open = false;
    while let chunk @ [.., last] = from.fill_buf()? {
        to.write_all(chunk)?;
        lines += memchr::memchr_iter(b'\n', chunk).count() as u64;
        line_is_open = *last != b'\n';
        let copied = chunk.len();
        from.consume(copied);
    }
    if line_is_open {
        to.write_all(b"\n")?;
    }
    Ok(lines + u64::from(line_is_open))
}
