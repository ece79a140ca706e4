//! The table of everything that a loop's tasks are waiting for, and what holds the loop.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use crate::runtime::observe::{Cause, Site};
use crate::runtime::task::{TaskKey, contain, task_key_of};
use crate::util::{self, Pages};

/// One arming of a wait: its stamp, its slot, and a set bit. Later armings have greater keys.
/// A queue may keep a key that has gone stale, which then does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaitKey(pub(crate) u64);

impl WaitKey {
    #[inline(always)]
    fn new(stamp: u32, slot: u32) -> Self {
        Self(u64::from(stamp) << 32 | u64::from(slot) << 1 | 1)
    }

    #[inline(always)]
    fn stamp(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(super) fn slot(self) -> u32 {
        self.0 as u32 >> 1
    }
}

/// Who is told when a wait fires.
pub(super) struct Waiter {
    /// The task to run. With a waker, the task that last polled the wait.
    pub(super) task: TaskKey,
    /// Any waker but a bare one of this loop.
    pub(super) waker: Option<Box<Waker>>,
}

impl Waiter {
    const NOBODY: Self = Self { task: TaskKey::NONE, waker: None };
}

pub(super) struct Entry {
    stamp: u32,
    pub(super) cause: Cause,
    pub(super) fired: bool,
    /// Whether the wait has been polled and has not fired, if its cause bears on a paused clock.
    awaited: Option<bool>,
    /// Holds the loop.
    held: bool,
    pub(super) site: Site,
    waiter: Waiter,
}

/// What a report says of a wait that has not fired.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WaitInfo {
    pub(crate) key: WaitKey,
    pub(crate) cause: Cause,
    pub(crate) site: Site,
    /// The task that last polled the wait.
    pub(crate) task: TaskKey,
    pub(crate) holds_loop: bool,
}

impl Entry {
    fn info(&self, slot: u32) -> WaitInfo {
        WaitInfo {
            key: WaitKey::new(self.stamp, slot),
            cause: self.cause,
            site: self.site,
            task: self.waiter.task,
            holds_loop: self.held,
        }
    }
}

#[derive(Default)]
pub(crate) struct Waits {
    entries: RefCell<Pages<Entry>>,
    /// Counts armings. The low half is the stamp.
    armings: Cell<u64>,
    /// How many waits hold the loop: those that are no immediates, and those that are.
    held: [Cell<usize>; 2],
    real_work: Cell<usize>,
    /// Counts the waits that were started for anything but a timer, and wraps.
    untimed_starts: Cell<u32>,
    advances: Cell<usize>,
}

impl Waits {
    /// How many waits hold the loop.
    #[inline(always)]
    pub(crate) fn held(&self) -> usize {
        self.held[0].get() + self.held_immediates()
    }

    #[inline(always)]
    pub(super) fn held_immediates(&self) -> usize {
        self.held[1].get()
    }

    /// Whether a wait is for something that takes real time, descriptors aside.
    #[inline]
    pub(super) fn has_real_work(&self) -> bool {
        self.real_work.get() > 0
    }

    #[inline(always)]
    pub(crate) fn is_advancing(&self) -> bool {
        self.advances.get() > 0
    }

    /// How often the stamps have wrapped.
    #[inline(always)]
    pub(super) fn era(&self) -> u64 {
        self.armings.get() >> 32
    }

    #[cfg(test)]
    pub(super) fn skip_armings(&self, count: u64) {
        self.armings.set(self.armings.get() + count);
    }

    #[inline(always)]
    fn next_stamp(&self) -> u32 {
        self.armings.set(self.armings.get() + 1);
        self.armings.get() as u32
    }

    #[inline(always)]
    pub(super) fn insert(
        &self,
        cause: Cause,
        site: Site,
        prepare: impl FnOnce(&mut Entry),
    ) -> WaitKey {
        let stamp = self.next_stamp();
        let waiter = Waiter::NOBODY;
        if !cause.is_timer() {
            self.untimed_starts.set(self.untimed_starts.get().wrapping_add(1));
        }
        let awaited = (cause == Cause::Advance || cause.is_real_work()).then_some(false);
        let mut entry = Entry { stamp, cause, fired: false, awaited, held: false, site, waiter };
        prepare(&mut entry);
        WaitKey::new(stamp, self.entries.borrow_mut().insert(entry))
    }

