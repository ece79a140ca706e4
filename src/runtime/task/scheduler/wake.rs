//! The rules by which a wake puts a task in a queue.

use super::{Entry, Queue, Scheduler};
use crate::runtime::observe::Event;
use crate::runtime::task::TaskKey;
use crate::runtime::task::cell::{Header, Place, Task};

impl Scheduler {
    /// For an idle task.
    #[inline(always)]
    fn polled_in_this_callback(&self, header: &Header) -> bool {
        header.mark.get() == self.callback.get()
    }

    /// [`Self::wake`] for the usual case. Returns false, having done nothing, in any other, such
    /// as for a task of another loop. It makes no call that returns to it, and so needs no frame.
    #[inline(always)]
    pub(in crate::runtime::task) fn wake_quickly(&self, key: TaskKey) -> bool {
        if self.is_running_now.get() || self.observers.any() {
            return false;
        }
        let running = self.running.get();
        let itself = running.filter(|task| task.header().key() == key);
        let another = || self.guess_or_find(self.likeliest.replace(running), key);
        let Some(task) = itself.or_else(another) else { return false };
        if task.header().place.get() == Place::Idle {
            self.queue_woken(task);
        }
        true
    }

    /// A right guess lets the processor start on the task before it has the key.
    #[inline(always)]
    fn guess_or_find(&self, guess: Option<Task>, key: TaskKey) -> Option<Task> {
        guess.filter(|task| task.header().key() == key).or_else(|| self.arena.find(key))
    }

    /// A wake on the loop's thread: a microtask, unless a source is firing or fairness defers it.
    pub(crate) fn wake(&self, key: TaskKey) {
        let is_idle = |task: &Task| task.header().place.get() == Place::Idle;
        if self.is_running_now.get() {
            self.queue_to_run_now(key);
        } else if let Some(task) = self.arena.find(key).filter(is_idle) {
            self.observers.tell(|| Event::Wake(task.header().set_aside()));
            self.queue_woken(task);
        }
    }

    #[inline(always)]
    fn queue_woken(&self, task: Task) {
        let header = task.header();
        if header.was_woken.replace(true) && self.polled_in_this_callback(header) {
            self.allowance.set(self.allowance.get() - 1);
            if self.allowance.get() < 0 {
                return self.defer(task);
            }
        }
        if !self.has_room(Queue::Microtask) {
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

    /// Has the running task's next poll wait for the check phase, whatever plain wake comes first.
    /// Returns false if no task is running.
    pub(crate) fn defer_running(&self) -> bool {
        let Some(task) = self.running.get() else { return false };
        if let Place::Idle | Place::Queued(Queue::Microtask) = task.header().place.get() {
            self.dequeue(task);
            self.defer(task);
        }
        true
    }

    pub(super) fn queue_resume(&self) {
        if !self.resume_queued.replace(true) {
            self.queues[Queue::Immediate as usize].push(Entry::RESUME);
            self.immediates.set(self.immediates.get() + 1);
        }
    }

    /// Makes a task run within the current checkpoint, wherever it is queued.
    pub(crate) fn promote(&self, key: TaskKey) {
        let Some(task) = self.find(key) else { return };
        if let Place::Idle | Place::Queued(Queue::Immediate | Queue::Deferred) =
            task.header().place.get()
        {
            self.dequeue(task);
            self.enqueue(task, Queue::Microtask);
        }
    }

    /// Takes a task out of the way of other wakes, for a source to run.
    #[inline(always)]
    pub(super) fn claim(&self, key: TaskKey) -> Option<Task> {
        let task = self.guess_or_find(self.likeliest.get(), key)?;
        self.likeliest.set(Some(task));
        let header = task.header();
        if header.place.get() != Place::Idle {
            let Place::Queued(Queue::Microtask | Queue::Deferred) = header.place.get() else {
                return None;
            };
            self.dequeue(task);
        } else if !self.polled_in_this_callback(header) {
            header.was_woken.set(false);
        }
        self.observers.tell(|| Event::Wake(header.set_aside()));
        Some(task)
    }

    pub(super) fn queue_to_run_now(&self, key: TaskKey) {
        if let Some(task) = self.claim(key) {
            self.enqueue(task, Queue::RunNow);
        }
    }
}
