//! A real tokio runtime beside the loop, which lends each poll its context.
//!
//! tokio's channels and locks yield only under a cooperative budget, which only a runtime can
//! give. Libraries that are wired to real tokio find their reactor in the same way, and so their
//! work *escapes* to its thread. Under `cargo phaseloop` there are none, and it has no thread.

use std::sync::LazyLock;
use std::task::Poll;

use phaseloop::facade_support::outside_the_run;
use real_tokio::runtime::{EnterGuard, Handle, Runtime};

const NO_RUNTIME: &str = "phaseloop-tokio could not start its real tokio runtime";

/// One of the real runtimes. None is ever dropped, since a library may keep a client in a `static`.
#[derive(Clone, Copy)]
pub(super) struct Real(&'static Runtime);

impl Real {
    /// The one for all code outside async tests.
    pub(super) fn shared() -> Self {
        static SHARED: LazyLock<Runtime> = LazyLock::new(|| outside_the_run(start));
        Self(&SHARED)
    }

    /// The one for the test on this thread.
    pub(super) fn for_test() -> Self {
        #[cfg(not(feature = "whole-graph"))]
        if let Some(runtime) = escapes::lease() {
            return Self(runtime);
        }
        Self::shared()
    }

    /// Calls `run`, which runs a loop, so that its polls are cheap. A test's are not: each may
    /// have a real runtime of its own, and an exploration needs the whole budget to preempt by.
    pub(super) fn around_loop<R>(is_in_test: bool, run: impl FnOnce() -> R) -> R {
        entered::throughout((!is_in_test).then(|| Self::shared().0), run)
    }

    /// Runs `poll` on this thread as real tokio would run one poll of a task.
    pub(super) fn as_one_poll<T>(self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        entered::with_fresh_budget(poll).unwrap_or_else(|poll| self.enter_and_poll(poll))
    }

    #[inline(never)]
    fn enter_and_poll<T>(self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        self.0.handle().block_on(async { super::budget::preemptibly(poll) })
    }

    /// The context alone, for destructors and blocking jobs. `None` where nobody can use it.
    pub(super) fn enter(self) -> Option<EnterGuard<'static>> {
        let is_ending = || Handle::try_current().is_err_and(|it| it.is_thread_local_destroyed());
        (!cfg!(feature = "whole-graph") && !is_ending()).then(|| self.0.enter())
    }
}

#[cfg(feature = "whole-graph")]
fn start() -> Runtime {
    real_tokio::runtime::Builder::new_current_thread().build().expect(NO_RUNTIME)
}

#[cfg(not(feature = "whole-graph"))]
fn start() -> Runtime {
    escapes::builder().build().expect(NO_RUNTIME)
}

#[cfg(not(feature = "old-tokio"))]
mod entered;
#[cfg(not(feature = "whole-graph"))]
mod escapes;

/// An old tokio cannot refill a budget, so each poll enters the runtime.
#[cfg(feature = "old-tokio")]
mod entered {
    pub(super) fn throughout<R>(_: Option<&super::Runtime>, run: impl FnOnce() -> R) -> R {
        run()
    }

    pub(super) fn with_fresh_budget<R, F: FnOnce() -> R>(poll: F) -> Result<R, F> {
        Err(poll)
    }
}
