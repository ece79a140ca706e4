//! Locks and sleeps that a failed model can unwind through.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::{self, Arc, LockResult, TryLockError};
use std::time::Duration;

use super::failure::step;
use super::{has_failed, per_thread};
use crate::util::shim::{Access, lock, unpoison};

/// A yield runs any other thread that can run. After this many, with nothing heard, none can.
pub(super) const PATIENCE: usize = 64;
/// The same for a sleep with a timeout, which must end before another loop gives up on it.
const TIMEOUT: usize = 16;
/// How often a loop may check for mail, without sleeping, before it yields to other threads.
const MOST_BUSY_POLLS: usize = 16;

std::thread_local! {
    /// Counts the locks taken, by which a sleeping loop knows that others are at work.
    static PROGRESS: Cell<u64> = const { Cell::new(0) };
}

per_thread! {
    static BUSY_POLLS: Cell<usize> = Cell::new(0);
}

per_thread! {
    static SLEPT: Cell<Duration> = Cell::new(Duration::ZERO);
}

pub(crate) struct Stopwatch(Duration);

impl Stopwatch {
    pub(crate) fn now() -> Self {
        Self(SLEPT.try_with(Cell::get).unwrap_or_default())
    }

    pub(crate) fn elapsed(&self) -> Duration {
        Self::now().0 - self.0
    }
}

pub(crate) struct Mutex<T> {
    turn: Option<loom::sync::Mutex<()>>,
    data: sync::Mutex<T>,
}

pub(crate) struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    data: sync::MutexGuard<'a, T>,
    turn: Option<loom::sync::MutexGuard<'a, ()>>,
}

impl<T> Mutex<T> {
    pub(crate) fn new(data: T) -> Self {
        Self { turn: (!has_failed()).then(Default::default), data: data.into() }
    }

    pub(crate) fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        PROGRESS.set(PROGRESS.get() + 1);
        let turn = self.turn.as_ref().filter(|_| !has_failed());
        let turn = turn.map(|turn| unpoison(step(|| turn.lock())));
        let data = match self.data.try_lock() {
            Ok(data) => data,
            Err(TryLockError::Poisoned(error)) => error.into_inner(),
            Err(TryLockError::WouldBlock) => panic!("the model failed while this lock was held"),
        };
        Ok(MutexGuard { mutex: self, data, turn })
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        if has_failed() {
            std::mem::forget(self.turn.take());
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

/// Loom's own keeps the guard on its stack while it waits, and drops it when the model fails.
/// This one also takes no branches: the mutex already orders a wait and its notification.
pub(crate) struct Condvar {
    waiters: sync::Mutex<VecDeque<Waiter>>,
}

/// Dropping it is the notification.
struct Waiter {
    _token: Arc<()>,
    parked: Option<loom::thread::Thread>,
}

pub(crate) struct NeverTimedOut;

impl NeverTimedOut {
    pub(crate) fn timed_out(&self) -> bool {
        false
    }
}

impl Condvar {
    pub(crate) fn new() -> Self {
        Self { waiters: Default::default() }
    }

    /// Unlocks, and returns the mutex and a test of whether a notification has yet to come.
    fn enlist<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        parked: Option<loom::thread::Thread>,
    ) -> (&'a Mutex<T>, impl Fn() -> bool + use<T>) {
        let token = Arc::new(());
        unpoison(self.waiters.lock()).push_back(Waiter { _token: token.clone(), parked });
        (guard.mutex, move || Arc::strong_count(&token) > 1)
    }

    pub(crate) fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        _: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, NeverTimedOut)> {
        let (mutex, is_waiting) = self.enlist(guard, Some(loom::thread::current()));
        while is_waiting() {
            step(loom::thread::park);
        }
        Ok((lock(mutex), NeverTimedOut))
    }

    pub(crate) fn notify_one(&self) {
        self.notify(1);
    }

    pub(crate) fn notify_all(&self) {
        self.notify(usize::MAX);
    }

    fn notify(&self, count: usize) {
        if !has_failed() {
            let mut waiters = unpoison(self.waiters.lock());
            let count = count.min(waiters.len());
            waiters.drain(..count).filter_map(|waiter| waiter.parked).for_each(|one| one.unpark());
        }
    }
}

/// Yields where it might block. Loom's own report of a deadlock leaves it unable to drop so much as
/// an `Arc`, whereas this one unwinds like any failed assertion. It also lets a timeout pass.
pub(crate) fn sleep<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
    mut is_idle: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    let _ = BUSY_POLLS.try_with(Cell::take);
    while is_idle(&mut guard) {
        let (mutex, is_waiting) = condvar.enlist(guard, None);
        let mut silence = 0;
        while is_waiting() {
            let before = PROGRESS.get();
            step(loom::thread::yield_now);
            silence = if PROGRESS.get() == before { silence + 1 } else { 0 };
            if let Some(timeout) = timeout.filter(|_| silence == TIMEOUT) {
                let _ = SLEPT.try_with(|slept| slept.set(slept.get() + timeout));
                // Only its loop sleeps on this condvar.
                unpoison(condvar.waiters.lock()).clear();
                return lock(mutex);
            }
            assert!(
                silence < PATIENCE,
                "deadlock: the event loop is asleep, and no thread is left that could wake it. A \
                 task waits for a wakeup that was lost or never sent"
            );
        }
        guard = lock(mutex);
    }
    guard
}

pub(crate) fn note_busy() {
    let polls = BUSY_POLLS.try_with(|polls| polls.replace(polls.get() + 1));
    if polls.is_ok_and(|polls| polls >= MOST_BUSY_POLLS) && !has_failed() {
        step(loom::thread::yield_now);
    }
}

/// Stands for the table's lock. Without it, a thread that finds a loop gone would touch nothing
/// that the loop has touched, and loom would see no reason to try it earlier.
pub(crate) fn note_entry(key: u16, access: Access) {
    std::thread_local!(static ENTRIES: RefCell<BTreeMap<u16, Arc<Mutex<()>>>> = RefCell::default());

    if let Access::Inserted = access {
        ENTRIES.with_borrow_mut(|entries| entries.insert(key, Arc::new(Mutex::new(()))));
    }
    if let Some(entry) = ENTRIES.with_borrow(|entries| entries.get(&key).cloned()) {
        drop(lock(&entry));
    }
}
