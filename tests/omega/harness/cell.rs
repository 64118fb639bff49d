//! Starts the parts of a cell, and does through the command line what most tests do with one.

use nix::unistd::geteuid;
use serde_json::Value;

use super::{Daemon, Process, Rows, Sandbox, command::Command, eventually};

impl Sandbox {
    /// A whole cell in one process. Its nodes have the size given, so no test depends on the machine's.
    #[track_caller]
    pub(crate) fn up(&self, nodes: u32, cpus: u32) -> Daemon {
        self.omega("up --data cell --listen 127.0.0.1:0 --node-timeout 1h")
            .words(&format!("--nodes {nodes} --node-resources cpu={cpus},memory=8Gi"))
            .start()
            .once_it_says("Omega is up")
    }

    /// Writes the folders of a cell, and answers with its members' addresses.
    pub(crate) fn init(&self, members: usize) -> Vec<String> {
        let addresses: Vec<_> = (0..members).map(|_| self.free_address()).collect();
        self.omega("init cell --members").arg(addresses.join(",")).succeeds();
        addresses
    }

    #[track_caller]
    pub(crate) fn server(&self, arguments: &str) -> Daemon {
        self.omega("server").words(arguments).start().once_it_says("is up")
    }

    /// Returns once its node is ready. Its tasks run as the test does, and so can use the sandbox.
    #[track_caller]
    pub(crate) fn agent(&self, name: &str, flags: &str) -> Daemon {
        self.agent_with("cell/agent.toml", name, flags)
    }

    #[track_caller]
    pub(crate) fn agent_with(&self, config: &str, name: &str, flags: &str) -> Daemon {
        let agent = self
            .omega(&format!("agent --config {config} --address 127.0.0.1"))
            .words(&format!("--name {name} --resources cpu=4,memory=8Gi {flags}"))
            .words(if geteuid().is_root() { "--task-user root" } else { "" })
            .words("--data")
            .arg(self.path(name))
            .start();
        self.until_listed("nodes", |node| node["name"] == name && node["state"] == "ready");
        agent
    }

    #[track_caller]
    pub(crate) fn apply(&self, yaml: &str) -> Value {
        self.write("jobs.yaml", yaml);
        self.omega("apply -f jobs.yaml").json()
    }

    /// `omega apply --wait`, for the test to say how it ends.
    pub(crate) fn deploy(&self, yaml: &str) -> Command<'_> {
        self.write("jobs.yaml", yaml);
        self.omega("apply -f jobs.yaml --wait")
    }

    /// Waits until a job has succeeded, or a service is healthy.
    #[track_caller]
    pub(crate) fn wait(&self, job: &str) -> Value {
        self.omega("wait").words(job).json()
    }

    #[track_caller]
    pub(crate) fn get(&self, what: &str) -> Value {
        self.omega("get").words(what).json()
    }

    /// Waits until `omega get` lists a row that meets a condition.
    #[track_caller]
    pub(crate) fn until_listed(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("`get {what}` lists the row"), || {
            self.get(what).rows().iter().find(|row| wanted(row)).cloned()
        })
    }

    /// The leader's id, which is also the number of its folder.
    #[track_caller]
    pub(crate) fn leader(&self) -> usize {
        let leader = self.until_listed("members", |member| member["leader"] == true);
        leader["id"].as_u64().unwrap() as usize
    }

    /// Starts a service of one task that sleeps, and writes its process id to `NAME.pid`.
    #[track_caller]
    pub(crate) fn start_sleeper(&self, name: &str) -> Process {
        let command = "echo $$ > $OMEGA_JOB.pid; exec sleep 86400";
        self.apply(&format!("{{job: {name}, type: service, workdir: ., command: '{command}'}}"));
        self.wait(name);
        self.process_in(&format!("{name}.pid"))
    }
}
