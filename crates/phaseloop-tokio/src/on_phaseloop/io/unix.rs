//! Waiting for any descriptor.
//!
//! Readiness is level-triggered here: what is cleared but still holds is reported again in the
//! next poll phase, where tokio would wait for a change.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use phaseloop::facade_support::Duplicate;

use super::{Interest, Ready, require_io};

/// The same on every Unix.
const EBADF: i32 = 9;

const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// An object with a descriptor, and that descriptor's readiness.
#[derive(Debug)]
pub struct AsyncFd<T: AsRawFd> {
    watched: Duplicate,
    inner: T,
}

/// The same methods for a shared and for a unique borrow, with the guard that they give.
macro_rules! waits {
    (
        $guard:ident, [$($mut:tt)?], $target:ty, $ready:ident, $readable:ident, $writable:ident,
        $poll_read:ident, $poll_write:ident, $try_io:ident, $async_io:ident
    ) => {
        impl<T: AsRawFd> AsyncFd<T> {
            /// Waits for any of the kinds of readiness in `interest`.
            pub async fn $ready(&$($mut)? self, interest: Interest) -> io::Result<$guard<'_, T>> {
                Ok($guard { ready: self.watched.ready(interest).await?, fd: self })
            }

            /// Waits until it is readable.
            pub async fn $readable(&$($mut)? self) -> io::Result<$guard<'_, T>> {
                self.$ready(Interest::READABLE).await
            }

            /// Waits until it is writable.
            pub async fn $writable(&$($mut)? self) -> io::Result<$guard<'_, T>> {
                self.$ready(Interest::WRITABLE).await
            }

            /// Polls until it is readable. Only the latest caller is woken.
            pub fn $poll_read<'a>(
                &'a $($mut)? self,
                cx: &mut Context<'_>,
            ) -> Poll<io::Result<$guard<'a, T>>> {
                let ready = self.watched.poll_ready(cx, Interest::READABLE);
                ready.map_ok(|ready| $guard { ready, fd: self })
            }

            /// Polls until it is writable. Only the latest caller is woken.
            pub fn $poll_write<'a>(
                &'a $($mut)? self,
                cx: &mut Context<'_>,
            ) -> Poll<io::Result<$guard<'a, T>>> {
                let ready = self.watched.poll_ready(cx, Interest::WRITABLE);
                ready.map_ok(|ready| $guard { ready, fd: self })
            }

            /// Calls `f` if `interest` seems to hold, or else gives `WouldBlock`.
            pub fn $try_io<R>(
                &$($mut)? self,
                interest: Interest,
                f: impl FnOnce(&$($mut)? T) -> io::Result<R>,
            ) -> io::Result<R> {
                self.watched.try_io(interest, || f(&$($mut)? self.inner))
            }

            /// Calls `f` whenever `interest` seems to hold, until it does not give `WouldBlock`.
            pub async fn $async_io<R>(
                &$($mut)? self,
                interest: Interest,
                mut f: impl FnMut(&$($mut)? T) -> io::Result<R>,
            ) -> io::Result<R> {
                self.watched.async_io(interest, || f(&$($mut)? self.inner)).await
            }
        }

        /// Readiness that has been found, and stays until it is cleared.
        #[derive(Debug)]
        #[must_use = "either clear the readiness or retain it"]
        pub struct $guard<'a, T: AsRawFd> {
            ready: Ready,
            fd: &'a $($mut)? AsyncFd<T>,
        }

        impl<T: AsRawFd> $guard<'_, T> {
            /// What has been found and not cleared.
            pub fn ready(&self) -> Ready {
                self.ready
            }

            /// Says that an operation would block.
            pub fn clear_ready(&mut self) {
                self.clear_ready_matching(self.ready);
            }

            /// Says that an operation would block, for these kinds only.
            pub fn clear_ready_matching(&mut self, ready: Ready) {
                self.fd.watched.clear(self.ready & ready);
                self.ready = self.ready - ready;
            }

            /// Does nothing, to show that the readiness is kept on purpose.
            pub fn retain_ready(&mut self) {}

            /// Calls `f`, and clears the readiness if that gives `WouldBlock`.
            pub fn try_io<R>(
                &mut self,
                f: impl FnOnce($target) -> io::Result<R>,
            ) -> Result<io::Result<R>, TryIoError> {
                match f(self.fd) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        self.clear_ready();
                        Err(TryIoError(()))
                    }
                    result => Ok(result),
                }
            }
        }
    };
}

