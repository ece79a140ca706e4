//! The run queues.
//!
//! # Ownership
//! - A task is in at most one queue, which its `place` and `mark` name. It leaves that queue
//!   before it is published, so queues never hold a pointer to a freed block.
//! - `likeliest` may point to a vacant block, and is cleared before any chunk is released.
//! - No `RefCell` is borrowed while user code runs. Observers count as user code.

mod probe;
mod run;
mod steering;
mod wake;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::Arc;

pub(crate) use steering::Queued;

use super::TaskKey;
use super::arena::{Arena, Class, Freed, Orphans};
use super::cell::{Place, Task};
use crate::runtime::observe::Observers;
use crate::runtime::remote::LoopId;
use crate::runtime::scope::Scopes;
use crate::util::Fifo;
use crate::util::Map;

/// The repeat plain wakes that one checkpoint allows.
const ALLOWANCE: i64 = 1024;
/// The same when deferred tasks resume. tokio looks at timers and I/O every 61 polls.
const RESUMED_ALLOWANCE: i64 = 64;
/// The I/O operations that one poll of a task may complete.
const IO_BUDGET: u32 = 128;
/// The same for channels and locks. A busy channel must not use up the sockets' budget.
const SYNC_BUDGET: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    NextTick,
    Microtask,
    Immediate,
    /// Woken when the checkpoint's allowance was spent.
    Deferred,
    /// Woken by the source that is firing.
    RunNow,
}

/// A task's pointer, the odd key of a wait, or one of the constants.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry(u64);

impl Entry {
    /// Left where a task was taken out of turn. Odd, so that one test finds the tasks.
    const GAP: Self = Self(u64::MAX);
    /// The place among the immediates at which the deferred tasks resume.
    const RESUME: Self = Self(2);

    /// `None` for a gap or a wait. The caller rules out `RESUME` before it reads the task.
    #[inline(always)]
    fn task(self) -> Option<Task> {
        let pointer = ptr::with_exposed_provenance_mut(self.0 as usize);
        // SAFETY: an even entry is `RESUME` or came from a `NonNull`.
        (self.0 & 1 == 0).then(|| Task(unsafe { NonNull::new_unchecked(pointer) }))
    }
}

/// What was at the front of a queue.
pub(crate) enum Next {
    Empty,
    Gap,
    Ran,
    /// The key of a wait, for the caller to fire. See [`Scheduler::push_wait`].
    Wait(u64),
}

/// What is left for this poll of a task. The two are side by side so that one store renews both.
#[derive(Clone)]
struct Budget {
    io: Cell<u32>,
    sync: Cell<u32>,
}

impl Budget {
    #[inline(always)]
    fn set(&self, io: u32, sync: u32) {
        self.io.set(io);
        self.sync.set(sync);
    }
}

pub(crate) struct Scheduler {
    queues: [Fifo<Entry>; 5],
    /// The innermost task that is being polled.
    running: Cell<Option<Task>>,
    /// The task that is likeliest to be woken: the last that woke another and may get a reply, or
    /// that a source ran. It may have finished.
    likeliest: Cell<Option<Task>>,
    /// Counts polls, and wraps.
    polls: Cell<u32>,
    /// Counts callbacks, each with its checkpoint, and wraps.
    callback: Cell<u32>,
    /// The repeat wakes that this checkpoint still allows. Negative once they are spent.
    allowance: Cell<i64>,
    budget: Budget,
    fair: bool,
    /// Whether a source is waking its waker.
    is_running_now: Cell<bool>,
    /// The tasks among the immediates, and `Entry::RESUME`.
    immediates: Cell<usize>,
    resume_queued: Cell<bool>,
    pub(crate) observers: Observers,
    pub(super) next_serial: Cell<u64>,
    pub(super) names: RefCell<Map<u64, Arc<str>>>,
    /// The serial number of the latest main future.
    pub(super) main: Cell<Option<u64>>,
    pub(crate) scopes: Scopes,
    /// What was spawned while closing, to be dropped outside `spawn`.
    pub(super) refused: RefCell<Vec<Box<dyn Any>>>,
    pub(super) arena: Arena,
}

impl Scheduler {
    #[inline(always)]
    pub(crate) fn new(id: LoopId, fair: bool) -> Self {
        Self {
            queues: Default::default(),
            running: Cell::new(None),
            likeliest: Cell::new(None),
            polls: Cell::new(0),
            callback: Cell::new(0),
            allowance: Cell::new(if fair { ALLOWANCE } else { i64::MAX }),
            budget: Budget { io: Cell::new(IO_BUDGET), sync: Cell::new(SYNC_BUDGET) },
            fair,
            is_running_now: Cell::new(false),
            immediates: Cell::new(0),
            resume_queued: Cell::new(false),
            observers: Observers::default(),
            next_serial: Cell::new(0),
            names: RefCell::default(),
            main: Cell::new(None),
            scopes: Scopes::default(),
            refused: RefCell::default(),
            arena: Arena::new(id),
        }
    }

    /// The entries in a queue, counting gaps.
    #[inline(always)]
    pub(crate) fn len(&self, queue: Queue) -> usize {
        self.queues[queue as usize].len()
    }

