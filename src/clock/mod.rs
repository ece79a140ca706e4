//! A loop's clock, real or paused.

mod instant;

use std::cell::Cell;
use std::time::Duration;

pub use instant::Instant;

use crate::sys::monotonic_nanos;

/// Nanoseconds on the system's monotonic clock: what timers count in.
pub(crate) type Tick = i64;

pub(crate) const MICROSECOND: Tick = 1_000;
pub(crate) const MILLISECOND: Tick = 1_000_000;

/// The day on which virtual wall clocks start, 1 January 2027, counted from 1970.
pub(crate) const FIRST_DAY: Tick = 1_798_761_600 * 1_000 * MILLISECOND;

/// The deadline of a timer that is too far off (292 years) to fire.
pub(crate) const NEVER: Tick = Tick::MAX;

/// The time from `from` to `to`, or zero.
#[inline]
pub(crate) fn between(from: Tick, to: Tick) -> Duration {
    Duration::from_nanos(to.saturating_sub(from).max(0) as u64)
}

/// `span` after `from`, or [`NEVER`].
#[inline]
pub(crate) fn after(from: Tick, span: Duration) -> Tick {
    from.saturating_add(Tick::try_from(span.as_nanos()).unwrap_or(NEVER))
}

#[derive(Default)]
pub(crate) struct Clock {
    paused: Cell<bool>,
    /// The last reading, which is the time itself while paused.
    latest: Cell<Tick>,
    /// How far pauses have put this clock from the real one.
    offset: Cell<Tick>,
    /// Set while an exploration keeps the clock paused: whether the program has paused it too.
    pub(crate) imposed: Cell<Option<bool>>,
}

impl Clock {
    #[inline(always)]
    pub(crate) fn now(&self) -> Tick {
        if !self.paused.get() {
            self.latest.set(monotonic_nanos());
            if self.offset.get() != 0 {
                self.add_offset();
            }
        }
        self.latest.get()
    }

    #[cold]
    fn add_offset(&self) {
        self.latest.set(self.latest.get().saturating_add(self.offset.get()).min(NEVER - 1));
    }

    /// A time that has surely come, at no cost.
    #[inline]
    pub(crate) fn latest(&self) -> Tick {
        self.latest.get()
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.paused.get()
    }

    /// Whether it reads the same as the system's clock.
    #[cfg(feature = "hyper")]
    #[inline]
    pub(crate) fn is_real(&self) -> bool {
        !self.paused.get() && self.offset.get() == 0
    }

    pub(crate) fn pause(&self) {
        self.now();
        self.paused.set(true);
    }

    pub(crate) fn resume(&self) {
        self.offset.set(self.latest.get() - monotonic_nanos());
        self.paused.set(false);
    }

    /// Moves a paused clock forward to `time`.
    #[inline]
    pub(crate) fn jump_to(&self, time: Tick) {
        self.latest.set(time.clamp(self.latest.get(), NEVER - 1));
    }
}
