//! One end of the supervisor's socket: whole messages, and a sender that never waits for its peer.

use std::{
    io::{self, ErrorKind},
    marker::PhantomData,
};

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use crate::limits;

const READ_BYTES: usize = 16 << 10;

pub(crate) struct Link<In, Out> {
    stream: UnixStream,
    codec: LengthDelimitedCodec,
    inbox: BytesMut,
    /// Bounded by the node's attempts, as each causes only a few messages.
    outbox: BytesMut,
    messages: PhantomData<fn(Out) -> In>,
}

impl<In: Message + Default, Out: Message> Link<In, Out> {
    pub(crate) fn new(stream: UnixStream) -> Self {
        let codec = LengthDelimitedCodec::builder()
            .max_frame_length(limits::LINK_MESSAGE_BYTES)
            .new_codec();
        Self {
            stream,
            codec,
            inbox: BytesMut::new(),
            outbox: BytesMut::new(),
            messages: PhantomData,
        }
    }

    /// Queues a message, to go out during `receive` or `flush`.
    pub(crate) fn send(&mut self, message: Out) {
        let body = message.encode_to_vec();
        self.outbox.put_u32(body.len() as u32);
        self.outbox.put_slice(&body);
    }

    /// The next message. Nothing is lost if the future is dropped.
    pub(crate) async fn receive(&mut self) -> io::Result<In> {
        loop {
            self.write_what_fits();
            if let Some(frame) = self.codec.decode(&mut self.inbox)? {
                // From a slice, so that a small value that is kept does not keep the whole buffer.
                return Ok(In::decode(&frame[..])?);
            }
            self.inbox.reserve(READ_BYTES);
            let (mut reader, writer) = self.stream.split();
            tokio::select! {
                read = reader.read_buf(&mut self.inbox) => if read? == 0 {
                    return Err(ErrorKind::UnexpectedEof.into());
                },
                writable = writer.writable(), if !self.outbox.is_empty() => writable?,
            }
        }
    }

    /// Delivers what is queued, if the peer takes it in good time.
    pub(crate) async fn flush(&mut self) {
        timeout(limits::AGENT_PATIENCE, self.stream.write_all_buf(&mut self.outbox)).await.ok();
    }

    fn write_what_fits(&mut self) {
        if self.outbox.is_empty() {
            return;
        }
        match self.stream.try_write(&self.outbox) {
            Ok(written) => self.outbox.advance(written),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // The peer has gone, but its last messages are still there to be read.
            Err(_) => self.outbox.clear(),
        }
    }
}
