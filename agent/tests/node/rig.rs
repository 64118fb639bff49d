//! A node under test, and ways to look at it.

use std::{
    env, fs,
    path::PathBuf,
    process::{Child, Command},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use omega_agent::{Error, OnShutdown, Options, TaskUser};
use omega_client::{Client, Config};
use omega_proto::v1::{self, attach_response};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::store::{Store, attempt};

const DEADLINE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

/// The program that takes the place of `omega`. A plain `cargo test` builds it.
pub(crate) fn stand_in() -> String {
    let program = env::current_exe()
        .expect("the test has a path")
        .with_file_name("../examples/omega-agent-stand-in");
    let program =
        program.canonicalize().expect("build it first: cargo build --workspace --examples");
    program.display().to_string()
}

pub(crate) struct Rig {
    pub store: Store,
    pub dir: TempDir,
    pub options: Options,
}

/// An agent in this process.
pub(crate) struct Agent {
    shutdown: CancellationToken,
    task: JoinHandle<Result<(), Error>>,
}

/// An agent in its own process. Dropping it is `kill -9`.
pub(crate) struct AgentProcess(pub Child);

pub(crate) async fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting for {what}");
        tokio::time::sleep(POLL).await;
    }
}

pub(crate) fn is_alive(pid: Pid) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub(crate) fn template(task: v1::TaskSpec) -> v1::TaskTemplate {
    v1::TaskTemplate {
        job: "job".into(),
        namespace: "team".into(),
        task_count: 9,
        task: Some(task),
        ..Default::default()
    }
}

pub(crate) fn command(words: &[&str]) -> v1::TaskSpec {
    v1::TaskSpec { command: words.iter().map(|&word| word.into()).collect(), ..Default::default() }
}

pub(crate) fn service(task: v1::TaskSpec) -> v1::TaskTemplate {
    v1::TaskTemplate { ready_after_ms: Some(1), ..template(task) }
}

pub(crate) fn process(name: &str, kind: v1::ProcessKind, script: &str) -> v1::Process {
    let command = command(&["sh", "-c", script]).command;
    v1::Process { name: name.into(), kind: kind.into(), command, ..Default::default() }
}

/// A script that waits until there is a file of this name.
pub(crate) fn wait_for(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.01; done")
}

impl Rig {
    pub(crate) fn new() -> Self {
        let dir = TempDir::new().expect("a temporary folder");
        let options = Options {
            node: v1::NodeSpec { name: "node-1".into(), ..Default::default() },
            expose_on: Vec::new(),
            gpu_devices: Vec::new(),
            containers: None,
            // Longer than a socket's address can be.
            data_dir: dir.path().join("data".repeat(30)),
            program: stand_in().into(),
            task_user: TaskUser::Inherit,
            on_shutdown: OnShutdown::StopTasks,
        };
        Self { store: Store::start(), dir, options }
    }

    pub(crate) fn agent(&self) -> Agent {
        let config = Config::new(vec![self.store.address.clone()], "token".into(), None);
        let client = Client::new(config).expect("a client");
        let shutdown = CancellationToken::new();
        Agent {
            task: tokio::spawn(omega_agent::run(self.options.clone(), client, shutdown.clone())),
            shutdown,
        }
    }

