//! Lets a watchdog's thread see which task a loop is polling, at little cost to the loop.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::runtime::current;
use crate::runtime::observe::{Event, Span, TaskInfo};
use crate::util::shim::unpoison;

/// How many tasks can take turns without the loop's taking the lock.
const SLOTS: usize = 8;

/// Only the loop's thread writes to it.
#[derive(Default)]
pub(crate) struct PolledTask {
    is_polling: AtomicBool,
    latest_slot: AtomicUsize,
    /// Tasks that were polled lately, each in the slot that its serial number gives it.
    slots: Mutex<[Option<TaskInfo>; SLOTS]>,
    /// One more than the serial number of the task in each slot.
    serials: [AtomicU64; SLOTS],
}

impl PolledTask {
    #[inline(always)]
    pub(crate) fn observe(&self, event: Event<'_>) {
        match event {
            Event::Enter(Span::Poll(task)) => self.enter(task),
            Event::Exit(Span::Poll(_)) => self.sync_with_loop(),
            // The loop has returned, perhaps by unwinding.
            Event::Exit(Span::Call) => self.is_polling.store(false, Relaxed),
            _ => {}
        }
    }

    /// Asks the running loop for its task. An eager task returns to the one that spawned it.
    #[inline(always)]
    pub(crate) fn sync_with_loop(&self) {
        self.is_polling.store(false, Relaxed);
        if current::with(|core| core.is_some_and(|core| core.tasks.is_polling())) {
            self.enter_running();
        }
    }

    #[cold]
    fn enter_running(&self) {
        if let Some(task) = current::with(|core| core?.tasks.info(core?.tasks.running())) {
            self.enter(&task);
        }
    }

    #[inline]
    fn enter(&self, task: &TaskInfo) {
        let slot = task.id.serial as usize % SLOTS;
        if self.serials[slot].load(Relaxed) != task.id.serial + 1 {
            self.fill(slot, task);
        }
        self.latest_slot.store(slot, Relaxed);
        self.is_polling.store(true, Relaxed);
    }

    #[inline(never)]
    fn fill(&self, slot: usize, task: &TaskInfo) {
        unpoison(self.slots.lock())[slot] = Some(task.clone());
        self.serials[slot].store(task.id.serial + 1, Relaxed);
    }

    /// The innermost task that is being polled.
    pub(crate) fn running(&self) -> Option<TaskInfo> {
        self.latest().filter(|_| self.is_polling.load(Relaxed))
    }

    /// That task, or else the one that ran last.
    pub(crate) fn latest(&self) -> Option<TaskInfo> {
        unpoison(self.slots.lock())[self.latest_slot.load(Relaxed)].clone()
    }
}
