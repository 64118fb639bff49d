//! Runs a command to its end, or in the background.

use std::{
    env,
    ffi::OsStr,
    fmt,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{self, Child, ExitStatus, Stdio},
};

use nix::{sys::signal::Signal, unistd::Pid};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Process, Sandbox, eventually, until};

pub(crate) fn binary() -> PathBuf {
    env::var_os("OMEGA_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_omega").into()).into()
}

#[must_use]
pub(crate) struct Command<'a> {
    sandbox: &'a Sandbox,
    command: process::Command,
}

/// A command that has ended.
pub(crate) struct Ended {
    title: String,
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A command in the background. It runs until it is stopped, or its sandbox is dropped.
pub(crate) struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Sandbox {
    /// The arguments are split at spaces.
    pub(crate) fn omega(&self, arguments: &str) -> Command<'_> {
        self.command(binary()).words(arguments)
    }

    /// A program that sees none of the caller's own cell, token, proxies or container engine.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command<'_> {
        let mut command = process::Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "OMEGA_LOG"));
        command.env("HOME", self.path("")).env("TMPDIR", self.path(""));
        command.env("OMEGA_ENGINE", "none");
        Command { sandbox: self, command }.env("OMEGA_CONFIG", self.path("cell/client.toml"))
    }

    /// Output goes to files, since a pipe stays open for as long as any descendant holds it.
    fn output_file(&self) -> (File, PathBuf) {
        NamedTempFile::with_prefix_in("output-", self.path("")).unwrap().keep().unwrap()
    }
}

impl Command<'_> {
    pub(crate) fn words(mut self, arguments: &str) -> Self {
        self.command.args(arguments.split_whitespace());
        self
    }

    pub(crate) fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    #[track_caller]
    pub(crate) fn run(mut self) -> Ended {
        let (stdout, stderr) = (self.sandbox.output_file(), self.sandbox.output_file());
        let (title, mut child) = (self.title(), self.spawn(stdout.0, stderr.0));
        let status = eventually(&format!("`{title}` ends"), || child.try_wait().unwrap());
        Ended { title, status, stdout: read(&stdout.1), stderr: read(&stderr.1) }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Ended {
        let ended = self.run();
        assert!(ended.status.code() == Some(code), "expected exit code {code}: {ended}");
        assert!(!ended.stderr.contains("panicked"), "{ended}");
        ended
    }

    #[track_caller]
    pub(crate) fn succeeds(self) -> Ended {
        self.exits(0)
    }

    /// What it prints under `-o json`. It must succeed.
    #[track_caller]
    pub(crate) fn json(self) -> Value {
        self.words("-o json").succeeds().json()
    }

    pub(crate) fn start(mut self) -> Daemon {
        let (file, log) = self.sandbox.output_file();
        self.sandbox.daemon_logs.lock().unwrap().push((self.title(), log.clone()));
        Daemon { child: self.spawn(file.try_clone().unwrap(), file), log }
    }

    fn spawn(&mut self, stdout: File, stderr: File) -> Child {
        let child = self.command.stdout(stdout).stderr(stderr).spawn();
        child.unwrap_or_else(|error| panic!("cannot start `{}`: {error}", self.title()))
    }

    fn title(&self) -> String {
        let program = Path::new(self.command.get_program()).file_name();
        let words: Vec<_> = program.into_iter().chain(self.command.get_args()).collect();
        words.join(OsStr::new(" ")).to_string_lossy().into()
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// Checks its standard output.
    #[track_caller]
    pub(crate) fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on standard output: {self}");
        self
    }

    /// Checks its standard error.
    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on standard error: {self}");
        self
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, status, stdout, stderr } = self;
        write!(f, "`{title}` ended with {status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

impl Daemon {
    /// Waits for text in its output.
    #[track_caller]
    pub(crate) fn once_it_says(mut self, text: &str) -> Self {
        until(&format!("a daemon says {text:?}"), || {
            assert_eq!(self.child.try_wait().unwrap(), None, "it ended before it said {text:?}");
            read(&self.log).contains(text)
        });
        self
    }

    /// Both of its streams, so far.
    pub(crate) fn output(&self) -> String {
        read(&self.log)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        Process(Pid::from_raw(self.child.id() as i32)).signal(signal);
    }

    /// As `kill -9`.
    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Sends SIGTERM, after which it must exit with 0.
    #[track_caller]
    pub(crate) fn stop(&mut self) {
        self.signal(Signal::SIGTERM);
        let status = self.wait();
        assert!(status.success(), "a daemon that was told to stop ended with {status}");
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually("a daemon ends", || self.child.try_wait().unwrap())
    }
}

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into()
}
