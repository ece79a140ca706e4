//! The handle by which an object waits for its descriptor.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use super::{Direction, Peer, Source, Status};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::remote::{self, LoopId, Message};
use crate::runtime::{Core, Wait, current};
use crate::sys::{AsSource, Descriptor, Trigger, Watched};
use crate::util::shim::unpoison;

/// How often to check for a change where the poller cannot report one.
const RECHECK: Duration = Duration::from_millis(2);

/// A non-blocking object that can be waited for. It joins each loop that it is used on.
pub(crate) struct Registered<T> {
    /// Declared first, so that the descriptor is closed by the time the loops are told.
    watched: Watched<T>,
    members: Members,
    peer: Peer,
    /// The poller cannot be relied on to report the descriptor, so each wait is a short timer.
    is_unreported: bool,
    /// For each direction, whether it was found ready and no operation has blocked since.
    pub(super) was_ready: [AtomicBool; 2],
}

/// The loops that know a descriptor.
#[derive(Default)]
struct Members {
    /// Each with the descriptor's slot there, which a hand-over may have freed.
    loops: Mutex<Vec<(LoopId, u32)>>,
    /// The slot in the loop that used the descriptor last.
    likeliest_slot: AtomicU32,
    /// How often the descriptor has come to a loop. It changes under the lock.
    arrivals: AtomicUsize,
}

