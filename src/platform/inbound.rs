//! Ends connections whose request never arrives whole. An answer may take as long as it likes.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::serve::{Listener, ListenerExt};
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep, timeout};

/// For a request's whole head, and for each part of its body.
const PATIENCE: Duration = Duration::from_secs(15);

/// Serves until `stop`, and then until the open requests are answered.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let routes = routes.layer(axum::middleware::map_request(with_deadline));
    // Only this wrapper hands any listener's addresses to the routes.
    let listener = Impatient(listener).tap_io(|_| {});
    let service = routes.into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(listener, service).with_graceful_shutdown(stop).await
}

async fn with_deadline(request: Request) -> Request {
    if request.body().is_end_stream() {
        return request;
    }
    request.map(|body| {
        let parts = stream::unfold(Some(body.into_data_stream()), |parts| async move {
            let mut parts = parts?;
            match timeout(PATIENCE, parts.next()).await {
                Ok(part) => Some((part?, Some(parts))),
                Err(late) => Some((Err(axum::Error::new(late)), None)),
            }
        });
        Body::from_stream(parts.fuse())
    })
}

struct Impatient(TcpListener);

impl Listener for Impatient {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let (stream, address) = Listener::accept(&mut self.0).await;
        (Connection { stream, phase: Phase::head() }, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

struct Connection {
    stream: TcpStream,
    phase: Phase,
}

enum Phase {
    /// With how many line ends came in a row.
    Head(Pin<Box<Sleep>>, u8),
    Request,
    /// The next byte starts another head.
    Answered,
}

impl Phase {
    fn head() -> Self {
        Self::Head(Box::pin(sleep(PATIENCE)), 0)
    }

    fn follow(&mut self, received: &[u8]) {
        if matches!(self, Self::Answered) && !received.is_empty() {
            *self = Self::head();
        }
        let Self::Head(_, line_ends) = self else { return };
        for byte in received.iter().filter(|byte| **byte != b'\r') {
            *line_ends = if *byte == b'\n' { *line_ends + 1 } else { 0 };
            if *line_ends == 2 {
                *self = Self::Request;
                return;
            }
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Phase::Head(deadline, _) = &mut self.phase
            && deadline.as_mut().poll(context).is_ready()
        {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.phase.follow(&buffer.filled()[start..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if !bytes.starts_with(b"HTTP/1.1 100 ") {
            self.phase = Phase::Answered;
        }
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
