use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::runtime::observe::Cause;
use crate::runtime::{UnrefMark, Wait, current};

/// Runs `future` so that its waits do not hold the loop. They still fire while something else
/// does. It does not reach the tasks and [`Timer`](crate::Timer)s that `future` starts.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// use phaseloop::{spawn, time::sleep, unref};
/// use std::time::Duration;
///
/// phaseloop::run(async {
///     spawn(unref(async {
///         sleep(Duration::from_secs(3600)).await;
///         log("an hour later");
///     }));
/// });
/// assert!(logged().is_empty(), "`run` has returned without waiting");
/// ```
pub fn unref<F: Future>(future: F) -> Unref<F> {
    Unref { future, mark: UnrefMark::NONE }
}

pin_project_lite::pin_project! {
    /// The future of [`unref`], which has an example.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Unref<F> {
        #[pin]
        future: F,
        mark: UnrefMark,
    }
}

impl<F: Future> Future for Unref<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        current::with(|core| {
            let _restore = core.map(|core| core.unref_if(true));
            let poll = this.future.poll(cx);
            match core {
                Some(core) if poll.is_pending() => this.mark.move_here(core),
                _ => *this.mark = UnrefMark::NONE,
            }
            poll
        })
    }
}

/// Holds the running loop until the guard is dropped, on any thread.
///
/// A task that waits only on a channel does not hold the loop, so give the thread that will
/// send to it one of these.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// phaseloop::run(async {
///     let (sender, receiver) = futures::channel::oneshot::channel();
///     phaseloop::spawn(async { log(receiver.await.unwrap()) });
///     let held = phaseloop::keep_alive();
///     std::thread::spawn(move || {
///         sender.send("the loop waited for this").unwrap();
///         drop(held);
///     });
/// });
/// assert_eq!(logged(), ["the loop waited for this"]);
/// ```
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn keep_alive() -> KeepAlive {
    let site = Location::caller();
    KeepAlive {
        _wait: current::expect("`keep_alive`", |core| {
            Wait::guard(core, Cause::KeepAlive, site, true)
        }),
    }
}

/// The guard of [`keep_alive`], which has an example.
#[derive(Debug)]
#[must_use = "the loop is held only until this is dropped"]
pub struct KeepAlive {
    _wait: Wait,
}
