//! The two sets of flags by which a socket's readiness is asked for and told.

use std::{fmt, ops};

/// The kinds of readiness to wait for. It is never empty.
///
/// ```
/// use phaseloop::io::Interest;
///
/// let both = Interest::READABLE | Interest::WRITABLE;
/// assert_eq!(both.remove(Interest::WRITABLE), Some(Interest::READABLE));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(Ready);

/// The kinds of readiness that were found.
///
/// ```
/// use phaseloop::io::Ready;
///
/// // A read that finds the end of the stream does not block either.
/// assert!(Ready::READ_CLOSED.is_readable());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(u8);

impl Interest {
    /// Data to read, or the end of the stream.
    pub const READABLE: Self = Self(Ready::READABLE);
    /// Room to write, or a peer that has gone.
    pub const WRITABLE: Self = Self(Ready::WRITABLE);
    /// An error on the socket.
    pub const ERROR: Self = Self(Ready::ERROR);
    /// Urgent data.
    pub const PRIORITY: Self = Self(Ready::PRIORITY);

    /// Whether it includes [`Self::READABLE`].
    pub const fn is_readable(self) -> bool {
        self.0.has(Ready::READABLE)
    }

    /// Whether it includes [`Self::WRITABLE`].
    pub const fn is_writable(self) -> bool {
        self.0.has(Ready::WRITABLE)
    }

    /// Whether it includes [`Self::ERROR`].
    pub const fn is_error(self) -> bool {
        self.0.has(Ready::ERROR)
    }

    /// Whether it includes [`Self::PRIORITY`].
    pub const fn is_priority(self) -> bool {
        self.0.has(Ready::PRIORITY)
    }

    /// The `|` operator, for constants.
    #[must_use = "this returns a new interest"]
    pub const fn add(self, other: Self) -> Self {
        Self(Ready(self.0.0 | other.0.0))
    }

    /// What is left without `other`, if anything.
    #[must_use = "this returns a new interest"]
    pub fn remove(self, other: Self) -> Option<Self> {
        Some(Self(self.0 - other.0)).filter(|rest| !rest.0.is_empty())
    }

    /// The kinds of readiness that answer it.
    #[cfg(feature = "net")]
    pub(crate) fn answers(self) -> Ready {
        let mut answers = self.0;
        if self.is_readable() || self.is_priority() {
            answers |= Ready::READ_CLOSED;
        }
        if self.is_writable() {
            answers |= Ready::WRITE_CLOSED;
        }
        answers
    }
}

impl Ready {
    /// Nothing.
    pub const EMPTY: Self = Self(0);
    /// A read would not block.
    pub const READABLE: Self = Self(1);
    /// A write would not block.
    pub const WRITABLE: Self = Self(1 << 1);
    /// The peer will send no more.
    pub const READ_CLOSED: Self = Self(1 << 2);
    /// The peer will take no more.
    pub const WRITE_CLOSED: Self = Self(1 << 3);
    /// There is urgent data.
    pub const PRIORITY: Self = Self(1 << 4);
    /// There is an error to take.
    pub const ERROR: Self = Self(1 << 5);
    /// All of these.
    pub const ALL: Self = Self((1 << NAMES.len()) - 1);

    const fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    /// Whether it is [`Self::EMPTY`].
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// Whether it includes [`Self::READABLE`] or [`Self::READ_CLOSED`].
    pub fn is_readable(self) -> bool {
        self.has(Self::READABLE | Self::READ_CLOSED)
    }

    /// Whether it includes [`Self::WRITABLE`] or [`Self::WRITE_CLOSED`].
    pub fn is_writable(self) -> bool {
        self.has(Self::WRITABLE | Self::WRITE_CLOSED)
    }

    /// Whether it includes [`Self::READ_CLOSED`].
    pub fn is_read_closed(self) -> bool {
        self.has(Self::READ_CLOSED)
    }

    /// Whether it includes [`Self::WRITE_CLOSED`].
    pub fn is_write_closed(self) -> bool {
        self.has(Self::WRITE_CLOSED)
    }

    /// Whether it includes [`Self::PRIORITY`].
    pub fn is_priority(self) -> bool {
        self.has(Self::PRIORITY)
    }

    /// Whether it includes [`Self::ERROR`].
    pub fn is_error(self) -> bool {
        self.has(Self::ERROR)
    }
}

/// In the order of their bits.
const NAMES: [&str; 6] =
    ["READABLE", "WRITABLE", "READ_CLOSED", "WRITE_CLOSED", "PRIORITY", "ERROR"];

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set = (0..NAMES.len()).filter(|bit| self.has(Self(1 << bit)));
        let names: Vec<_> = set.map(|bit| NAMES[bit]).collect();
        if names.is_empty() { f.write_str("EMPTY") } else { f.write_str(&names.join(" | ")) }
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl ops::BitOr for Interest {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.add(other)
    }
}

impl ops::BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl ops::BitOr for Ready {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ops::BitOrAssign for Ready {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl ops::BitAnd for Ready {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl ops::Sub for Ready {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
