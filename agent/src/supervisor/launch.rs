//! Starts a process of a task, with nothing inherited from the agent or the supervisor.

use std::{
    ffi::{CString, OsStr},
    fs::{File, OpenOptions},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{OpenOptionsExt, fchown},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    ptr,
};

use nix::{
    libc,
    sys::{
        prctl,
        resource::{Resource::RLIMIT_NOFILE, getrlimit, rlim_t, setrlimit},
        signal::Signal,
    },
    unistd::{self, Gid, Pid, Uid},
};
use tokio::net::unix::pipe;

use super::{
    children::{Exec, Parent},
    protocol::Launch,
    scratch::{RESULT_VARIABLE, is_open_to_all},
    site::Site,
    start_failure::{NodeFault, StartFailure, Step},
};
use crate::driver::Process;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const OWN_PROGRAM: &str = "omega";
const SIGNALS: libc::c_long = 64;

pub(super) struct Launcher {
    parent: Parent,
    /// The soft and hard limits on open files that tasks get.
    open_files: (rlim_t, rlim_t),
}

/// What to run, with the variables and the folder of one of the task's processes.
#[derive(Clone, Copy)]
pub(super) struct Program<'a> {
    pub site: &'a Site,
    pub process: &'a Process,
    /// The command of a check, to run in place of the process's own.
    pub check: Option<&'a [String]>,
}

impl<'a> Program<'a> {
    fn words(self) -> &'a [String] {
        self.check.unwrap_or(&self.process.command)
    }

    fn path(self) -> &'a Path {
        Path::new(match self.words().first().map_or("", String::as_str) {
            OWN_PROGRAM => OsStr::from_bytes(&self.site.launch.own_program),
            name => name.as_ref(),
        })
    }

    fn workdir(self) -> &'a Path {
        match self.process.workdir.as_str() {
            "" => self.site.scratch.path(),
            workdir => Path::new(workdir),
        }
    }

    /// Says why it did not start.
    pub(super) fn explain(self, error: io::Error) -> StartFailure {
        let Self { site, process, .. } = self;
        if site.cgroup.limits_memory() && error.kind() == io::ErrorKind::OutOfMemory {
            return StartFailure::MemoryLimit;
        }
        let search_path = match process.env.get("PATH") {
            Some(path) => str::from_utf8(&path.bytes).ok().filter(|_| !path.is_secret),
            None => Some(DEFAULT_PATH),
        };
        let uid = site.launch.user.as_ref().map_or(unistd::geteuid().as_raw(), |user| user.uid);
        match NodeFault::recognise(&error, uid, process.workdir.is_empty()) {
            Some(fault) => fault.into(),
            None => StartFailure::explain(error, self.path(), search_path, self.workdir(), uid),
        }
    }
}

pub(super) struct Launched {
    pub main: Pid,
    pub exec: Exec,
    /// Its standard output and standard error.
    pub output: pipe::Receiver,
}

impl Launcher {
    pub(super) fn new() -> io::Result<Self> {
        // The supervisor has a pipe and a log open for each task.
        let (soft, hard) = getrlimit(RLIMIT_NOFILE)?;
        setrlimit(RLIMIT_NOFILE, hard, hard).ok();
        Ok(Self { parent: Parent::new()?, open_files: (soft, hard) })
    }

    pub(super) fn launch(&self, program: Program) -> Result<Launched, StartFailure> {
        if program.words().is_empty() {
            return Err(StartFailure::NoCommand);
        }
        let entrances = program.site.cgroup.entrances().map_err(NodeFault::Cgroup)?;
        self.spawn(program, entrances).map_err(|error| program.explain(error))
    }

