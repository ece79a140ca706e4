//! Any Unix signal.

use std::ffi::c_int;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use super::listeners::Listener;
use crate::io::shared_fd_wait::SharedFdWait;
use crate::runtime::observe::Site;

/// A signal's number.
///
/// ```
/// use phaseloop::signal::unix::SignalKind;
///
/// assert_eq!(SignalKind::from_raw(15), SignalKind::terminate());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($(#[$attribute:meta])* $name:ident: $number:ident, $meaning:literal;)*) => {$(
        #[doc = concat!("`", stringify!($number), "`: ", $meaning, ".")]
        $(#[$attribute])*
        pub const fn $name() -> Self {
            Self(libc::$number)
        }
    )*};
}

impl SignalKind {
    /// The signal with this number.
    pub const fn from_raw(number: c_int) -> Self {
        Self(number)
    }

    /// Its number.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    kinds! {
        alarm: SIGALRM, "a timer of the process has run out";
        child: SIGCHLD, "a child has ended, stopped or continued";
        hangup: SIGHUP, "the terminal has gone, or a daemon should reload";
        #[cfg(any(
            target_vendor = "apple",
            target_os = "dragonfly",
            target_os = "freebsd",
            target_os = "illumos",
            target_os = "netbsd",
            target_os = "openbsd",
        ))]
        info: SIGINFO, "the user asks for progress, with Ctrl-T";
        interrupt: SIGINT, "Ctrl-C";
        io: SIGIO, "a descriptor is ready";
        pipe: SIGPIPE, "a write found no reader";
        quit: SIGQUIT, "Ctrl-\\\\";
        terminate: SIGTERM, "a request to shut down";
        user_defined1: SIGUSR1, "whatever the program likes";
        user_defined2: SIGUSR2, "whatever the program likes";
        window_change: SIGWINCH, "the terminal has a new size";
    }
}

impl From<c_int> for SignalKind {
    fn from(number: c_int) -> Self {
        Self(number)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> Self {
        kind.0
    }
}

/// Listens for a signal, from now until the listener is dropped.
///
/// ```
/// use phaseloop::signal::unix::{SignalKind, signal};
///
/// phaseloop::run(async {
///     let mut children = signal(SignalKind::child())?;
///     std::process::Command::new("true").status()?;
///     assert!(children.recv().await.is_some());
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
///
/// # Errors
/// `InvalidInput` for a number that is no signal, for `SIGKILL` and `SIGSTOP`, and for the faults
/// `SIGILL`, `SIGFPE`, `SIGSEGV` and `SIGBUS`.
#[track_caller]
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    Ok(Signal {
        wait: SharedFdWait::default(),
        listener: Listener::new(kind.0)?,
        site: Location::caller(),
    })
}

/// The endless stream of [`signal`], which has an example.
#[must_use = "dropping the listener gives the signal its old effect"]
pub struct Signal {
    wait: SharedFdWait,
    listener: Listener,
    site: Site,
}

impl Signal {
    /// Waits for the signal, and never gives `None`. Dropping the future lets go of the loop and
    /// loses nothing.
    ///
    /// # Panics
    /// If it is polled outside a loop, or the loop has no descriptor left to wait with.
    #[track_caller]
    pub fn recv(&mut self) -> impl Future<Output = Option<()>> {
        let (mut wait, site) = (self.wait.lend(), Location::caller());
        let listener = &mut self.listener;
        poll_fn(move |cx| {
            listener.poll(wait.for_a_poll(), cx, site).map(|result| item(result, site))
        })
    }

    /// Polls for the signal. Only the latest waker is woken.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let arrival = self.poll_arrival(cx);
        self.wait.mark_maybe_abandoned();
        arrival.map(|result| item(result, self.site))
    }

    pub(super) fn poll_arrival(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.listener.poll(&mut self.wait, cx, self.site)
    }
}

/// Programs take `None` for a signal, so a failure must not look like that.
fn item(result: io::Result<()>, site: Site) -> Option<()> {
    if let Err(error) = result {
        panic!("cannot wait for the signal at {site}: {error}");
    }
    Some(())
}

impl futures_core::Stream for Signal {
    type Item = ();

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.get_mut().poll_recv(cx)
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.listener.caught.signal).finish()
    }
}
