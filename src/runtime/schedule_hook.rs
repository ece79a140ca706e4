//! The one seam through which an exploration steers a loop.

use std::rc::Rc;

use super::{Core, WaitKey};
use crate::runtime::observe::{Site, TaskId};
use crate::runtime::pool::Job;
use crate::runtime::remote::Message;
use crate::runtime::task::{Queued, TaskKey};

/// Decides what a loop otherwise leaves to chance. It is asked only on a loop that has observers.
pub(crate) trait ScheduleHook {
    /// A task is about to be polled, and no other is running. The hook may run others first.
    /// If it returns false the task is not polled, and waking it again is up to the hook.
    /// This stands in for `HaltCheck::consider_halt`, and may unwind as that may.
    fn before_task(&self, core: &Core, id: TaskId, task: TaskKey) -> bool;

    /// Stands in for the poll phase's sleep: leaves in the poll queue what the phase is to deliver, and
    /// moves the clock. Returns false to have the loop do as it usually does.
    fn poll_events(&self, core: &Core) -> bool;

    /// The timers phase is about to read the clock.
    fn before_timers(&self, core: &Core);

    /// Returns the job to give to the pool.
    fn wrap_job(&self, core: &Core, job: Job) -> Job;

    /// A number from 0 to `most`.
    fn draw(&self, core: &Core, most: u64, site: Site) -> u64;

    /// Stops keeping back tasks and events that are ready, and returns whether there were any.
    /// The running task will next be polled in its own turn.
    fn settle(&self, core: &Core) -> bool;
}

/// A callback that is waiting for its turn.
#[derive(Clone, Copy)]
pub(crate) enum Ready {
    Task(TaskKey),
    Wait(WaitKey),
}

impl Core {
    pub(crate) fn set_schedule_hook(&self, hook: Rc<dyn ScheduleHook>) {
        assert!(self.schedule_hook.set(hook).is_ok(), "a loop has one schedule hook");
    }

    #[inline(always)]
    pub(crate) fn schedule_hook(&self) -> Option<&dyn ScheduleHook> {
        self.schedule_hook.get().filter(|_| self.tasks.observers.any()).map(|hook| &**hook)
    }

    /// Shows `visit` the callbacks that are ready, most urgent first, each with the unfinished task
    /// that it would run, until it returns false.
    #[inline]
    pub(crate) fn visit_ready(&self, visit: &mut impl FnMut(Ready, TaskId, TaskKey) -> bool) {
        let goes_on = self.tasks.visit_queued(
            #[inline(always)]
            |queued| match queued {
                Queued::Task(id, task) => visit(Ready::Task(task), id, task),
                Queued::Wait(key) => self.visit_one(Ready::Wait(WaitKey(key)), visit),
            },
        );
        let mut visit = |ready| self.visit_one(ready, visit);
        if goes_on
            && self.timers.visit_due(|key| visit(Ready::Wait(key)))
            && !self.poll_queue.is_empty()
        {
            self.poll_queue.all(|message| match *message {
                Message::Fire(key) => visit(Ready::Wait(key)),
                Message::Wake(task) => visit(Ready::Task(task)),
                _ => true,
            });
        }
    }

    /// Shows `visit` a callback as [`Self::visit_ready`] does, unless it has no task.
    #[inline(never)]
    pub(crate) fn visit_one(
        &self,
        ready: Ready,
        visit: &mut impl FnMut(Ready, TaskId, TaskKey) -> bool,
    ) -> bool {
        let task = match ready {
            Ready::Task(task) => task,
            Ready::Wait(key) => self.waits.info(key).map_or(TaskKey::NONE, |wait| wait.task),
        };
        self.tasks.id_at(task).is_none_or(|id| visit(ready, id, task))
    }

    /// Whether a callback that [`Self::visit_ready`] leaves out is due to run without any wait.
    #[inline]
    pub(crate) fn has_other_callbacks(&self) -> bool {
        self.phase_queues.iter().any(|line| !line.is_empty())
            || (self.timers.len() > 0 && self.timers.has_due(self.clock.latest()))
    }

    /// Runs a callback now, whatever is ahead of it.
    pub(crate) fn run_out_of_turn(&self, ready: Ready) {
        match ready {
            Ready::Task(task) => self.tasks.run_out_of_turn(task),
            Ready::Wait(key) => _ = self.fire(key),
        }
    }
}