    /// `f` must not run user code, such as a waker's destructor.
    #[inline(always)]
    pub(super) fn with_slot<R>(&self, slot: u32, f: impl FnOnce(&mut Entry) -> R) -> R {
        f(self.entries.borrow_mut().get_mut(slot).expect("a wait owns its slot"))
    }

    /// Like [`Self::with_slot`], if the key is the wait's latest and has not fired.
    #[inline(always)]
    pub(super) fn with_live<R>(&self, key: WaitKey, f: impl FnOnce(&mut Entry) -> R) -> Option<R> {
        let mut entries = self.entries.borrow_mut();
        entries
            .get_mut(key.slot())
            .filter(|entry| entry.stamp == key.stamp() && !entry.fired)
            .map(f)
    }

    #[inline(always)]
    pub(crate) fn is_live(&self, key: WaitKey) -> bool {
        self.with_live(key, |_| ()).is_some()
    }

    /// Starts to load a wait that will soon fire.
    #[inline(always)]
    pub(super) fn prefetch(&self, key: WaitKey) {
        self.entries.borrow_mut().locate(key.slot()).into_iter().for_each(crate::sys::prefetch);
    }

    /// Makes the wait's keys stale, and returns a new one. The waiter stays.
    #[inline]
    pub(super) fn rearm(&self, slot: u32) -> WaitKey {
        let stamp = self.next_stamp();
        self.with_slot(slot, |entry| (entry.stamp, entry.fired) = (stamp, false));
        WaitKey::new(stamp, slot)
    }

    #[inline(always)]
    pub(super) fn set_held(&self, entry: &mut Entry, held: bool) {
        if std::mem::replace(&mut entry.held, held) != held {
            count(&self.held[usize::from(entry.cause == Cause::Immediate)], held);
        }
    }

    #[inline(always)]
    fn set_awaited(&self, entry: &mut Entry, awaited: bool) {
        let Some(known) = &mut entry.awaited else { return };
        if std::mem::replace(known, awaited) != awaited {
            let is_advance = entry.cause == Cause::Advance;
            count(if is_advance { &self.advances } else { &self.real_work }, awaited);
        }
    }

    #[inline(always)]
    pub(super) fn set_polled(&self, entry: &mut Entry, running: TaskKey, hold: bool) {
        if hold {
            self.set_held(entry, true);
        }
        self.set_awaited(entry, true);
        entry.waiter.task = running;
    }

    /// Lets go of the loop, and returns the waiter.
    #[inline(always)]
    fn end(&self, entry: &mut Entry) -> Waiter {
        self.set_held(entry, false);
        self.set_awaited(entry, false);
        std::mem::replace(&mut entry.waiter, Waiter::NOBODY)
    }

    /// Returns whether the wait has fired. If not, `waker` is the one to wake when it does.
    #[inline(always)]
    pub(super) fn poll(&self, slot: u32, waker: &Waker, running: TaskKey, hold: bool) -> bool {
        let mut has_waker = false;
        let fired = self.with_slot(slot, |entry| {
            if !entry.fired {
                self.set_polled(entry, running, hold);
                has_waker = entry.waiter.waker.is_some();
            }
            entry.fired
        });
        if !fired && (has_waker || task_key_of(waker) != Some(running)) {
            self.update_waker(slot, waker, running);
        }
        fired
    }

    #[inline(never)]
    pub(super) fn update_waker(&self, slot: u32, waker: &Waker, running: TaskKey) {
        let is_known = |entry: &mut Entry| {
            entry.waiter.waker.as_ref().is_some_and(|known| known.will_wake(waker))
        };
        if !self.with_slot(slot, is_known) {
            let waker = (task_key_of(waker) != Some(running)).then(|| Box::new(waker.clone()));
            drop(self.with_slot(slot, |entry| std::mem::replace(&mut entry.waiter.waker, waker)));
        }
    }

