//! Containers while their agent or their supervisor is gone.

use nix::sys::signal::Signal;

use super::dock::{Dock, SOCKET, docker};
use crate::harness::{Process, until};

#[test]
#[ignore = "needs Docker"]
fn a_new_agent_adopts_containers_and_a_new_supervisor_removes_only_its_own() {
    let dock = Dock::new();
    let (image, _store, flags) = (dock.image("page"), dock.store(), format!("--engine {SOCKET}"));
    let mut agent = dock.agent("a", &flags);
    let service = |name: &str, keys: &str| {
        format!(
            "- {{job: {name}, type: service, image: '{image}', ports: {{http: 80}}, stop_grace: 0s, {keys}}}\n"
        )
    };
    dock.deploy(&(service("web", "") + &service("single", "on_cut_off: stop-first"))).succeeds();
    let waiting = "until [ -e /go ]; do sleep 0.1; done; echo went; exit 7";
    dock.apply(&format!("{{job: waiting, image: '{image}', command: '{waiting}'}}"));
    dock.until_listed("tasks --job waiting", |task| task["state"] == "running");
    let main = |job: &str| dock.running(&[&format!("omega.job={job}"), "omega.process=main"]);
    let (web, waiter) = (main("web"), main("waiting"));

    agent.kill();
    docker(&["exec", "-d", &waiter[0], "touch", "/go"]);
    until("the task has ended", || main("waiting").is_empty());
    agent = dock.agent("a", &flags);
    dock.until_listed("tasks --job waiting", |task| task["exit_code"] == 7 && task["attempt"] == 1);
    dock.omega("logs waiting").succeeds().prints("went");
    assert_eq!(main("web"), web);
    docker(&[
        "kill",
        &format!("omega-{}-gateway", dock.yards()[0].trim_start_matches("omega.yard=")),
    ]);
    dock.omega("run --wait --image")
        .arg(&image)
        .words("-- wget -qO- http://web")
        .succeeds()
        .prints("page");

    let stranger =
        docker(&["run", "-d", "--rm", "--network=none", "--label=omega.job=web", &image]);
    let _stranger = scopeguard::guard((), |()| drop(docker(&["rm", "-f", &stranger])));
    agent.kill();
    Process::all_given(&dock.path("a"))
        .iter()
        .for_each(|supervisor| supervisor.signal(Signal::SIGKILL));
    until("the stop-first task has died with its supervisor", || main("single").is_empty());
    let _agent = dock.agent("a", &flags);
    dock.until_listed("tasks --job web", |task| task["attempt"] == 2 && task["healthy"] == true);
    until("the old container has gone", || !main("web").contains(&web[0]));
    assert_eq!(docker(&["inspect", "--format={{.State.Running}}", &stranger]), "true");
}
