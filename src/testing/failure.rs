//! The ways in which a run can fail.

use std::fmt;

use super::outcome::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Panic,
    /// The body returned a failure.
    Output,
    Leak,
    /// A write was accepted and then failed, and no call returned the error.
    LostWrite,
    /// An explored run in which nothing can happen any more.
    Deadlock,
    /// An explored run that is far longer than the default one.
    Endless,
    /// A limit on real time was reached.
    Overdue,
}

/// What went wrong in a run, the likeliest cause first. It prints a paragraph for each.
#[derive(Clone, Default)]
pub(super) struct Failures(Vec<(Kind, String)>);

impl Failures {
    pub(super) fn add(&mut self, kind: Kind, text: String) {
        self.0.push((kind, text));
    }

    pub(super) fn append(&mut self, mut later: Self) {
        self.0.append(&mut later.0);
    }

    pub(super) fn first(&self) -> Option<Kind> {
        self.0.first().map(|(kind, _)| *kind)
    }

    pub(super) fn has(&self, kind: Kind) -> bool {
        self.0.iter().any(|(other, _)| *other == kind)
    }

    pub(super) fn is_only(&self, kind: Kind) -> bool {
        self.0.len() == 1 && self.has(kind)
    }

    pub(super) fn verdict(&self) -> Verdict {
        match self.first() {
            None => Verdict::Passed,
            Some(_) if self.is_only(Kind::Output) => Verdict::Returned,
            Some(_) => Verdict::Failed,
        }
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|(_, text)| text.as_str())).join("\n\n"))
    }
}
