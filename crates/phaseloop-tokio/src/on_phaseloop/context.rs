//! Which runtime and which task the code on this thread belongs to.
//!
//! A runtime is a context of each of its loops, so its tasks find it there and stay in the scope of
//! their spawner. [`RUNTIME`] overrides that, and serves where no loop runs: under `enter`, in a
//! blocking job, and while a runtime drops its tasks.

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
    pub(super) id: Id,
    /// How many tasks it descends from.
    pub(super) generation: u64,
}

/// Where a task finds the id of its handle.
#[derive(Clone, Debug, Default)]
pub(super) enum Id {
    #[default]
    OfTheLoopsTask,
    Known(TaskId),
    /// The spawner sets it, which on another thread may come just after the task's start.
    Later(Arc<OnceLock<TaskId>>),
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
#[inline(always)]
pub(super) fn peek<T, R>(slot: &'static Slot<T>, look: impl FnOnce(&T) -> R) -> Option<R> {
    slot.try_with(|slot| slot.borrow().as_ref().map(look)).ok().flatten()
}

/// Does nothing on a thread that is ending.
#[inline(always)]
pub(super) fn swap<T>(slot: &'static Slot<T>, value: &mut Option<T>) {
    let _ = slot.try_with(|slot| std::mem::swap(&mut *slot.borrow_mut(), value));
}

/// Has `value` in the slot while `f` runs. What `f` leaves there is kept for the next time.
#[inline(always)]
pub(super) fn lend<T: 'static, R>(
    slot: &'static Slot<T>,
    value: &mut Option<T>,
    f: impl FnOnce() -> R,
) -> R {
    struct SwapBack<'a, T: 'static>(&'static Slot<T>, &'a mut Option<T>);

    impl<T> Drop for SwapBack<'_, T> {
        #[inline(always)]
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
    #[inline]
    pub(super) fn child() -> Self {
        let generation = peek(&TASK, |parent| parent.generation).unwrap_or(0) + 1;
        Self { id: Id::OfTheLoopsTask, generation }
    }

    /// For a task whose handle is made apart from it, and passed to [`Self::identify`].
    pub(super) fn relayed(self) -> Self {
        Self { id: Id::Later(Arc::default()), ..self }
    }

    /// The task must be the running one.
    pub(super) fn id(&self) -> Option<TaskId> {
        match &self.id {
            Id::OfTheLoopsTask => phaseloop::current_task(),
            Id::Known(id) => Some(*id),
            Id::Later(id) => Some(*id.wait()),
        }
    }

    /// Tells the task its id, which is that of its handle.
    pub(super) fn identify<T>(&self, handle: phaseloop::JoinHandle<T>) -> phaseloop::JoinHandle<T> {
        if let Id::Later(id) = &self.id {
            id.get_or_init(|| handle.id());
        }
        handle
    }
}

pub(super) fn in_loop() -> bool {
    phaseloop::facade_support::is_in_loop()
}
