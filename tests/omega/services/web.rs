//! A web service to deploy, which is this test binary, and a client that calls it in a loop.

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread::{self, sleep},
    time::Duration,
};

use crate::harness::{PATIENCE, Sandbox, until};

/// The release that starts, and fails every request.
pub(crate) const BROKEN: &str = "broken";
/// Long enough that a task which is stopped too early is caught in the middle of a request.
const WORK: Duration = Duration::from_millis(20);
const CALLERS: usize = 3;

/// The job `web`, with more of its keys. It answers with its release, and SIGTERM ends it at once.
pub(crate) fn job(release: &str, keys: &str) -> String {
    let program = env::current_exe().unwrap();
    format!(
        "job: web
type: service
command: [{program:?}, --exact, services::web::the_server_answers_with_its_release]
env: {{RELEASE: {release}}}
ports: [http]
health: {{http: /, port: http, interval: 200ms, timeout: 30s}}
{keys}"
    )
}

/// As a task, this is the server.
#[test]
fn the_server_answers_with_its_release() {
    if let (Ok(port), Ok(release)) = (env::var("OMEGA_PORT_HTTP"), env::var("RELEASE")) {
        return serve(TcpListener::bind(format!("127.0.0.1:{port}")).unwrap(), &release);
    }
    let answer_of = |release: &'static str| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || answer(listener.accept()?.0, release));
        call(&address).ok()
    };
    assert_eq!(answer_of("one").as_deref(), Some("one"));
    assert_eq!(answer_of(BROKEN), None);
}

fn serve(listener: TcpListener, release: &str) {
    thread::scope(|scope| {
        for caller in listener.incoming().flatten() {
            scope.spawn(move || answer(caller, release));
        }
    });
}

fn answer(mut caller: TcpStream, release: &str) -> io::Result<()> {
    BufReader::new(&caller).lines().map_while(Result::ok).find(String::is_empty);
    sleep(WORK);
    let status = if release == BROKEN { "500 Broken" } else { "200 OK" };
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}", release.len());
    caller.write_all(format!("{head}\r\n\r\n{release}").as_bytes())
}

/// The release that answered. It tries once.
pub(crate) fn call(address: &str) -> io::Result<String> {
    let (mut server, mut response) = (TcpStream::connect(address)?, String::new());
    server.set_read_timeout(Some(PATIENCE))?;
    server.write_all(b"GET / HTTP/1.1\r\nHost: web\r\n\r\n")?;
    server.read_to_string(&mut response)?;
    match response.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.1 200") => Ok(body.into()),
        _ => Err(io::Error::other(format!("the response was {response:?}"))),
    }
}

/// An address for an exposed port, and the key that exposes it.
pub(crate) fn exposed(cell: &Sandbox) -> (String, String) {
    let address = cell.free_address();
    let key = format!("expose: {{http: {}}}", address.rsplit_once(':').unwrap().1);
    (address, key)
}

/// Callers that do not pause or retry. They stop when this is dropped.
pub(crate) struct Traffic(Arc<Mutex<Vec<io::Result<String>>>>);

impl Traffic {
    /// Starts once the address has answered.
    pub(crate) fn to(address: &str) -> Self {
        until("the exposed port answers", || call(address).is_ok());
        let answers = Arc::<Mutex<Vec<_>>>::default();
        for _ in 0..CALLERS {
            let (address, answers) = (address.to_owned(), Arc::downgrade(&answers));
            thread::spawn(move || {
                while answers.strong_count() > 0 {
                    let answer = call(&address);
                    if let Some(answers) = answers.upgrade() {
                        answers.lock().unwrap().push(answer);
                    }
                }
            });
        }
        Self(answers)
    }

    /// Waits for a run of fresh answers from only this release. No call so far may have failed.
    #[track_caller]
    pub(crate) fn reaches_only(&self, release: &str) {
        const RUN: usize = 30;
        let before = self.0.lock().unwrap().len();
        until(&format!("only release {release} answers"), || {
            let answers = self.0.lock().unwrap();
            let failed: Vec<_> = answers.iter().filter_map(|it| it.as_ref().err()).collect();
            assert!(
                failed.is_empty(),
                "{} of {} calls failed: {}",
                failed.len(),
                answers.len(),
                failed[0]
            );
            answers[before..].iter().flatten().rev().take_while(|it| *it == release).count() >= RUN
        });
    }
}
