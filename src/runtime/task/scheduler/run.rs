//! Polls tasks, and drops them.
//!
//! # Ownership
//! Queued tasks are run only from the loop's own frames, never from inside a task, and an eager
//! task is new. So no future is polled or dropped while it is being polled. Each way in checks this.

use super::{Entry, IO_BUDGET, Next, Queue, RESUMED_ALLOWANCE, SYNC_BUDGET, Scheduler};
use crate::runtime::observe::{Event, Span};
use crate::runtime::task::cell::{ABORTED, Outcome, Place, Task};
use crate::runtime::task::{TaskKey, contain};
use crate::sys::{CACHED_ITEMS, LOOKAHEAD};
use crate::util::Defer;
use crate::util::Fifo;

/// Marked cold only to keep it off the straight path of a short queue.
#[cold]
#[inline(always)]
fn look_ahead(entries: &Fifo<Entry>) {
    entries.get(LOOKAHEAD).and_then(Entry::task).into_iter().for_each(Task::prefetch);
}

impl Scheduler {
    /// Runs a task at once, as the callback of a source that held its own waker.
    #[inline(always)]
    pub(crate) fn run_now(&self, key: TaskKey) {
        self.assert_outermost();
        if let Some(task) = self.claim(key) {
            self.run(task);
        }
    }

    /// Calls `wake`, and runs at once every task that it wakes.
    ///
    /// A wrapper waker passes on no wake if it has passed one on already. So `owner`, the task
    /// that last polled the source, runs too if it is queued.
    pub(crate) fn run_woken_by(&self, owner: TaskKey, wake: impl FnOnce()) {
        self.is_running_now.set(true);
        contain(wake);
        self.is_running_now.set(false);
        if self.find(owner).is_some_and(|task| task.header().place.get() != Place::Idle) {
            self.queue_to_run_now(owner);
        }
        self.run_until_wait(Queue::RunNow);
    }

    #[inline(always)]
    pub(in crate::runtime::task) fn assert_outermost(&self) {
        assert!(self.running.get().is_none(), "the loop was run from inside a task");
    }

    /// Takes the first entry off a queue, and runs it unless it is a gap or a wait.
    #[inline(always)]
    pub(crate) fn run_next(&self, queue: Queue) -> Next {
        self.assert_outermost();
        self.run_first(queue)
    }

    /// Runs a queue's entries until it is empty, or until the key of a wait, which it returns.
    #[inline(always)]
    pub(crate) fn run_until_wait(&self, queue: Queue) -> Option<u64> {
        self.assert_outermost();
        loop {
            match self.run_first(queue) {
                Next::Empty => return None,
                Next::Wait(wait) => return Some(wait),
                Next::Gap | Next::Ran => {}
            }
        }
    }

