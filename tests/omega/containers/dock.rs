//! A sandbox with images of its own, which removes them and whatever its nodes have left in the engine.

use std::{cell::RefCell, env, fs, ops::Deref, os::unix::fs::symlink, process::Command};

use crate::harness::{Daemon, Sandbox, eventually, until};

pub(super) const SOCKET: &str = "/var/run/docker.sock";

pub(super) struct Dock {
    cell: Sandbox,
    /// The name of its image, without a tag. No registry has it, and none is asked.
    pub(super) repository: String,
    images: RefCell<Vec<String>>,
}

impl Deref for Dock {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.cell
    }
}

/// What the `docker` command prints, if it succeeds.
fn try_docker(arguments: &[&str]) -> Result<String, String> {
    let ended = Command::new("docker")
        .args(["-H", &format!("unix://{SOCKET}")])
        .args(arguments)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if ended.status.success() { Ok(text(ended.stdout)) } else { Err(text(ended.stderr)) }
}

#[track_caller]
pub(super) fn docker(arguments: &[&str]) -> String {
    try_docker(arguments).unwrap_or_else(|why| panic!("docker {arguments:?}: {why}"))
}

fn listed(command: &[&str], labels: &[String]) -> Vec<String> {
    let filters = Vec::from_iter(labels.iter().map(|label| format!("--filter=label={label}")));
    let arguments =
        Vec::from_iter(command.iter().copied().chain(filters.iter().map(String::as_str)));
    docker(&arguments).lines().map(Into::into).collect()
}

impl Dock {
    pub(super) fn new() -> Self {
        let repository = format!("localhost:1/omega-test-{:x}", rand::random::<u64>());
        Self { cell: Sandbox::new(), repository, images: RefCell::default() }
    }

    /// Busybox, whose default command serves the tag over HTTP on port 80. Answers with its name.
    pub(super) fn image(&self, tag: &str) -> String {
        self.import(&format!("{}:{tag}", self.repository), tag)
    }

    pub(super) fn import(&self, name: &str, page: &str) -> String {
        let (root, archive) = (self.path("image"), self.path("image.tar"));
        if !root.exists() {
            fs::create_dir_all(root.join("bin")).unwrap();
            let busybox = env::var_os("OMEGA_TEST_BUSYBOX").expect("set OMEGA_TEST_BUSYBOX");
            fs::copy(&busybox, root.join("bin/busybox")).unwrap();
            // The copy could still be open for writing, in a child that another test has just forked.
            let programs = self.command(busybox).arg("--list").succeeds().stdout;
            programs
                .lines()
                .for_each(|program| drop(symlink("busybox", root.join("bin").join(program))));
        }
        self.write("image/www/index.html", page);
        self.command("tar").words("-cf image.tar -C image .").succeeds();
        self.images.borrow_mut().push(name.into());
        let default = r#"--change=CMD ["httpd", "-f", "-h", "/www"]"#;
        docker(&["import", default, "--change=ENV PATH=/bin", archive.to_str().unwrap(), name]);
        name.into()
    }

    /// A whole cell of one node, with more flags.
    pub(super) fn up(&self, flags: &str) -> Daemon {
        let up = self.omega("up --data cell --listen 127.0.0.1:0 --node-timeout 1h --node-resources cpu=4,memory=8Gi");
        up.words(&format!("--engine {SOCKET} {flags}")).start().once_it_says("Omega is up")
    }

    /// One member, for agents to join.
    pub(super) fn store(&self) -> Daemon {
        self.init(1);
        self.server("cell/member-1 --node-timeout 1h")
    }

    /// The labels of all that its nodes now have in the engine.
    pub(super) fn yards(&self) -> Vec<String> {
        let records =
            self.files_in("").into_iter().filter(|file| file.ends_with("containers/yard"));
        records
            .filter_map(|file| Some(format!("omega.yard={}", self.read(&file).lines().next()?)))
            .collect()
    }

    /// The ids of the running containers with all these labels.
    pub(super) fn running(&self, labels: &[&str]) -> Vec<String> {
        let of_yard = |yard: String| {
            listed(&["ps", "-q"], &Vec::from_iter(labels.iter().map(|&it| it.into()).chain([yard])))
        };
        self.yards().into_iter().flat_map(of_yard).collect()
    }

    /// Waits until the engine has no container and no network of these yards.
    #[track_caller]
    pub(super) fn until_cleared(&self, yards: &[String]) {
        assert!(!yards.is_empty());
        until("nothing is left in the engine", || {
            let left = |yard: &[String]| {
                [listed(&["ps", "-aq"], yard), listed(&["network", "ls", "-q"], yard)].concat()
            };
            yards.chunks(1).all(|yard| left(yard).is_empty())
        });
    }

    /// Waits for `describe` to say something of a job.
    #[track_caller]
    pub(super) fn until_described(&self, job: &str, words: &str) -> String {
        eventually(&format!("`describe {job}` says {words:?}"), || {
            Some(self.omega("describe").words(job).succeeds().stdout)
                .filter(|text| text.contains(words))
        })
    }

    /// Runs a job to its end, and answers with its log.
    #[track_caller]
    pub(super) fn output_of(&self, job: &str, yaml: &str) -> String {
        self.deploy(yaml).succeeds();
        self.omega("logs").arg(job).succeeds().stdout
    }
}

impl Drop for Dock {
    fn drop(&mut self) {
        self.kill_all();
        for yard in self.yards().chunks(1) {
            listed(&["ps", "-aq"], yard).iter().for_each(|id| drop(try_docker(&["rm", "-fv", id])));
            listed(&["network", "ls", "-q"], yard)
                .iter()
                .for_each(|id| drop(try_docker(&["network", "rm", id])));
        }
        self.images.borrow().iter().for_each(|image| drop(try_docker(&["rmi", image])));
    }
}
