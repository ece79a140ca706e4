//! The run queues, and the rules by which a wake puts a task in one.
//!
//! # Ownership
//! - A task is in at most one queue, which its `place` and `mark` name. It leaves that queue
//!   before it is published, so queues never hold a pointer to a freed block.
//! - Queued tasks are run only from the loop's own frames, never from inside a task, and an eager
//!   task is new. So no future is polled or dropped while it is being polled. `run` checks this.
//! - No `RefCell` is borrowed while user code runs. Observers count as user code.

mod steering;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::sync::Arc;

pub(crate) use steering::Queued;

use super::arena::{Arena, Freed};
use super::cell::{Header, Outcome, Place, Task};
use super::waker::with_waker;
use super::{Address, contain};
use crate::collections::Defer;
use crate::observe::{Event, Observers, Span};
use crate::remote::LoopId;
use crate::sys::Fifo;

/// The repeat plain wakes that one checkpoint allows.
const ALLOWANCE: u64 = 1024;
/// The same when deferred tasks resume. tokio looks at timers and I/O every 61 polls.
const RESUMED_ALLOWANCE: u64 = 64;
/// The I/O operations that one poll of a task may complete.
const IO_BUDGET: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    NextTick,
    Microtask,
    Immediate,
    /// Woken when the checkpoint's allowance was spent.
    Deferred,
    /// Woken by the source that is firing.
    Summoned,
}

/// A task's pointer, an odd ticket of the driver's, or one of the constants.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Job(u64);

impl Job {
    /// Left where a task was taken out of turn.
    const GAP: Self = Self(0);
    /// The place among the immediates at which the deferred tasks resume.
    const RESUME: Self = Self(2);

    /// `None` for a gap. The caller rules out the other things that are not tasks.
    #[inline(always)]
    fn task(self) -> Option<Task> {
        NonNull::new(ptr::with_exposed_provenance_mut(self.0 as usize)).map(Task)
    }
}

/// What was at the front of a queue.
pub(crate) enum Next {
    Empty,
    Gap,
    Ran,
    /// The caller has to deal with what it gave to [`Scheduler::push_ticket`].
    Ticket(u64),
}

pub(crate) struct Scheduler {
    queues: [Fifo<Job>; 5],
    /// The innermost task that is being polled.
    running: Cell<Address>,
    /// The task at `running`, unless that is none.
    running_task: Cell<Task>,
    /// Counts polls, and wraps.
    polls: Cell<u32>,
    /// `polls` when the current callback began.
    callback_start: Cell<u32>,
    allowance: Cell<u64>,
    io_budget: Cell<u32>,
    fair: bool,
    /// Whether a source is waking its waker.
    summoning: Cell<bool>,
    /// The tasks among the immediates, and `Job::RESUME`.
    immediates: Cell<usize>,
    resume_queued: Cell<bool>,
    pub(crate) observers: Observers,
    pub(super) next_serial: Cell<u64>,
    /// Makes this loop's generations differ from those of the last loop with its index.
    pub(super) generation_offset: u64,
    pub(super) names: RefCell<BTreeMap<u64, Arc<str>>>,
    /// The serial number of the latest main future.
    pub(super) main: Cell<Option<u64>>,
    pub(super) closing: Cell<bool>,
    /// What was spawned while closing, to be dropped outside `spawn`.
    pub(super) refused: RefCell<Vec<Box<dyn Any>>>,
    pub(super) arena: Arena,
}

impl Scheduler {
    #[inline(always)]
    pub(crate) fn new(id: LoopId, fair: bool) -> Self {
        Self {
            queues: Default::default(),
            running: Cell::new(Address::NONE),
            running_task: Cell::new(Task(NonNull::dangling())),
            polls: Cell::new(0),
            callback_start: Cell::new(0),
            allowance: Cell::new(if fair { ALLOWANCE } else { u64::MAX }),
            io_budget: Cell::new(IO_BUDGET),
            fair,
            summoning: Cell::new(false),
            immediates: Cell::new(0),
            resume_queued: Cell::new(false),
            observers: Observers::default(),
            next_serial: Cell::new(0),
            generation_offset: id.serial().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40,
            names: RefCell::default(),
            main: Cell::new(None),
            closing: Cell::new(false),
            refused: RefCell::default(),
            arena: Arena::new(id.index()),
        }
    }

