//! The handle by which a future owns an entry in its loop's table of waits.

use std::task::{Context, Poll};

use super::{Core, PhaseQueue, WaitKey, current};
use crate::clock::Tick;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::remote::{LoopId, Message};
use crate::runtime::task::{TaskKey, task_key_of};

const SLOT_BITS: u32 = 28;

/// A slot, below the low 36 bits of its loop's serial number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WaitId(u64);

impl WaitId {
    #[inline(always)]
    pub(super) fn slot(self) -> u32 {
        self.0 as u32 % (1 << SLOT_BITS)
    }

    /// Zero for each of [`Wait`]'s constants.
    #[inline(always)]
    fn loop_index(self) -> u16 {
        LoopId::index_of(self.0 >> SLOT_BITS)
    }

    #[inline(always)]
    pub(super) fn is_of(self, core: &Core) -> bool {
        (self.0 ^ core.id.serial() << SLOT_BITS) >> SLOT_BITS == 0
    }
}

/// A wait for one event. Dropping it, on any thread, withdraws it.
///
/// A wait is of no use to another loop, so a future that finds itself on one starts a new wait.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Wait(WaitId);

impl Default for Wait {
    fn default() -> Self {
        Self::IDLE
    }
}

impl Wait {
    pub(crate) const IDLE: Self = Self(WaitId(0));
    /// Fired, and seen to have.
    pub(crate) const DONE: Self = Self(WaitId(1));
    /// Not started, like `IDLE`, but the owner can tell them apart.
    pub(crate) const POSTPONED: Self = Self(WaitId(2));

    /// Adds a wait to the table. The caller puts its key where it will be fired.
    #[inline(always)]
    pub(crate) fn start(core: &Core, cause: Cause, site: Site) -> (Self, WaitKey) {
        Self::own(core, core.waits.insert(cause, site, |_| ()))
    }

    #[inline(always)]
    fn own(core: &Core, key: WaitKey) -> (Self, WaitKey) {
        assert!(key.slot() < 1 << SLOT_BITS, "a loop has room for 2^28 timers and other waits");
        (Self(WaitId(core.id.serial() << SLOT_BITS | u64::from(key.slot()))), key)
    }

    /// A wait that nobody polls and nothing fires: it counts as awaited until it is dropped.
    pub(crate) fn guard(core: &Core, cause: Cause, site: Site, holds_loop: bool) -> Self {
        let owner = core.guard_owner();
        let prepare = |entry: &mut _| core.waits.set_polled(entry, owner, holds_loop);
        Self::own(core, core.waits.insert(cause, site, prepare)).0
    }

    #[inline(always)]
    pub(crate) fn is_done(&self) -> bool {
        self.0 == WaitId(1)
    }

    #[inline(always)]
    pub(crate) fn is_postponed(&self) -> bool {
        self.0 == WaitId(2)
    }

    /// Whether the wait was started on this loop and is not done.
    #[inline(always)]
    pub(crate) fn is_of(&self, core: &Core) -> bool {
        self.0.is_of(core)
    }

    #[inline(always)]
    pub(super) fn slot(&self, core: &Core) -> u32 {
        assert!(self.is_of(core), "the wait is not this loop's");
        self.0.slot()
    }

    /// Gives `f` the wait's loop, if the wait is started and its loop belongs to this thread.
    #[inline]
    pub(crate) fn with_home<R>(&mut self, f: impl FnOnce(&mut Self, Option<&Core>) -> R) -> R {
        let id = self.0;
        current::with(|running| match running {
            Some(core) if id.is_of(core) => f(self, running),
            _ if id.loop_index() == 0 => f(self, None),
            _ => current::with_local_loop(id.loop_index(), |core| {
                f(self, core.filter(|core| id.is_of(core)))
            }),
        })
    }

    /// Whether the wait has fired, as far as this thread can tell.
    pub(crate) fn has_fired(&self) -> bool {
        self.is_done()
            || current::with_local_loop(self.0.loop_index(), |core| {
                core.is_some_and(|core| self.has_fired_on(core))
            })
    }