waits!(
    AsyncFdReadyGuard,
    [],
    &AsyncFd<T>,
    ready,
    readable,
    writable,
    poll_read_ready,
    poll_write_ready,
    try_io,
    async_io
);
waits!(
    AsyncFdReadyMutGuard, [mut], &mut AsyncFd<T>, ready_mut, readable_mut, writable_mut,
    poll_read_ready_mut, poll_write_ready_mut, try_io_mut, async_io_mut
);

impl<T: AsRawFd> AsyncFd<T> {
    /// Starts to watch `inner`.
    ///
    /// # Safety
    /// As in tokio, its descriptor must stay open and the same for as long as it is watched.
    #[track_caller]
    pub unsafe fn register(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_new(inner)
    }

    /// The same, for any interest: each wait names its own.
    ///
    /// # Safety
    /// See [`register`](Self::register).
    #[track_caller]
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_with_interest(inner, interest)
    }

    /// tokio's older form of [`register`](Self::register).
    #[track_caller]
    pub fn new(inner: T) -> io::Result<Self> {
        Self::with_interest(inner, BOTH)
    }

    /// tokio's older form of [`register_with_interest`](Self::register_with_interest).
    #[track_caller]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<Self> {
        Ok(Self::try_with_interest(inner, interest)?)
    }

    /// tokio's older form of [`register`](Self::register).
    #[track_caller]
    pub fn try_new(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_with_interest(inner, BOTH)
    }

    /// tokio's older form of [`register_with_interest`](Self::register_with_interest).
    #[track_caller]
    pub fn try_with_interest(inner: T, _: Interest) -> Result<Self, AsyncFdRegisterError<T>> {
        require_io();
        let copy = match inner.as_raw_fd() {
            ..0 => Err(io::Error::from_raw_os_error(EBADF)),
            // SAFETY: tokio asks that the descriptor be open. It goes to one system call.
            raw => Duplicate::of(unsafe { BorrowedFd::borrow_raw(raw) }),
        };
        match copy {
            Ok(watched) => Ok(Self { watched, inner }),
            Err(cause) => Err(AsyncFdRegisterError { inner, cause }),
        }
    }

    /// The object inside.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The object inside.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Stops watching the object, and returns it.
    pub fn into_inner(self) -> T {
        self.inner
    }
}

impl<T: AsRawFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.inner.as_raw_fd()
    }
}

impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.watched.as_fd()
    }
}

impl<'a, T: AsRawFd> AsyncFdReadyGuard<'a, T> {
    /// What is ready.
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        self.fd
    }

    /// The object inside what is ready.
    pub fn get_inner(&self) -> &'a T {
        &self.fd.inner
    }
}

impl<T: AsRawFd> AsyncFdReadyMutGuard<'_, T> {
    /// What is ready.
    pub fn get_ref(&self) -> &AsyncFd<T> {
        self.fd
    }

    /// What is ready.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.fd
    }

    /// The object inside what is ready.
    pub fn get_inner(&self) -> &T {
        &self.fd.inner
    }

    /// The object inside what is ready.
    pub fn get_inner_mut(&mut self) -> &mut T {
        &mut self.fd.inner
    }
}

/// The operation of a guard's `try_io` would have blocked.
#[derive(Debug)]
pub struct TryIoError(());

/// Why an object cannot be watched, with the object.
pub struct AsyncFdRegisterError<T> {
    inner: T,
    cause: io::Error,
}

/// tokio's older name.
pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;

impl<T> AsyncFdRegisterError<T> {
    /// The object and the cause.
    pub fn into_parts(self) -> (T, io::Error) {
        (self.inner, self.cause)
    }
}

impl<T> fmt::Display for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl<T> fmt::Debug for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.cause, f)
    }
}

impl<T> std::error::Error for AsyncFdRegisterError<T> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}

impl<T> From<AsyncFdRegisterError<T>> for io::Error {
    fn from(error: AsyncFdRegisterError<T>) -> Self {
        error.cause
    }
}
