//! Stands before a member, and loses its answers when told to. Dropping it cuts the way.

use std::io;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct Relay {
    pub(crate) address: String,
    deaf: watch::Sender<bool>,
    _serving: AbortOnDropHandle<()>,
}

impl Relay {
    pub(crate) async fn to(member: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (member, (deaf, is_deaf)) = (member.to_owned(), watch::channel(false));
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, member.clone(), is_deaf.clone()));
            }
        });
        Self { address, deaf, _serving: AbortOnDropHandle::new(serving) }
    }

    /// From now on requests arrive, and answers do not.
    pub(crate) fn lose_answers(&self) {
        self.deaf.send_replace(true);
    }

    /// Cuts the connections that have lost answers. New ones work.
    pub(crate) fn mend(&self) {
        self.deaf.send_replace(false);
    }
}

async fn carry(
    client: TcpStream,
    member: String,
    mut deaf: watch::Receiver<bool>,
) -> io::Result<()> {
    let (mut requests, mut to_client) = client.into_split();
    let (mut answers, mut to_member) = TcpStream::connect(member).await?.into_split();
    let answering = async {
        tokio::select! {
            biased;
            _ = deaf.wait_for(|&deaf| deaf) => {}
            _ = tokio::io::copy(&mut answers, &mut to_client) => {}
        }
        _ = deaf.wait_for(|&deaf| !deaf).await;
    };
    tokio::select! {
        () = answering => Ok(()),
        copied = tokio::io::copy(&mut requests, &mut to_member) => copied.map(drop),
    }
}
