//! Puts futures into tasks.
//!
//! # Ownership
//! A spawned future is `'static`. The main future is not, so its task is dropped before
//! [`Scheduler::with_main`] returns or unwinds.

use std::sync::Arc;

use super::cell::{ABORTED, Header, Place, SCOPED, Task, Vtable, Vtables};
use super::{JoinHandle, Promise, Queue, Scheduler, TaskKey};
use crate::runtime::current;
use crate::runtime::observe::{Event, Site};
use crate::util::Defer;
use crate::util::shim;

/// When a task is first polled.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Queued(Queue),
    /// Inside the call that spawns it.
    Eagerly,
}

/// Queues a task on the running loop, unless that takes more than [`Scheduler::spawn`]'s usual
/// steps or there is none. It is small enough to inline, so the future is built in its block.
#[inline(always)]
pub(crate) fn spawn_quickly<F>(
    future: F,
    site: Site,
    queue: impl FnOnce() -> Queue,
) -> Result<JoinHandle<F::Output>, F>
where
    F: Future + 'static,
{
    let Some(task) = queue_empty_task::<F>(site, queue) else {
        return Err(future);
    };
    // SAFETY: the block is of `F`'s class and has no handle, and nothing has run since it was taken.
    unsafe {
        task.body::<F>().write(future);
        Ok(JoinHandle::new(task))
    }
}

/// The caller must write the future before anything else runs. Both the class and the queue come
/// as types, so that each copy has them as constants.
#[inline(never)]
fn queue_empty_task<F: Future>(site: Site, queue: impl FnOnce() -> Queue) -> Option<Task> {
    let queue = queue();
    current::with(
        #[inline(always)]
        |core| {
            let tasks = &core?.tasks;
            if tasks.scopes.diverts_spawns() || tasks.observers.any() || !tasks.has_room(queue) {
                return None;
            }
            let task = tasks.arena.take_if_at_hand(Vtables::<F>::CLASS)?;
            // This comes first, while the compiler still knows that there is room.
            let position = tasks.push(task, queue);
            tasks.write_header(task, &Vtables::<F>::TASK, site);
            tasks.set_queued(task, queue, position);
            Some(task)
        },
    )
}

impl Scheduler {
    #[inline(always)]
    fn write_header(&self, task: Task, vtable: &'static Vtable, site: Site) {
        let serial = self.next_serial.get();
        self.next_serial.set(serial + 1);
        let key = task.header().key().successor();
        // SAFETY: the block has just been taken, so nothing refers to it.
        unsafe { task.0.write(Header::new(vtable, key, serial, site)) };
    }

    #[inline(always)]
    fn allocate<F: Future, const IS_MAIN: bool>(&self, future: F, site: Site) -> Task {
        let class = Vtables::<F>::CLASS;
        let task =
            self.arena.take_if_at_hand(class).unwrap_or_else(|| self.make_room_and_take(class));
        self.write_header(
            task,
            if IS_MAIN { &Vtables::<F>::MAIN } else { &Vtables::<F>::TASK },
            site,
        );
        // SAFETY: the block's class fits `F`.
        unsafe { task.body::<F>().write(future) };
        task
    }

    #[inline(always)]
    pub(crate) fn spawn<F>(&self, future: F, site: Site, start: Start) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
    {
        if self.scopes.is_closing() {
            return self.refuse(future, site);
        }
        // The box is also safe to drop again, after a destructor's panic that nothing catches.
        shim::spare_the_stack!(future);
        let task = self.allocate::<_, false>(future, site);
        // SAFETY: the task is new, and its output is `F`'s.
        let handle = unsafe { JoinHandle::new(task) };
        self.start(task, start);
        handle
    }

    /// The part of a spawn that does not depend on the future's type.
    #[inline]
    fn start(&self, task: Task, mut start: Start) {
        if self.scopes.diverts_spawns()
            && let Some(scope) = self.scopes.join_current(task.header().key())
        {
            task.header().add_flags(SCOPED);
            if scope.is_cancelled() {
                task.header().add_flags(ABORTED);
                start = Start::Queued(Queue::Microtask);
            }
        }
        if self.observers.any() {
            self.announce(task);
        }
        match start {
            Start::Queued(queue) => self.enqueue(task, queue),
            Start::Eagerly => self.run_nested(task),
        }
    }

    /// Like [`Self::spawn`], with a name for reports.
    pub(crate) fn spawn_named<F>(
        &self,
        name: Arc<str>,
        future: F,
        site: Site,
        start: Start,
    ) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
    {
        // The name goes when the future does, so that other tasks never pay for names.
        let serial = self.next_serial.get();
        self.names.borrow_mut().insert(serial, name);
        let forget = Defer(move || {
            current::with(|core| core.map(|core| core.tasks.names.borrow_mut().remove(&serial)));
        });
        self.spawn(Accompanied { future, _guard: forget }, site, start)
    }

    #[cold]
    fn announce(&self, task: Task) {
        let info = self.describe_briefly(task.header());
        task.header().set_aside();
        self.observers.tell(|| Event::Spawn(&info));
        task.header().place.set(Place::Idle);
    }

    /// Whether the loop is being dropped.
    pub(crate) fn is_closing(&self) -> bool {
        self.scopes.is_closing()
    }

    /// Returns a cancelled handle, and has `work` dropped later.
    #[cold]
    #[inline(never)]
    pub(crate) fn refuse<T>(&self, work: impl Sized + 'static, site: Site) -> JoinHandle<T> {
        self.refused.borrow_mut().push(Box::new(work));
        Promise::new(site).1
    }

    /// Makes a task of a future that may borrow, for as long as `drive` runs. Its first poll
    /// is up to `drive`.
    pub(crate) fn with_main<F, R>(
        &self,
        future: F,
        site: Site,
        drive: impl FnOnce(TaskKey) -> R,
    ) -> R
    where
        F: Future<Output = ()>,
    {
        self.assert_outermost();
        let task = self.allocate::<F, true>(future, site);
        let key = task.header().key();
        // SAFETY: the task is new, and its output is `()`. The handle keeps the block, and so the
        // key, from going to another task before the guard has run.
        let _handle = unsafe { JoinHandle::<()>::new(task) };
        let _guard = Defer(|| self.cancel_main(key));
        self.main.set(Some(self.next_serial.get() - 1));
        if self.observers.any() {
            self.announce(task);
        }
        drive(key)
    }
}

pin_project_lite::pin_project! {
    /// A future, and a guard that is dropped with it.
    struct Accompanied<F, G> {
        #[pin]
        future: F,
        _guard: G,
    }
}

impl<F: Future, G> Future for Accompanied<F, G> {
    type Output = F::Output;

    fn poll(
        self: std::pin::Pin<&mut Self>,
        cx: &mut std::task::Context<'_>,
    ) -> std::task::Poll<F::Output> {
        self.project().future.poll(cx)
    }
}
