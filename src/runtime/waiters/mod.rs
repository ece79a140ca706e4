//! The waiting list on which all of [`sync`](crate::sync) is built.
//!
//! A list is two indices into one table, so a channel or lock allocates nothing for its waiters,
//! cancelling takes constant time, and a dump finds every waiter and holder by walking the table.

mod table;

use std::cell::Cell;
use std::marker::PhantomData;
use std::task::{Poll, Waker};
use std::{mem, ptr};

pub(crate) use table::shrink;
use table::{Entry, NONE, State, Table, Target};

use super::observe::Site;
use super::task::TaskKey;

/// Keeps an index into a thread's table on that thread.
type NotSend = PhantomData<*const ()>;

/// What a waiter waits for, or a holder holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Awaited {
    Mutex,
    ReadLock,
    WriteLock,
    Permit,
    Notification,
    Message,
    Capacity,
    Oneshot,
    Change,
    Broadcast,
    Closing,
    Barrier,
    Initialization,
}

impl Awaited {
    #[inline]
    pub(crate) fn is_lock(self) -> bool {
        use Awaited::{Initialization, Mutex, Permit, ReadLock, WriteLock};
        matches!(self, Mutex | ReadLock | WriteLock | Permit | Initialization)
    }
}

/// What a dump says of an entry. With two fields it is passed in registers.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub(crate) awaited: Awaited,
    pub(crate) site: Site,
}

impl Label {
    #[inline(always)]
    pub(crate) fn new(awaited: Awaited, site: Site) -> Self {
        Self { awaited, site }
    }
}

/// A future's place in a [`WaitList`]. Its owner must [leave](WaitList::leave) before dropping it.
pub(crate) struct Waiter(u32, NotSend);

impl Waiter {
    pub(crate) const IDLE: Self = Self(NONE, PhantomData);

    /// Whether it has not joined a list, or has left.
    #[inline(always)]
    pub(crate) fn is_idle(&self) -> bool {
        self.0 == NONE
    }

    /// Whether it has joined a list and has been woken.
    #[inline]
    pub(crate) fn is_woken(&self) -> bool {
        table::with(|table| table.get(self.0).is_some_and(|entry| entry.state == State::Woken))
    }

    /// If the waiter has been woken, makes it idle and returns its note. If not, it will wake `waker`.
    #[inline(never)]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Option<usize> {
        let index = self.0;
        let note = table::with(|table| {
            let Entry { state, note, .. } = *table.at(index);
            // A woken entry has given up its waker, so there is none to drop.
            (state == State::Woken).then(|| mem::forget(table.remove(index))).map(|()| note)
        });
        match note {
            Some(_) => self.0 = NONE,
            None => retarget(index, waker),
        }
        note
    }

    /// [`Self::poll`] for a lock: once woken, the waiter's entry goes on as [`WaitList::hold`]'s.
    #[inline]
    pub(crate) fn poll_hold(&mut self, waker: &Waker, is_movable: bool) -> Poll<Hold> {
        let is_woken = table::with(|table| {
            let entry = table.at(self.0);
            let is_woken = entry.state == State::Woken;
            if is_woken {
                (entry.state, entry.note) = (State::Holding, is_movable.into());
            }
            is_woken
        });
        if !is_woken {
            retarget(self.0, waker);
            return Poll::Pending;
        }
        Poll::Ready(Hold(mem::replace(&mut self.0, NONE), PhantomData))
    }
}

#[inline(never)]
fn retarget(index: u32, waker: &Waker) {
    if !table::with(|table| table.at(index).target.is(waker)) {
        // A failed test's probe learns where a task waits from the clone.
        let target = Target::cloned(waker);
        drop(table::with(|table| mem::replace(&mut table.at(index).target, target)));
    }
}

/// Waiters in the order of their arrival, each with a number, its *note*, for the owner's use.
pub(crate) struct WaitList {
    first: Cell<u32>,
    last: Cell<u32>,
    len: Cell<u32>,
    not_send: NotSend,
}

