//! Checks of each kind. The tests' own servers stand on the tasks' ports.

use std::{fs, net::SocketAddr, sync::Arc};

use omega_agent::OnShutdown;
use omega_proto::v1::{self, EndCause, Phase, check::By};
use parking_lot::Mutex;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::{ServingStatus, server::health_reporter};

use crate::rig::{Rig, command, is_alive, service, until};

#[derive(Default)]
struct Web {
    status: u16,
    request: String,
}

/// A server that answers with the status that it is told to.
async fn web(host: &str, tls: Option<TlsAcceptor>) -> (u16, Arc<Mutex<Web>>) {
    let listener = TcpListener::bind((host, 0)).await.expect("a port");
    let port = listener.local_addr().expect("an address").port();
    let web = Arc::new(Mutex::new(Web { status: 200, ..Web::default() }));
    let shared = Arc::clone(&web);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            match &tls {
                None => answer(stream, &shared).await,
                Some(tls) => {
                    if let Ok(stream) = tls.accept(stream).await {
                        answer(stream, &shared).await;
                    }
                }
            }
        }
    });
    (port, web)
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, web: &Mutex<Web>) {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request).await.is_ok_and(|length| length > 2) {}
    web.lock().request = request;
    let status = web.lock().status;
    let response = format!("HTTP/1.1 {status} hunter2\r\nlocation: /next\r\n\r\nhunter2");
    stream.write_all(response.as_bytes()).await.ok();
    stream.shutdown().await.ok();
}

fn check(by: By) -> Option<v1::Check> {
    Some(v1::Check { by: Some(by), interval_ms: 30, timeout_ms: 60_000, ..Default::default() })
}

fn script(script: &str) -> By {
    By::Command(v1::CommandCheck { command: command(&["sh", "-c", script]).command })
}

fn place(rig: &Rig, index: u32, port: u16, health: v1::Health) {
    let ports = vec![v1::Port { name: "web".into(), number: port.into(), container_port: 0 }];
    let task = v1::TaskSpec { ports, health: Some(health), ..rig.script("exec sleep 100") };
    rig.store.cell().place(index, service(task));
}

fn readiness(by: By) -> v1::Health {
    v1::Health { readiness: check(by), ..Default::default() }
}

#[tokio::test]
async fn an_http_check_follows_the_answers_and_says_each_change_once() {
    let rig = Rig::new();
    let agent = rig.agent();
    let (port, web) = web("127.0.0.1", None).await;
    web.lock().status = 503;
    let headers = [("Host".into(), "shop".into())].into();
    let http = v1::HttpCheck { path: "/ready?deep".into(), headers, ..Default::default() };
    place(&rig, 0, port, readiness(By::Http(http)));
    let condition = rig.condition(0, "readiness").await;
    assert_eq!(
        (&*condition.message, condition.unready),
        ("readiness: GET /ready?deep answered 503", false)
    );
    assert_eq!(rig.store.cell().live[&0].0, Phase::Running);

    web.lock().status = 302;
    rig.reaches(0, Phase::Ready).await;
    let request = web.lock().request.clone();
    assert!(request.starts_with("GET /ready?deep HTTP/1.1\r\nhost: shop\r\n"), "{request}");
    web.lock().status = 500;
    assert!(rig.condition(0, "answered 500").await.unready);
    web.lock().status = 200;
    assert_eq!(rig.condition(0, "").await, v1::Condition { sequence: 4, ..Default::default() });
    agent.shut_down().await;
}

#[tokio::test]
async fn checks_reach_a_task_on_loopback_or_at_the_nodes_address_and_nowhere_else() {
    let mut rig = Rig::new();
    rig.options.node.address = "127.0.0.2".into();
    let agent = rig.agent();
    for (index, host) in (0..).zip(["127.0.0.1", "127.0.0.2", "127.0.0.3"]) {
        place(&rig, index, web(host, None).await.0, readiness(By::Tcp("web".into())));
    }
    rig.reaches(0, Phase::Ready).await;
    rig.reaches(1, Phase::Ready).await;
    rig.condition(2, "readiness: TCP cannot connect to port web").await;
    agent.shut_down().await;
}

