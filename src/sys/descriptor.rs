//! Keeps `polling`'s rule that a descriptor leaves every poller before it is closed.
//!
//! # Ownership
//! [`Watched`] owns the open object and gives out only shared references to it. Its
//! [`Descriptor`] may outlive it, on any thread, but touches the raw number only under its
//! lock while `open` is set. `Watched` clears that, and leaves all pollers, before the object goes.

use std::io;
#[cfg(unix)]
pub(crate) use std::os::fd::BorrowedFd as Borrowed;
#[cfg(unix)]
use std::os::fd::{AsRawFd, RawFd as Raw};
#[cfg(windows)]
pub(crate) use std::os::windows::io::BorrowedSocket as Borrowed;
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, RawSocket as Raw};
use std::sync::{Arc, Mutex, Weak};

pub(crate) use polling::AsSource;
use polling::{Event, PollMode};

use super::{Interest, Poller};
use crate::util::shim::{allow_real_io, unpoison};

/// An open object, and the descriptor by which pollers know it.
pub(crate) struct Watched<T> {
    /// Declared first, so dropped first.
    guard: Guard,
    object: T,
}

struct Guard(Arc<Descriptor>);

pub(crate) struct Descriptor {
    raw: Raw,
    state: Mutex<State>,
}

struct State {
    open: bool,
    pollers: Vec<Weak<Poller>>,
}

impl<T: AsSource> Watched<T> {
    pub(crate) fn new(object: T) -> Self {
        #[cfg(unix)]
        let raw = object.source().as_raw_fd();
        #[cfg(windows)]
        let raw = object.source().as_raw_socket();
        let state = Mutex::new(State { open: true, pollers: Vec::new() });
        Self { guard: Guard(Arc::new(Descriptor { raw, state })), object }
    }
}

impl<T> Watched<T> {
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
        let mut state = unpoison(self.0.state.lock());
        state.open = false;
        for poller in state.pollers.drain(..).filter_map(|poller| poller.upgrade()) {
            // SAFETY: the object is dropped after its guard.
            let _ = poller.inner.delete(unsafe { Borrowed::borrow_raw(self.0.raw) });
        }
    }
}

impl Descriptor {
    /// The key of this descriptor's events: a small number, unique among open descriptors.
    #[inline]
    pub(crate) fn key(&self) -> usize {
        self.raw as usize
    }

    pub(crate) fn is_open(&self) -> bool {
        unpoison(self.state.lock()).open
    }

    /// Lends `f` the descriptor, unless it has been closed. `f` must not borrow another.
    pub(crate) fn with_open<R>(&self, f: impl FnOnce(Borrowed<'_>) -> R) -> Option<R> {
        let state = unpoison(self.state.lock());
        // SAFETY: the descriptor stays open while we hold the lock.
        state.open.then(|| f(unsafe { Borrowed::borrow_raw(self.raw) }))
    }

    /// Has `poller` report this descriptor for as long as it is ready for `interest`.
    /// With no interest it leaves the poller, which would still report a hang-up.
    pub(crate) fn set_interest(&self, poller: &Arc<Poller>, interest: Interest) -> io::Result<()> {
        allow_real_io()?;
        let mut state = unpoison(self.state.lock());
        if !state.open {
            return Ok(());
        }
        // SAFETY: the descriptor stays open while we hold the lock.
        let source = unsafe { Borrowed::borrow_raw(self.raw) };
        let event = Event::new(self.key(), interest[0], interest[1]);
        let known = state.pollers.iter().position(|known| known.as_ptr() == Arc::as_ptr(poller));
        match (known, interest.contains(&true)) {
            (Some(_), true) => poller.inner.modify_with_mode(source, event, PollMode::Level)?,
            (Some(index), false) => {
                state.pollers.swap_remove(index);
                poller.inner.delete(source)?;
            }
            (None, true) => {
                // SAFETY: the guard deletes it from each listed poller before it is closed.
                unsafe { poller.inner.add_with_mode(self.raw, event, PollMode::Level)? };
                state.pollers.retain(|known| known.strong_count() > 0);
                state.pollers.push(Arc::downgrade(poller));
            }
            (None, false) => {}
        }
        Ok(())
    }
}
