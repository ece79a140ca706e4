//! Which runtime and which task the code on this thread belongs to.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};
use std::thread::LocalKey;

use phaseloop::TaskId;

use super::runtime::Handle;

/// A runtime, and how many `EnterGuard`s stand on top of where it began.
#[derive(Clone, Debug)]
pub(crate) struct Entered {
    pub(super) handle: Handle,
    pub(super) guards: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Task {
    /// Set by the spawner, which on another thread may come just after the task's start.
    pub(super) id: Arc<OnceLock<TaskId>>,
    /// How many tasks it descends from.
    pub(super) generation: u64,
}

pub(super) type Slot<T> = LocalKey<RefCell<Option<T>>>;

thread_local! {
    pub(super) static RUNTIME: RefCell<Option<Entered>> = const { RefCell::new(None) };
    pub(super) static TASK: RefCell<Option<Task>> = const { RefCell::new(None) };
}

pub(super) fn get<T: Clone>(slot: &'static Slot<T>) -> Option<T> {
    slot.try_with(|slot| slot.borrow().clone()).ok().flatten()
}

/// [`get`] without the clone. `look` must not change the slot.
pub(super) fn peek<T, R>(slot: &'static Slot<T>, look: impl FnOnce(&T) -> R) -> Option<R> {
    slot.try_with(|slot| slot.borrow().as_ref().map(look)).ok().flatten()
}

/// Does nothing on a thread that is ending.
pub(super) fn swap<T>(slot: &'static Slot<T>, value: &mut Option<T>) {
    let _ = slot.try_with(|slot| std::mem::swap(&mut *slot.borrow_mut(), value));
}

/// Has `value` in the slot while `f` runs. What `f` leaves there is kept for the next time.
pub(super) fn lend<T: 'static, R>(
    slot: &'static Slot<T>,
    value: &mut Option<T>,
    f: impl FnOnce() -> R,
) -> R {
    struct SwapBack<'a, T: 'static>(&'static Slot<T>, &'a mut Option<T>);

    impl<T> Drop for SwapBack<'_, T> {
        fn drop(&mut self) {
            swap(self.0, self.1);
        }
    }

    swap(slot, value);
    let _back = SwapBack(slot, value);
    f()
}

impl Task {
    /// A child of the running task.
    pub(super) fn new() -> Self {
        let generation = peek(&TASK, |parent| parent.generation).unwrap_or(0) + 1;
        Self { id: Arc::default(), generation }
    }

    /// Tells the task its id, which is that of its handle.
    pub(super) fn identify<T>(&self, handle: phaseloop::JoinHandle<T>) -> phaseloop::JoinHandle<T> {
        self.id.get_or_init(|| handle.id());
        handle
    }
}

pub(super) fn in_loop() -> bool {
    phaseloop::Handle::try_current().is_some()
}