    fn spawn(&self, program: Program, cgroup_entrances: Vec<File>) -> io::Result<Launched> {
        let Program { site, process, .. } = program;
        let (words, workdir, program) = (program.words(), program.workdir(), program.path());
        let Launch { task, user, .. } = &site.launch;
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        if let Some(user) = user {
            // Opening /dev/stdout takes permission on the pipe. A later step reports a bad uid.
            fchown(&writer, Some(user.uid), Some(user.gid)).ok();
        }

        // An open file can be run by a user who may not enter the folders above it.
        let is_hidden = words[0] == OWN_PROGRAM && user.is_some() && !is_open_to_all(program);
        let open = || OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(program);
        let handle = is_hidden.then(open).transpose()?;
        let by_handle = handle
            .as_ref()
            .map(|file| PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd())));

        let mut command = Command::new(by_handle.as_deref().unwrap_or(program));
        command.arg0(&words[0]).args(&words[1..]);
        set_variables(&mut command, site, process);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let setup = Setup {
            cgroup_entrances,
            open_files: self.open_files,
            dies_with_supervisor: task.stop_first,
            user: user.as_ref().map(|user| {
                (
                    user.uid.into(),
                    user.gid.into(),
                    user.groups.iter().map(|&group| group.into()).collect(),
                )
            }),
            workdir: CString::new(workdir.as_os_str().as_bytes())?,
        };
        setup.precede(&mut command);
        let (main, exec) = self.parent.spawn(command)?;
        Ok(Launched { main, exec, output })
    }
}

fn set_variables(command: &mut Command, Site { launch, scratch, .. }: &Site, process: &Process) {
    command.env_clear().env("PATH", DEFAULT_PATH);
    command.env("HOME", scratch.path()).env("TMPDIR", scratch.path());
    command.envs(process.env.iter().map(|(name, value)| (name, OsStr::from_bytes(&value.bytes))));
    command.env("OMEGA_SCRATCH", scratch.path()).env(RESULT_VARIABLE, scratch.result_file());
    if !launch.task.peers.is_empty() {
        command.env("OMEGA_PEERS_FILE", scratch.peers_file());
    }
}

/// What a new process does to itself before it becomes the task.
struct Setup {
    cgroup_entrances: Vec<File>,
    open_files: (rlim_t, rlim_t),
    /// For a stop-first task, whose deadline nobody else would enforce.
    dies_with_supervisor: bool,
    user: Option<(Uid, Gid, Vec<Gid>)>,
    workdir: CString,
}

#[allow(unsafe_code, reason = "these steps can only be taken between fork and exec")]
impl Setup {
    fn precede(self, command: &mut Command) {
        // SAFETY: `apply` only makes system calls. It allocates nothing and takes no lock.
        unsafe { command.pre_exec(move || self.apply()) };
    }

    fn apply(&self) -> io::Result<()> {
        // With a group of its own it can be signalled, so the supervisor's handlers go first.
        Self::reset_signals();
        unistd::setsid()?;
        // While the main process lives, whatever the task starts stays beneath it.
        prctl::set_child_subreaper(true)?;
        setrlimit(RLIMIT_NOFILE, self.open_files.0, self.open_files.1)?;
        for entrance in &self.cgroup_entrances {
            unistd::write(entrance, b"0").map_err(|errno| Step::Cgroup.failed(errno))?;
        }
        if let Some((uid, gid, groups)) = &self.user {
            (unistd::setgroups(groups)
                .and_then(|()| unistd::setgid(*gid))
                .and_then(|()| unistd::setuid(*uid)))
            .map_err(|errno| Step::User.failed(errno))?;
        }
        // A change of user would undo this.
        if self.dies_with_supervisor {
            prctl::set_pdeathsig(Signal::SIGKILL)?;
        }
        unistd::chdir(self.workdir.as_c_str()).map_err(|errno| Step::Workdir.failed(errno))
    }

    /// An ignored signal stays ignored across exec. This asks the kernel directly, since the C
    /// library will not reset the signals that it reserves.
    fn reset_signals() {
        let default_action = [0u64; 4];
        for signal in 1..=SIGNALS {
            // SAFETY: all zeros is the default action, the array is as large as the kernel's
            // `struct sigaction`, and nothing is written back.
            unsafe {
                libc::syscall(
                    libc::SYS_rt_sigaction,
                    signal,
                    default_action.as_ptr(),
                    ptr::null::<u8>(),
                    SIGNALS / 8,
                )
            };
        }
    }
}
