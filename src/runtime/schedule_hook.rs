//! The one seam through which an exploration steers a loop.

use std::rc::Rc;
use std::task::Waker;

use super::{Core, WaitKey};
use crate::clock::Tick;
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

    /// See [`Core::choose`].
    fn choose(&self, core: &Core, choice: &Choice<'_>) -> u64;

    /// The kind of fault to inflict at a point of a simulation, if any, and a number for its details.
    #[cfg(feature = "sim")]
    fn choose_fault(&self, point: super::FaultPoint) -> Option<(usize, u32)>;

    /// Puts the fault that was just chosen in words, if anybody will read them.
    #[cfg(feature = "sim")]
    fn describe_fault(&self, words: &dyn Fn() -> String);

    /// Whether the running task is to stop at this operation. See [`Core::preempt`].
    fn should_preempt(&self, core: &Core, site: Site) -> bool;

    /// For locks and channels that cannot ask at each operation, but yield once a budget is spent.
    /// Returns how many operations this poll may make, or `None` to have it left alone and uncounted.
    fn begin_budgeted_poll(&self, core: &Core) -> Option<u32>;

    /// The poll has returned, having made `used` operations, if that can be told.
    fn end_budgeted_poll(&self, core: &Core, used: Option<u32>, is_pending: bool);

    fn note_timer(&self, core: &Core, deadline: Tick, key: WaitKey);

    /// The run uses something that can vary in ways that the hook does not try, such as a socket.
    fn note_unexplored(&self);

    /// Has `listen` try a port for a listener that may have any, and then port 0 if that fails.
    /// `listen` returns the port that it got.
    #[cfg(feature = "net")]
    fn choose_port(&self, listen: &mut dyn FnMut(u16) -> Option<u16>);

    /// Stops keeping back tasks and events that are ready, and returns whether there were any.
    /// The running task will next be polled in its own turn.
    fn settle(&self, core: &Core) -> bool;
}

/// A point at which something may go wrong, such as a fault of a simulated link.
pub(crate) struct Choice<'a> {
    /// A random run departs only at some kinds of choice.
    pub(crate) kind: &'static str,
    /// What the choice is about, or `None` for the running task. The kind, this, and how many such
    /// choices came before name the choice, so the name survives when others are shrunk away.
    pub(crate) subject: Option<&'a str>,
    /// How many outcomes there are, the default included. Shrinking prefers lower numbers.
    pub(crate) count: u64,
    pub(crate) site: Site,
    /// Tells an outcome other than zero, for a report.
    pub(crate) words: &'a dyn Fn(u64) -> String,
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

    /// Zero, unless an exploration departs here. Then it is some other number below the count.
    pub(crate) fn choose(&self, choice: &Choice<'_>) -> u64 {
        self.schedule_hook().map_or(0, |hook| hook.choose(self, choice))
    }

    /// For a lock or channel, before an operation that need not wait. If this returns true, the
    /// task has been woken and the operation must return `Pending`, having done nothing.
    #[inline]
    pub(crate) fn preempt(&self, site: Site, waker: &Waker) -> bool {
        let is_preempted = self.schedule_hook().is_some_and(|hook| hook.should_preempt(self, site));
        if is_preempted {
            waker.wake_by_ref();
        }
        is_preempted
    }

    /// Shows `visit` the callbacks that are ready, most urgent first, each with the unfinished task
    /// that it would run, until it returns false.
    #[inline(always)]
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
        self.phase_queues.iter().any(|queue| !queue.is_empty())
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