    /// The jobs in a queue, counting gaps.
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
    pub(crate) fn running(&self) -> Address {
        self.running.get()
    }

    /// Counts polls, and wraps.
    pub(crate) fn polls(&self) -> u32 {
        self.polls.get()
    }

    /// Starts the fairness count afresh, after a checkpoint.
    #[inline(always)]
    pub(crate) fn renew_allowance(&self) {
        self.callback_start.set(self.polls.get());
        if self.fair {
            self.allowance.set(ALLOWANCE);
        }
    }

    /// Counts an I/O operation. If this returns false, the task has to yield instead.
    #[inline]
    pub(crate) fn spend_io_budget(&self) -> bool {
        let left = self.io_budget.get();
        self.io_budget.set(left.saturating_sub(1));
        left > 0 || !self.fair
    }

    /// Queues an odd number, which [`Self::run_next`] gives back in its turn.
    #[inline]
    pub(crate) fn push_ticket(&self, queue: Queue, ticket: u64) {
        self.queues[queue as usize].push(Job(ticket | 1));
    }

    #[inline(always)]
    pub(super) fn enqueue(&self, task: Task, queue: Queue) {
        let job = Job(task.0.as_ptr().expose_provenance() as u64);
        task.header().mark.set(self.queues[queue as usize].push(job));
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
        self.queues[queue as usize].replace(position, Job::GAP);
        if queue == Queue::Immediate {
            self.immediates.set(self.immediates.get() - 1);
        }
    }

    /// The task at `address`, unless it has finished.
    #[inline(always)]
    pub(super) fn find(&self, address: Address) -> Option<Task> {
        let task = self.arena.find(address)?;
        matches!(task.header().place.get(), Place::Idle | Place::Queued(_)).then_some(task)
    }

    /// For an idle task.
    #[inline(always)]
    fn polled_in_this_callback(&self, header: &Header) -> bool {
        let start = self.callback_start.get();
        header.mark.get().wrapping_sub(start) < self.polls.get().wrapping_sub(start)
    }

    /// A wake on the loop's thread: a microtask, unless a source is firing or fairness defers it.
    #[inline(always)]
    pub(crate) fn wake(&self, address: Address) {
        // The usual wake makes no call that returns to it, and so needs no stack frame.
        if self.summoning.get() || self.observers.any() {
            return self.wake_slowly(address);
        }
        if let Some(task) = self.find_idle(address) {
            self.queue_woken(task);
        }
    }

    #[inline(never)]
    fn wake_slowly(&self, address: Address) {
        if self.summoning.get() {
            self.summon(address);
        } else if let Some(task) = self.find_idle(address) {
            self.observers.tell(|| Event::Wake(task.header().set_aside()));
            self.queue_woken(task);
        }
    }

    #[inline(always)]
    fn find_idle(&self, address: Address) -> Option<Task> {
        let is_running = address == self.running.get() && address != Address::NONE;
        let task = if is_running { self.running_task.get() } else { self.arena.find(address)? };
        (task.header().place.get() == Place::Idle).then_some(task)
    }

    #[inline(always)]
    fn queue_woken(&self, task: Task) {
        let header = task.header();
        if header.was_woken.replace(true) && self.polled_in_this_callback(header) {
            match self.allowance.get() {
                0 => return self.defer(task),
                left => self.allowance.set(left - 1),
            }
        }
        if self.queues[Queue::Microtask as usize].is_full() {
            return self.enqueue_slowly(task, Queue::Microtask);
        }
        self.enqueue(task, Queue::Microtask);
    }

    #[cold]
    #[inline(never)]
    fn enqueue_slowly(&self, task: Task, queue: Queue) {
        self.enqueue(task, queue);
    }

