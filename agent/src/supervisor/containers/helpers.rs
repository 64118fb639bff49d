//! Runs the agent's own binary in containers: an empty image, with the binary and its libraries mounted.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use bollard::{
    body_full,
    models::{ContainerCreateBody, HostConfig, Mount},
    query_parameters::CreateImageOptions,
};
use futures::TryStreamExt;
use tokio::task::spawn_blocking;

use super::{Yard, calls::bind};
use crate::engine::{Engine, Trouble};

/// No registry is asked for a name on `localhost` that the engine has.
pub(super) const EMPTY_IMAGE: &str = "localhost/omega-empty:1";
/// Two blocks of zeros end an archive.
const EMPTY_ARCHIVE: &[u8] = &[0; 1024];
const PROGRAM: &str = "/omega";
/// Where a helper finds the lock that it lives by.
pub(super) const LOCK: &str = "/lock";

#[derive(Clone)]
pub(super) struct Helpers {
    pub program: PathBuf,
    libraries: Vec<PathBuf>,
}

/// Its helper exits when this is dropped, or the supervisor dies.
pub(super) struct Leash(File);

impl Leash {
    /// Also answers with the mount by which the helper finds it.
    pub(super) fn new(path: &Path) -> Result<(Self, Mount), Trouble> {
        fs::remove_file(path).ok();
        let locked = File::create_new(path).and_then(|file| file.lock().map(|()| file));
        let file = locked.map_err(|error| {
            Trouble::Refused(format!("cannot lock {}: {error}", path.display()))
        })?;
        Ok((Self(file), bind(path, LOCK, true)))
    }
}

impl Drop for Leash {
    /// A child that has yet to become its program has the file open too.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

impl Helpers {
    pub(super) async fn new(engine: &Engine, program: &Path) -> Result<Self, Trouble> {
        let program = program.to_owned();
        let found =
            spawn_blocking(|| libraries(&program).map(|libraries| Self { program, libraries }))
                .await;
        let helpers = found.unwrap_or_else(|error| Err(error.into()));
        import_image(engine).await?;
        helpers.map_err(|error| Trouble::Refused(format!("cannot run the omega binary: {error}")))
    }

    /// It has no rights but to read what it is given, whoever owns that.
    pub(super) fn settings(&self, arguments: &[&str], mut host: HostConfig) -> ContainerCreateBody {
        let libraries = self.libraries.iter().map(|it| bind(it, &it.to_string_lossy(), true));
        host.mounts.get_or_insert_default().extend(libraries.chain([bind(
            &self.program,
            PROGRAM,
            true,
        )]));
        host.cap_add.get_or_insert_default().push("DAC_OVERRIDE".into());
        let folders: BTreeSet<_> =
            self.libraries.iter().filter_map(|it| it.parent()?.to_str()).collect();
        ContainerCreateBody {
            image: Some(EMPTY_IMAGE.into()),
            entrypoint: Some(
                [PROGRAM, "helper"].iter().chain(arguments).map(|&it| it.into()).collect(),
            ),
            env: Some(vec![format!("LD_LIBRARY_PATH={}", Vec::from_iter(folders).join(":"))]),
            stop_signal: Some("SIGKILL".into()),
            host_config: Some(HostConfig {
                cap_drop: Some(vec!["ALL".into()]),
                readonly_rootfs: Some(true),
                // SELinux would keep it from the node's files.
                security_opt: Some(vec!["no-new-privileges".into(), "label=disable".into()]),
                ..host
            }),
            ..Default::default()
        }
    }

    /// Empties a folder as root.
    pub(super) async fn empty(
        &self,
        engine: &Engine,
        yard: &Yard,
        folder: &Path,
    ) -> Result<(), Trouble> {
        let host = HostConfig {
            mounts: Some(vec![bind(folder, "/folder", false)]),
            network_mode: Some("none".into()),
            cap_add: Some(vec!["FOWNER".into()]),
            ..Default::default()
        };
        let settings = ContainerCreateBody {
            labels: Some(yard.labels()),
            ..self.settings(&["empty", "/folder"], host)
        };
        let name = format!("{}-empty-{:08x}", yard.name(), rand::random::<u32>());
        let (id, _) = engine.launch(name, settings).await?;
        engine.wait(&id).await?;
        engine.remove(&id).await
    }
}

async fn import_image(engine: &Engine) -> Result<(), Trouble> {
    let Err(Trouble::NotFound(_)) = engine.check(engine.api.inspect_image(EMPTY_IMAGE).await)
    else {
        return Ok(());
    };
    let options = CreateImageOptions {
        from_src: Some("-".into()),
        repo: Some(EMPTY_IMAGE.into()),
        ..Default::default()
    };
    let importing =
        engine.api.create_image(Some(options), Some(body_full(EMPTY_ARCHIVE.into())), None);
    engine.check(importing.try_for_each(async |_| Ok(())).await)
}

/// What `ldd` would list. A static binary lists nothing, and prints its version.
fn libraries(program: &Path) -> io::Result<Vec<PathBuf>> {
    let mut listing = Command::new(program);
    listing
        .arg("--version")
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    // The supervisor reaps every child.
    let output = listing.spawn()?.stdout.ok_or(io::ErrorKind::BrokenPipe)?;
    let lines = BufReader::new(output).lines().collect::<io::Result<Vec<_>>>()?;
    let paths =
        lines.iter().flat_map(|line| line.split_whitespace().find(|word| word.starts_with('/')));
    Ok(paths.map(PathBuf::from).collect())
}