impl Drop for Members {
    fn drop(&mut self) {
        for (id, slot) in unpoison(self.loops.get_mut()).drain(..) {
            let forget = move |core: &Core| core.readiness.forget(slot);
            current::with_local_loop(id.index(), |core| match core {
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
    /// `object` must own its descriptor. A borrowed one could be closed while a leaked handle is
    /// still in a poller, where its number would stand for the next socket.
    pub(crate) fn new(object: T, peer: Peer) -> Self {
        crate::runtime::current::with(|core| core?.schedule_hook().map(|it| it.note_unexplored()));
        Self::from_watched(Watched::new(object), peer)
    }
}

impl<T> Registered<T> {
    pub(crate) fn from_watched(watched: Watched<T>, peer: Peer) -> Self {
        Self {
            watched,
            members: Members::default(),
            peer,
            is_unreported: false,
            was_ready: Default::default(),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        self.watched.get()
    }

    pub(crate) fn descriptor(&self) -> &Descriptor {
        self.watched.descriptor()
    }

    #[cfg(all(unix, any(feature = "net", feature = "stdio")))]
    pub(crate) fn set_unreported(&mut self, is_unreported: bool) {
        self.is_unreported = is_unreported;
    }

    pub(crate) fn into_inner(self) -> T {
        self.watched.into_inner()
    }

    #[inline(always)]
    fn is_real(&self) -> bool {
        self.descriptor().simulated().is_none()
    }

    #[inline(always)]
    fn is_described_by(&self, source: &Source) -> bool {
        Arc::ptr_eq(&source.descriptor, self.watched.descriptor())
    }

    /// `f` must not run user code, such as the destructor of a wait's waker.
    #[inline(always)]
    pub(super) fn with_source<R>(&self, core: &Core, f: impl FnOnce(&mut Source) -> R) -> R {
        let mut slot = self.members.likeliest_slot.load(Relaxed);
        loop {
            if let Some(source) = core.readiness.sources.borrow_mut().get_mut(slot)
                && self.is_described_by(source)
            {
                return f(source);
            }
            slot = self.find_or_join(core);
        }
    }

    #[inline(never)]
    fn find_or_join(&self, core: &Core) -> u32 {
        let is_here = |(id, slot): &(LoopId, u32)| {
            let sources = core.readiness.sources.borrow();
            *id == core.id && sources.get(*slot).is_some_and(|source| self.is_described_by(source))
        };
        let known = unpoison(self.members.loops.lock()).iter().copied().find(is_here);
        let slot = known.map_or_else(
            || {
                self.arrive(
                    core,
                    core.readiness.insert(self.watched.descriptor().clone(), self.peer),
                )
            },
            |(_, slot)| slot,
        );
        self.members.likeliest_slot.store(slot, Relaxed);
        slot
    }

    /// Takes the descriptor from the other loops that know it. Returns `slot`.
    fn arrive(&self, core: &Core, slot: u32) -> u32 {
        let mut loops = unpoison(self.members.loops.lock());
        let arrival = self.members.arrivals.fetch_add(1, Relaxed) + 1;
        let exists = |id: LoopId| remote::find(id.index()).is_some_and(|remote| remote.id == id);
        loops.retain(|(id, _)| *id != core.id && exists(*id));
        let others = loops.clone();
        loops.push((core.id, slot));
        drop(loops);
        if let Some(source) = core.readiness.sources.borrow_mut().get_mut(slot) {
            source.arrival = arrival;
            if std::mem::take(&mut source.has_left) {
                core.readiness.peers.forget(slot);
            }
        }
        if self.is_real() {
            core.readiness.peers.note_activity(core, slot);
        }
        for (other, slot) in others {
            let descriptor = self.watched.descriptor().clone();
            let hand_over =
                move |core: &Core| core.readiness.hand_over(core, slot, &descriptor, arrival);
            current::send(other.index(), Message::Call(Box::new(hand_over)));
        }
        slot
    }

    /// Makes the descriptor the running loop's, if there is one, ahead of any use.
    pub(crate) fn adopt(&self) {
        current::with(|core| core.map(|core| self.with_source(core, |_| ())));
    }

    /// Data or a close may now be on its way to the peer, which matters to a paused clock.
    #[inline]
    pub(super) fn note_sent(&self, core: &Core) {
        if core.clock.is_paused() && self.is_real() {
            let (slot, arrival) = self.with_source(core, |source| (source.slot, source.arrival));
            if arrival == self.members.arrivals.load(Relaxed) {
                core.readiness.peers.note_activity(core, slot);
            } else {
                // The descriptor has been elsewhere, and is back.
                self.arrive(core, slot);
            }
        }
    }

    /// Enters the poller ahead of any wait, which shows whether the descriptor can be polled.
    pub(crate) fn watch_now(&self, core: &Core, direction: Direction) -> io::Result<()> {
        self.with_source(core, |source| {
            core.readiness.watch(core, source, direction, Trigger::Level)
        })
    }

    /// Starts a wait for the next poll phase that finds the descriptor ready.
    #[inline]
    pub(crate) fn start_wait(
        &self,
        core: &Core,
        direction: Direction,
        site: Site,
    ) -> io::Result<Wait> {
        self.start_wait_for(core, (direction, site), Trigger::Level)
    }

    /// With [`Trigger::Edge`], or after a false alarm, readiness that has been reported already
    /// does not end the wait.
    pub(super) fn start_wait_for(
        &self,
        core: &Core,
        (direction, site): (Direction, Site),
        mut trigger: Trigger,
    ) -> io::Result<Wait> {
        let (wait, slot) = self.with_source(core, |source| {
            let side = source.side(direction);
            if side.status == Status::FalseAlarm {
                trigger = Trigger::Edge;
            }
            if self.is_unreported
                || trigger == Trigger::Edge && self.is_real() && !core.poller()?.supports_edge()
            {
                return Ok((core.timers.start_rest(core, RECHECK, site), source.slot));
            }
            let cause = [Cause::Readable, Cause::Writable][direction as usize];
            let (wait, key) = Wait::start(core, cause, site);
            if side.waiting.len() == side.waiting.capacity() {
                side.waiting.retain(|key| core.waits.is_live(*key));
                side.waiting.reserve_exact(side.waiting.len() + 1);
            }
            side.waiting.push(key);
            core.readiness.watch(core, source, direction, trigger).map(|()| (wait, source.slot))
        })?;
        if self.is_real() {
            core.readiness.peers.note_activity(core, slot);
        }
        Ok(wait)
    }

    /// Polls a wait of this descriptor's, which may [complete in place](crate::runtime::in_place).
    #[inline]
    pub(super) fn poll_wait(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        direction: Direction,
    ) -> Poll<()> {
        if wait.poll(core, cx).is_pending() {
            let is_ready = || self.descriptor().is_ready(direction.interest());
            if !self.with_source(core, |source| {
                core.in_place.completes(core, &mut source.side(direction).pending_polls, is_ready)
            }) {
                return Poll::Pending;
            }
            *wait = Wait::DONE;
        }
        Poll::Ready(())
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
            self.poll_wait((core, wait), cx, direction).map(Ok)
        })
    }

    /// Lends `f` the wait that all `poll_*` calls for a direction share. Only the latest waker
    /// is woken, and the wait [may be abandoned](Wait::mark_maybe_abandoned).
    #[inline]
    pub(crate) fn with_shared_wait<R>(
        &self,
        direction: Direction,
        f: impl FnOnce(&Core, &mut Wait) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        with_loop(|core| {
            let swap = |wait: &mut Wait| {
                self.with_source(core, |source| {
                    std::mem::swap(&mut source.side(direction).shared, wait)
                });
            };
            let mut wait = Wait::IDLE;
            swap(&mut wait);
            let result = f(core, &mut wait);
            if result.is_pending() {
                wait.mark_maybe_abandoned(core);
                swap(&mut wait);
            }
            result
        })
    }
}

#[cfg(all(test, unix, feature = "net"))]
mod tests {
    use futures_lite::AsyncReadExt;

    use crate::io::pipe::Pipe;

    #[test]
    fn a_descriptor_that_the_poller_cannot_report_is_tried_again_after_a_rest() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let mut pipe = Pipe::new(reader).unwrap();
        pipe.registered.set_unreported(true);
        crate::block_on(async {
            crate::spawn(async move { std::io::Write::write_all(&mut writer, b"all") });
            assert_eq!(pipe.read_to_end(&mut Vec::new()).await.unwrap(), 3);
            assert_eq!(crate::current_phase(), Some(crate::Phase::Timers));
        });
    }
}
