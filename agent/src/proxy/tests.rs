//! Proxies on loopback, between callers and tasks that the tests play.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    time::{sleep, timeout},
};

use super::{
    door::{Door, Obstacle},
    *,
};

const PATIENCE: Duration = Duration::from_secs(60);

/// An address on loopback that no other test has, so that its ports stay free.
fn own_address() -> SocketAddr {
    (Ipv4Addr::new(127, 77, rand::random(), rand::random_range(1..255)), 18_080).into()
}

fn proxy(at: SocketAddr) -> Proxy {
    Proxy::new(Vec::new(), &at.ip().to_string())
}

fn route(proxy: &mut Proxy, at: SocketAddr, tasks: &[SocketAddr]) {
    let addresses = tasks.iter().map(ToString::to_string).collect();
    let route = v1::Route { port: at.port().into(), addresses, ..Default::default() };
    proxy.follow("cell", v1::Routes { routes: vec![route], ..Default::default() });
}

/// A task that says its name, and repeats what it is sent only once that has ended.
async fn task(name: u8) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut request = Vec::new();
                stream.write_u8(name).await?;
                stream.read_to_end(&mut request).await?;
                stream.write_all(&request).await
            });
        }
    });
    address
}

async fn until<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let trying = async {
        loop {
            match attempt().await {
                Some(found) => return found,
                None => sleep(Duration::from_millis(5)).await,
            }
        }
    };
    timeout(PATIENCE, trying).await.unwrap()
}

async fn call(at: SocketAddr) -> TcpStream {
    until(async || TcpStream::connect(at).await.ok()).await
}

async fn name(stream: &mut TcpStream) -> char {
    timeout(PATIENCE, stream.read_u8()).await.unwrap().unwrap().into()
}

async fn answerers(at: SocketAddr, calls: usize) -> String {
    let mut names = Vec::new();
    for _ in 0..calls {
        names.push(name(&mut call(at).await).await);
    }
    names.sort();
    names.into_iter().collect()
}

#[tokio::test]
async fn calls_are_spread_evenly_over_the_tasks_that_answer() {
    let (at, refusing) = (own_address(), own_address());
    // With its queue full, it leaves new callers without any answer.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let listener = socket.listen(0).unwrap();
    let silent = listener.local_addr().unwrap();
    let _queued = TcpStream::connect(silent).await.unwrap();

    let mut proxy = proxy(at);
    route(&mut proxy, at, &[refusing, task(b'a').await, silent, task(b'b').await]);
    assert_eq!(answerers(at, 6).await, "aaabbb");
}

#[tokio::test]
async fn a_connection_outlives_its_route_and_is_answered_after_a_half_close() {
    let at = own_address();
    let mut proxy = proxy(at);
    route(&mut proxy, at, &[task(b'a').await]);
    let mut open = call(at).await;
    assert_eq!(name(&mut open).await, 'a');

    route(&mut proxy, at, &[task(b'b').await]);
    assert_eq!(answerers(at, 2).await, "bb");
    proxy.follow("cell", v1::Routes { complete: true, ..Default::default() });
    until(async || TcpStream::connect(at).await.err()).await;

    let (request, mut answer) = (Vec::from_iter((0..1 << 20).map(|n| (n % 251) as u8)), Vec::new());
    open.write_all(&request).await.unwrap();
    open.shutdown().await.unwrap();
    open.read_to_end(&mut answer).await.unwrap();
    assert!(answer == request);
}

#[tokio::test]
async fn a_caller_waits_for_the_first_endpoint_and_learns_when_its_task_breaks_off() {
    let at = own_address();
    let mut proxy = proxy(at);
    route(&mut proxy, at, &[]);
    let mut early = call(at).await;
    assert!(timeout(Duration::from_millis(10), early.read_u8()).await.is_err());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    route(&mut proxy, at, &[listener.local_addr().unwrap()]);

    let (mut served, _) = listener.accept().await.unwrap();
    served.write_u8(b'a').await.unwrap();
    assert_eq!(name(&mut early).await, 'a');
    socket2::SockRef::from(&served).set_linger(Some(Duration::ZERO)).unwrap();
    drop(served);
    assert_eq!(early.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[tokio::test]
async fn a_caller_beyond_the_bound_waits_for_a_place() {
    let at = own_address();
    let mut proxy = proxy(at);
    proxy.places = Places::new(1);
    route(&mut proxy, at, &[task(b'a').await]);
    let mut first = call(at).await;
    name(&mut first).await;
    let mut second = call(at).await;
    assert!(timeout(Duration::from_millis(100), second.read_u8()).await.is_err());
    drop(first);
    assert_eq!(name(&mut second).await, 'a');
}

#[tokio::test]
async fn of_nodes_at_one_address_the_first_serves_and_the_next_takes_over() {
    let at = own_address();
    let (mut first, mut second) = (proxy(at), proxy(at));
    route(&mut first, at, &[task(b'a').await]);
    assert_eq!(answerers(at, 1).await, "a");
    route(&mut second, at, &[task(b'b').await]);
    assert_eq!(answerers(at, 4).await, "aaaa");
    assert!(matches!(Door::open("cell", at), Err(Obstacle::Sibling)));
    assert!(matches!(Door::open("another", at), Err(Obstacle::Other(_))));

    drop(first);
    until(async || call(at).await.read_u8().await.ok().filter(|&name| name == b'b')).await;
}