impl WaitList {
    pub(crate) const fn new() -> Self {
        let (first, last) = (Cell::new(NONE), Cell::new(NONE));
        Self { first, last, len: Cell::new(0), not_send: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.get() == NONE
    }

    /// Adds a waiter at the back.
    #[inline(never)]
    pub(crate) fn join(&self, waker: &Waker, label: Label, note: usize) -> Waiter {
        let (target, list) = (Target::of(waker), ptr::from_ref(self).addr());
        table::with(|table| {
            table.has_new_lock_wait |= label.awaited.is_lock();
            let previous = self.last.get();
            let entry = Entry { list, note, previous, ..Entry::new(State::Waiting, target, label) };
            let index = table.insert(entry);
            match table.get(previous) {
                Some(previous) => previous.next = index,
                None => self.first.set(index),
            }
            self.last.set(index);
            self.len.set(self.len.get() + 1);
            Waiter(index, PhantomData)
        })
    }

    /// Makes a waiter of this list idle, woken or not, and returns its note unless it was idle.
    #[inline(always)]
    pub(crate) fn leave(&self, waiter: &mut Waiter) -> Option<usize> {
        (!waiter.is_idle()).then(|| self.remove(mem::replace(&mut waiter.0, NONE)))
    }

    #[inline(never)]
    fn remove(&self, index: u32) -> usize {
        let (note, _target) = table::with(|table| {
            if table.at(index).state == State::Waiting {
                self.unlink(table, index);
            }
            (table.at(index).note, table.remove(index))
        });
        note
    }

    #[inline(always)]
    fn unlink(&self, table: &mut Table, index: u32) {
        let Entry { previous, next, .. } = *table.at(index);
        match table.get(previous) {
            Some(entry) => entry.next = next,
            None => self.first.set(next),
        }
        match table.get(next) {
            Some(entry) => entry.previous = previous,
            None => self.last.set(previous),
        }
        self.len.set(self.len.get() - 1);
    }

    /// Shows `wakes` the first waiter's note, and wakes the waiter if that returns true.
    /// Returns whether a waiter was woken.
    #[inline(always)]
    pub(crate) fn wake_first(&self, wakes: impl FnOnce(&mut usize) -> bool) -> bool {
        self.wake_at(self.first.get(), wakes)
    }

    /// As [`Self::wake_first`], for the newest waiter.
    #[inline(always)]
    pub(crate) fn wake_last(&self, wakes: impl FnOnce(&mut usize) -> bool) -> bool {
        self.wake_at(self.last.get(), wakes)
    }

    #[inline(always)]
    fn wake_at(&self, index: u32, wakes: impl FnOnce(&mut usize) -> bool) -> bool {
        let target = table::with(|table| {
            let entry = table.get(index)?;
            if !wakes(&mut entry.note) {
                return None;
            }
            entry.state = State::Woken;
            let target = entry.target.take();
            self.unlink(table, index);
            Some(target)
        });
        target.map(Target::wake).is_some()
    }

    /// Wakes every waiter, oldest first.
    #[inline(always)]
    pub(crate) fn wake_all(&self) {
        if !self.is_empty() {
            self.wake_each();
        }
    }

    #[inline(never)]
    fn wake_each(&self) {
        // Counted, since a waker may poll its future on the spot and so join again.
        for _ in 0..self.len.get() {
            self.wake_first(|_| true);
        }
    }

    /// Records that the running task holds the lock whose waiters this list has.
    /// A guard that `is_movable` may have gone on to another task by the time of a dump.
    #[inline(never)]
    pub(crate) fn hold(&self, label: Label, is_movable: bool) -> Hold {
        let (list, note) = (ptr::from_ref(self).addr(), usize::from(is_movable));
        let entry = Entry { list, note, ..Entry::new(State::Holding, Target::running(), label) };
        Hold(table::with(|table| table.insert(entry)), PhantomData)
    }
}

/// The record of a guard or a permit, for a dump.
pub(crate) struct Hold(u32, NotSend);

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        // A holder has no waker to drop.
        table::with(|table| mem::forget(table.remove(self.0)));
    }
}

