//! The server: a loop that accepts, and a task for each connection.

use std::error::Error;
use std::future::{pending, poll_fn, ready};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io};

use hyper::body::{Body, Incoming};
use hyper::rt::{Read, Write};
use hyper::{Request, Response};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tower_service::Service;

use super::connections::{Command, Connection, Connections};
use super::{Executor, Listener, Timer};
use crate::runtime::current;
use crate::runtime::task::{Queue, Start};

type BoxError = Box<dyn Error + Send + Sync>;
type Boxed<T> = Pin<Box<dyn Future<Output = T>>>;
type Protocols = Builder<Executor>;
/// Makes the server's future of its settings and its shutdown signal.
type Run = Box<dyn FnOnce(Protocols, Boxed<()>) -> Boxed<io::Result<()>>>;

/// How long a client may be silent. hyper allows the same for an HTTP/1 request's head.
const PATIENCE: Duration = Duration::from_secs(30);

/// Serves HTTP/1 and HTTP/2 with a tower service, such as an `axum::Router`. The service need
/// not be `Send`. See the [module](super) for an example.
#[track_caller]
pub fn serve<L, S, B>(listener: L, service: S) -> Serve
where
    L: Listener<Stream: Read + Write + Unpin + Send>,
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>> + Clone + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
{
    serve_with(listener, move |stream, _| ready(Ok((stream, service.clone()))))
}

/// Like [`serve`], but `set_up` chooses the stream and the service of each connection: the place
/// for a TLS handshake, or to tell the service its client's address.
///
/// The future runs in the connection's own task. If it fails, takes over 30 seconds or is
/// overtaken by a shutdown, the connection is closed. A panic in `set_up` is a panic of that task.
///
/// ```
/// # use hyper::{Request, Response, body::Incoming};
/// # async fn example<S>(listener: phaseloop::net::TcpListener, app: S) -> std::io::Result<()>
/// # where S: tower_service::Service<Request<Incoming>, Response = Response<String>, Error = std::io::Error> + Clone + 'static {
/// phaseloop::hyper::serve_with(listener, move |stream, address| {
///     println!("{address} has connected");
///     std::future::ready(Ok((stream, app.clone())))
/// })
/// .await
/// # }
/// ```
#[track_caller]
pub fn serve_with<L, F, I, S, B>(
    mut listener: L,
    mut set_up: impl FnMut(L::Stream, L::Address) -> F + 'static,
) -> Serve
where
    L: Listener,
    F: Future<Output = io::Result<(I, S)>> + 'static,
    I: Read + Write + Unpin + Send + 'static,
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>> + Clone + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
{
    let site = Location::caller();
    let run = move |protocols: Protocols, mut shutdown: Boxed<()>| async move {
        // Without a loop every accept would fail, for ever.
        current::expect("a server", |_| ());
        let (protocols, mut connections) = (Rc::new(protocols), Connections::default());
        let result = poll_fn(|cx| {
            while shutdown.as_mut().poll(cx).is_pending() {
                match std::task::ready!(listener.poll_next(cx)) {
                    Ok((stream, address)) => {
                        let parts = catch_unwind(AssertUnwindSafe(|| set_up(stream, address)));
                        let task = converse(parts, protocols.clone(), connections.add());
                        let start = Start::Queued(Queue::Microtask);
                        current::expect("a server", |core| core.tasks.spawn(task, site, start));
                    }
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                        return Poll::Ready(Err(error));
                    }
                    // Descriptors have run out, say. They come back as connections close.
                    // Those must get their turn even if the listener keeps failing at once.
                    Err(_) => {
                        cx.waker().wake_by_ref();
                        return Poll::Pending;
                    }
                }
            }
            Poll::Ready(Ok(()))
        })
        .await;
        drop((listener, shutdown));
        connections.finish().await;
        result
    };
    let mut protocols = Builder::new(Executor);
    protocols.http1().timer(Timer);
    // WebSockets over HTTP/2 need the extended CONNECT.
    protocols.http2().timer(Timer).enable_connect_protocol();
    // Or a client that has vanished would keep its connection, and hold up a shutdown, for ever.
    protocols.http2().keep_alive_interval(PATIENCE).keep_alive_timeout(PATIENCE);
    let run = Box::new(|protocols, shutdown| Box::pin(run(protocols, shutdown)) as Boxed<_>);
    Serve { protocols, shutdown: Box::pin(pending()), run }
}

/// The task of one connection. An error concerns only that client, and hyper has told it.
async fn converse<I, S, B>(
    set_up: std::thread::Result<impl Future<Output = io::Result<(I, S)>>>,
    protocols: Rc<Protocols>,
    connection: Connection,
) where
    I: Read + Write + Unpin + Send + 'static,
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>> + Clone + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
{
    connection.listen().await;
    let parts = {
        let set_up = set_up.unwrap_or_else(|panic| resume_unwind(panic));
        let mut set_up = pin!(crate::time::timeout(PATIENCE, set_up));
        poll_fn(|cx| match set_up.as_mut().poll(cx) {
            Poll::Pending if connection.command() != Command::Serve => Poll::Ready(None),
            poll => poll.map(|parts| parts.ok()?.ok()),
        })
        .await
    };
    let Some((stream, service)) = parts else { return };
    let service = TowerToHyperService::new(service);
    let mut http = pin!(protocols.serve_connection_with_upgrades(stream, service));
    let mut is_finishing = false;
    poll_fn(|cx| {
        // hyper is polled before it is told to finish, so that it takes a request that has arrived.
        while connection.command() != Command::Abandon && http.as_mut().poll(cx).is_pending() {
            if connection.command() == Command::Serve || std::mem::replace(&mut is_finishing, true)
            {
                return Poll::Pending;
            }
            http.as_mut().graceful_shutdown();
        }
        Poll::Ready(())
    })
    .await;
}

/// A server, which runs while it is awaited. Dropping it then closes its connections at once.
/// See [`serve`].
#[must_use = "a server does nothing unless awaited"]
pub struct Serve {
    protocols: Protocols,
    shutdown: Boxed<()>,
    run: Run,
}

impl Serve {
    /// Once `signal` completes, the server closes its listener and its idle connections, answers
    /// the requests that have begun, and returns. It does not wait for upgraded connections.
    pub fn with_graceful_shutdown(self, signal: impl Future<Output = ()> + 'static) -> Self {
        Self { shutdown: Box::pin(signal), ..self }
    }

    /// Changes hyper's settings, such as its timeouts and limits.
    pub fn configure(mut self, change: impl FnOnce(&mut Builder<Executor>)) -> Self {
        change(&mut self.protocols);
        self
    }
}

impl IntoFuture for Serve {
    type Output = io::Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = io::Result<()>>>>;

    fn into_future(self) -> Self::IntoFuture {
        (self.run)(self.protocols, self.shutdown)
    }
}

impl fmt::Debug for Serve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve").field("protocols", &self.protocols).finish_non_exhaustive()
    }
}