    /// Whether this is a wait of this loop that has fired, and has not been polled since.
    #[inline]
    pub(crate) fn has_fired_on(&self, core: &Core) -> bool {
        self.is_of(core) && core.waits.with_slot(self.0.slot(), |entry| entry.fired)
    }

    /// Polls a timer of this loop, which may [complete in place](super::in_place).
    #[inline(always)]
    pub(crate) fn poll_timer(&mut self, core: &Core, cx: &Context<'_>, deadline: Tick) -> Poll<()> {
        if self.poll(core, cx).is_pending() {
            if !core.in_place.timer_completes(core, self.0.slot(), deadline) {
                return Poll::Pending;
            }
            *self = Self::DONE;
        }
        Poll::Ready(())
    }

    pub(crate) fn set_held(&self, core: &Core, held: bool) {
        core.waits
            .with_slot(self.slot(core), |entry| core.waits.set_held(entry, held && !entry.fired));
    }

    /// Polls a wait of this loop. From then on the wait holds the loop, unless inside `unref`.
    #[inline(always)]
    pub(crate) fn poll(&mut self, core: &Core, cx: &Context<'_>) -> Poll<()> {
        self.poll_holding(core, cx, !core.unref.get())
    }

    #[inline(always)]
    pub(crate) fn poll_holding(&mut self, core: &Core, cx: &Context<'_>, hold: bool) -> Poll<()> {
        let slot = self.slot(core);
        if !core.waits.poll(slot, cx.waker(), core.tasks.running(), hold) {
            return Poll::Pending;
        }
        self.0 = WaitId(1);
        core.waits.remove_fired(slot);
        Poll::Ready(())
    }

    /// Polls the wait, having first started it, and given `enqueue` its key, if it is not under
    /// way on this loop. So a wait that is done starts again.
    #[inline(always)]
    pub(crate) fn poll_or_start(
        &mut self,
        core: &Core,
        cx: &Context<'_>,
        (cause, site): (Cause, Site),
        enqueue: impl FnOnce(WaitKey),
    ) -> Poll<()> {
        if self.is_of(core) {
            return self.poll(core, cx);
        }
        let running = core.tasks.running();
        let prepare = |entry: &mut _| core.waits.set_polled(entry, running, !core.unref.get());
        let key;
        (*self, key) = Self::own(core, core.waits.insert(cause, site, prepare));
        enqueue(key);
        if task_key_of(cx.waker()) != Some(running) {
            core.waits.update_waker(key.slot(), cx.waker(), running);
        }
        Poll::Pending
    }

    /// Has the wait call `callback` when it fires. No task awaits it, and it does not hold the loop.
    #[allow(dead_code, reason = "only watches and children have callbacks")]
    pub(crate) fn set_callback(&self, core: &Core, callback: &std::task::Waker) {
        core.waits.poll(self.slot(core), callback, TaskKey::NONE, false);
    }

    /// Completes in the next poll phase, whatever the system says.
    pub(crate) fn poll_next_phase(
        &mut self,
        core: &Core,
        cx: &Context<'_>,
        site: Site,
    ) -> Poll<()> {
        self.poll_or_start(core, cx, (Cause::Budget, site), |key| {
            core.enqueue(PhaseQueue::Poll, key)
        })
    }

    /// Withdraws the wait and wakes its waiter, which finds it `IDLE`.
    pub(crate) fn interrupt(&mut self) {
        let id = std::mem::replace(&mut self.0, WaitId(0));
        if id.loop_index() != 0 {
            let interrupt = move |core: &Core| core.interrupt(id);
            current::send(id.loop_index(), Message::Call(Box::new(interrupt)));
        }
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        if self.0.loop_index() != 0 {
            withdraw(self.0);
        }
    }
}

fn withdraw(id: WaitId) {
    current::with(
        #[inline(always)]
        |core| match core {
            Some(core) if id.is_of(core) => drop(core.release(id.slot())),
            _ => current::send(id.loop_index(), Message::Release(id)),
        },
    );
}
