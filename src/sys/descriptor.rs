//! Keeps `polling`'s rule that a descriptor leaves every poller before it is closed.
//!
//! # Ownership
//! [`Watched`] owns the open object and gives out only shared references to it. Its
//! [`Descriptor`] may outlive it, on any thread, but touches the raw number only under its
//! lock while `open` is set. `Watched` clears that, and leaves all pollers, before the object goes.

use std::io;
#[cfg(unix)]
use std::os::fd::{AsRawFd, RawFd as Raw};
#[cfg(unix)]
pub(crate) use std::os::fd::{BorrowedFd as Borrowed, OwnedFd as Owned};
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, RawSocket as Raw};
#[cfg(windows)]
pub(crate) use std::os::windows::io::{BorrowedSocket as Borrowed, OwnedSocket as Owned};
use std::sync::{Arc, Mutex, Weak};

pub(crate) use polling::AsSource;
use polling::{Event, PollMode};

use super::{Poller, SimulatedDescriptor};
use crate::util::shim::{allow_real_io, unpoison};

/// Whether reading, and whether writing, is wanted or possible.
pub(crate) type Interest = [bool; 2];

/// When a poller reports a descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// For as long as it is ready.
    Level,
    /// Once, and again whenever something happens to it.
    Edge,
}

/// What a poller says of one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Report {
    pub(crate) key: usize,
    pub(crate) ready: Interest,
    /// Urgent data counts as readable, even when it is all that there is.
    pub(crate) is_urgent: bool,
}

/// An open object, and the descriptor by which pollers know it.
pub(crate) struct Watched<T> {
    /// Declared first, so dropped first.
    guard: Guard,
    object: T,
}

struct Guard(Arc<Descriptor>);

pub(crate) struct Descriptor {
    /// Means nothing for a simulated socket.
    raw: Raw,
    #[cfg(feature = "sim")]
    simulated: Option<Box<dyn SimulatedDescriptor>>,
    state: Mutex<State>,
}

struct State {
    open: bool,
    pollers: Vec<(Weak<Poller>, Trigger)>,
}

impl<T: AsSource> Watched<T> {
    pub(crate) fn new(object: T) -> Self {
        #[cfg(unix)]
        let raw = object.source().as_raw_fd();
        #[cfg(windows)]
        let raw = object.source().as_raw_socket();
        Self { guard: Guard(Arc::new(Descriptor::new(raw))), object }
    }
}

impl<T> Watched<T> {
    #[cfg(feature = "sim")]
    pub(crate) fn simulated(object: T, socket: Box<dyn SimulatedDescriptor>) -> Self {
        let descriptor = Descriptor { simulated: Some(socket), ..Descriptor::new(Raw::MAX) };
        Self { guard: Guard(Arc::new(descriptor)), object }
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        &self.object
    }

    #[inline]
    pub(crate) fn descriptor(&self) -> &Arc<Descriptor> {
        &self.guard.0
    }

    pub(crate) fn into_inner(self) -> T {
        self.object
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.simulated().map(|socket| socket.set_interest(0, [false; 2], Trigger::Level));
        let mut state = unpoison(self.0.state.lock());
        state.open = false;
        let pollers = state.pollers.drain(..).filter_map(|(poller, _)| poller.upgrade());
        for poller in pollers.filter(|poller| poller.process.is_current()) {
            // SAFETY: the object is dropped after its guard.
            let _ = poller.inner.delete(unsafe { Borrowed::borrow_raw(self.0.raw) });
        }
    }
}

impl Descriptor {
    fn new(raw: Raw) -> Self {
        Self {
            raw,
            #[cfg(feature = "sim")]
            simulated: None,
            state: Mutex::new(State { open: true, pollers: Vec::new() }),
        }
    }

    #[inline(always)]
    pub(crate) fn simulated(&self) -> Option<&dyn SimulatedDescriptor> {
        #[cfg(feature = "sim")]
        return self.simulated.as_deref();
        #[cfg(not(feature = "sim"))]
        None
    }

