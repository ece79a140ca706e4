//! What traces and reports call things.

use std::fmt;

use super::At;
use crate::runtime::observe::{Phase, TaskId, TaskInfo};

/// The characters of a name or a message that a line shows.
const LONGEST_TEXT: usize = 200;

impl Phase {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Timers => "timers phase",
            Self::Pending => "pending phase",
            Self::Idle => "idle phase",
            Self::Prepare => "prepare phase",
            Self::Poll => "poll phase",
            Self::Check => "check phase",
            Self::Close => "close phase",
        }
    }
}

/// A user's text in quotes: on one line, of bounded length, and with no terminal escapes.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}

/// `task 3`, or `task 3 "flush"`.
pub(crate) struct Named<'a>(pub(crate) TaskId, pub(crate) Option<&'a str>);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.0)?;
        self.1.map_or(Ok(()), |name| write!(f, " {}", Quoted(name)))
    }
}

/// `task 3 "flush" (src/main.rs:7:5)`, or in a simulation `task 3 on db (src/main.rs:7:5)`.
impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Named(self.id, self.name.as_deref()))?;
        self.host.iter().try_for_each(|host| write!(f, " on {host}"))?;
        write!(f, " ({})", At(self.site))
    }
}
