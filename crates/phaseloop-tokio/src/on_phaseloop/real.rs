//! A real tokio runtime beside the loop, which lends each poll its context.
//!
//! tokio's channels and locks yield only under a cooperative budget, which only a runtime can
//! give. Libraries that are wired to real tokio find their reactor in the same way.

use std::sync::LazyLock;

use real_tokio::runtime::{Builder, EnterGuard, Handle, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("real-tokio")
        .enable_all()
        .build()
        .expect("phaseloop-tokio could not start its real tokio runtime")
});

/// Runs `poll` on this thread as real tokio would run one poll of a task.
pub(super) fn as_one_poll<R>(poll: impl FnOnce() -> R) -> R {
    RUNTIME.block_on(async { poll() })
}

/// The context alone, for destructors and blocking jobs. `None` on a thread that is ending.
pub(super) fn enter() -> Option<EnterGuard<'static>> {
    let is_ending = Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed());
    (!is_ending).then(|| RUNTIME.enter())
}
