//! Gets tasks and jobs to the loop that should run them.

use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Waker};

use phaseloop::JoinHandle;
use phaseloop::facade_support::{
    Relay, RuntimeChecks, outside_the_loop, spawn_background, spawn_background_on,
};

use super::Handle;
use super::handle::Home;
use super::owned::own_loop;
use crate::on_phaseloop::context::{self, TASK, Task};
use crate::on_phaseloop::scoped::{Member, Scoped};

impl Handle {
    fn is_blocked(&self) -> bool {
        self.0.blockers.load(SeqCst) > 0
    }

    /// Starts a task on the runtime. It does not by itself keep a `#[phaseloop::main]` program alive.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.clone().into_spawned(future)
    }

    /// [`spawn`](Self::spawn), which gives the task this handle instead of a clone.
    #[track_caller]
    pub(crate) fn into_spawned<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        if self.is_at_home() && !self.is_blocked() {
            return spawn_background(Scoped::new(Member::of(self), Task::child(), future));
        }
        let home = match self.home() {
            Home::Roaming(tasks) => match tasks.group_here() {
                Some(group) => {
                    let (relay, handle) = Scoped::relay(Member::of(self), future);
                    group.add(Box::pin(relay));
                    return handle;
                }
                None => {
                    let (relay, handle) = Scoped::relay(Member::of(self.clone()), future);
                    tasks.send(Box::pin(relay));
                    return handle;
                }
            },
            Home::Adopted(home) | Home::Worker(home) => home,
        };
        let (future, task) = Scoped::task(Member::of(self.clone()), future);
        task.identify(match self.is_blocked().then(|| self.spare_loop()) {
            None => spawn_background_on(home, future),
            Some(Some(spare)) => spare.spawn(future),
            Some(None) => Relay::new(future).1,
        })
    }

    /// Whether this thread may spawn tasks that are not `Send` on the runtime. `None` if none may.
    pub(crate) fn is_local_to_this_thread(&self) -> Option<bool> {
        self.0.local_to.map(|thread| thread == std::thread::current().id())
    }

    /// The runtime must be local to this thread.
    #[track_caller]
    pub(crate) fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        let future = Scoped::new(Member::of(self.clone()), Task::child(), future);
        if matches!(self.home(), Home::Adopted(_)) {
            return spawn_background(future);
        }
        let event_loop = own_loop(self);
        if event_loop.handle().is_current() {
            phaseloop::spawn(future)
        } else {
            // A microtask would run before `enter` returns.
            outside_the_loop(|| event_loop.enter(|| phaseloop::spawn_immediate(future)))
        }
    }

    /// Runs `work` on a thread of the pool.
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, work: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let task = Task::default().relayed();
        let (runtime, mut own_task) = (self.clone(), Some(task.clone()));
        let work = move || {
            let _real = runtime.real().enter();
            runtime.with(|| context::lend(&TASK, &mut own_task, work))
        };
        let adopted = match self.home() {
            Home::Adopted(home) if !self.is_blocked() => Some(home),
            _ => None,
        };
        if adopted.is_some_and(phaseloop::Handle::is_current) {
            return task.identify(phaseloop::spawn_blocking(work));
        }
        // The job itself completes the handle, so that no loop has to be running for that.
        let (relay, handle) = Relay::new(async move { work() });
        let handle = task.identify(handle);
        let hold = phaseloop::time::is_paused().then(phaseloop::time::hold);
        let busy = self.settings().checks.as_ref().map(RuntimeChecks::busy);
        let job = move || {
            let _ = pin!(relay).poll(&mut Context::from_waker(Waker::noop()));
            drop((hold, busy));
        };
        if let Some(home) = adopted {
            home.spawn(async move { drop(phaseloop::spawn_blocking(job)) });
        } else if let Some(pool) = self.pool() {
            pool.spawn_blocking(job);
        }
        handle
    }

    /// Runs `work`, which may block, with new tasks and jobs going to other threads meanwhile.
    pub(crate) fn block_in_place<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Blocker<'a>(&'a Handle);

        impl Drop for Blocker<'_> {
            fn drop(&mut self) {
                self.0.0.blockers.fetch_sub(1, SeqCst);
            }
        }

        let _blocker = self.is_at_home().then(|| {
            self.0.blockers.fetch_add(1, SeqCst);
            Blocker(self)
        });
        // Outside the loop, its context is out of reach.
        self.with(|| outside_the_loop(|| real_tokio::task::block_in_place(work)))
    }
}