    /// Marks the wait as fired and returns whom to tell, unless the key is stale.
    #[inline(always)]
    pub(super) fn mark_fired(&self, key: WaitKey) -> Option<(Waiter, Cause, Site)> {
        self.with_live(key, |entry| {
            entry.fired = true;
            (self.end(entry), entry.cause, entry.site)
        })
    }

    /// Frees the slot. Returns the waiter, and whether the wait was a timer that had yet to fire.
    #[inline(always)]
    pub(super) fn remove(&self, slot: u32) -> (Waiter, bool) {
        let mut entry = self.entries.borrow_mut().remove(slot);
        let is_timer = !entry.fired && entry.cause.is_timer();
        (self.end(&mut entry), is_timer)
    }

    /// Frees the slot of a wait that has fired, which has no waiter and counts for nothing.
    #[inline(always)]
    pub(super) fn remove_fired(&self, slot: u32) {
        std::mem::forget(self.entries.borrow_mut().remove(slot));
    }

    /// `None` if the key is stale.
    pub(crate) fn info(&self, key: WaitKey) -> Option<WaitInfo> {
        self.with_live(key, |entry| entry.info(key.slot()))
    }

    #[inline]
    pub(super) fn key_of(&self, slot: u32) -> WaitKey {
        self.with_slot(slot, |entry| WaitKey::new(entry.stamp, slot))
    }

    /// A wait that holds the loop and that `accept` accepts.
    pub(super) fn find_held(&self, accept: impl Fn(WaitKey) -> bool) -> Option<WaitKey> {
        let entries = self.entries.borrow();
        let held = entries.iter().filter(|(_, entry)| entry.held);
        held.map(|(slot, entry)| entry.info(slot).key).find(|key| accept(*key))
    }

    /// Leaves the wait as if it had never been polled.
    pub(super) fn take_waiter(&self, key: WaitKey) -> Option<Waiter> {
        self.with_live(key, |entry| self.end(entry))
    }

    /// Changes whenever a wait is started that is not a timer.
    pub(crate) fn untimed_starts(&self) -> u32 {
        self.untimed_starts.get()
    }

    /// The waits that have not fired, oldest first.
    pub(crate) fn list(&self) -> Vec<WaitInfo> {
        let describe = |(slot, entry): (u32, &Entry)| entry.info(slot);
        let entries = self.entries.borrow();
        let mut list: Vec<_> =
            entries.iter().filter(|(_, entry)| !entry.fired).map(describe).collect();
        util::sort_by_key(&mut list, |wait| wait.key);
        list
    }

    /// The wait that was polled with a task's own waker, if there is just one among at most `most`.
    pub(crate) fn sole_awaited(&self, most: usize) -> Option<WaitInfo> {
        let entries = self.entries.borrow();
        if entries.iter().nth(most).is_some() {
            return None;
        }
        let mut awaited = entries.iter().filter(|(_, entry)| {
            entry.waiter.task != TaskKey::NONE && entry.waiter.waker.is_none()
        });
        let (slot, entry) = awaited.next()?;
        awaited.next().is_none().then(|| entry.info(slot))
    }

    /// How many timers have yet to fire.
    pub(crate) fn count_timers(&self) -> usize {
        self.entries
            .borrow()
            .iter()
            .filter(|(_, entry)| !entry.fired && entry.cause.is_timer())
            .count()
    }

    /// Returns whether there were any.
    pub(super) fn drop_wakers(&self) -> bool {
        if self.usage().0 == 0 {
            return false;
        }
        let take = |wait: WaitInfo| self.with_live(wait.key, |entry| entry.waiter.waker.take())?;
        let wakers: Vec<_> = self.list().into_iter().filter_map(take).collect();
        let any = !wakers.is_empty();
        wakers.into_iter().for_each(|waker| contain(|| drop(waker)));
        any
    }

    #[inline]
    pub(super) fn usage(&self) -> (usize, usize) {
        self.entries.borrow().usage()
    }

    pub(super) fn shrink(&self) {
        self.entries.borrow_mut().shrink();
    }
}

#[inline(always)]
fn count(counter: &Cell<usize>, up: bool) {
    counter.set(if up { counter.get() + 1 } else { counter.get() - 1 });
}
