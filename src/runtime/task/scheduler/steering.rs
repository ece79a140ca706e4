//! What a test runner may do to a loop between two polls: halt it, or run tasks out of turn.

use super::{Entry, Queue, Scheduler};
use crate::runtime::current;
use crate::runtime::observe::TaskId;
use crate::runtime::task::TaskKey;
use crate::runtime::task::cell::{Place, Task};

/// Something that is in a queue.
pub(crate) enum Queued {
    Task(TaskId, TaskKey),
    Wait(u64),
}

impl Scheduler {
    /// Returns the task and whether to cancel it, if it is still to be run.
    ///
    /// This may unwind, as a poll of the main future may. The task is then idle, and is dropped
    /// with the others.
    #[inline]
    pub(super) fn steer(&self, task: Task, cancel: bool) -> Option<(Task, bool)> {
        if cancel || self.running.get().is_some() {
            return Some((task, cancel));
        }
        let (id, key) = (task.header().id(), task.header().key());
        current::with(|core| {
            let hooked = core.and_then(|core| Some((core, core.schedule_hook()?)));
            let Some((core, hook)) = hooked else {
                self.observers.offer_halt(Some(id));
                return Some((task, false));
            };
            // What the hook ran meanwhile may have woken, aborted or finished the task.
            let task = hook.before_task(core, id, key).then(|| self.find(key))??;
            self.dequeue(task);
            task.header().place.set(Place::Idle);
            task.header().mark.set(self.callback.get());
            Some((task, task.header().is_aborted()))
        })
    }

    /// Runs an unfinished task, wherever it is queued.
    pub(crate) fn run_out_of_turn(&self, key: TaskKey) {
        self.assert_outermost();
        if let Some(task) = self.find(key) {
            self.dequeue(task);
            // The gaps would otherwise pile up for as long as one task is overtaken.
            let microtasks = &self.queues[Queue::Microtask as usize];
            while microtasks.first() == Some(Entry::GAP) {
                microtasks.pop();
            }
            self.run(task);
        }
    }

    /// Whether the running task has been woken during this poll.
    pub(crate) fn is_running_task_queued(&self) -> bool {
        self.running.get().is_some_and(|task| task.header().place.get() != Place::Idle)
    }

    /// Shows `visit` what is queued, most urgent first, and returns false as soon as it does.
    #[inline(always)]
    pub(crate) fn visit_queued(&self, mut visit: impl FnMut(Queued) -> bool) -> bool {
        use Queue::{Deferred, Immediate, Microtask, NextTick, RunNow};
        // Mostly there are only microtasks.
        let queues: &[Queue] = match self.len(RunNow)
            | self.len(NextTick)
            | self.len(Immediate)
            | self.len(Deferred)
        {
            0 => &[Microtask],
            _ => &[RunNow, NextTick, Microtask, Immediate, Deferred],
        };
        // Plain loops with one call of `visit`, so that it is inlined.
        for queue in queues {
            for entry in self.queues[*queue as usize].iter() {
                if entry == Entry::GAP || entry == Entry::RESUME {
                    continue;
                }
                let queued = entry.task().map_or(Queued::Wait(entry.0), |task| {
                    Queued::Task(task.header().id(), task.header().key())
                });
                if !visit(queued) {
                    return false;
                }
            }
        }
        true
    }
}
