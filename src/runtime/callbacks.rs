//! Callbacks and checkpoints: the part of the order that every phase shares.

use super::waits::Waiter;
use super::{Core, WaitId, WaitKey};
use crate::runtime::observe::{Event, Span};
use crate::runtime::remote::Message;
use crate::runtime::task::{Next, Queue, TaskKey, contain};

impl Core {
    /// Makes a wait ready and runs at once every task that this wakes, so that the code after
    /// an `.await` is the callback of what was awaited. Returns false if the key was stale.
    #[inline(never)]
    pub(crate) fn fire(&self, key: WaitKey) -> bool {
        let Some((waiter, cause, site)) = self.waits.mark_fired(key) else {
            return false;
        };
        self.tasks.observers.tell(|| Event::Fire(cause, site));
        self.run_waiter(waiter);
        true
    }

    #[inline(always)]
    pub(super) fn run_waiter(&self, Waiter { task, waker }: Waiter) {
        match waker {
            None => self.tasks.run_now(task),
            Some(waker) => self.tasks.run_woken_by(task, || waker.wake()),
        }
    }

    /// Runs the first entry of a queue. Returns `None` if there is none, or else whether the entry
    /// was still wanted.
    #[inline(always)]
    pub(crate) fn run_next(&self, queue: Queue) -> Option<bool> {
        match self.tasks.run_next(queue) {
            Next::Empty => None,
            Next::Gap => Some(false),
            Next::Ran => Some(true),
            Next::Wait(key) => Some(self.fire(WaitKey(key))),
        }
    }

    /// Runs ticks until there are none, then microtasks, and repeats until both are empty.
    #[inline(always)]
    pub(crate) fn checkpoint(&self) {
        if self.tasks.needs_checkpoint() || self.checkpoint_hook.get().is_some() {
            self.drain_tiers();
        }
        self.tasks.renew_allowance();
    }

    #[inline(never)]
    fn drain_tiers(&self) {
        self.tasks.observers.during(Span::Checkpoint, || {
            loop {
                self.drain(Queue::NextTick);
                loop {
                    self.drain(Queue::Microtask);
                    if !self.run_checkpoint_hook() {
                        break;
                    }
                }
                if !self.tasks.needs_checkpoint() {
                    break;
                }
            }
        });
    }

    #[inline(always)]
    fn drain(&self, queue: Queue) {
        while let Some(key) = self.tasks.run_until_wait(queue) {
            self.fire(WaitKey(key));
        }
    }

    /// Returns whether the microtasks have to be drained again.
    #[inline(always)]
    fn run_checkpoint_hook(&self) -> bool {
        let Some(hook) = self.checkpoint_hook.get() else { return false };
        let mut ran = false;
        contain(|| ran = hook());
        ran || self.tasks.len(Queue::Microtask) > 0
    }

    /// `hook` is called whenever the microtasks run out, and returns whether it ran anything.
    pub(crate) fn set_checkpoint_hook(&self, hook: Box<dyn Fn() -> bool>) -> bool {
        self.checkpoint_hook.set(hook).is_ok()
    }

    /// Acts on a message as a callback of the poll phase.
    #[inline]
    pub(crate) fn deliver(&self, message: Message) {
        match message {
            Message::Fire(key) => _ = self.fire(key),
            Message::Wake(task) => self.tasks.run_now(task),
            Message::Deliver(wake) => self.tasks.run_woken_by(TaskKey::NONE, wake),
            message => contain(|| self.apply(message)),
        }
    }

    /// Acts on a message without running any task, so it may be called from inside one.
    pub(super) fn apply(&self, message: Message) {
        match message {
            Message::Wake(task) => self.tasks.wake(task),
            Message::Promote(task) => self.tasks.promote(task),
            Message::Free(freed) => self.tasks.reclaim(freed),
            Message::Release(id) if id.is_of(self) => drop(self.release(id.slot())),
            Message::Release(_) => {}
            Message::Call(call) => call(self),
            Message::Fire(_) | Message::Deliver(_) => self.remote.post(message),
        }
    }

    /// Withdraws a wait. The caller drops the waiter, which may run user code.
    #[inline(always)]
    pub(super) fn release(&self, slot: u32) -> Waiter {
        let (waiter, was_timer) = self.waits.remove(slot);
        if was_timer {
            self.timers.forget(self, slot);
        }
        waiter
    }

    pub(super) fn interrupt(&self, id: WaitId) {
        if id.is_of(self) {
            match self.release(id.slot()) {
                Waiter { waker: Some(waker), .. } => waker.wake(),
                Waiter { task, .. } => self.tasks.wake(task),
            }
        }
    }
}
