//! What the runner says of work that is not on the test's loop.

use std::time::Duration;

use phaseloop::testing::{Leaks, Outcome, Runner};
use tokio::runtime::{Builder, Runtime};

/// Explores `body` as `#[tokio::test]` would.
fn explore<F: Future<Output = ()>>(runner: Runner, body: impl Fn() -> F) -> Outcome<()> {
    runner.explore(8).check(|| tokio::__root("current_thread", None, body()))
}

#[cfg(not(feature = "whole-graph"))]
#[test]
fn no_coverage_is_claimed_once_work_has_escaped_to_real_tokio() {
    let sleep = || real_tokio::time::sleep(Duration::from_millis(1));
    let outcomes = [
        explore(Runner::new(), || async { real_tokio::spawn(async {}).await.unwrap() }),
        explore(Runner::new(), || async { sleep().await }),
        explore(Runner::new(), || async { real_tokio::task::spawn_blocking(|| ()).await.unwrap() }),
        explore(Runner::new(), || async { drop(real_tokio::spawn(std::future::pending::<()>())) }),
    ];
    for outcome in outcomes {
        assert!(outcome.passed() && !outcome.is_exhaustive(), "{outcome}");
        let report = outcome.report();
        assert!(report.contains("cargo phaseloop") && !report.contains("covered"), "{report}");
    }
}

#[test]
fn tokios_channels_are_no_escape() {
    let outcome = explore(Runner::new(), || async {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        tokio::spawn(async { sender.send(()) });
        receiver.await.unwrap();
    });
    assert!(outcome.is_exhaustive(), "{outcome}");
    assert!(!explore(Runner::new(), || async { panic!() }).report().contains("cargo phaseloop"));
}

#[cfg(not(feature = "whole-graph"))]
#[tokio::test(start_paused = true)]
#[should_panic = "Use `cargo phaseloop test`"]
async fn a_failure_after_an_escape_says_what_to_use() {
    let request = real_tokio::spawn(std::future::pending::<()>());
    tokio::time::timeout(Duration::from_secs(30), request).await.unwrap().unwrap();
}

async fn on_its_own_runtime(work: fn(&Runtime)) {
    let job = move || work(&Builder::new_current_thread().build().unwrap());
    tokio::task::spawn_blocking(job).await.unwrap();
}

#[test]
fn a_detached_panic_on_a_runtime_that_the_test_built_fails_it() {
    let detach = |runtime: &Runtime| {
        runtime.spawn(async { panic!("unseen") });
        runtime.block_on(tokio::task::yield_now());
    };
    let outcome = explore(Runner::new(), || on_its_own_runtime(detach));
    assert!(!outcome.passed() && outcome.report().contains("unseen"), "{outcome}");
    assert!(explore(Runner::new().allow_task_panics(true), || on_its_own_runtime(detach)).passed());
}

#[test]
fn such_a_runtime_is_not_covered_and_may_not_leak() {
    let take =
        |runtime: &Runtime| assert!(runtime.block_on(runtime.spawn(async { panic!() })).is_err());
    let strict = Runner::new().leaks(Leaks::Deny);
    let outcome = explore(strict.clone(), || on_its_own_runtime(take));
    assert!(outcome.passed() && !outcome.is_exhaustive(), "{outcome}");

    let leak = || async { std::mem::forget(Builder::new_current_thread().build()) };
    assert!(explore(strict, leak).report().contains("leaked the `Runtime`"));
}

#[cfg(all(target_os = "linux", not(feature = "whole-graph")))]
#[test]
fn an_escape_is_seen_even_if_the_run_fails_before_real_tokio_has_woken() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let request = || async {
        let stream = real_tokio::net::TcpStream::connect(silent.local_addr()?).await?;
        stream.readable().await
    };
    for _ in 0..20 {
        let body = || async {
            drop(tokio::time::timeout(Duration::from_secs(1), request()).await.unwrap())
        };
        let outcome = Runner::new()
            .start_paused(true)
            .check(|| tokio::__root("current_thread", None, body()));
        assert!(outcome.report().contains("cargo phaseloop"), "{outcome}");
    }
}
