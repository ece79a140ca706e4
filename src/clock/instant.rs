use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::LazyLock;
use std::time::Duration;

use super::Tick;
use crate::sys::{monotonic_nanos, overrides};

/// One moment in both forms. std hides its numbers, so this is the closest of a few pairs of
/// readings, and off by less than the time that a reading takes. A hermetic run needs it exact.
static ANCHOR: LazyLock<(std::time::Instant, Instant)> = LazyLock::new(|| {
    let now = monotonic_nanos();
    if let Some(std) = overrides::instant_at(now) {
        return (std, Instant::from_tick(now));
    }
    let pair = |_| (monotonic_nanos(), std::time::Instant::now(), monotonic_nanos());
    let closest = (0..8).map(pair).min_by_key(|(before, _, after)| after - before);
    let (before, std, after) = closest.expect("there are pairs");
    (std, Instant::from_tick(before.midpoint(after)))
});

const SECOND: i128 = 1_000_000_000;

/// As far from the origin as std's instants reach.
const RANGE: i128 = i64::MAX as i128 * SECOND;

/// A point on the loop's clock, which follows virtual time while that is paused.
///
/// Unlike std's, adding or subtracting a `Duration` never panics: the result saturates.
///
/// ```
/// use phaseloop::time::{self, Instant};
/// use std::time::Duration;
///
/// phaseloop::block_on(async {
///     time::pause();
///     let start = Instant::now();
///     time::sleep(Duration::from_secs(60)).await;
///     assert_eq!(start.elapsed(), Duration::from_secs(60));
/// });
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
// An `i128`'s own alignment would pad every future that holds an instant.
#[repr(Rust, packed(8))]
pub struct Instant(i128);

impl Instant {
    #[inline]
    pub(crate) fn from_tick(tick: Tick) -> Self {
        Self(tick.into())
    }

    #[inline]
    pub(crate) fn tick(self) -> Tick {
        { self.0 }.clamp(Tick::MIN.into(), Tick::MAX.into()) as Tick
    }

    /// The real time, whatever any loop's clock says.
    pub(crate) fn real_now() -> Self {
        Self::from_tick(monotonic_nanos())
    }

    /// Converts from std's type.
    pub fn from_std(std: std::time::Instant) -> Self {
        let (origin, ours) = *ANCHOR;
        ours + std.saturating_duration_since(origin) - origin.saturating_duration_since(std)
    }

    /// Converts to std's type, or to a far-off instant if that has no room. It undoes
    /// [`from_std`](Self::from_std) exactly.
    pub fn into_std(self) -> std::time::Instant {
        let (origin, ours) = *ANCHOR;
        let (mut ahead, mut behind) = (self - ours, ours - self);
        loop {
            match origin.checked_add(ahead).and_then(|std| std.checked_sub(behind)) {
                Some(std) => return std,
                None => (ahead, behind) = (ahead / 2, behind / 2),
            }
        }
    }

    /// The time since `earlier`, or zero if that is later.
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.checked_duration_since(earlier).unwrap_or_default()
    }

    /// The same as [`duration_since`](Self::duration_since).
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }

    /// The time since `earlier`, or `None` if that is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        let nanos = self.0 - earlier.0;
        match u64::try_from(nanos) {
            Ok(nanos) => Some(Duration::from_nanos(nanos)),
            Err(_) if nanos < 0 => None,
            Err(_) => Some(Duration::new((nanos / SECOND) as u64, (nanos % SECOND) as u32)),
        }
    }

    /// `self + duration`, or `None` where that would saturate.
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        Some(*self + duration).filter(|sum| { sum.0 } < RANGE)
    }

    /// `self - duration`, or `None` where that would saturate.
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        Some(*self - duration).filter(|difference| { difference.0 } > -RANGE)
    }
}

impl From<std::time::Instant> for Instant {
    fn from(std: std::time::Instant) -> Self {
        Self::from_std(std)
    }
}

impl From<Instant> for std::time::Instant {
    fn from(instant: Instant) -> Self {
        instant.into_std()
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self((self.0 + duration.as_nanos() as i128).min(RANGE))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self((self.0 - duration.as_nanos() as i128).max(-RANGE))
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.into_std().fmt(f)
    }
}
