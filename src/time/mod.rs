//! Timers, and the virtual clock.
//!
//! Timers are exact to the nanosecond and never fire early. They run in the timers phase, by
//! deadline and then in the order in which they were created or reset. A deadline more than 292
//! years away never comes.
//!
//! ```
//! use phaseloop::time::{sleep, timeout};
//! use std::time::Duration;
//!
//! phaseloop::run(async {
//!     let slow = sleep(Duration::from_secs(60));
//!     assert!(timeout(Duration::from_millis(1), slow).await.is_err());
//! });
//! ```

mod interval;
mod pause;
mod sleep;
mod timeout;

pub use std::time::Duration;

pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub use pause::{Hold, advance, consume, hold, is_paused, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Elapsed, Timeout, timeout, timeout_at};

pub use crate::clock::Instant;
use crate::runtime::current;

/// The errors of this module, where tokio has them.
pub mod error {
    pub use super::Elapsed;
}

impl Instant {
    /// The time on the running loop's clock, or the real time outside a loop.
    #[inline]
    pub fn now() -> Self {
        current::with(|core| {
            core.map_or_else(Self::real_now, |core| Self::from_tick(core.clock.now()))
        })
    }

    /// The time since this instant, or zero if it is yet to come.
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }
}
