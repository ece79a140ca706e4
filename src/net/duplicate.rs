//! The readiness of a descriptor that somebody else owns, for tokio's `AsyncFd`.

use std::fmt;
use std::os::fd::{BorrowedFd, OwnedFd};

use super::methods::*;
use crate::io::evented::Evented;
use crate::runtime::current;

/// Watches a copy of the descriptor, so that nothing depends on when the original is closed.
pub struct Duplicate(Evented<OwnedFd>);

impl Duplicate {
    /// Fails if the descriptor cannot be polled.
    #[track_caller]
    pub fn of(original: BorrowedFd<'_>) -> io::Result<Self> {
        let copy = original.try_clone_to_owned()?;
        let io = Evented::adopt(copy, Peer::Outside, Location::caller())?;
        current::with(|core| {
            core.map_or(Ok(()), |core| io.registered.watch_now(core, Direction::Read))
        })?;
        Ok(Self(io))
    }

    custom_io_methods!(.0);

    /// Waits for any of `interest`. Being readable or writable lasts until it is cleared.
    #[track_caller]
    pub fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<Ready>> {
        let site = Location::caller();
        async move {
            if interest.is_error() || interest.is_priority() {
                return self.0.ready(interest, site).await;
            }
            self.0.until_ready(interest, site).await.map(|()| self.found(interest))
        }
    }

    /// Polls for reading or else for writing. Only the latest caller in each direction is woken.
    pub fn poll_ready(&self, cx: &Context<'_>, interest: Interest) -> Poll<io::Result<Ready>> {
        let direction = if interest.is_readable() { Direction::Read } else { Direction::Write };
        self.0.poll_ready(cx, direction).map_ok(|()| self.found(interest))
    }

    fn found(&self, interest: Interest) -> Ready {
        let lasting = [(Direction::Read, Ready::READABLE), (Direction::Write, Ready::WRITABLE)]
            .into_iter()
            .filter(|(direction, _)| self.0.registered.seems_ready(*direction));
        lasting.fold(self.0.probe(), |all, (_, kind)| all | kind) & interest.answers()
    }

    /// Has the next wait for any of `ready` go through a poll phase.
    pub fn clear(&self, ready: Ready) {
        let kinds = [
            (ready.is_readable(), Interest::READABLE),
            (ready.is_writable(), Interest::WRITABLE),
            (ready.is_error() || ready.is_priority(), Interest::ERROR),
        ];
        kinds
            .into_iter()
            .filter(|(is_in, _)| *is_in)
            .for_each(|(_, it)| self.0.note_would_block(it));
    }
}

impl_as_raw!(Duplicate => .0.get());

impl fmt::Debug for Duplicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.get().fmt(f)
    }
}
