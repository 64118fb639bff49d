//! What goes wrong with containers, and how `describe` shows it.

use std::{
    fs, io,
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
};

use super::dock::{Dock, SOCKET, docker};
use crate::harness::until;

/// A second socket of the engine, which can be taken away without stopping anyone else's containers.
struct Door {
    path: PathBuf,
    /// Nothing, once it has been closed.
    callers: Arc<Mutex<Option<Vec<UnixStream>>>>,
}

impl Door {
    fn open(path: PathBuf) -> Self {
        let (listener, callers) =
            (UnixListener::bind(&path).unwrap(), Arc::new(Mutex::new(Some(Vec::new()))));
        let admitted = callers.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut admitted = admitted.lock().unwrap();
                let Some(admitted) = &mut *admitted else { return };
                let engine = UnixStream::connect(SOCKET).unwrap();
                for (from, to) in [(&caller, &engine), (&engine, &caller)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || {
                        (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write))
                    });
                }
                admitted.push(caller);
            }
        });
        Self { path, callers }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let callers = self.callers.lock().unwrap().take();
        drop(UnixStream::connect(&self.path));
        fs::remove_file(&self.path).unwrap();
        callers.iter().flatten().for_each(|caller| drop(caller.shutdown(Shutdown::Both)));
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_missing_image_a_missing_program_and_a_kill_for_memory_each_show() {
    let dock = Dock::new();
    let (image, _up) = (dock.image("page"), dock.up(""));
    let absent = format!("{}:absent", dock.repository);
    dock.apply(&format!("
        - {{job: absent, image: '{absent}'}}
        - {{job: unpulled, image: '{absent}', pull: never}}
        - {{job: unknown, image: '{image}', command: [nonesuch]}}
        - {{job: greedy, image: '{image}', limits: {{memory: 32Mi}}, command: 'tail /dev/zero; sleep 86400'}}"));
    for (job, words) in [
        ("absent", &*format!("cannot pull the image {absent}")),
        ("unpulled", "is not on this node"),
        ("unknown", r#""nonesuch": executable file not found"#),
        ("greedy", "passed its memory limit of 32"),
    ] {
        dock.omega("wait").arg(job).exits(1);
        dock.omega("describe").arg(job).succeeds().prints(words);
    }
}

#[test]
#[ignore = "needs Docker"]
fn an_engine_that_stops_answering_shows_and_its_containers_are_picked_up_again() {
    let dock = Dock::new();
    let (image, _store, socket) = (dock.image("page"), dock.store(), dock.path("engine"));
    let door = Door::open(socket.clone());
    let _agent = dock.agent("a", &format!("--engine {}", socket.display()));
    let checked = "liveness: {command: [ls], interval: 100ms, timeout: 30s, failures: 2}";
    dock.deploy(&format!("{{job: web, type: service, image: '{image}', ports: {{http: 80}}, stop_grace: 0s, {checked}}}"))
        .succeeds();
    let (yards, containers) = (dock.yards(), dock.running(&[]));

    drop(door);
    let silent = format!("the container engine at {} does not answer", socket.display());
    dock.until_described("node a", &silent);
    dock.until_described("web", &silent);
    dock.apply(&format!("{{job: later, image: '{image}', command: 'true'}}"));
    dock.until_described("later", &format!("cannot run containers: {silent}"));

    let server = dock.running(&["omega.process=main"]);
    assert_eq!(docker(&["exec", &server[0], "wget", "-qO-", "http://web"]), "page");

    let _door = Door::open(socket);
    dock.wait("later");
    dock.until_listed("tasks --job web", |task| task["reason"] == "ready" && task["attempt"] == 1);
    assert_eq!(dock.running(&[]), containers);
    dock.omega("delete web").succeeds();
    dock.until_cleared(&yards);
}

#[test]
#[ignore = "needs Docker"]
fn a_task_that_goes_with_its_engine_or_its_holder_runs_again_and_spends_no_retry() {
    let dock = Dock::new();
    let (image, _store, socket) = (dock.image("page"), dock.store(), dock.path("engine"));
    let door = Door::open(socket.clone());
    let _agent = dock.agent("a", &format!("--engine {}", socket.display()));
    let command =
        "[ $OMEGA_ATTEMPT -gt 1 ] || { trap \"exit 0\" TERM; echo trapped; sleep 86400 & wait; }";
    let start = |name: &str, keys: &str| {
        dock.apply(&format!("{{job: {name}, image: '{image}', command: '{command}', {keys}}}"));
        until("the task runs", || dock.omega("logs").arg(name).run().stdout.contains("trapped"));
        let job = format!("omega.job={name}");
        let main = dock.running(&[&job, "omega.process=main"]).remove(0);
        (dock.running(&[&job]).into_iter().find(|id| *id != main).unwrap(), main)
    };
    let runs_again = |name: &str| {
        dock.wait(name);
        let task = &dock.get(&format!("tasks --job {name}"))[0];
        assert!(task["attempt"].as_u64() > Some(1) && task["failures"] == 0, "{task}");
    };
    let (holder, _) = start("shared", "share_processes: true");
    docker(&["kill", &holder]);
    runs_again("shared");

    // An engine that stops closes its socket first, and then still tells those who wait.
    let (_, main) = start("trapping", "");
    fs::rename(&socket, dock.path("aside")).unwrap();
    docker(&["kill", "--signal=TERM", &main]);
    dock.until_described("trapping", "does not answer");
    fs::rename(dock.path("aside"), &socket).unwrap();
    runs_again("trapping");
    drop(door);
}
