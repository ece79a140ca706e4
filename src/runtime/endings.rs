//! Which unfinished tasks matter when a program ends.
//!
//! A task is *essential* unless it is a background task, a timer's, or waiting inside `unref`.
//! Background tasks hold the loop only on behalf of an essential one, and an essential task that
//! is left when nothing holds the loop is lost work.

use std::cell::{Cell, RefCell};

use super::observe::{Cause, TaskId};
use super::remote::Message;
use super::task::{JoinHandle, Role, TaskKey};
use super::waits::WaitInfo;
use super::{Core, WaitKey, current};
use crate::util::{Defer, Map};

#[derive(Default)]
pub(crate) struct Endings {
    has_background_tasks: Cell<bool>,
    /// For each task, how many `unref` futures it is waiting in.
    unref_waits: RefCell<Map<TaskKey, usize>>,
    /// What the last search found to hold the loop. The next is due only when all have gone.
    holders: RefCell<Vec<Holder>>,
    /// The poll count at which mail alone first kept the loop going.
    mail_grace: Cell<Option<u32>>,
}

#[derive(Clone, Copy)]
enum Holder {
    Task(TaskKey),
    Wait(WaitKey),
}

impl Core {
    /// If `condition` holds, puts the running code inside `unref` until the guard is dropped.
    #[inline]
    pub(crate) fn unref_if(&self, condition: bool) -> impl Sized {
        let outer = self.unref.replace(self.unref.get() || condition);
        Defer(move || self.unref.set(outer))
    }

    /// Makes a background task of one that has just been spawned on this loop.
    #[inline]
    pub(crate) fn move_to_background<T>(&self, task: &mut JoinHandle<T>) {
        self.endings.has_background_tasks.set(true);
        task.set_role(Role::Background);
    }

    /// The running task if it is a background one, since a guard that it takes is its own.
    #[inline]
    pub(super) fn guard_owner(&self) -> TaskKey {
        let running = self.tasks.running();
        let is_background = self.endings.has_background_tasks.get()
            && self.tasks.role(running) == Some(Role::Background);
        if is_background { running } else { TaskKey::NONE }
    }

    /// Whether all that holds the loop does so for background tasks that nobody needs.
    #[inline]
    pub(super) fn is_only_background_left(&self) -> bool {
        self.endings.has_background_tasks.get() && !self.has_foreground_work()
    }

    #[inline(never)]
    fn has_foreground_work(&self) -> bool {
        let Endings { holders, mail_grace, .. } = &self.endings;
        let mut holders = holders.borrow_mut();
        while holders.pop_if(|holder| !self.is_foreground(*holder)).is_some() {}
        if holders.is_empty() {
            let waits = self.waits.list().into_iter().map(|wait| Holder::Wait(wait.key));
            let tasks = self.tasks.keys().into_iter().rev().map(Holder::Task);
            holders.extend(waits.chain(tasks).filter(|holder| self.is_foreground(*holder)));
        }
        if !holders.is_empty() {
            mail_grace.set(None);
            return true;
        }
        // Mail may bring a task from a `Handle`. Mail gets one more turn, or a flood would hold on.
        let polls = self.tasks.polls();
        mail_grace.set(mail_grace.get().or(Some(polls)));
        self.remote.has_mail() && mail_grace.get() == Some(polls)
    }

    fn is_foreground(&self, holder: Holder) -> bool {
        match holder {
            Holder::Task(task) => self.is_essential(task),
            Holder::Wait(key) => self.waits.info(key).is_some_and(|wait| {
                let is_own =
                    self.tasks.role(wait.task).is_some_and(|role| role != Role::Background);
                let is_guard = wait.task == TaskKey::NONE || wait.cause == Cause::KeepAlive;
                wait.holds_loop && (is_own || is_guard)
            }),
        }
    }

    fn is_essential(&self, task: TaskKey) -> bool {
        self.tasks.role(task) == Some(Role::Ordinary)
            && (!self.endings.unref_waits.borrow().contains_key(&task) || self.is_main(task))
    }

    fn is_main(&self, task: TaskKey) -> bool {
        self.tasks.id_at(task).is_some_and(|id| self.tasks.is_main(id))
    }

    /// Whether the code that is running belongs to the main future.
    #[cfg(all(unix, feature = "signal"))]
    pub(crate) fn is_in_main(&self) -> bool {
        self.is_main(self.tasks.running())
    }

    /// The essential tasks in order.
    #[cfg_attr(not(feature = "macros"), allow(dead_code, reason = "`#[main]` reports these"))]
    pub(crate) fn essential_tasks(&self) -> Vec<TaskId> {
        if self.tasks.usage().0 == 0 {
            return Vec::new();
        }
        let essential = self.tasks.keys().into_iter().filter(|task| self.is_essential(*task));
        essential.filter_map(|task| self.tasks.id_at(task)).collect()
    }

    /// For a loop that nothing holds: whether an unref'd wait might yet wake its tasks. Any such
    /// wait counts, since its task may wake the others.
    #[cfg_attr(not(feature = "macros"), allow(dead_code, reason = "`#[main]` reports these"))]
    pub(crate) fn might_wake_tasks(&self) -> bool {
        let might_wake =
            |wait: &WaitInfo| wait.cause == Cause::Job || self.tasks.role(wait.task).is_some();
        self.waits.list().iter().any(might_wake)
    }
}

/// Says that a task is waiting inside `unref`, until this is dropped on any thread.
#[derive(Debug)]
pub(crate) struct UnrefMark(TaskKey);

impl UnrefMark {
    pub(crate) const NONE: Self = Self(TaskKey::NONE);

    /// Moves the mark to the running task.
    #[inline]
    pub(crate) fn move_here(&mut self, core: &Core) {
        let running = core.tasks.running();
        if running != self.0 {
            *self = Self::on(core, running);
        }
    }

    fn on(core: &Core, task: TaskKey) -> Self {
        if task != TaskKey::NONE {
            *core.endings.unref_waits.borrow_mut().entry(task).or_default() += 1;
        }
        Self(task)
    }
}

impl Drop for UnrefMark {
    fn drop(&mut self) {
        let task = self.0;
        if task == TaskKey::NONE {
            return;
        }
        let unmark = move |core: &Core| {
            let mut counts = core.endings.unref_waits.borrow_mut();
            match counts.get_mut(&task) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = counts.remove(&task),
            }
        };
        current::send(task.loop_index(), Message::Call(Box::new(unmark)));
    }
}
