//! The rules by which a wake puts a task in a queue.

use super::{Job, Queue, Scheduler};
use crate::observe::Event;
use crate::task::Address;
use crate::task::cell::{Header, Place, Task};

impl Scheduler {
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

    pub(super) fn queue_resume(&self) {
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
    pub(super) fn claim(&self, address: Address) -> Option<Task> {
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

    pub(super) fn summon(&self, address: Address) {
        if let Some(task) = self.claim(address) {
            self.enqueue(task, Queue::Summoned);
        }
    }
}
