//! Three members on separate addresses, under load, through a seeded loop of faults.
//!
//! `OMEGA_TEST_SEED` repeats the faults of an earlier run, though not its timing.

mod network;
mod register;
mod submitter;

use std::{
    env,
    thread::sleep,
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use network::{MEMBERS, Network};
use nix::sys::signal::Signal;
use omega_cell::Cell;
use omega_client::{Client, Error};
use omega_proto::v1::{consistency::At, *};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio_util::sync::CancellationToken;

use crate::harness::{Auditor, Daemon, Sandbox, binary, block_on, documents, runtime, until};

const DURATION: Duration = Duration::from_secs(60);
/// Short, so that clients give up and repeat their requests on other members.
const CLIENT_PATIENCE: Duration = Duration::from_secs(2);
/// Between one client's calls. It keeps the history short enough to check.
const PACE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Pause,
    Partition,
    KillAll,
}

struct Store<'a> {
    cell: &'a Sandbox,
    network: &'a Network,
    servers: [Daemon; 3],
}

#[test]
#[ignore = "needs root"]
fn the_store_keeps_its_promises_through_kills_pauses_and_partitions() {
    network::run_inside(|network| {
        let seed = env::var("OMEGA_TEST_SEED").map_or(rand::random(), |it| it.parse().unwrap());
        eprintln!("OMEGA_TEST_SEED={seed}");
        let cell = Sandbox::new();
        let mut store = Store::start(&cell, network);
        cell.agent("node-1", "");
        let service = cell.start_sleeper("web");
        let mut auditor = Auditor::start(cell.client());

        let (stop, began) = (CancellationToken::new(), Instant::now());
        let client = |member| cell.client_of(&network.address(member));
        let users = MEMBERS.map(|member| {
            let clients = MEMBERS.map(|it| client(it).with_patience(CLIENT_PATIENCE));
            runtime().spawn(register::use_it(member, clients, began, stop.clone()))
        });
        let impatient = cell.client().with_patience(CLIENT_PATIENCE);
        let submitting = runtime().spawn(submitter::submit(impatient, stop.clone()));
        store.suffer(&mut StdRng::seed_from_u64(seed));
        stop.cancel();

        register::check(&block_on(try_join_all(users)).unwrap().concat());
        let submitted = block_on(submitting).unwrap();
        let end = auditor.until("every job has run", |cell| submitter::all_ran(cell, &submitted));
        submitter::check(&submitted, &auditor.finish());
        check_equal(MEMBERS.map(client), &end);
        assert!(service.is_alive(), "a task did not outlive the faults");
        assert_eq!(cell.get("tasks web")[0]["attempt"], 1);
    });
}

impl<'a> Store<'a> {
    fn start(cell: &'a Sandbox, network: &'a Network) -> Self {
        let addresses = MEMBERS.map(|member| network.address(member));
        cell.omega("init cell --members").arg(addresses.join(",")).succeeds();
        Self { cell, network, servers: MEMBERS.map(|member| server(cell, network, member)) }
    }

    /// Each kind of fault strikes a leader once, and then the seed chooses.
    fn suffer(&mut self, random: &mut StdRng) {
        let faults = [Fault::Kill, Fault::Pause, Fault::Partition, Fault::KillAll];
        let began = Instant::now();
        for fault in faults {
            self.strike(fault, self.cell.leader(), random);
        }
        while began.elapsed() < DURATION {
            let (fault, member) = (faults.choose(random).unwrap(), MEMBERS.choose(random).unwrap());
            let member = if random.random() { self.cell.leader() } else { *member };
            self.strike(*fault, member, random);
        }
    }

    /// Causes a fault, lets it last a while, mends it, and leaves a calm after the recovery.
    fn strike(&mut self, fault: Fault, member: usize, random: &mut StdRng) {
        let [outage, calm] = [0..4000, 500..2000].map(|ms| random.random_range(ms));
        eprintln!("{fault:?} at member {member} for {outage} ms");
        let (cell, network, outage) = (self.cell, self.network, Duration::from_millis(outage));
        let victim = &mut self.servers[member - 1];
        match fault {
            Fault::Kill => {
                victim.kill();
                sleep(outage);
                *victim = server(cell, network, member);
            }
            Fault::Pause => {
                victim.signal(Signal::SIGSTOP);
                sleep(outage);
                victim.signal(Signal::SIGCONT);
            }
            Fault::Partition => {
                network.cut_off(member);
                check_acknowledges_nothing(cell.client_of(&network.address(member)));
                sleep(outage);
                network.reconnect(member);
            }
            Fault::KillAll => {
                self.servers.iter_mut().for_each(Daemon::kill);
                sleep(outage);
                self.servers = MEMBERS.map(|member| server(cell, network, member));
            }
        }
        let (mended, client) = (Instant::now(), cell.client_of(&network.address(member)));
        until("the member is back in touch with a leader", || {
            block_on(client.list_members(ListMembersRequest::default())).is_ok()
        });
        eprintln!("  it served again {} ms later", mended.elapsed().as_millis());
        sleep(Duration::from_millis(calm));
    }
}

fn server(cell: &Sandbox, network: &Network, member: usize) -> Daemon {
    cell.command("ip")
        .words(&format!("netns exec {}", network.host(member)))
        .arg(binary())
        .words(&format!("server cell/member-{member} --node-timeout 1m"))
        .start()
        .once_it_says("is up")
}

/// A member that is cut off from the others answers only a read that allows for stale state.
fn check_acknowledges_nothing(minority: Client) {
    let consistency = Some(Consistency { at: Some(At::MinRevision(1)) });
    block_on(minority.list_members(ListMembersRequest { consistency })).unwrap();

    let minority = minority.with_patience(CLIENT_PATIENCE);
    let write = ApplyRequest { documents: documents("quota: minority"), ..Default::default() };
    let (write, read) = block_on(async {
        tokio::join!(minority.apply(write), minority.list_nodes(ListNodesRequest::default()))
    });
    assert!(matches!(write, Err(Error::Unreachable { .. })), "a minority answered {write:?}");
    assert!(matches!(read, Err(Error::Unreachable { .. })), "a minority answered {read:?}");
}

/// Each member answers for a given revision from its own state.
fn check_equal(members: [Client; 3], watched: &Cell) {
    let consistency = Some(Consistency { at: Some(At::ExactRevision(watched.revision())) });
    let [first, second, third] = members.map(|member| {
        block_on(async {
            tokio::try_join!(
                member.all_jobs(ListJobsRequest { consistency, ..Default::default() }),
                member.all_tasks(ListTasksRequest { consistency, ..Default::default() }),
                member.all_nodes(ListNodesRequest { consistency, ..Default::default() }),
                member.list_schedulers(ListSchedulersRequest { consistency, ..Default::default() }),
            )
        })
        .unwrap()
    });
    assert_eq!(first.0.len(), watched.job_names_from("").count());
    assert!(first == second && second == third, "the members differ");
}

/// Repeats a request, on one member after another, until it has a final answer.
async fn apply_surely(clients: &[Client], request: &ApplyRequest) -> Result<ApplyResponse, Error> {
    let mut next = rand::random_range(0..clients.len());
    loop {
        match clients[next % clients.len()].apply(request.clone()).await {
            Err(error) if error.is_transient() => next += 1,
            answer => return answer,
        }
    }
}