/// A list with room for one waiter, which needs no [`Waiter`]: the latest poll replaces the last.
pub(crate) struct WaitSlot(Cell<u32>, NotSend);

impl WaitSlot {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(NONE), PhantomData)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.0.get() == NONE
    }

    /// `created_at` is for a label whose site may be a combinator's line and not the user's.
    // Not inlined, so that the table's access has one caller and is itself inlined.
    #[inline(never)]
    pub(crate) fn wait(&self, waker: &Waker, label: Label, created_at: Option<Site>) {
        if !self.is_empty() {
            return self.wait_again(waker, label);
        }
        let entry = Entry { created_at, ..Entry::new(State::Waiting, Target::of(waker), label) };
        self.0.set(table::with(|table| table.insert(entry)));
    }

    #[inline(never)]
    fn wait_again(&self, waker: &Waker, label: Label) {
        table::with(|table| {
            let entry = table.at(self.0.get());
            (entry.state, entry.site) = (State::Waiting, label.site);
        });
        retarget(self.0.get(), waker);
    }

    /// Keeps the waiter out of dumps. It is still woken: tokio's channels go on waking a task that
    /// has dropped its `recv()`, and code that makes a new future at each poll relies on that.
    #[inline(always)]
    pub(crate) fn cancel(&self) {
        if !self.is_empty() {
            table::with(|table| table.at(self.0.get()).state = State::Cancelled);
        }
    }

    #[inline(always)]
    pub(crate) fn wake(&self) {
        if !self.is_empty() {
            self.wake_waiter();
        }
    }

    #[inline(never)]
    fn wake_waiter(&self) {
        self.take().wake();
    }

    /// Forgets the waiter without waking it.
    #[inline(always)]
    pub(crate) fn clear(&self) {
        if !self.is_empty() {
            self.drop_waiter();
        }
    }

    #[inline(never)]
    fn drop_waiter(&self) {
        drop(self.take());
    }

    #[inline(always)]
    fn take(&self) -> Target {
        let index = self.0.replace(NONE);
        table::with(|table| table.remove(index))
    }
}

impl Drop for WaitSlot {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}

/// How a task stands to a channel or lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Waits,
    /// Has been woken, and so has been given the lock if this is one, but has not been polled.
    Woken,
    Holds {
        is_movable: bool,
    },
}

/// What a dump learns of an entry.
#[derive(Clone, Copy)]
pub(crate) struct WaiterInfo {
    pub(crate) task: TaskKey,
    pub(crate) role: Role,
    pub(crate) label: Label,
    pub(crate) created_at: Option<Site>,
    /// The same for all the waiters and holders of one lock.
    pub(crate) list: usize,
}

/// Whether a task of this thread has waited for a lock since [`forget_lock_waits`].
pub(crate) fn has_new_lock_wait() -> bool {
    table::with(|table| table.has_new_lock_wait)
}

pub(crate) fn forget_lock_waits() {
    table::with(|table| table.has_new_lock_wait = false);
}

/// The waiters and holders of this thread, whichever loop their tasks are on.
pub(crate) fn list() -> Vec<WaiterInfo> {
    let describe = |entry: &Entry| {
        let role = match entry.state {
            State::Free | State::Cancelled => return None,
            State::Waiting => Role::Waits,
            State::Woken => Role::Woken,
            State::Holding => Role::Holds { is_movable: entry.note != 0 },
        };
        let Entry { awaited, site, created_at, list, .. } = *entry;
        let label = Label { awaited, site };
        Some(WaiterInfo { task: entry.target.task, role, label, created_at, list })
    };
    table::with(|table| table.entries.iter().filter_map(describe).collect())
}
