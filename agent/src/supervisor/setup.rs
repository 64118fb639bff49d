//! What a new process does to itself before it becomes a task.

use std::{
    ffi::CString,
    fs::File,
    io::{self, PipeWriter},
    ptr,
};

use nix::{
    libc,
    sys::{
        prctl,
        resource::{Resource::RLIMIT_NOFILE, rlim_t, setrlimit},
        signal::Signal,
    },
    unistd::{self, Gid, Uid},
};

use super::start_failure::Step;

const SIGNALS: libc::c_long = 64;

pub(super) struct Setup {
    pub input: File,
    /// Its standard output and standard error.
    pub output: PipeWriter,
    pub cgroup_entrances: Vec<File>,
    pub open_files: (rlim_t, rlim_t),
    /// For a stop-first task, whose deadline nobody else would enforce.
    pub dies_with_supervisor: bool,
    pub user: Option<(Uid, Gid, Vec<Gid>)>,
    pub workdir: CString,
}

impl Setup {
    /// It runs between fork and exec, so it must allocate nothing and take no lock.
    pub(super) fn apply(&self) -> io::Result<()> {
        // With a group of its own it can be signalled, so the supervisor's handlers go first.
        Self::reset_signals();
        unistd::setsid()?;
        unistd::dup2_stdin(&self.input)?;
        unistd::dup2_stdout(&self.output)?;
        unistd::dup2_stderr(&self.output)?;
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
    #[allow(unsafe_code, reason = "nix asks the C library")]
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
