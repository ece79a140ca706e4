//! The handle by which an object waits for its descriptor.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use super::hints::Hint;
use super::{Direction, Peer, Side, Source};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::remote::{self, LoopId, Message};
use crate::runtime::{Core, PhaseQueue, Wait, current};
use crate::sys::{AsSource, Descriptor, Watched};
use crate::util::shim::unpoison;

/// A non-blocking object that can be waited for. It joins each loop that it is used on.
pub(crate) struct Registered<T> {
    /// Declared first, so that the descriptor is closed by the time the loops are told.
    watched: Watched<T>,
    members: Members,
    peer: Peer,
    pub(super) hints: [Hint; 2],
}

/// The loops that know a descriptor.
struct Members {
    key: usize,
    loops: Mutex<Vec<LoopId>>,
    /// How often it has come to a loop. It changes under the lock.
    arrivals: AtomicUsize,
}

impl Drop for Members {
    fn drop(&mut self) {
        let key = self.key;
        for id in unpoison(self.loops.get_mut()).drain(..) {
            let forget = move |core: &Core| core.readiness.forget(key);
            current::with_resident(id.index(), |core| match core {
                Some(core) => forget(core),
                None => current::post(id.index(), Message::Call(Box::new(forget))),
            });
        }
    }
}

/// Gives `f` the running loop, or fails as I/O does without one.
#[inline(always)]
pub(crate) fn with_loop<R>(f: impl FnOnce(&Core) -> Poll<io::Result<R>>) -> Poll<io::Result<R>> {
    current::with(|core| {
        f(core.ok_or_else(|| io::Error::other(current::no_loop("waiting for I/O")))?)
    })
}

impl<T: AsSource> Registered<T> {
    pub(crate) fn new(object: T, peer: Peer) -> Self {
        let watched = Watched::new(object);
        let members = Members {
            key: watched.descriptor().key(),
            loops: Mutex::default(),
            arrivals: 0.into(),
        };
        Self { watched, members, peer, hints: Default::default() }
    }
}

impl<T> Registered<T> {
    #[inline]
    pub(crate) fn get(&self) -> &T {
        self.watched.get()
    }

    pub(super) fn descriptor(&self) -> &Descriptor {
        self.watched.descriptor()
    }

    pub(crate) fn into_inner(self) -> T {
        self.watched.into_inner()
    }

    /// `f` must not run user code, such as the destructor of a wait's waker.
    #[inline(always)]
    pub(super) fn with_source<R>(
        &self,
        core: &Core,
        f: impl FnOnce(&mut Source) -> R,
    ) -> io::Result<R> {
        loop {
            if let Some(Some(source)) =
                core.readiness.sources.borrow_mut().get_mut(self.members.key)
                && Arc::ptr_eq(&source.descriptor, self.watched.descriptor())
            {
                return Ok(f(source));
            }
            self.join(core)?;
        }
    }

    #[inline(never)]
    fn join(&self, core: &Core) -> io::Result<()> {
        let key = self.members.key;
        // The number's last owner may have been closed on another thread.
        core.readiness.forget(key);
        let mut sources = core.readiness.sources.borrow_mut();
        if sources.len() <= key {
            sources.resize_with(key + 1, || None);
        }
        if sources[key].is_some() {
            let message = format!("descriptor {key} is already watched by this loop");
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
        }
        let descriptor = self.watched.descriptor().clone();
        sources[key] = Some(Source {
            descriptor,
            peer: self.peer,
            watched: [false; 2],
            sides: Default::default(),
            arrival: 0,
            has_left: false,
            standing: None,
        });
        drop(sources);
        self.arrive(core)
    }

    /// Takes it from the other loops that know it.
    fn arrive(&self, core: &Core) -> io::Result<()> {
        let mut loops = unpoison(self.members.loops.lock());
        let arrival = self.members.arrivals.fetch_add(1, Relaxed) + 1;
        let exists = |id: &LoopId| remote::find(id.index()).is_some_and(|remote| remote.id == *id);
        loops.retain(|id| *id != core.id && exists(id));
        let others = loops.clone();
        loops.push(core.id);
        drop(loops);
        for other in others {
            let descriptor = self.watched.descriptor().clone();
            let hand_over = move |core: &Core| core.hand_over(&descriptor, arrival);
            current::send(other.index(), Message::Call(Box::new(hand_over)));
        }
        self.with_source(core, |source| {
            source.arrival = arrival;
            if std::mem::take(&mut source.has_left) {
                source.standing = None;
            }
        })?;
        core.note_activity(self.members.key);
        Ok(())
    }