    #[inline(always)]
    fn run_first(&self, queue: Queue) -> Next {
        let entries = &self.queues[queue as usize];
        let Some(entry) = entries.pop() else { return Next::Empty };
        if entries.len() > CACHED_ITEMS {
            look_ahead(entries);
        }
        let Some(task) = entry.task() else {
            return if entry == Entry::GAP { Next::Gap } else { Next::Wait(entry.0) };
        };
        if queue == Queue::Immediate {
            self.immediates.set(self.immediates.get() - 1);
            if entry == Entry::RESUME {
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

    /// Polls a new task from inside the running one, if any, whose budget is left as it was.
    #[inline(never)]
    pub(in crate::runtime::task) fn run_nested(&self, task: Task) {
        let budget = self.budget.clone();
        // For fairness, this poll is a part of the outer one.
        self.polls.set(self.polls.get().wrapping_sub(self.running.get().is_some().into()));
        self.run_inside(task, self.running.get());
        self.budget.set(budget.io.get(), budget.sync.get());
    }

    /// Polls a task that is unfinished and in no queue, while no task is running.
    #[inline(always)]
    pub(super) fn run(&self, task: Task) {
        self.run_inside(task, None);
    }

    #[inline(always)]
    fn run_inside(&self, task: Task, outer: Option<Task>) {
        let header = task.header();
        header.place.set(Place::Idle);
        header.mark.set(self.callback.get());
        self.polls.set(self.polls.get().wrapping_add(1));
        self.budget.set(IO_BUDGET, SYNC_BUDGET);
        let detours = header.detours();
        if detours != 0 || self.observers.any() {
            return self.run_slowly(task, detours & ABORTED != 0);
        }
        if let Some(outcome) = self.step(task, false, outer) {
            self.finish(task, outcome);
        }
    }

    #[inline(never)]
    fn run_slowly(&self, task: Task, cancel: bool) {
        if self.scopes.are_in_use() {
            return self.run_among_scopes(task, cancel);
        }
        if let Some((task, cancel)) = self.steer(task, cancel) {
            self.run_observed(task, cancel, || ());
        }
    }

    #[inline(never)]
    fn run_among_scopes(&self, task: Task, cancel: bool) {
        let key = task.header().key();
        let is_parked = |cancel: bool| !cancel && self.scopes.park_if_suspended(key);
        if is_parked(cancel) {
            return;
        }
        // Steering runs other tasks, which may suspend the scope.
        let steered = self.steer(task, cancel).filter(|(_, cancel)| !is_parked(*cancel));
        let Some((task, cancel)) = steered else { return };
        self.scopes.around(key, || self.run_observed(task, cancel, || self.scopes.remove(key)));
    }

    /// `on_end` is called if the task ends, before its block can go to another.
    #[inline(always)]
    fn run_observed(&self, task: Task, cancel: bool, on_end: impl FnOnce()) {
        let info = self.observers.any().then(|| self.describe_briefly(task.header()));
        let run = || {
            if let Some(outcome) = self.step(task, cancel, self.running.get()) {
                info.iter().for_each(|info| self.observers.tell(|| Event::Finish(info.id)));
                on_end();
                self.finish(task, outcome);
            }
        };
        match &info {
            Some(info) => self.observers.during(Span::Poll(info), run),
            None => run(),
        }
    }

    #[inline(always)]
    fn step(&self, task: Task, cancel: bool, outer: Option<Task>) -> Option<Outcome> {
        self.running.set(Some(task));
        // Also if the poll unwinds, as main's and any in a model may.
        let _restore = Defer(|| self.running.set(outer));
        // SAFETY: this is the task's loop, and the callers say that it is not being polled.
        unsafe { if cancel { Some(task.cancel()) } else { task.poll(task.header().key()) } }
    }

    #[inline(always)]
    pub(super) fn finish(&self, task: Task, outcome: Outcome) {
        self.dequeue(task);
        task.header().place.set(Place::Done);
        // SAFETY: the result is written, and nothing here refers to a task that is `Done`.
        unsafe { task.publish(outcome) };
    }

    /// Drops the main task if it has not finished, also when its poll is unwinding.
    pub(in crate::runtime::task) fn cancel_main(&self, key: TaskKey) {
        if let Some(task) = self.find(key) {
            self.run_slowly(task, true);
        }
        // A panic may have left these behind.
        self.is_running_now.set(false);
        while let Some(entry) = self.queues[Queue::RunNow as usize].pop() {
            if let Some(task) = entry.task() {
                self.enqueue(task, Queue::Microtask);
            }
        }
        if self.len(Queue::Deferred) > 0 {
            self.queue_resume();
        }
    }

    pub(in crate::runtime::task) fn unfinished(&self) -> Vec<Task> {
        let mut tasks = self.arena.select(|place| matches!(place, Place::Idle | Place::Queued(_)));
        sort_by_age(&mut tasks);
        tasks
    }

    /// Aborts those of the tasks that are unfinished, in the order of spawning.
    pub(in crate::runtime) fn abort_in_order(&self, keys: &[TaskKey]) {
        let mut tasks = Vec::from_iter(keys.iter().filter_map(|key| self.find(*key)));
        sort_by_age(&mut tasks);
        // An abort only queues its task, so none ends meanwhile.
        tasks.iter().for_each(|task| task.header().abort());
    }

    /// Drops every task, in the order of spawning, and then whatever their destructors spawned.
    pub(crate) fn close(&self) {
        self.assert_outermost();
        self.scopes.begin_closing();
        if self.arena.usage().0 > 0 {
            self.unfinished().into_iter().for_each(|task| self.run_slowly(task, true));
        }
        self.drop_refused();
    }

    /// Drops what has been spawned since the loop began to close.
    #[inline]
    pub(crate) fn drop_refused(&self) {
        while !self.refused.borrow().is_empty() {
            for future in self.refused.take() {
                contain(|| drop(future));
            }
        }
    }
}

fn sort_by_age(tasks: &mut [Task]) {
    tasks.sort_by_cached_key(|task| task.header().id());
}