    pub(crate) fn is_open(&self) -> bool {
        unpoison(self.state.lock()).open
    }

    /// Lends `f` the descriptor, unless it has been closed or is simulated. `f` must not borrow another.
    pub(crate) fn with_open<R>(&self, f: impl FnOnce(Borrowed<'_>) -> R) -> Option<R> {
        let state = unpoison(self.state.lock());
        // SAFETY: the descriptor stays open while we hold the lock.
        (state.open && self.simulated().is_none())
            .then(|| f(unsafe { Borrowed::borrow_raw(self.raw) }))
    }

    /// How many bytes have arrived and wait to be read.
    pub(crate) fn unread(&self) -> u64 {
        let real = || self.with_open(|source| rustix::io::ioctl_fionread(source).ok()).flatten();
        self.simulated().map(|socket| socket.unread() as u64).or_else(real).unwrap_or(0)
    }

    /// Whether it is a socket that keeps the bounds of writes.
    pub(crate) fn carries_messages(&self) -> bool {
        self.with_open(is_stream_socket).flatten() == Some(false)
    }

    /// Has `poller` report this descriptor, under `key`, when it is ready for `interest`.
    /// With no interest it leaves the poller, which would still report a hang-up.
    pub(crate) fn set_interest(
        &self,
        poller: &Arc<Poller>,
        key: usize,
        interest: Interest,
        trigger: Trigger,
    ) -> io::Result<()> {
        allow_real_io()?;
        let mut state = unpoison(self.state.lock());
        if !state.open || self.simulated().is_some() {
            return Ok(());
        }
        // SAFETY: the descriptor stays open while we hold the lock.
        let source = unsafe { Borrowed::borrow_raw(self.raw) };
        let (event, is_wanted) =
            (Event::new(key, interest[0], interest[1]), interest.contains(&true));
        let mode = if trigger == Trigger::Level { PollMode::Level } else { PollMode::Edge };
        if let Some(index) =
            state.pollers.iter().position(|it| it.0.as_ptr() == Arc::as_ptr(poller))
        {
            // kqueue keeps the trigger that a descriptor was added with.
            if is_wanted && state.pollers[index].1 == trigger {
                return poller.inner.modify_with_mode(source, event, mode);
            }
            state.pollers.swap_remove(index);
            poller.inner.delete(source)?;
        }
        if is_wanted {
            // SAFETY: the guard deletes it from each listed poller before it is closed.
            unsafe { poller.inner.add_with_mode(self.raw, event, mode) }
                // On kqueue, `polling` records a descriptor before the system can refuse it.
                .inspect_err(|_| _ = poller.inner.delete(source))?;
            state.pollers.retain(|(known, _)| known.strong_count() > 0);
            state.pollers.push((Arc::downgrade(poller), trigger));
        }
        Ok(())
    }
}

/// Gives `None` for what is no socket. rustix's `net` would add two seconds to a cold build.
#[cfg(unix)]
pub(super) fn is_stream_socket(source: Borrowed<'_>) -> Option<bool> {
    let (mut kind, mut len) = (0, size_of::<libc::c_int>() as libc::socklen_t);
    // SAFETY: `kind` has room for `len` bytes.
    let result = unsafe {
        let kind = (&raw mut kind).cast();
        libc::getsockopt(source.as_raw_fd(), libc::SOL_SOCKET, libc::SO_TYPE, kind, &mut len)
    };
    (result == 0).then_some(kind == libc::SOCK_STREAM)
}

#[cfg(windows)]
pub(super) fn is_stream_socket(source: Borrowed<'_>) -> Option<bool> {
    Some(rustix::net::sockopt::socket_type(source).ok()? == rustix::net::SocketType::STREAM)
}

impl Poller {
    pub(crate) fn supports_edge(&self) -> bool {
        self.inner.supports_edge()
    }
}
