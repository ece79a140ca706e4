//! Waits that fire when a descriptor is ready.
//!
//! Descriptors are watched level-triggered, so no readiness can be lost. One enters the poller
//! when it is first waited for, and leaves when it is reported and nobody waits any more.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::{Core, Line, Wait, WaitKey, current};
use crate::observe::{Cause, Site};
use crate::remote::{LoopId, Message};
use crate::shim::unpoison;
use crate::sys::{AsSource, Descriptor, Events, Interest, Watched};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// What is behind a descriptor, which decides whether a paused clock waits for it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Peer {
    /// Something that takes real time.
    Outside,
    /// Nothing that is sure to answer, as for a signal.
    Nobody,
}

#[derive(Default)]
struct Side {
    /// Some may be stale.
    waiting: Vec<WaitKey>,
    /// The wait of `poll_*` methods, which have no future to keep one in.
    shared: Wait,
}

/// What one loop knows of a descriptor.
struct Source {
    descriptor: Arc<Descriptor>,
    peer: Peer,
    watched: Interest,
    sides: [Side; 2],
}

#[derive(Default)]
pub(crate) struct Readiness {
    /// By the descriptors' keys.
    sources: RefCell<Vec<Option<Source>>>,
    /// How many are in the poller.
    watched: Cell<usize>,
    events: RefCell<Events>,
}

impl Readiness {
    #[inline(always)]
    pub(crate) fn is_watching(&self) -> bool {
        self.watched.get() > 0
    }

    pub(super) fn clear(&self) {
        drop(self.sources.take());
    }

    /// Drops what is known of a descriptor that has been closed.
    fn forget(&self, key: usize) {
        let closed = |source: &mut Source| !source.descriptor.is_open();
        let source = self.sources.borrow_mut().get_mut(key).and_then(|slot| slot.take_if(closed));
        if source.is_some_and(|source| source.watched.contains(&true)) {
            self.watched.set(self.watched.get() - 1);
        }
    }
}

impl Core {
    fn watch(&self, source: &mut Source, direction: Direction, on: bool) -> io::Result<()> {
        let mut interest = source.watched;
        interest[direction as usize] = on;
        if interest != source.watched {
            source.descriptor.set_interest(self.remote.poller()?, interest)?;
            let count = |interest: Interest| usize::from(interest.contains(&true));
            let watched = &self.readiness.watched;
            watched.set(watched.get() + count(interest) - count(source.watched));
            source.watched = interest;
        }
        Ok(())
    }

    /// Waits on the poller, and lands the waits of each ready descriptor.
    #[inline]
    pub(crate) fn poll_descriptors(&self, timeout: Option<Duration>) -> io::Result<()> {
        let readiness = &self.readiness;
        let land = |key: usize, ready: Interest| {
            let mut sources = readiness.sources.borrow_mut();
            let Some(Some(source)) = sources.get_mut(key) else { return };
            let mut landed = self.landed.borrow_mut();
            for direction in [Direction::Read, Direction::Write] {
                if !ready[direction as usize] {
                    continue;
                }
                let before = landed.len();
                let waiting = source.sides[direction as usize].waiting.drain(..);
                landed.extend(waiting.filter(|key| self.waits.is_live(*key)).map(Message::Fire));
                if landed.len() == before {
                    // This fails only for a descriptor that was closed behind our back.
                    let _ = self.watch(source, direction, false);
                }
            }
        };
        let events = &mut readiness.events.borrow_mut();
        self.remote.poller()?.wait(events, readiness.watched.get(), timeout, land)
    }

    /// Whether a paused clock has to wait in real time.
    #[inline]
    pub(crate) fn awaits_real_work(&self) -> bool {
        self.waits.has_real_work() || self.readiness.is_watching() && self.awaits_outside_peer()
    }

    fn awaits_outside_peer(&self) -> bool {
        self.readiness.sources.borrow().iter().flatten().any(|source| {
            let mut waiting = source.sides.iter().flat_map(|side| &side.waiting);
            matches!(source.peer, Peer::Outside) && waiting.any(|key| self.waits.is_live(*key))
        })
    }
}

/// A non-blocking object that can be waited for. It joins each loop that it is used on.
pub(crate) struct Registered<T> {
    /// Declared first, so that the descriptor is closed by the time the loops are told.
    watched: Watched<T>,
    members: Members,
    peer: Peer,
}

/// The loops that know a descriptor.
struct Members {
    key: usize,
    loops: Mutex<Vec<LoopId>>,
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
        let members = Members { key: watched.descriptor().key(), loops: Mutex::default() };
        Self { watched, members, peer }
    }
}

impl<T> Registered<T> {
    #[inline]
    pub(crate) fn get(&self) -> &T {
        self.watched.get()
    }

    pub(crate) fn into_inner(self) -> T {
        self.watched.into_inner()
    }

    /// `f` must not run user code, such as the destructor of a wait's waker.
    #[inline(always)]
    fn with_source<R>(&self, core: &Core, f: impl FnOnce(&mut Source) -> R) -> io::Result<R> {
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
        });
        let mut loops = unpoison(self.members.loops.lock());
        if !loops.is_empty() {
            loops.retain(|id| {
                crate::remote::find(id.index()).is_some_and(|remote| remote.id == *id)
            });
        }
        loops.push(core.id);
        Ok(())
    }

    /// Enters the poller ahead of any wait, which shows whether it can.
    pub(crate) fn watch_now(&self, core: &Core, direction: Direction) -> io::Result<()> {
        self.with_source(core, |source| core.watch(source, direction, true))?
    }

    fn start_wait(&self, core: &Core, direction: Direction, site: Site) -> io::Result<Wait> {
        let cause = [Cause::Readable, Cause::Writable][direction as usize];
        let (wait, key) = Wait::start(core, cause, site);
        self.with_source(core, |source| {
            let waiting = &mut source.sides[direction as usize].waiting;
            if waiting.len() == waiting.capacity() {
                waiting.retain(|key| core.waits.is_live(*key));
                waiting.reserve_exact(waiting.len() + 1);
            }
            waiting.push(key);
            core.watch(source, direction, true)
        })??;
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

    /// Tries `operation`, and again in each poll phase that finds the descriptor ready, until it
    /// does not say `WouldBlock`.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        wait: &mut Wait,
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        with_loop(|core| {
            loop {
                if wait.is_of(core) {
                    ready!(wait.poll(core, cx));
                } else if !core.tasks.spend_io_budget() {
                    let next_poll = |key| core.join_line(Line::Poll, key);
                    ready!(wait.poll_or_start(core, cx, (Cause::Budget, site), next_poll));
                }
                match operation(self.get()) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        *wait = self.start_wait(core, direction, site)?;
                    }
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    result => return Poll::Ready(result),
                }
            }
        })
    }

    /// Lends `f` the wait that all `poll_*` calls for a direction share. Only the latest waker
    /// is woken, and the wait lasts until it fires or the object is dropped.
    #[inline]
    pub(crate) fn with_shared_wait<R>(
        &self,
        direction: Direction,
        f: impl FnOnce(&mut Wait) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        with_loop(|core| {
            let swap = |wait| {
                self.with_source(core, |source| {
                    std::mem::replace(&mut source.sides[direction as usize].shared, wait)
                })
            };
            let mut wait = swap(Wait::IDLE)?;
            let result = f(&mut wait);
            if result.is_pending() {
                swap(wait)?;
            }
            result
        })
    }
}
