//! What a test lets chaos do.

use std::ops::{BitOr, BitOrAssign};
use std::time::Duration;

use super::Kind;

/// The kinds of fault that [`chaos`](crate::sim::chaos()) may inflict, and their limits. `|` joins the kinds, and keeps
/// the stricter of the limits that were set.
///
/// ```
/// use phaseloop::sim::Faults;
/// use std::time::Duration;
///
/// let crashes = (Faults::KILL | Faults::POWER).at_most_down(2);
/// let brief = Faults::PARTITION.longest(Duration::from_secs(1));
/// assert_eq!(crashes | brief, (crashes | Faults::PARTITION).longest(Duration::from_secs(1)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Faults {
    pub(super) kinds: u16,
    most_down: Option<usize>,
    longest: Option<Duration>,
}

impl Faults {
    /// A packet is late, and on a stream all that follows it.
    pub const DELAY: Self = Self::of(Kind::Delay.bit());
    /// Links are cut, one way or both.
    pub const PARTITION: Self = Self::of(Kind::Partition.bit());
    /// A connection is reset at both ends.
    pub const RESET: Self = Self::of(Kind::Reset.bit());
    /// A datagram is lost, duplicated or overtaken.
    pub const DATAGRAMS: Self = Self::of(Kind::Datagram.bit());
    /// As by [`Host::kill`](crate::sim::Host::kill).
    pub const KILL: Self = Self::of(Kind::Kill.bit());
    /// As by [`Host::cut_power`](crate::sim::Host::cut_power).
    pub const POWER: Self = Self::of(Kind::Power.bit());
    /// As by [`Host::pause`](crate::sim::Host::pause).
    pub const PAUSE: Self = Self::of(Kind::Pause.bit());
    /// A wall clock steps forwards or back, and later returns.
    pub const CLOCK: Self = Self::of(Kind::Clock.bit());
    /// A write or a sync fails with `EIO`. Part of a failed write may have been done, and a failed
    /// sync may drop the file's unsynced writes. The call itself returns the error, and so does
    /// every later flush and sync of that `File` and its clones, as for a real one.
    pub const DISK: Self = Self::of(Kind::Disk.bit());
    /// All of these.
    pub const ALL: Self = Self::of((1 << Kind::ALL.len()) - 1);

    const fn of(kinds: u16) -> Self {
        Self { kinds, most_down: None, longest: None }
    }

    /// How many of the hosts may be killed, unpowered or paused at once. The default is 1.
    pub const fn at_most_down(self, hosts: usize) -> Self {
        Self { most_down: Some(hosts), ..self }
    }

    /// The longest that one fault, delay or clock step may be. The default is 5 s.
    pub const fn longest(self, time: Duration) -> Self {
        Self { longest: Some(time), ..self }
    }

    pub(super) fn most_down(self) -> usize {
        self.most_down.unwrap_or(1)
    }

    pub(super) fn longest_time(self) -> Duration {
        self.longest.unwrap_or(Duration::from_secs(5))
    }
}

impl BitOr for Faults {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            most_down: self.most_down.into_iter().chain(other.most_down).min(),
            longest: self.longest.into_iter().chain(other.longest).min(),
        }
    }
}

impl BitOrAssign for Faults {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