#[tokio::test]
async fn https_takes_any_certificate_and_grpc_asks_for_a_service() {
    let rig = Rig::new();
    let agent = rig.agent();
    let own = rcgen::generate_simple_self_signed(["elsewhere".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    #[allow(deprecated, reason = "as in the agent")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
    let (port, _web) = web("127.0.0.1", Some(Arc::new(config).into())).await;
    place(&rig, 0, port, readiness(By::Http(v1::HttpCheck { tls: true, ..Default::default() })));
    rig.reaches(0, Phase::Ready).await;

    let (reporter, health) = health_reporter();
    let incoming = TcpIncoming::bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let port = incoming.local_addr().unwrap().port();
    tokio::spawn(Server::builder().serve_with_incoming(health, incoming));
    let grpc = v1::GrpcCheck { service: "shop".into(), ..Default::default() };
    place(&rig, 1, port, readiness(By::Grpc(grpc)));
    rig.condition(1, "gRPC failed with the code NotFound").await;
    reporter.set_service_status("shop", ServingStatus::Serving).await;
    rig.reaches(1, Phase::Ready).await;
    reporter.set_service_status("shop", ServingStatus::NotServing).await;
    assert!(rig.condition(1, "gRPC answered NOT_SERVING").await.unready);
    agent.shut_down().await;
}

#[tokio::test]
async fn failed_liveness_and_start_up_checks_end_an_attempt_and_leave_nothing_running() {
    let rig = Rig::new();
    let agent = rig.agent();
    let liveness = check(script("echo $OMEGA_JOB is hunter2; exit 3"));
    place(&rig, 0, 1, v1::Health { liveness, ..Default::default() });
    let ending = rig.ending(0).await;
    assert_eq!(
        (ending.cause(), &*ending.message),
        (EndCause::Unhealthy, "liveness: command sh exited with code 3")
    );
    assert!(rig.log(0).await.contains("printed: job is hunter2"));

    let hangs = check(script("trap '' TERM; setsid sleep 100 & echo $! >>hung; wait"));
    let startup = hangs.map(|check| v1::Check { timeout_ms: 300, failures: 1, ..check });
    place(&rig, 1, 1, v1::Health { startup, ..Default::default() });
    let ending = rig.ending(1).await;
    assert_eq!(
        (ending.cause(), &*ending.message),
        (EndCause::Unhealthy, "start-up: command sh timed out after 300ms")
    );
    assert!(
        !rig.text("hung")
            .lines()
            .flat_map(str::parse)
            .map(nix::unistd::Pid::from_raw)
            .any(is_alive)
    );
    agent.shut_down().await;
}

#[tokio::test]
async fn health_does_not_flap_when_the_agent_is_killed_and_changes_meanwhile_are_not_lost() {
    let rig = Rig::new();
    let first = rig.agent_process(OnShutdown::LeaveTasks);
    for index in [0, 1] {
        rig.touch(&format!("well-{index}"));
        let well = "[ -e well-$OMEGA_TASK_INDEX ] || { echo >>failures; exit 1; }";
        place(&rig, index, 1, readiness(script(well)));
        rig.reaches(index, Phase::Ready).await;
    }
    drop(first);
    fs::remove_file(rig.file("well-1")).unwrap();
    until("checks without an agent", || (rig.text("failures").len() > 3).then_some(())).await;

    let second = rig.agent();
    assert!(rig.condition(1, "exited with code 1").await.unready);
    rig.touch("well-1");
    assert_eq!(rig.condition(1, "").await.sequence, 2);
    assert_eq!(rig.store.cell().condition(0), None);
    second.shut_down().await;
}
