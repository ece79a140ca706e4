//! Asks about one descriptor, without the poller.
#![cfg_attr(not(feature = "net"), allow(dead_code, reason = "the details are for sockets"))]

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Borrowed, Descriptor, Interest};

#[cfg(target_os = "linux")]
const PEER_DONE: PollFlags = PollFlags::RDHUP;
#[cfg(not(target_os = "linux"))]
const PEER_DONE: PollFlags = PollFlags::empty();

/// Windows refuses a request for it.
const URGENT: PollFlags = if cfg!(windows) { PollFlags::empty() } else { PollFlags::PRI };

/// What `poll(2)` said.
#[derive(Clone, Copy)]
pub(crate) struct Conditions(PollFlags);

impl Conditions {
    pub(crate) fn is_any(self) -> bool {
        !self.0.is_empty()
    }

    /// A hang-up and an error are told whatever is asked for.
    #[inline]
    fn asked_for(self, interest: Interest) -> Self {
        Self(self.0 & (flags_for(interest) | PollFlags::HUP | PollFlags::ERR))
    }

    pub(crate) fn is_readable(self) -> bool {
        self.0.contains(PollFlags::IN)
    }

    pub(crate) fn is_writable(self) -> bool {
        self.0.contains(PollFlags::OUT)
    }

    pub(crate) fn is_read_closed(self) -> bool {
        self.0.intersects(PollFlags::HUP | PEER_DONE)
    }

    pub(crate) fn is_hung_up(self) -> bool {
        self.0.contains(PollFlags::HUP)
    }

    pub(crate) fn is_urgent(self) -> bool {
        self.0.intersects(URGENT)
    }

    pub(crate) fn is_failed(self) -> bool {
        self.0.intersects(PollFlags::ERR | PollFlags::NVAL)
    }
}

/// How a simulation says the same.
#[cfg(feature = "sim")]
impl Conditions {
    pub(crate) const READABLE: Self = Self(PollFlags::IN);
    pub(crate) const WRITABLE: Self = Self(PollFlags::OUT);
    pub(crate) const READ_CLOSED: Self = Self(PEER_DONE);
    pub(crate) const HUNG_UP: Self = Self(PollFlags::HUP);
    pub(crate) const FAILED: Self = Self(PollFlags::ERR);

    #[inline]
    pub(crate) fn when(self, holds: bool) -> Self {
        Self(if holds { self.0 } else { PollFlags::empty() })
    }

    /// The directions that a poller would report, of those in `interest`.
    #[inline]
    pub(crate) fn answers(self, interest: Interest) -> Interest {
        let answers = |asked| self.asked_for(asked).is_any();
        [interest[0] && answers([true, false]), interest[1] && answers([false, true])]
    }
}

impl std::ops::BitOr for Conditions {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[inline]
fn flags_for(interest: Interest) -> PollFlags {
    let mut wanted = PollFlags::empty();
    wanted.set(PollFlags::IN | URGENT | PEER_DONE, interest[0]);
    wanted.set(PollFlags::OUT, interest[1]);
    wanted
}

/// Blocks for at most `patience`. If the call fails, nothing is ready.
pub(crate) fn probe(source: Borrowed<'_>, interest: Interest, patience: Duration) -> Conditions {
    let mut request = [PollFd::from_borrowed_fd(source, flags_for(interest))];
    let _ = poll(&mut request, Some(&Timespec::try_from(patience).unwrap_or_default()));
    Conditions(request[0].revents())
}

impl Descriptor {
    pub(crate) fn conditions(&self, interest: Interest) -> Conditions {
        if let Some(socket) = self.simulated() {
            return socket.conditions().asked_for(interest);
        }
        let found = self.with_open(|source| probe(source, interest, Duration::ZERO));
        found.unwrap_or(Conditions(PollFlags::empty()))
    }

    /// Whether a level-triggered poller would report the descriptor now.
    pub(crate) fn is_ready(&self, interest: Interest) -> bool {
        self.conditions(interest).is_any()
    }

    /// Whether the descriptor has urgent data, and is otherwise not readable.
    pub(crate) fn is_only_urgent(&self) -> bool {
        self.conditions([true, false]).0 == URGENT
    }
}

/// Whether the poller misses events of this descriptor. kqueue on macOS refuses `/dev/tty`, and
/// never reports the end of a named pipe. `poll` is built on kqueue there.
#[cfg(all(unix, any(feature = "net", feature = "stdio")))]
pub(crate) fn is_unreported(source: impl std::os::fd::AsFd) -> bool {
    use rustix::fs::{FileType, fstat, stat};

    cfg!(target_vendor = "apple")
        && fstat(source).is_ok_and(|status| match FileType::from_raw_mode(status.st_mode) {
            // An anonymous pipe has no links.
            FileType::Fifo => status.st_nlink > 0,
            FileType::CharacterDevice => {
                stat("/dev/tty").is_ok_and(|tty| tty.st_rdev == status.st_rdev)
            }
            _ => false,
        })
}
