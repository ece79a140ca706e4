//! The facade as a user sees it. All but `on_phaseloop`, `on_tokio` and `out_of_sight` also run on
//! real tokio, which shows that what they assert is tokio's behaviour.

extern crate phaseloop_tokio as tokio;

mod promises;
mod runtimes;

#[cfg(feature = "phaseloop")]
mod on_phaseloop;
#[cfg(not(feature = "phaseloop"))]
mod on_tokio;
#[cfg(feature = "phaseloop")]
mod out_of_sight;
#[cfg(feature = "phaseloop")]
mod preemption;

use std::time::Duration;

/// Long enough for anything that is going to happen, on any machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Calls its closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