    /// Makes it the running loop's, if there is one, ahead of any use.
    pub(crate) fn adopt(&self) -> io::Result<()> {
        current::with(|core| core.map_or(Ok(()), |core| self.with_source(core, |_| ())))
    }

    /// Tells a paused clock that data may now be on its way to the peer.
    #[inline]
    pub(crate) fn note_sent(&self) {
        current::with(|core| {
            let Some(core) = core.filter(|core| core.clock.is_paused()) else { return };
            match self.with_source(core, |source| source.arrival) {
                Ok(arrival) if arrival == self.members.arrivals.load(Relaxed) => {
                    core.note_activity(self.members.key);
                }
                // It has been elsewhere, and is back.
                _ => drop(self.arrive(core)),
            }
        });
    }

    /// Enters the poller ahead of any wait, which shows whether it can.
    pub(crate) fn watch_now(&self, core: &Core, direction: Direction) -> io::Result<()> {
        self.with_source(core, |source| core.watch(source, direction, true))?
    }

    pub(crate) fn start_wait(
        &self,
        core: &Core,
        direction: Direction,
        site: Site,
    ) -> io::Result<Wait> {
        let cause = [Cause::Readable, Cause::Writable][direction as usize];
        let (wait, key) = Wait::start(core, cause, site);
        self.with_source(core, |source| {
            let Side { waiting, silence, .. } = &mut source.sides[direction as usize];
            silence.count_wait(core);
            if waiting.len() == waiting.capacity() {
                waiting.retain(|key| core.waits.is_live(*key));
                waiting.reserve_exact(waiting.len() + 1);
            }
            waiting.push(key);
            core.watch(source, direction, true)
        })??;
        core.note_activity(self.members.key);
        Ok(wait)
    }

    /// Completes in the next poll phase that finds the descriptor ready.
    pub(crate) fn poll_ready(
        &self,
        wait: &mut Wait,
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
    ) -> Poll<io::Result<()>> {
        with_loop(|core| {
            if !wait.is_of(core) {
                *wait = self.start_wait(core, direction, site)?;
            }
            wait.poll(core, cx).map(Ok)
        })
    }

    /// [`Self::poll_attempts`] for a system call, which need not be made while the descriptor is
    /// [quiet](Self::is_quiet).
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
        call: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        if !wait.is_of(core) && self.is_quiet(core, direction) {
            *wait = self.start_wait(core, direction, site)?;
        }
        self.poll_attempts((core, wait), cx, (direction, site), call)
    }

    /// Tries `operation`, and again in each poll phase that finds the descriptor ready, until it
    /// does not say `WouldBlock`.
    #[inline]
    pub(crate) fn poll_attempts<R>(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        loop {
            if wait.is_of(core) {
                ready!(wait.poll(core, cx));
            } else if !core.tasks.spend_io_budget() {
                let next_poll = |key| core.enqueue(PhaseQueue::Poll, key);
                ready!(wait.poll_or_start(core, cx, (Cause::Budget, site), next_poll));
            }
            match operation(self.get()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.set_dry(core, direction);
                    *wait = self.start_wait(core, direction, site)?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return Poll::Ready(result),
            }
        }
    }

    /// Lends `f` the wait that all `poll_*` calls for a direction share. Only the latest waker
    /// is woken, and the wait is [loose](Wait::mark_maybe_abandoned).
    #[inline]
    pub(crate) fn with_shared_wait<R>(
        &self,
        direction: Direction,
        f: impl FnOnce(&Core, &mut Wait) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        with_loop(|core| {
            let mut wait = Wait::IDLE;
            self.swap_shared_wait(core, direction, &mut wait)?;
            let result = f(core, &mut wait);
            if result.is_pending() {
                wait.mark_maybe_abandoned(core);
                self.swap_shared_wait(core, direction, &mut wait)?;
            }
            result
        })
    }

    #[inline]
    fn swap_shared_wait(
        &self,
        core: &Core,
        direction: Direction,
        wait: &mut Wait,
    ) -> io::Result<()> {
        self.with_source(core, |source| {
            std::mem::swap(&mut source.sides[direction as usize].shared, wait)
        })
    }
}
