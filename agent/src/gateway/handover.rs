//! Passes an accepted connection from the gateway to the agent, as a descriptor with its destination.

use std::{
    io::{self, ErrorKind, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net,
    os::{fd::AsFd, unix::net as unix},
    path::Path,
};

use rustix::{
    cmsg_space,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use tokio::{
    io::Interest,
    net::{TcpStream, UnixDatagram},
    time::{sleep, timeout},
};

use super::{Destination, parse_destination};
use crate::limits;

/// More than any name and a port.
const LINE_BYTES: usize = 1024;

/// It waits a while for an agent that is restarting, and then drops the connection.
pub(super) async fn send(socket: &Path, (name, port): &Destination, caller: TcpStream) {
    let line = format!("{name} {port}");
    let send_once = || {
        let sender = unix::UnixDatagram::unbound()?;
        sender.connect(socket)?;
        let (mut space, rights) =
            ([MaybeUninit::uninit(); cmsg_space!(ScmRights(1))], [caller.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&rights));
        io::Result::Ok(sendmsg(
            &sender,
            &[IoSlice::new(line.as_bytes())],
            &mut control,
            SendFlags::DONTWAIT,
        )?)
    };
    let sending = async {
        while send_once().is_err() {
            sleep(limits::HAND_OVER_PAUSE).await;
        }
    };
    timeout(limits::PROXY_PATIENCE, sending).await.ok();
}

pub(crate) async fn receive(socket: &UnixDatagram) -> io::Result<(Destination, TcpStream)> {
    let receive_once = || {
        let (mut line, mut space) =
            ([0; LINE_BYTES], [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let got = recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut line)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let caller = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        Ok(str::from_utf8(&line[..got.bytes]).ok().and_then(parse_destination).zip(caller))
    };
    let received = socket.async_io(Interest::READABLE, receive_once).await?;
    let (destination, caller) = received.ok_or(ErrorKind::InvalidData)?;
    // It is still non-blocking, as the gateway left it.
    Ok((destination, TcpStream::from_std(net::TcpStream::from(caller))?))
}
