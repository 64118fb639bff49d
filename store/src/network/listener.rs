//! Accepts connections on a member's one port, with TLS or, on loopback if allowed, without.

use std::{io, sync::Arc, time::Duration};

use omega_client::Socket;
use rustls::ServerConfig;
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Handle,
    sync::mpsc,
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::wrappers::ReceiverStream;

use super::raft_runtime::{RAFT_NAME, move_socket};
use crate::limits::GREETING_WAIT;

/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
/// Handshakes at once. More connections wait in the kernel's queue.
const MAX_HANDSHAKES: usize = 4096;
/// Connections of one kind that wait for their server. More wait among the handshakes.
const MAX_GREETED: usize = 16;
/// Most often the process is out of file descriptors, which takes time to pass.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

type Incoming<T> = ReceiverStream<io::Result<T>>;

/// The connections that have been accepted, by kind.
pub(crate) struct Connections {
    /// Those on which other members send Raft's messages.
    pub(crate) raft: Incoming<TlsStream<Socket>>,
    pub(crate) secure: Incoming<TlsStream<Socket>>,
    pub(crate) plain: Incoming<Socket>,
}

/// The connections, and the work of accepting them.
pub(crate) fn accept(
    listener: TcpListener,
    tls: ServerConfig,
    plaintext_on_loopback: bool,
    raft_runtime: Handle,
) -> (Connections, impl Future<Output = ()>) {
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    let ((secure, secure_out), (plain, plain_out)) =
        (mpsc::channel(MAX_GREETED), mpsc::channel(MAX_GREETED));
    let (raft, raft_out) = mpsc::channel(MAX_GREETED);
    let greet = move |stream: TcpStream| {
        let (acceptor, secure, plain) = (acceptor.clone(), secure.clone(), plain.clone());
        let (raft, raft_runtime) = (raft.clone(), raft_runtime.clone());
        async move {
            let (socket, mut first) = (Socket::new(stream)?, [0]);
            socket.stream.peek(&mut first).await?;
            if first == [TLS_HANDSHAKE] {
                let mut stream = acceptor.accept(socket).await?;
                let (socket, tls) = stream.get_mut();
                if tls.server_name() == Some(RAFT_NAME) && tls.peer_certificates().is_some() {
                    move_socket(&mut socket.stream, &raft_runtime)?;
                    _ = raft.send(Ok(stream)).await;
                } else {
                    _ = secure.send(Ok(stream)).await;
                }
            } else if plaintext_on_loopback
                && socket.stream.peer_addr()?.ip().to_canonical().is_loopback()
            {
                _ = plain.send(Ok(socket)).await;
            }
            io::Result::Ok(())
        }
    };
    let work = async move {
        let mut handshakes = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = handshakes.join_next() => {}
                accepted = listener.accept(), if handshakes.len() < MAX_HANDSHAKES => match accepted {
                    Ok((stream, _)) => _ = handshakes.spawn(tokio::time::timeout(GREETING_WAIT, greet(stream))),
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    }
                },
            }
        }
    };
    (
        Connections { raft: raft_out.into(), secure: secure_out.into(), plain: plain_out.into() },
        work,
    )
}
