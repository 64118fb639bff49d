//! Starts a process of a task, with nothing inherited from the agent or the supervisor.

use std::{
    collections::BTreeMap,
    ffi::{CString, OsStr, OsString},
    fs::{File, OpenOptions},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{OpenOptionsExt, fchown},
        },
    },
    path::{Path, PathBuf},
};

use nix::{
    libc,
    sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, rlim_t, setrlimit},
    unistd::{self, Pid},
};
use tokio::net::unix::pipe;

use super::{
    children::{Exec, Parent},
    image::Image,
    protocol::Launch,
    scratch::{PEERS_FILE_VARIABLE, RESULT_VARIABLE, SCRATCH_VARIABLE, is_open_to_all},
    setup::Setup,
    site::Site,
    start_failure::{NodeFault, StartFailure},
};
use crate::driver::Process;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const OWN_PROGRAM: &str = "omega";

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

        let image =
            Image::new(by_handle.as_deref().unwrap_or(program), words, variables(site, process))?;
        let setup = Setup {
            input: File::open("/dev/null")?,
            output: writer,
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
        let (main, exec) = self.parent.spawn(setup, image)?;
        Ok(Launched { main, exec, output })
    }
}

/// Of two with one name, the later counts.
fn variables<'a>(
    Site { launch, scratch, .. }: &Site,
    process: &'a Process,
) -> BTreeMap<&'a str, OsString> {
    let folder = || OsString::from(scratch.path());
    let defaults = [("PATH", DEFAULT_PATH.into()), ("HOME", folder()), ("TMPDIR", folder())];
    let own = process.env.iter();
    let own = own.map(|(name, value)| (name.as_str(), OsStr::from_bytes(&value.bytes).into()));
    let fixed = [(SCRATCH_VARIABLE, folder()), (RESULT_VARIABLE, scratch.result_file().into())];
    let peers =
        (!launch.task.peers.is_empty()).then(|| (PEERS_FILE_VARIABLE, scratch.peers_file().into()));
    let mut variables = BTreeMap::from(defaults);
    variables.extend(own.chain(fixed).chain(peers));
    variables
}
