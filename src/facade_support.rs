//! What `phaseloop-tokio` needs to keep tokio's promises. Not part of the public API.

pub use crate::event_loop::Relay;
#[cfg(all(unix, feature = "net"))]
pub use crate::net::duplicate::Duplicate;
use crate::runtime::current;
#[cfg(feature = "testing")]
pub use crate::testing::{
    escapes::watch_for_escapes,
    runtimes::{Busy, RuntimeChecks, TestRun},
};
use crate::time::{Interval, Sleep};

/// Runs `f` as if no loop were running, so that it may run another. The loop stands still.
pub fn outside_the_loop<R>(f: impl FnOnce() -> R) -> R {
    current::leave(f)
}

/// Has the next poll succeed if the deadline has passed, without waiting for the timers phase.
pub fn expire_if_due(sleep: &mut Sleep) {
    sleep.expire_if_due(false);
}

/// The same, and wakes whoever is waiting.
pub fn fire_if_due(sleep: &mut Sleep) {
    sleep.expire_if_due(true);
}

/// [`expire_if_due`] for an interval's next tick.
pub fn expire_tick_if_due(interval: &mut Interval) {
    interval.next.expire_if_due(false);
}

/// Has making a socket on this loop panic, as it does on a tokio runtime without I/O.
#[cfg(feature = "net")]
pub fn refuse_sockets(event_loop: &crate::EventLoop) {
    event_loop.core.refuses_sockets.set(true);
}