    /// Whether a checkpoint would have anything to run.
    #[inline(always)]
    pub(crate) fn needs_checkpoint(&self) -> bool {
        self.len(Queue::NextTick) | self.len(Queue::Microtask) != 0
    }

    /// Whether any task waits for the check phase.
    #[inline(always)]
    pub(crate) fn needs_check_phase(&self) -> bool {
        self.immediates.get() > 0
    }

    /// Whether the check phase has nothing to do but resume deferred tasks.
    #[inline(always)]
    pub(crate) fn is_only_spinning(&self) -> bool {
        self.resume_queued.get() && self.len(Queue::Immediate) == 1
    }

    #[inline(always)]
    pub(crate) fn running(&self) -> TaskKey {
        self.running.get().map_or(TaskKey::NONE, |task| task.header().key())
    }

    #[inline(always)]
    pub(crate) fn is_polling(&self) -> bool {
        self.running.get().is_some()
    }

    /// Counts polls, and wraps.
    pub(crate) fn polls(&self) -> u32 {
        self.polls.get()
    }

    /// Starts the fairness count afresh, after a checkpoint.
    #[inline(always)]
    pub(crate) fn renew_allowance(&self) {
        self.callback.set(self.callback.get().wrapping_add(1));
        if self.fair {
            self.allowance.set(ALLOWANCE);
        }
    }

    /// Counts an I/O operation. If this returns false, the task has to yield instead.
    #[inline]
    pub(crate) fn spend_io_budget(&self) -> bool {
        let left = self.budget.io.get();
        self.budget.io.set(left.saturating_sub(1));
        left > 0 || !self.fair
    }

    /// The same for an operation on a channel or lock.
    #[inline(always)]
    pub(crate) fn spend_sync_budget(&self) -> bool {
        let left = self.budget.sync.get().checked_sub(1);
        left.map(|left| self.budget.sync.set(left)).is_some() || !self.fair
    }

    /// Queues a wait's key, which is odd and which [`Self::run_next`] gives back in its turn.
    #[inline]
    pub(crate) fn push_wait(&self, queue: Queue, wait: u64) {
        self.queues[queue as usize].push(Entry(wait | 1));
    }

    #[inline(always)]
    pub(super) fn enqueue(&self, task: Task, queue: Queue) {
        self.set_queued(task, queue, self.push(task, queue));
    }

    /// Whether a push would not allocate.
    #[inline(always)]
    pub(super) fn has_room(&self, queue: Queue) -> bool {
        !self.queues[queue as usize].is_full()
    }

    /// Half of [`Self::enqueue`], which [`Self::set_queued`] must follow.
    #[inline(always)]
    pub(super) fn push(&self, task: Task, queue: Queue) -> u32 {
        self.queues[queue as usize].push(Entry(task.0.as_ptr().expose_provenance() as u64))
    }

    #[inline(always)]
    pub(super) fn set_queued(&self, task: Task, queue: Queue, position: u32) {
        task.header().mark.set(position);
        task.header().place.set(Place::Queued(queue));
        if queue == Queue::Immediate {
            self.immediates.set(self.immediates.get() + 1);
        }
    }

    #[inline(always)]
    fn dequeue(&self, task: Task) {
        if let Place::Queued(queue) = task.header().place.get() {
            self.leave_gap(queue, task.header().mark.get());
        }
    }

    #[inline(never)]
    fn leave_gap(&self, queue: Queue, position: u32) {
        self.queues[queue as usize].replace(position, Entry::GAP);
        if queue == Queue::Immediate {
            self.immediates.set(self.immediates.get() - 1);
        }
    }

    /// The task at `key`, unless it has finished.
    #[inline(always)]
    pub(super) fn find(&self, key: TaskKey) -> Option<Task> {
        let task = self.arena.find(key)?;
        matches!(task.header().place.get(), Place::Idle | Place::Queued(_)).then_some(task)
    }

    /// Starts to load a task that will soon run.
    #[inline(always)]
    pub(crate) fn prefetch(&self, key: TaskKey) {
        self.arena.locate(key).into_iter().for_each(Task::prefetch);
    }

    pub(crate) fn reclaim(&self, freed: Freed) {
        self.arena.reclaim(freed);
    }

    /// The bytes in use, and the bytes held.
    #[inline]
    pub(crate) fn usage(&self) -> (usize, usize) {
        self.arena.usage()
    }

    #[cold]
    pub(super) fn make_room_and_take(&self, class: Class) -> Task {
        if self.arena.is_bloated(class) {
            self.shrink_arena();
        }
        self.arena.grow_and_take(class)
    }

    fn shrink_arena(&self) {
        self.likeliest.set(None);
        self.arena.shrink();
    }

    pub(crate) fn shrink(&self) {
        self.shrink_arena();
        self.queues.iter().for_each(Fifo::shrink);
        self.scopes.shrink();
    }

    /// See `Arena::abandon`.
    pub(crate) fn abandon_memory(&self) -> Option<Orphans> {
        self.likeliest.set(None);
        self.arena.abandon()
    }
}
