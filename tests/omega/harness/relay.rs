//! Stands between a client and a member, like a cable that can be pulled.

use std::io;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::{block_on, runtime};

pub(crate) struct Relay {
    pub(crate) address: String,
    cut: watch::Sender<bool>,
    _serving: AbortOnDropHandle<()>,
}

impl Relay {
    pub(crate) fn to(member: &str) -> Self {
        let listener = block_on(async { TcpListener::bind("127.0.0.1:0").await }).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (member, (cut, is_cut)) = (member.to_owned(), watch::channel(false));
        let serving = runtime().spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, member.clone(), is_cut.clone()));
            }
        });
        Self { address, cut, _serving: AbortOnDropHandle::new(serving) }
    }

    /// From now on nothing passes, and neither side is told.
    pub(crate) fn cut(&self) {
        self.cut.send_replace(true);
    }

    /// Closes the connections that were cut. New ones work.
    pub(crate) fn mend(&self) {
        self.cut.send_replace(false);
    }
}

async fn carry(
    mut client: TcpStream,
    to: String,
    mut cut: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut member = TcpStream::connect(to).await?;
    tokio::select! {
        biased;
        _ = cut.wait_for(|&cut| cut) => {}
        copied = tokio::io::copy_bidirectional(&mut client, &mut member) => return copied.map(drop),
    }
    _ = cut.wait_for(|&cut| !cut).await;
    Ok(())
}
