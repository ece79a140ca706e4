//! The thread's table of entries, in which every waiting list keeps its links.
//!
//! The table belongs to the thread because a channel may be older than a loop, and outlive it.
//! No waker is cloned, woken or dropped while the table is borrowed: any of those may run user code.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::task::Waker;

use super::{Awaited, Label};
use crate::runtime::current;
use crate::runtime::observe::Site;
use crate::runtime::task::{self, TaskKey, task_key_of};

/// The index of no entry.
pub(super) const NONE: u32 = u32::MAX;

thread_local! {
    /// Has no destructor, so that other thread-locals' destructors can still drop their channels.
    static TABLE: ManuallyDrop<RefCell<Table>> =
        const { ManuallyDrop::new(RefCell::new(Table { entries: Vec::new(), free: NONE, has_new_lock_wait: false })) };
    static SHRINK_AT_EXIT: ShrinkAtExit = const { ShrinkAtExit };
}

struct ShrinkAtExit;

impl Drop for ShrinkAtExit {
    fn drop(&mut self) {
        shrink();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Free,
    /// In a list or a slot.
    Waiting,
    /// In a slot, but the future that waited has been dropped.
    Cancelled,
    /// Taken out of its list, and not polled since.
    Woken,
    /// Stands for a guard or a permit.
    Holding,
}

/// Whom to wake. A task's own waker is not stored, since its key says the same.
pub(super) struct Target {
    pub(super) task: TaskKey,
    waker: Option<Waker>,
}

impl Target {
    #[inline(always)]
    pub(super) fn of(waker: &Waker) -> Self {
        match task_key_of(waker) {
            Some(task) => Self { task, waker: None },
            None => Self::cloned(waker),
        }
    }

    #[inline(always)]
    pub(super) fn cloned(waker: &Waker) -> Self {
        Self { waker: Some(waker.clone()), ..Self::running() }
    }

    #[inline(always)]
    pub(super) fn running() -> Self {
        let task = current::with(|core| core.map_or(TaskKey::NONE, |core| core.tasks.running()));
        Self { task, waker: None }
    }

    #[inline(always)]
    pub(super) fn is(&self, waker: &Waker) -> bool {
        match &self.waker {
            Some(stored) => stored.will_wake(waker),
            None => task_key_of(waker) == Some(self.task),
        }
    }

    /// Moves the waker out, and leaves the task for a dump to name.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Self {
        Self { task: self.task, waker: self.waker.take() }
    }

    #[inline(always)]
    pub(super) fn wake(self) {
        match self.waker {
            Some(waker) => waker.wake(),
            None => task::wake(self.task),
        }
    }
}

pub(super) struct Entry {
    pub(super) target: Target,
    pub(super) site: Site,
    pub(super) created_at: Option<Site>,
    /// The address of the list, which tells one lock from another.
    pub(super) list: usize,
    /// Belongs to the list's owner: a semaphore counts here the permits that are still owed.
    pub(super) note: usize,
    pub(super) previous: u32,
    /// Also links the free entries.
    pub(super) next: u32,
    pub(super) awaited: Awaited,
    pub(super) state: State,
}

impl Entry {
    #[inline(always)]
    pub(super) fn new(state: State, target: Target, label: Label) -> Self {
        let Label { awaited, site } = label;
        let (previous, next) = (NONE, NONE);
        Self { target, site, created_at: None, list: 0, note: 0, previous, next, awaited, state }
    }
}

pub(super) struct Table {
    pub(super) entries: Vec<Entry>,
    free: u32,
    pub(super) has_new_lock_wait: bool,
}

#[inline(always)]
pub(super) fn with<R>(f: impl FnOnce(&mut Table) -> R) -> R {
    // Unlike `with`, `try_with` is inlined.
    let result = TABLE.try_with(
        #[inline(always)]
        |table| f(&mut table.borrow_mut()),
    );
    result.unwrap_or_else(|_| unreachable!("the table has no destructor"))
}

impl Table {
    #[inline(always)]
    pub(super) fn at(&mut self, index: u32) -> &mut Entry {
        &mut self.entries[index as usize]
    }

    /// `None` for [`NONE`].
    #[inline(always)]
    pub(super) fn get(&mut self, index: u32) -> Option<&mut Entry> {
        self.entries.get_mut(index as usize)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, entry: Entry) -> u32 {
        if self.free as usize >= self.entries.len() {
            self.grow(entry.site);
        }
        let index = self.free;
        // A free entry has no waker to drop.
        self.free = ManuallyDrop::new(mem::replace(self.at(index), entry)).next;
        index
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, site: Site) {
        assert!(
            self.entries.len() < NONE as usize,
            "a thread has room for 2^32 waiters and guards"
        );
        if self.entries.is_empty() {
            let _ = SHRINK_AT_EXIT.try_with(|_| ());
        }
        self.free = self.entries.len() as u32;
        let target = Target { task: TaskKey::NONE, waker: None };
        self.entries.push(Entry::new(State::Free, target, Label::new(Awaited::Notification, site)));
    }

    /// Frees an entry that is in no list. The caller wakes or drops the result outside the borrow.
    #[inline(always)]
    #[must_use]
    pub(super) fn remove(&mut self, index: u32) -> Target {
        let next = mem::replace(&mut self.free, index);
        let entry = self.at(index);
        (entry.state, entry.next) = (State::Free, next);
        entry.target.take()
    }
}

/// Gives back the memory past the last entry in use, and has the first entries reused first.
pub(crate) fn shrink() {
    with(|Table { entries, free, .. }| {
        while entries.last().is_some_and(|entry| entry.state == State::Free) {
            entries.pop();
        }
        entries.shrink_to(entries.len() * 2);
        *free = NONE;
        for (index, entry) in entries.iter_mut().enumerate().rev() {
            if entry.state == State::Free {
                entry.next = mem::replace(free, index as u32);
            }
        }
    });
}