    #[inline(never)]
    fn defer(&self, task: Task) {
        self.enqueue(task, Queue::Deferred);
        self.queue_resume();
    }

    fn queue_resume(&self) {
        if !self.resume_queued.replace(true) {
            self.queues[Queue::Immediate as usize].push(Job::RESUME);
            self.immediates.set(self.immediates.get() + 1);
        }
    }

    /// Makes a task run within the current checkpoint, wherever it is queued.
    pub(crate) fn hasten(&self, address: Address) {
        let Some(task) = self.find(address) else { return };
        if let Place::Idle | Place::Queued(Queue::Immediate | Queue::Deferred) =
            task.header().place.get()
        {
            self.dequeue(task);
            self.enqueue(task, Queue::Microtask);
        }
    }

    /// Takes a task out of the way of other wakes, for a source to run.
    #[inline(always)]
    fn claim(&self, address: Address) -> Option<Task> {
        let task = self.arena.find(address)?;
        let header = task.header();
        match header.place.get() {
            Place::Idle if self.polled_in_this_callback(header) => {}
            Place::Idle => header.was_woken.set(false),
            Place::Queued(Queue::Microtask | Queue::Deferred) => self.dequeue(task),
            _ => return None,
        }
        self.observers.tell(|| Event::Wake(header.set_aside()));
        Some(task)
    }

    fn summon(&self, address: Address) {
        if let Some(task) = self.claim(address) {
            self.enqueue(task, Queue::Summoned);
        }
    }

    /// Runs a task at once, as the callback of a source that held its own waker.
    #[inline]
    pub(crate) fn run_now(&self, address: Address) {
        self.assert_outermost();
        if let Some(task) = self.claim(address) {
            self.run(task);
        }
    }

    /// Calls `wake`, and runs at once every task that it wakes.
    ///
    /// A wrapper waker passes on no wake if it has passed one on already. So `owner`, the task
    /// that last polled the source, runs too if it is queued.
    pub(crate) fn run_woken_by(&self, owner: Address, wake: impl FnOnce()) {
        self.summoning.set(true);
        contain(wake);
        self.summoning.set(false);
        if self.find(owner).is_some_and(|task| task.header().place.get() != Place::Idle) {
            self.summon(owner);
        }
        self.run_until_ticket(Queue::Summoned);
    }

    #[inline(always)]
    fn assert_outermost(&self) {
        assert!(self.running.get() == Address::NONE, "the loop was run from inside a task");
    }

    /// Takes the first job off a queue, and runs it if it is the scheduler's.
    #[inline(always)]
    pub(crate) fn run_next(&self, queue: Queue) -> Next {
        self.assert_outermost();
        self.run_first(queue)
    }

    /// Runs a queue's jobs until it is empty, or until a ticket, which it returns.
    #[inline(always)]
    pub(crate) fn run_until_ticket(&self, queue: Queue) -> Option<u64> {
        self.assert_outermost();
        loop {
            match self.run_first(queue) {
                Next::Empty => return None,
                Next::Ticket(ticket) => return Some(ticket),
                Next::Gap | Next::Ran => {}
            }
        }
    }

    #[inline(always)]
    fn run_first(&self, queue: Queue) -> Next {
        let Some(job) = self.queues[queue as usize].pop() else { return Next::Empty };
        if job.0 & 1 == 1 {
            return Next::Ticket(job.0);
        }
        let Some(task) = job.task() else { return Next::Gap };
        if queue == Queue::Immediate {
            self.immediates.set(self.immediates.get() - 1);
            if job == Job::RESUME {
                self.resume_deferred();
                return Next::Ran;
            }
        }
        self.run(task);
        Next::Ran
    }

    #[inline(never)]
    fn resume_deferred(&self) {
        self.resume_queued.set(false);
        self.allowance.set(RESUMED_ALLOWANCE);
        for _ in 0..self.len(Queue::Deferred) {
            self.run_first(Queue::Deferred);
        }
    }

