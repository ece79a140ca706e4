//! The errors of an mpsc channel.

use std::fmt;

/// The receiver has closed or gone. Holds the value that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

error_text!(SendError<T> { _ => "channel closed" });
debug_by_name!(SendError<T>);

/// Why a value was not sent at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// The channel has no room.
    Full(T),
    /// The receiver has closed or gone.
    Closed(T),
}

error_text!(TrySendError<T> {
    Self::Full(_) => "no available capacity",
    Self::Closed(_) => "channel closed",
});

impl<T> TrySendError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Full(value) | Self::Closed(value)) = self;
        value
    }
}

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(error: SendError<T>) -> Self {
        Self::Closed(error.0)
    }
}

impl<T> fmt::Debug for TrySendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => "Full(..)".fmt(f),
            Self::Closed(_) => "Closed(..)".fmt(f),
        }
    }
}

/// Why a value was not sent in time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// The channel had no room.
    Timeout(T),
    /// The receiver has closed or gone.
    Closed(T),
}

error_text!(SendTimeoutError<T> {
    Self::Timeout(_) => "timed out waiting on send operation",
    Self::Closed(_) => "channel closed",
});

impl<T> SendTimeoutError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Timeout(value) | Self::Closed(value)) = self;
        value
    }
}

impl<T> fmt::Debug for SendTimeoutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(_) => "Timeout(..)".fmt(f),
            Self::Closed(_) => "Closed(..)".fmt(f),
        }
    }
}

/// Why no value was received at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// None is queued, and more may come.
    Empty,
    /// None is queued, and none will come.
    Disconnected,
}

error_text!(TryRecvError {
    Self::Empty => "receiving on an empty channel",
    Self::Disconnected => "receiving on a closed channel",
});
