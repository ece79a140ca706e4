//! Polls a stuck task once more, to see where it waits.
//!
//! Whatever a task waits for keeps a clone of its waker. The probe's waker is like no other, so
//! each such thing clones it anew, with the awaiting code on the stack.

use super::Scheduler;
use crate::runtime::task::cell::Place;
use crate::runtime::task::{TaskKey, contain, waker};
use crate::util::Defer;

impl Scheduler {
    /// Polls the task unseen by observers, and calls `on_await` inside each clone of its waker.
    /// Returns whether the task is still unfinished. No task may be running.
    ///
    /// This runs the user's code out of order, so it is only for a loop that has failed.
    pub(crate) fn probe(&self, key: TaskKey, on_await: impl Fn() + 'static) -> bool {
        self.assert_outermost();
        let Some(task) = self.find(key) else { return false };
        if self.scopes.park_if_suspended(key) {
            return true;
        }
        self.dequeue(task);
        task.header().place.set(Place::Idle);
        let poll = || {
            self.running.set(Some(task));
            let _restore = Defer(|| self.running.set(None));
            // SAFETY: this is the task's loop, the task is unfinished, and none is being polled.
            unsafe { task.poll(key.for_probe()) }
        };
        let mut is_pending = false;
        let step = || match waker::report_clones(on_await, poll) {
            Some(outcome) => {
                self.scopes.remove(key);
                self.finish(task, outcome);
            }
            None => is_pending = true,
        };
        // The main future's panic would unwind through the report.
        self.observers.muted(|| contain(|| self.scopes.around(key, step)));
        is_pending
    }

    /// The tasks that wait for a wake, in the order of spawning.
    pub(crate) fn idle_tasks(&self) -> Vec<TaskKey> {
        let mut tasks = self.unfinished();
        tasks
            .retain(|task| task.header().place.get() == Place::Idle && !task.header().is_aborted());
        tasks.iter().map(|task| task.header().key()).collect()
    }
}
