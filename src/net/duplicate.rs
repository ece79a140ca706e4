//! The readiness of a descriptor that is known only by its number, for tokio's `AsyncFd`.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::panic::Location;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use super::methods::waiting::{custom_io_methods, ready_method};
use crate::driver::{Direction, Peer, current};
use crate::io::evented::Evented;
use crate::io::{Interest, Ready};

/// Watches a copy of the descriptor, so that nothing depends on when the original is closed.
pub struct Duplicate(Evented<OwnedFd>);

impl Duplicate {
    /// Fails if the descriptor is not open or cannot be polled.
    #[track_caller]
    pub fn of(raw: RawFd) -> io::Result<Self> {
        let copy = crate::sys::socket::duplicate(raw)?;
        let io = Evented::adopt(copy, Peer::Outside, Location::caller())?;
        current::with(|core| {
            core.map_or(Ok(()), |core| io.registered.watch_now(core, Direction::Read))
        })?;
        Ok(Self(io))
    }

    ready_method!(this => this.0);
    custom_io_methods!(this => this.0);

    /// Polls for reading or else for writing. Only the latest caller in each direction is woken.
    pub fn poll_ready(&self, cx: &Context<'_>, interest: Interest) -> Poll<io::Result<Ready>> {
        let direction = if interest.is_readable() { Direction::Read } else { Direction::Write };
        loop {
            ready!(self.0.poll_ready(cx, direction))?;
            let answer = self.0.probe() & interest.answers();
            if !answer.is_empty() {
                return Poll::Ready(Ok(answer));
            }
            self.0.registered.note_dry(direction);
        }
    }

    /// Has the next wait for any of `ready` go through a poll phase.
    pub fn clear(&self, ready: Ready) {
        if !(ready - Ready::WRITABLE - Ready::WRITE_CLOSED).is_empty() {
            self.0.registered.note_dry(Direction::Read);
        }
        if ready.is_writable() {
            self.0.registered.note_dry(Direction::Write);
        }
    }
}

impl AsFd for Duplicate {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get().as_fd()
    }
}

impl fmt::Debug for Duplicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.get().fmt(f)
    }
}