    pub(crate) fn agent_process(&self, on_shutdown: OnShutdown) -> AgentProcess {
        // A shell gives it what a task must not inherit: an open file and ignored signals.
        let mut agent = Command::new("sh");
        agent.args([
            "-c",
            r#"trap '' HUP QUIT; exec "$@" 7</dev/null"#,
            "sh",
            &stand_in(),
            "agent",
        ]);
        agent.arg(&self.options.data_dir).arg(&self.store.address).arg(format!("{on_shutdown:?}"));
        AgentProcess(agent.spawn().expect("an agent"))
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Copies a program into the rig's folder. A file that this process had written could still be
    /// open in a child that another test has just forked, and would then refuse to run.
    pub(crate) fn install(&self, program: impl Into<PathBuf>, name: &str) {
        let status = Command::new("install").args([program.into(), self.file(name)]).status();
        assert!(status.expect("`install` starts").success());
    }

    /// A shell script that starts in the rig's folder. Its grace is longer than a test's deadline.
    pub(crate) fn script(&self, script: &str) -> v1::TaskSpec {
        let workdir = self.dir.path().display().to_string();
        v1::TaskSpec { workdir, stop_grace_ms: Some(90_000), ..command(&["sh", "-c", script]) }
    }

    pub(crate) fn place(&self, index: u32, task: v1::TaskSpec) {
        self.store.cell().place(index, template(task));
    }

    pub(crate) async fn reaches(&self, index: u32, phase: v1::Phase) {
        until("a phase", || {
            self.store.cell().live.get(&index).filter(|live| live.0 == phase).map(drop)
        })
        .await;
    }

    pub(crate) async fn report(&self, index: u32) -> v1::AttemptReport {
        until("an attempt to end", || self.store.cell().ended.get(&index).cloned()).await
    }

    pub(crate) async fn ending(&self, index: u32) -> v1::Ending {
        self.report(index).await.ending.expect("an ending")
    }

    /// Runs a task to its end, and returns its output.
    pub(crate) async fn output_of(&self, index: u32, task: v1::TaskSpec) -> String {
        self.place(index, task);
        self.ending(index).await;
        self.log(index).await
    }

    pub(crate) async fn log(&self, index: u32) -> String {
        let (mut log, mut offset) = (Vec::new(), 0);
        loop {
            let piece = self.piece(index, offset, None).await;
            if piece.data.is_empty() {
                return String::from_utf8_lossy(&log).into();
            }
            log.extend_from_slice(&piece.data);
            offset = piece.next_offset_bytes;
        }
    }

    pub(crate) async fn piece(
        &self,
        index: u32,
        offset_bytes: u64,
        tail_lines: Option<u32>,
    ) -> v1::LogData {
        let read =
            v1::LogRead { read_id: 0, attempt: Some(attempt(index)), offset_bytes, tail_lines };
        self.store.cell().send(attach_response::Kind::LogRead(read));
        let piece = until("a piece of a log", || self.store.cell().log_data.take()).await;
        assert!(piece.unavailable.is_empty() && piece.data.len() <= 256 << 10);
        piece
    }

    /// The attempt's condition, once that says this.
    pub(crate) async fn condition(&self, index: u32, says: &str) -> v1::Condition {
        let fits = |it: &v1::Condition| {
            it.message.contains(says) && it.message.is_empty() == says.is_empty()
        };
        until(says, || self.store.cell().condition(index).cloned().filter(fits)).await
    }

    pub(crate) fn touch(&self, name: &str) {
        fs::write(self.file(name), "").expect("a file");
    }

    pub(crate) fn text(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_default()
    }

    /// The pid that a task writes to this file.
    pub(crate) async fn pid(&self, name: &str) -> Pid {
        until(name, || {
            fs::read_to_string(self.file(name))
                .ok()?
                .strip_suffix('\n')?
                .parse()
                .ok()
                .map(Pid::from_raw)
        })
        .await
    }

    /// The supervisor of this rig's data folder.
    pub(crate) fn supervisor(&self) -> Option<Pid> {
        let ours = format!("\0supervisor\0{}\0", self.options.data_dir.display());
        let pids = fs::read_dir("/proc")
            .ok()?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let is_ours = |pid: &Pid| {
            fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.ends_with(&ours))
        };
        pids.map(Pid::from_raw).find(is_ours)
    }
}

/// Stops the tasks of a test that failed.
impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(supervisor) = self.supervisor() {
            kill(supervisor, Signal::SIGTERM).ok();
        }
    }
}

impl Agent {
    pub(crate) async fn shut_down(self) {
        self.shutdown.cancel();
        self.result().await.expect("a clean shutdown");
    }

    pub(crate) async fn result(self) -> Result<(), Error> {
        tokio::time::timeout(DEADLINE, self.task)
            .await
            .expect("the agent to return")
            .expect("no panic")
    }
}

impl Drop for AgentProcess {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
