//! `select!`, and what the attributes expand to.

use phaseloop::facade_support::TestRun;
pub use real_tokio::select as __select;

use super::context::in_loop;
use super::real::Real;
use super::runtime::{Builder, Handle, RuntimeFlavor};
use super::scoped::Scoped;

/// tokio's `select!`. Unless it is `biased`, the branch that it polls first comes from the test's
/// seed, so that a run can be repeated and exploration can vary it.
#[macro_export]
macro_rules! select {
    () => { $crate::__select!() };
    (biased; $($branches:tt)*) => { $crate::__select!(biased; $($branches)*) };
    (else => $($rest:tt)*) => { $crate::__select!(else => $($rest)*) };
    ($($branches:tt)*) => {
        // tokio's own entry rule does the same with its generator. It defines `BRANCHES`.
        $crate::__select!(
            @{ start={ $crate::__phaseloop::testing::below(BRANCHES) }; () } $($branches)*
        )
    };
}

/// Calls `run`, which runs the loop of `#[tokio::main]`.
#[track_caller]
pub fn __main<R>(run: impl FnOnce() -> R) -> R {
    // In a loop, `run` says in its own words that it cannot start another.
    if in_loop() { run() } else { Real::around_loop(TestRun::current().is_some(), run) }
}

/// Makes a runtime of the loop that `#[tokio::main]` or `#[tokio::test]` runs `body` on.
pub fn __root<F: Future>(
    flavor: &'static str,
    name: Option<&'static str>,
    body: F,
) -> impl Future<Output = F::Output> {
    struct ShutDown(Handle);

    impl Drop for ShutDown {
        fn drop(&mut self) {
            // The loop itself is dropped, and its jobs are waited for, by whoever made it.
            self.0.shut_down(Some(std::time::Duration::ZERO));
        }
    }

    let body = Box::pin(body);
    async move {
        let mut builder = Builder::new(match flavor {
            "multi_thread" => RuntimeFlavor::MultiThread,
            _ => RuntimeFlavor::CurrentThread,
        });
        if let Some(name) = name {
            builder.name(name);
        }
        phaseloop::facade_support::poll_before_timers();
        let runtime = ShutDown(Handle::adopt(builder.enable_all(), flavor == "local"));
        Scoped::root(&runtime.0, body).await
    }
}
