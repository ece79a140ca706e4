//! Virtual time.

use std::panic::Location;
use std::time::Duration;

use super::{Instant, Sleep};
use crate::clock;
use crate::runtime::observe::Cause;
use crate::runtime::{Wait, current, simulated_loop};

/// Stops the running loop's clock. From then on it moves by [`advance`] and [`consume`], and
/// whenever the loop would sleep: it jumps to the next deadline, unless real work such as a pool
/// job is awaited, during which it keeps real time.
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::run(async {
///     time::pause();
///     let began = time::Instant::now();
///     time::sleep(Duration::from_secs(86_400)).await; // Takes no real time.
///     assert_eq!(began.elapsed(), Duration::from_secs(86_400));
/// });
/// ```
///
/// # Panics
/// Outside a loop, or if the clock is already paused.
#[track_caller]
pub fn pause() {
    if pretend_paused(true) {
        return;
    }
    assert!(!is_paused(), "time is already frozen: `pause` needs a clock that is running");
    current::expect("`time::pause`", |core| {
        core.clock.pause();
        core.readiness.note_pause();
    });
}

/// Lets a paused clock run on from the time that it shows.
///
/// ```
/// phaseloop::run(async {
///     phaseloop::time::pause();
///     phaseloop::time::resume();
///     assert!(!phaseloop::time::is_paused());
/// });
/// ```
///
/// # Panics
/// Outside a loop, if the clock is not paused, or in a simulation or a loom model.
#[track_caller]
pub fn resume() {
    assert!(simulated_loop().is_none(), "a simulation has no real clock to resume");
    if pretend_paused(false) {
        return;
    }
    expect_paused("`time::resume`");
    if crate::util::shim::MODEL {
        panic!("a loom model has no real clock to resume");
    }
    current::expect("`time::resume`", |core| core.clock.resume());
}

/// An exploration stays on virtual time, also for a test that pauses and resumes for itself.
/// Returns whether this was such a change.
fn pretend_paused(paused: bool) -> bool {
    current::with(|core| {
        let clock = core.map(|core| &core.clock).filter(|it| it.imposed.get() == Some(!paused));
        clock.inspect(|clock| clock.imposed.set(Some(paused))).is_some()
    })
}

/// Whether a loop is running and its clock is paused. See [`resume`] for an example.
pub fn is_paused() -> bool {
    current::with(|core| core.is_some_and(|core| core.clock.is_paused()))
}

#[track_caller]
fn expect_paused(what: &'static str) {
    let paused = current::expect(what, |core| core.clock.is_paused());
    assert!(paused, "time is not frozen: {what} needs `time::pause` or `start_paused` first");
}

/// Moves a paused clock on by `duration`, and runs each timer on the way at its own time.
///
/// ```
/// use phaseloop::time::{self, Duration, Instant};
///
/// phaseloop::run(async {
///     time::pause();
///     let start = Instant::now();
///     let task = phaseloop::spawn(async move {
///         time::sleep(Duration::from_secs(1)).await;
///         start.elapsed()
///     });
///     time::advance(Duration::from_secs(5)).await;
///     assert_eq!(task.await.unwrap(), Duration::from_secs(1));
///     assert_eq!(start.elapsed(), Duration::from_secs(5));
/// });
/// ```
///
/// # Panics
/// Outside a loop, or if the clock is not paused.
#[track_caller]
pub fn advance(duration: Duration) -> impl Future<Output = ()> + Send {
    let site = Location::caller();
    if current::with(|core| core.is_some()) {
        expect_paused("`time::advance`");
    }
    async move {
        expect_paused("`time::advance`");
        let end = (Instant::now() + duration).min(Instant::from_tick(clock::NEVER - 1));
        let _advancing = current::expect("`time::advance`", |core| {
            Wait::guard(core, Cause::Advance, site, false)
        });
        // The second time round it is behind the timers that were set for `end` on the way.
        for _ in 0..2 {
            Sleep::until(end, Cause::Timer).await;
        }
    }
}

/// Lets `duration` pass without yielding, as a slow callback does. On a clock that is not
/// paused, it really blocks the thread.
///
/// ```
/// use phaseloop::time::{self, Duration, Instant};
///
/// phaseloop::run(async {
///     time::pause();
///     let start = Instant::now();
///     time::consume(Duration::from_secs(10));
///     assert_eq!(start.elapsed(), Duration::from_secs(10));
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn consume(duration: Duration) {
    current::expect("`time::consume`", |core| {
        if core.clock.is_paused() {
            core.clock.jump_to(clock::after(core.clock.now(), duration));
        } else {
            std::thread::sleep(duration);
        }
    });
}

/// Keeps a paused clock from jumping until the guard is dropped, on any thread. Use it for real
/// work that the loop cannot see, such as a thread of your own. It does not hold the loop.
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::run(async {
///     time::pause();
///     let (sender, receiver) = futures::channel::oneshot::channel();
///     let hold = time::hold();
///     std::thread::spawn(move || (sender.send(7), drop(hold)));
///     assert_eq!(time::timeout(Duration::from_secs(30), receiver).await, Ok(Ok(7)));
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn hold() -> Hold {
    let site = Location::caller();
    Hold {
        _wait: current::expect("`time::hold`", |core| Wait::guard(core, Cause::Hold, site, false)),
    }
}

/// The guard of [`hold`], which has an example.
#[derive(Debug)]
#[must_use = "the clock is held only until this is dropped"]
pub struct Hold {
    _wait: Wait,
}
