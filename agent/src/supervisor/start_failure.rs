//! Says why a task did not start, and what to do about it.

use std::{
    env, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use nix::errno::Errno;
use omega_proto::v1::EndCause;

#[derive(Debug, thiserror::Error)]
pub(super) enum StartFailure {
    #[error(transparent)]
    Node(#[from] NodeFault),
    #[error("{0}")]
    Refused(String),
    #[error(
        "cannot pull the image {image}: {cause}; check its name, and its pull secrets if it is private"
    )]
    Pull { image: String, cause: String },
    #[error("the image {0} is not on this node, and the job says never to pull it; load it there")]
    NoImage(String),
    #[error("cannot start its container: {0}")]
    Container(String),
    #[error("{0}")]
    NoEngine(String),
    #[error("cannot import to the path {path:?}: {why}; correct the job's imports")]
    File { path: String, why: &'static str },
    #[error("the task has no command; give it one")]
    NoCommand,
    #[error("its memory limit is too small for a program to start; raise it")]
    MemoryLimit,
    #[error(
        "the workdir {0} does not exist on this node; create it there, or change the job's workdir"
    )]
    NoWorkdir(PathBuf),
    #[error(
        "uid {uid} cannot enter the workdir {path}: {}; make it a folder that this user can reach, \
         or change the job's workdir",
        cause.desc()
    )]
    ClosedWorkdir { path: PathBuf, uid: u32, cause: Errno },
    #[error(
        "program {program} was not found in PATH ({search_path}); \
         install it on the node, or give its full path"
    )]
    NotInPath { program: PathBuf, search_path: String },
    #[error("there is no program named {0:?}; give each word apart, or run the line with `sh -c`")]
    WholeLine(PathBuf),
    #[error(
        "program {0} was not found on this node; install it there, or correct the job's command"
    )]
    NoProgram(PathBuf),
    #[error("program {0} is a folder; correct the job's command")]
    Folder(PathBuf),
    #[error(
        "program {0} is not executable; \
         run `chmod +x` on it, or put its interpreter first in the command"
    )]
    NotExecutable(PathBuf),
    #[error(
        "uid {uid} may not run program {path}; \
         check the permissions of the file and of the folders above it"
    )]
    Forbidden { path: PathBuf, uid: u32 },
    #[error(
        "the interpreter of program {0} was not found; install it, or correct the file's #! line"
    )]
    NoInterpreter(PathBuf),
    #[error("cannot start program {program}: {cause}; check the job's command and env")]
    Other { program: PathBuf, cause: io::Error },
}

/// A failure that any task would have had.
#[derive(Debug, thiserror::Error)]
pub(super) enum NodeFault {
    #[error("cannot prepare a scratch folder: {0}; check the node's disk")]
    Scratch(io::Error),
    #[error("cannot create a log: {0}; check the node's data folder")]
    Log(io::Error),
    #[error("cannot set up the network of its containers: {0}")]
    Network(String),
    #[error("cannot put it in a cgroup: {0}; check the agent's own cgroup")]
    Cgroup(io::Error),
    #[error(
        "cannot run as uid {uid}: {}; give the agent a --task-user that it can become",
        cause.desc()
    )]
    User { uid: u32, cause: Errno },
    #[error(
        "cannot start a process: {}; check the node's memory and its limits on processes and files",
        .0.desc()
    )]
    Exhausted(Errno),
}

/// A step before exec. A new process can pass back only an error number, so the step rides in its
/// high bits.
#[derive(Clone, Copy)]
pub(super) enum Step {
    User = 1 << 16,
    Workdir = 1 << 17,
    Cgroup = 1 << 18,
}

impl Step {
    pub(super) fn failed(self, errno: Errno) -> io::Error {
        io::Error::from_raw_os_error(self as i32 | errno as i32)
    }

    fn failure_in(self, error: &io::Error) -> Option<Errno> {
        error
            .raw_os_error()
            .filter(|code| code & self as i32 != 0)
            .map(|code| Errno::from_raw(code ^ self as i32))
    }
}

impl NodeFault {
    /// The node's part in a failure to spawn a process, if it has one.
    pub(super) fn recognise(error: &io::Error, uid: u32, starts_in_scratch: bool) -> Option<Self> {
        if let Some(cause) = Step::User.failure_in(error) {
            return Some(Self::User { uid, cause });
        }
        if let Some(cause) = Step::Cgroup.failure_in(error) {
            return Some(Self::Cgroup(cause.into()));
        }
        if let Some(cause) = Step::Workdir.failure_in(error) {
            return starts_in_scratch.then(|| Self::Scratch(cause.into()));
        }
        let errno = Errno::from_raw(error.raw_os_error()?);
        let shortages = [Errno::EAGAIN, Errno::ENOMEM, Errno::EMFILE, Errno::ENFILE, Errno::ENOSPC];
        shortages.contains(&errno).then_some(Self::Exhausted(errno))
    }
}

impl StartFailure {
    pub(super) fn cause(&self) -> EndCause {
        match self {
            Self::Node(_) => EndCause::NodeFault,
            Self::NoEngine(_) => EndCause::Lost,
            _ => EndCause::StartFailed,
        }
    }

    /// A `search_path` that is a secret must be left out.
    pub(super) fn explain(
        error: io::Error,
        program: &Path,
        search_path: Option<&str>,
        workdir: &Path,
        uid: u32,
    ) -> Self {
        match Step::Workdir.failure_in(&error) {
            Some(Errno::ENOENT) => return Self::NoWorkdir(workdir.into()),
            Some(cause) => return Self::ClosedWorkdir { path: workdir.into(), uid, cause },
            None => {}
        }
        let errno = error.raw_os_error().map(Errno::from_raw);
        if !matches!(errno, Some(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES)) {
            return Self::Other { program: program.into(), cause: error };
        }
        let path = if program.as_os_str().as_encoded_bytes().contains(&b'/') {
            workdir.join(program).components().collect()
        } else {
            let Some(search_path) = search_path else {
                return Self::Other { program: program.into(), cause: error };
            };
            let mut candidates =
                env::split_paths(search_path).map(|folder| workdir.join(folder).join(program));
            match candidates.find(|path| path.is_file()) {
                Some(path) => path,
                None if program.to_string_lossy().contains(' ') => {
                    return Self::WholeLine(program.into());
                }
                None => {
                    return Self::NotInPath {
                        program: program.into(),
                        search_path: search_path.into(),
                    };
                }
            }
        };
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Self::Forbidden { path, uid }
            }
            Err(_) => Self::NoProgram(path),
            Ok(file) if file.is_dir() => Self::Folder(path),
            Ok(file) if file.permissions().mode() & 0o111 == 0 => Self::NotExecutable(path),
            Ok(_) if errno == Some(Errno::EACCES) => Self::Forbidden { path, uid },
            Ok(_) => Self::NoInterpreter(path),
        }
    }
}