    /// Polls a new task from inside the running one, if any, whose I/O budget is left as it was.
    #[inline(never)]
    pub(super) fn run_nested(&self, task: Task) {
        let outer = (self.running.get(), self.running_task.get(), self.io_budget.get());
        let _restore = Defer(|| {
            self.running.set(outer.0);
            self.running_task.set(outer.1);
            self.io_budget.set(outer.2);
        });
        self.run(task);
    }

    /// Polls a task that is unfinished, in no queue, and not being polled.
    #[inline(always)]
    fn run(&self, task: Task) {
        let header = task.header();
        header.place.set(Place::Idle);
        header.mark.set(self.polls.get());
        self.polls.set(self.polls.get().wrapping_add(1));
        self.io_budget.set(IO_BUDGET);
        let aborted = header.is_aborted();
        if aborted || self.observers.any() {
            return self.run_slowly(task, aborted);
        }
        if let Some(outcome) = self.step(task, false) {
            self.finish(task, outcome);
        }
    }

    #[inline(never)]
    fn run_slowly(&self, task: Task, cancel: bool) {
        let Some((task, cancel)) = self.steer(task, cancel) else { return };
        let info = self.observers.any().then(|| self.describe(task.header()));
        let run = || {
            if let Some(outcome) = self.step(task, cancel) {
                info.iter().for_each(|info| self.observers.tell(|| Event::Finish(info.id)));
                self.finish(task, outcome);
            }
        };
        match &info {
            Some(info) => self.observers.during(Span::Poll(info), run),
            None => run(),
        }
    }

    #[inline(always)]
    fn step(&self, task: Task, cancel: bool) -> Option<Outcome> {
        let address = task.header().address();
        self.running.set(address);
        self.running_task.set(task);
        // SAFETY: this is the task's loop, and `run` and `cancel` say that it is not being polled.
        let outcome = unsafe {
            if cancel { Some(task.cancel()) } else { with_waker(address, |waker| task.poll(waker)) }
        };
        self.running.set(Address::NONE);
        outcome
    }

    #[inline]
    fn finish(&self, task: Task, outcome: Outcome) {
        self.dequeue(task);
        task.header().place.set(Place::Done);
        // SAFETY: the result is written, and nothing here refers to a task that is `Done`.
        unsafe { task.publish(outcome) };
    }

    /// Drops the main task if it has not finished, also when its poll is unwinding.
    pub(super) fn cancel_main(&self, address: Address) {
        self.running.set(Address::NONE);
        if let Some(task) = self.find(address) {
            self.run_slowly(task, true);
        }
        // A panic may have left these behind.
        self.summoning.set(false);
        while let Some(job) = self.queues[Queue::Summoned as usize].pop() {
            if let Some(task) = job.task() {
                self.enqueue(task, Queue::Microtask);
            }
        }
        if self.len(Queue::Deferred) > 0 {
            self.queue_resume();
        }
    }

    pub(super) fn unfinished(&self) -> Vec<Task> {
        let mut tasks = self.arena.select(|place| matches!(place, Place::Idle | Place::Queued(_)));
        tasks.sort_by_cached_key(|task| task.header().id());
        tasks
    }

    /// Drops every task, in the order of spawning, and then whatever their destructors spawned.
    pub(crate) fn close(&self) {
        self.assert_outermost();
        self.closing.set(true);
        for task in self.unfinished() {
            self.run_slowly(task, true);
        }
        while !self.refused.borrow().is_empty() {
            for future in self.refused.take() {
                contain(|| drop(future));
            }
        }
    }

    pub(crate) fn reclaim(&self, freed: Freed) {
        self.arena.reclaim(freed);
    }

    /// The bytes in use, and the bytes held.
    #[inline]
    pub(crate) fn usage(&self) -> (usize, usize) {
        self.arena.usage()
    }

    pub(crate) fn shrink(&self) {
        self.arena.shrink();
        self.queues.iter().for_each(Fifo::shrink);
    }

    /// See `Arena::abandon`.
    pub(crate) fn abandon_memory(&self) -> (usize, Option<Box<dyn Send>>) {
        self.arena.abandon()
    }
}
