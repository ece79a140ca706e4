//! Waiting for readiness apart from the operation, for sockets and pipes alike.

use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut};
use std::task::{Context, Poll};

use crate::io::evented::{ByteIo, Evented};
use crate::io::{Interest, Ready};
use crate::runtime::observe::Site;
use crate::runtime::{Direction, Outcome, Peer, Wait, refuse_in_simulation, scope};
use crate::sys::{AsSource, Conditions, UninitBuf};

/// Errors are reported in either direction, and urgent data in that of reading.
fn directions(interest: Interest) -> impl Iterator<Item = Direction> {
    let reads = interest.is_readable() || interest.is_priority() || !interest.is_writable();
    let writes = interest.is_writable();
    reads.then_some(Direction::Read).into_iter().chain(writes.then_some(Direction::Write))
}

fn is_exceptional(interest: Interest) -> bool {
    interest.is_error() || interest.is_priority()
}

#[inline]
fn would_block<R>(result: &io::Result<R>) -> bool {
    matches!(result, Err(error) if error.kind() == io::ErrorKind::WouldBlock)
}

fn readiness(found: Conditions) -> Ready {
    let failed = found.is_failed();
    [
        (found.is_readable() || failed, Ready::READABLE),
        (found.is_writable() || failed, Ready::WRITABLE),
        (found.is_read_closed(), Ready::READ_CLOSED),
        (found.is_hung_up() || failed && found.is_writable(), Ready::WRITE_CLOSED),
        (found.is_urgent(), Ready::PRIORITY),
        (failed, Ready::ERROR),
    ]
    .into_iter()
    .fold(Ready::EMPTY, |all, (holds, kind)| if holds { all | kind } else { all })
}

/// A context in which making a socket panics, as it does on a tokio runtime without I/O.
#[derive(Debug)]
pub struct SocketsRefused;

impl<T: AsSource> Evented<T> {
    /// From now on the object belongs to the running loop, if there is one.
    #[track_caller]
    pub(super) fn adopt(object: T, peer: Peer, site: Site) -> io::Result<Self> {
        refuse_in_simulation("a pipe, a Unix socket or any other real descriptor")?;
        Self::of(object, peer, site).join_running_loop()
    }

    #[track_caller]
    pub(super) fn join_running_loop(self) -> io::Result<Self> {
        let site = self.site;
        assert!(
            scope::context::<SocketsRefused>().is_none(),
            "IO is disabled on this runtime, but {site} needs it: call `enable_io` or \
             `enable_all` on its builder"
        );
        crate::util::shim::allow_real_io()?;
        self.registered.adopt();
        Ok(self)
    }

    /// What the system says now.
    pub(super) fn probe(&self) -> Ready {
        readiness(self.registered.descriptor().conditions([true; 2]))
    }

    /// Calls `operation` once, and remembers a `WouldBlock`.
    #[inline]
    pub(super) fn attempt<R>(
        &self,
        direction: Direction,
        operation: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let result = operation(self.get());
        let outcome = if would_block(&result) { Outcome::WouldBlock } else { Outcome::Done };
        self.registered.note_here(direction, outcome);
        result
    }

    pub(super) fn poll_ready(
        &self,
        cx: &Context<'_>,
        direction: Direction,
    ) -> Poll<io::Result<()>> {
        self.registered.with_shared_wait(direction, |_, wait| {
            self.registered.poll_seems_ready(wait, cx, (direction, self.site))
        })
    }

    /// Waits until `poll` is ready for any direction of `interest`.
    fn until_any(
        interest: Interest,
        mut poll: impl FnMut(&mut Wait, &Context<'_>, Direction) -> Poll<io::Result<()>>,
    ) -> impl Future<Output = io::Result<()>> {
        let mut waits = [Wait::IDLE; 2];
        poll_fn(move |cx| {
            for direction in directions(interest) {
                if poll(&mut waits[direction as usize], cx, direction)?.is_ready() {
                    return Poll::Ready(Ok(()));
                }
            }
            Poll::Pending
        })
    }

    /// Waits until any direction of `interest` seems ready.
    pub(super) fn until_ready(
        &self,
        interest: Interest,
        site: Site,
    ) -> impl Future<Output = io::Result<()>> {
        Self::until_any(interest, move |wait, cx, direction| {
            self.registered.poll_seems_ready(wait, cx, (direction, site))
        })
    }

    pub(super) async fn ready(&self, interest: Interest, site: Site) -> io::Result<Ready> {
        let mut is_first = true;
        loop {
            if is_exceptional(interest) {
                let poll = |wait: &mut _, cx: &Context<'_>, direction| {
                    let is_ordinary_too = direction == Direction::Write || interest.is_readable();
                    self.registered.poll_exception(
                        wait,
                        cx,
                        (direction, site),
                        (is_first, is_ordinary_too),
                    )
                };
                Self::until_any(interest, poll).await?;
            } else {
                self.until_ready(interest, site).await?;
            }
            let answer = self.probe() & interest.answers();
            if !answer.is_empty() {
                return Ok(answer);
            }
            self.note_would_block(interest);
            is_first = false;
        }
    }

    /// The next wait for any of `interest` goes through a poll phase.
    pub(super) fn note_would_block(&self, interest: Interest) {
        if interest.is_readable() {
            self.registered.note_here(Direction::Read, Outcome::WouldBlock);
        }
        if interest.is_writable() {
            self.registered.note_here(Direction::Write, Outcome::WouldBlock);
        }
        if is_exceptional(interest) {
            self.registered.note_no_exception();
        }
    }

    pub(super) fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        if !directions(interest).any(|direction| self.registered.seems_ready(direction)) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let result = operation();
        if would_block(&result) {
            self.note_would_block(interest);
        } else {
            directions(interest).for_each(|it| self.registered.note_here(it, Outcome::Done));
        }
        result
    }

    pub(super) async fn async_io<R>(
        &self,
        interest: Interest,
        site: Site,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            if is_exceptional(interest) {
                self.ready(interest, site).await?;
            } else {
                self.until_ready(interest, site).await?;
            }
            let result = self.try_io(interest, &mut operation);
            if !would_block(&result) {
                return result;
            }
        }
    }
}

impl<T: AsSource + ByteIo> Evented<T> {
    pub(super) fn try_read_into(&self, space: &mut UninitBuf<'_>) -> io::Result<usize> {
        self.attempt(Direction::Read, |io| io.read_into(space))
    }

    pub(super) fn try_read_slices(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.attempt(Direction::Read, |io| io.read_slices(buffers))
    }

    pub(super) fn try_write_from(&self, data: &[u8]) -> io::Result<usize> {
        self.attempt(Direction::Write, |io| io.write_from(data))
    }

    pub(super) fn try_write_slices(&self, data: &[IoSlice<'_>]) -> io::Result<usize> {
        self.attempt(Direction::Write, |io| io.write_slices(data))
    }
}
