use std::future::poll_fn;
use std::panic::Location;
use std::{fmt, io};

use super::evented::{Evented, Plain};
use crate::runtime::{Direction, Peer, Wait, current, with_loop};
use crate::sys::{AsSource, Owned};

/// Waits for any descriptor that the system can poll: libuv's `uv_poll_t`.
///
/// A paused clock keeps real time while one of these is awaited. On Unix it is also an
/// `AsyncRead` and an `AsyncWrite`, which call `read` and `write` on the descriptor itself. Only
/// the first use of those makes the descriptor non-blocking.
///
/// ```
/// use std::io::{Read, Write};
///
/// # #[cfg(unix)]
/// phaseloop::run(async {
///     let (reader, mut writer) = std::io::pipe()?;
///     let reader = phaseloop::io::Async::new(reader)?;
///     writer.write_all(b"x")?;
///     reader.readable().await?;
///     assert_eq!(reader.get_ref().read(&mut [0; 8])?, 1);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct Async<T> {
    /// Watches a duplicate, since a leaked `Async` cannot keep a borrowed descriptor open.
    io: Evented<Plain<Owned>>,
    object: T,
}

impl<T> Unpin for Async<T> {}

#[cfg(unix)]
super::traits::impl_read!([T: AsSource] Async<T> => .io, vectored);
#[cfg(unix)]
super::traits::impl_write!([T: AsSource] Async<T> => .io);

impl<T: AsSource> Async<T> {
    /// Takes an object that has a descriptor (`AsFd`), or on Windows a socket.
    ///
    /// # Errors
    /// If the process has no descriptor to spare, since the loop watches a duplicate. Also if the
    /// object cannot be polled, as a regular file cannot; outside a loop, the first wait gives that
    /// error instead.
    #[track_caller]
    pub fn new(object: T) -> io::Result<Self> {
        let duplicate = object.source().try_clone_to_owned()?;
        let io = Evented::of(Plain::new(duplicate), Peer::Outside, Location::caller());
        current::with(|core| {
            core.map_or(Ok(()), |core| io.registered.watch_now(core, Direction::Read))
        })
        .map_err(explain_refusal)?;
        Ok(Self { io, object })
    }
}

/// epoll says only "operation not permitted".
fn explain_refusal(error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return error;
    }
    let cause = "a regular file, a directory or /dev/null cannot be polled: use `fs` instead";
    io::Error::new(error.kind(), format!("{cause} ({error})"))
}

impl<T> Async<T> {
    /// The object inside.
    pub fn get_ref(&self) -> &T {
        &self.object
    }

    /// Stops watching the object, and returns it.
    pub fn into_inner(self) -> T {
        self.object
    }

    /// Resumes in the next poll phase that finds the descriptor readable, hung up or failed.
    #[track_caller]
    pub fn readable(&self) -> impl Future<Output = io::Result<()>> {
        self.ready(Direction::Read)
    }

    /// Resumes in the next poll phase that finds the descriptor writable, hung up or failed.
    #[track_caller]
    pub fn writable(&self) -> impl Future<Output = io::Result<()>> {
        self.ready(Direction::Write)
    }

    #[track_caller]
    fn ready(&self, direction: Direction) -> impl Future<Output = io::Result<()>> {
        let (mut wait, site) = (Wait::IDLE, Location::caller());
        poll_fn(move |cx| self.io.registered.poll_ready(&mut wait, cx, (direction, site)))
    }

    /// Calls `read` now, and again whenever the descriptor is readable, until it gives anything
    /// but `WouldBlock`. If `read` takes none of a stream's waiting bytes, the next call waits for more.
    #[track_caller]
    pub fn read_with<R>(
        &self,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.retry(Direction::Read, read)
    }

    /// Calls `write` now, and again whenever the descriptor is writable, until it gives anything
    /// but `WouldBlock`.
    #[track_caller]
    pub fn write_with<R>(
        &self,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.retry(Direction::Write, write)
    }

    #[track_caller]
    fn retry<R>(
        &self,
        direction: Direction,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        let (mut wait, origin) = (Wait::IDLE, (direction, Location::caller()));
        let (registered, mut unread) = (&self.io.registered, 0);
        poll_fn(move |cx| {
            with_loop(|core| {
                let attempt = |_: &_| {
                    operation(&self.object).inspect_err(|error| {
                        if direction == Direction::Read && error.kind() == io::ErrorKind::WouldBlock
                        {
                            registered.note_declined_read(core, &mut unread);
                        }
                    })
                };
                registered.poll_attempt((core, &mut wait), cx, origin, attempt, |_| false)
            })
        })
    }
}

impl<T: fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(self.get_ref()).finish()
    }
}
