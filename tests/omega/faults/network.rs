//! A private network: a namespace for each member, and one for the bridge and the clients.

use std::{env, process::Command, thread};

use omega_client::random_id;

pub(super) const MEMBERS: [usize; 3] = [1, 2, 3];
/// Set for the copy of the test that runs inside the network.
const NAME_VARIABLE: &str = "OMEGA_TEST_NETWORK";
/// Set aside for documentation, and here with no route to anywhere.
const SUBNET: &str = "192.0.2";

pub(super) struct Network {
    /// That of the clients' namespace. The others start with it.
    name: String,
}

/// Makes a network, and runs the present test again in its clients' namespace. That copy runs `test`.
pub(super) fn run_inside(test: impl FnOnce(&Network)) {
    if let Ok(name) = env::var(NAME_VARIABLE) {
        return test(&Network { name });
    }
    let network = Network { name: format!("omega-test-{}", &random_id()[..8]) };
    let network = scopeguard::guard(network, Network::remove);
    network.build();
    let inside = Command::new("ip")
        .args(["netns", "exec", &network.name])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--ignored", "--nocapture"])
        .env(NAME_VARIABLE, &network.name)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&inside.stdout);
    eprint!("{}", String::from_utf8_lossy(&inside.stderr));
    assert!(inside.status.success() && report.contains(" 1 passed"), "{report}");
}

impl Network {
    /// The name of a member's namespace.
    pub(super) fn host(&self, member: usize) -> String {
        format!("{}-{member}", self.name)
    }

    pub(super) fn address(&self, member: usize) -> String {
        format!("{SUBNET}.{member}:7400")
    }

    /// Drops all packets between a member and the other members. Clients still reach them all.
    pub(super) fn cut_off(&self, member: usize) {
        self.blackholes("add", member);
    }

    pub(super) fn reconnect(&self, member: usize) {
        self.blackholes("delete", member);
    }

    fn blackholes(&self, verb: &str, member: usize) {
        for other in MEMBERS.into_iter().filter(|&other| other != member) {
            for (from, to) in [(member, other), (other, member)] {
                ip(&format!("-n {} route {verb} blackhole {SUBNET}.{to}", self.host(from)));
            }
        }
    }

    fn build(&self) {
        let hub = &self.name;
        ip(&format!("netns add {hub}"));
        ip(&format!("-n {hub} link set lo up"));
        ip(&format!("-n {hub} link add name switch up type bridge"));
        ip(&format!("-n {hub} address add {SUBNET}.100/24 dev switch"));
        for member in MEMBERS {
            let host = self.host(member);
            ip(&format!("netns add {host}"));
            ip(&format!("-n {hub} link add port{member} type veth peer name eth0 netns {host}"));
            ip(&format!("-n {hub} link set port{member} master switch up"));
            ip(&format!("-n {host} address add {SUBNET}.{member}/24 dev eth0"));
            ip(&format!("-n {host} link set eth0 up"));
            ip(&format!("-n {host} link set lo up"));
        }
    }

    /// Some of the namespaces are missing if building failed.
    fn remove(self) {
        for name in MEMBERS.map(|member| self.host(member)).iter().chain([&self.name]) {
            _ = Command::new("ip").args(["netns", "delete", name]).output();
        }
    }
}

fn ip(arguments: &str) {
    let ended = Command::new("ip").args(arguments.split(' ')).output().expect("install iproute2");
    assert!(ended.status.success(), "ip {arguments}: {}", String::from_utf8_lossy(&ended.stderr));
}
