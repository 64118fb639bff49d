//! A socket that lets other work go first before it writes.
//!
//! The runtime runs a connection straight after each call that has given it a message, so on a busy
//! connection every message would cost a system call here and a wake-up at the other end.

use std::{
    io::{self, IoSlice},
    mem,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker, ready},
    time::{Duration, Instant},
};

use futures::task::AtomicWaker;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    task::yield_now,
};
use tonic::transport::server::{Connected, TcpConnectInfo};

/// A connection that has written nothing for this long has nothing to gather.
const QUIET: Duration = Duration::from_millis(20);

/// A socket whose writes, while it is busy, wait until the tasks that are ready have run.
pub struct Socket {
    /// The socket itself.
    pub stream: TcpStream,
    has_yielded: bool,
    last_turn: Instant,
    turn: Arc<Turn>,
}

/// TLS tries a write again at once, so only a wake-up from the runtime shows that others have run.
#[derive(Default)]
struct Turn {
    has_come: AtomicBool,
    writer: AtomicWaker,
}

impl Wake for Turn {
    fn wake(self: Arc<Self>) {
        self.has_come.store(true, Ordering::Release);
        self.writer.wake();
    }
}

impl Socket {
    /// Turns off the kernel's own delay, which waits for the other end.
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, has_yielded: false, last_turn: Instant::now(), turn: Arc::default() })
    }

    fn poll_turn(&mut self, context: &Context) -> Poll<()> {
        self.turn.writer.register(context.waker());
        if !mem::replace(&mut self.has_yielded, true) {
            let now = Instant::now();
            if now - mem::replace(&mut self.last_turn, now) > QUIET {
                self.turn.has_come.store(true, Ordering::Release);
            } else {
                let waker = Waker::from(self.turn.clone());
                _ = pin!(yield_now()).poll(&mut Context::from_waker(&waker));
            }
        }
        if self.turn.has_come.load(Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_turn(context));
        Pin::new(&mut self.stream).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// A turn lasts until all that has gathered is written.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if self.turn.has_come.swap(false, Ordering::AcqRel) {
            self.has_yielded = false;
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl Connected for Socket {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        self.stream.connect_info()
    }
}
