//! Waiting for readiness apart from the operation, for sockets and pipes alike.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::clock;
use crate::io::evented::Evented;
use crate::io::{Interest, Ready};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Direction, Peer, Wait, current, with_loop};
use crate::sys::{self, AsSource, Conditions};

/// How often to look for what the poller cannot be asked to report by itself.
pub(super) const RECHECK: Duration = Duration::from_millis(2);

/// Waits for `span`, or for whatever `wait` is already waiting for.
pub(super) fn poll_rest(
    wait: &mut Wait,
    cx: &Context<'_>,
    span: Duration,
    site: Site,
) -> Poll<io::Result<()>> {
    with_loop(|core| {
        if !wait.is_of(core) {
            let now = core.clock.now();
            *wait = core.start_timer(Cause::Timer, site, now, clock::after(now, span));
        }
        wait.poll(core, cx).map(Ok)
    })
}

/// Errors are reported in either direction, and urgent data in that of reading.
fn directions(interest: Interest) -> impl Iterator<Item = Direction> {
    let reads = interest.is_readable() || interest.is_priority() || !interest.is_writable();
    let writes = interest.is_writable();
    reads.then_some(Direction::Read).into_iter().chain(writes.then_some(Direction::Write))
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

impl<T: AsSource> Evented<T> {
    /// From now on it belongs to the running loop, if there is one.
    #[track_caller]
    pub(super) fn adopt(object: T, peer: Peer, site: Site) -> io::Result<Self> {
        assert!(
            !current::with(|core| core.is_some_and(|core| core.refuses_sockets.get())),
            "IO is disabled on this runtime, but {site} needs it: call `enable_io` or \
             `enable_all` on its builder"
        );
        crate::util::shim::allow_real_io()?;
        let io = Self::of(object, peer, site);
        io.registered.adopt()?;
        Ok(io)
    }

    /// What the system says now.
    pub(super) fn probe(&self) -> Ready {
        readiness(sys::probe(self.get().source(), [true; 2], Duration::ZERO))
    }

    /// Calls `operation` once, and remembers a `WouldBlock`.
    #[inline]
    pub(super) fn attempt<R>(
        &self,
        direction: Direction,
        operation: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let result = operation(self.get());
        self.note_outcome(direction, &result);
        result
    }

    #[inline]
    fn note_outcome<R>(&self, direction: Direction, result: &io::Result<R>) {
        match result {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.registered.note_dry(direction)
            }
            _ if direction == Direction::Write => self.registered.note_sent(),
            _ => {}
        }
    }

    /// Calls `operation` until it gives anything but `WouldBlock`. Many can be awaited at once.
    #[inline]
    pub(super) fn retry<R>(
        &self,
        origin: (Direction, Site),
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        let mut wait = Wait::IDLE;
        poll_fn(move |cx| {
            with_loop(|core| self.registered.poll_io((core, &mut wait), cx, origin, &mut operation))
        })
    }

    /// Like [`Self::retry`], for `poll_*` methods: only the latest caller is woken.
    pub(super) fn poll_receive<R>(
        &self,
        cx: &Context<'_>,
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.registered.with_shared_wait(Direction::Read, |core, wait| {
            self.registered.poll_io((core, wait), cx, (Direction::Read, self.site), operation)
        })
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

    /// Waits until any direction of `interest` seems ready.
    pub(super) fn until_ready(
        &self,
        interest: Interest,
        site: Site,
    ) -> impl Future<Output = io::Result<()>> {
        let mut waits = [Wait::IDLE; 2];
        poll_fn(move |cx| {
            for direction in directions(interest) {
                let wait = &mut waits[direction as usize];
                if self.registered.poll_seems_ready(wait, cx, (direction, site))?.is_ready() {
                    return Poll::Ready(Ok(()));
                }
            }
            Poll::Pending
        })
    }

    pub(super) async fn ready(&self, interest: Interest, site: Site) -> io::Result<Ready> {
        loop {
            self.until_ready(interest, site).await?;
            let found = self.probe();
            let answer = found & interest.answers();
            if !answer.is_empty() {
                return Ok(answer);
            }
            directions(interest).for_each(|direction| self.registered.note_dry(direction));
            // Data that is not asked for would end every wait at once.
            if found.is_readable() && directions(interest).any(|it| it == Direction::Read) {
                let mut wait = Wait::IDLE;
                poll_fn(|cx| poll_rest(&mut wait, cx, RECHECK, site)).await?;
            }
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
        directions(interest).for_each(|direction| self.note_outcome(direction, &result));
        result
    }

    pub(super) async fn async_io<R>(
        &self,
        (interest, site): (Interest, Site),
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            if interest.is_error() || interest.is_priority() {
                self.ready(interest, site).await?;
            } else {
                self.until_ready(interest, site).await?;
            }
            match self.try_io(interest, &mut operation) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
    }
}
