//! A child process that does not outlive the benchmark, and what the kernel knows of it.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::limits::{LAST_OUTPUT_BYTES, STOP_GRACE};

/// The unit of the times in `/proc`, which Linux keeps fixed whatever its own tick.
const TICK: Duration = Duration::from_millis(10);
/// Kills its process group once its input closes, as that does even if we are killed outright.
const GUARD: &str = "trap '' TERM; read _; kill -s KILL 0";

/// It has a process group of its own, so Ctrl-C reaches only us, and its children end with it.
pub(crate) struct Process {
    child: Child,
    /// Leads the group, and so keeps its id from being reused.
    guard: Child,
    log: PathBuf,
}

impl Process {
    pub(super) fn start(mut command: Command, log: &Path) -> io::Result<Self> {
        let output = File::create(log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard = guard.process_group(0).spawn()?;
        let child = command.process_group(guard.id() as i32).spawn();
        Ok(Self { child: child.inspect_err(|_| _ = guard.wait())?, guard, log: log.into() })
    }

    /// How it ended and what it last wrote, if it has ended.
    pub(super) fn ending(&mut self) -> Option<String> {
        let status = self.child.try_wait().ok()??;
        Some(format!("ended with {status}{}", self.last_output()))
    }

    /// The end of a message about it.
    pub(crate) fn last_output(&self) -> String {
        let mut bytes = Vec::new();
        _ = File::open(&self.log).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LAST_OUTPUT_BYTES)))?;
            file.take(LAST_OUTPUT_BYTES).read_to_end(&mut bytes)
        });
        match String::from_utf8_lossy(&bytes).trim() {
            "" => ", and wrote nothing".into(),
            output => format!(", and last wrote:\n{output}"),
        }
    }

    pub(super) fn peak_resident_bytes(&self) -> Option<u64> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    }

    /// In user and kernel mode, over all its threads.
    pub(super) fn cpu_time(&self) -> Option<Duration> {
        let stat = self.read("stat")?;
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        times.map(|ticks| Some(TICK * ticks.parse().ok()?)).sum()
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).ok()
    }

    pub(super) fn signal(&self, signal: Signal) {
        _ = killpg(Pid::from_raw(self.guard.id() as i32), signal);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::SIGTERM);
        let asked = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && asked.elapsed() < STOP_GRACE {
            sleep(Duration::from_millis(1));
        }
        self.signal(Signal::SIGKILL);
        // It may have left the group.
        _ = self.child.kill();
        _ = (self.child.wait(), self.guard.wait());
    }
}
