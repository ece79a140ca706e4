//! The ways in which a run can fail.

use std::fmt;

use super::outcome::Verdict;
use super::panic_capture::PanicPlace;
use crate::diagnostics::Dump;
use crate::util::Set;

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

#[derive(Clone)]
struct Failure {
    kind: Kind,
    text: String,
    /// Where a panic began.
    origin: Option<String>,
    /// Printed after the text. Few runs are reported, so its lines are looked up only then.
    dump: Option<Dump>,
}

/// What went wrong in a run, the likeliest cause first. It prints a paragraph for each.
#[derive(Clone, Default)]
pub(super) struct Failures(Vec<Failure>);

/// Tells one failure of a test from another, so that shrinking does not slide between them.
pub(super) struct Identity {
    kind: Option<Kind>,
    places: Set<String>,
}

impl Identity {
    /// Tasks that have no part in a hang may be stuck in one run and not in another.
    pub(super) fn matches(&self, failures: &Failures) -> bool {
        failures.first() == self.kind && {
            let places = failures.identity().places;
            places.is_subset(&self.places) || places.is_superset(&self.places)
        }
    }
}

impl Failures {
    pub(super) fn add(&mut self, kind: Kind, text: String) {
        self.0.push(Failure { kind, text, origin: None, dump: None });
    }

    pub(super) fn add_panic(&mut self, culprit: &str, message: &str, place: PanicPlace) {
        let text = format!("{culprit} panicked{}:\n{message}", place.at);
        self.0.push(Failure { kind: Kind::Panic, text, origin: Some(place.origin), dump: None });
    }

    pub(super) fn add_with_dump(&mut self, kind: Kind, text: String, dump: Dump) {
        self.0.push(Failure { kind, text, origin: None, dump: Some(dump) });
    }

    pub(super) fn append(&mut self, mut later: Self) {
        self.0.append(&mut later.0);
    }

    pub(super) fn first(&self) -> Option<Kind> {
        self.0.first().map(|failure| failure.kind)
    }

    /// That of the first failure.
    pub(super) fn identity(&self) -> Identity {
        let places = self.0.first().map(|failure| match &failure.dump {
            // The other tasks of an endless run are wherever it happened to be stopped.
            Some(dump) => dump.places(failure.kind == Kind::Endless),
            None => failure.origin.iter().cloned().collect(),
        });
        Identity { kind: self.first(), places: places.unwrap_or_default() }
    }

    /// How many tasks the dumps list.
    pub(super) fn dumped_tasks(&self) -> usize {
        self.0.iter().filter_map(|failure| failure.dump.as_ref()).map(Dump::tasks).sum()
    }

    pub(super) fn has(&self, kind: Kind) -> bool {
        self.0.iter().any(|failure| failure.kind == kind)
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
        for (index, Failure { text, dump, .. }) in self.0.iter().enumerate() {
            write!(f, "{}{text}", if index > 0 { "\n\n" } else { "" })?;
            dump.iter().try_for_each(|dump| write!(f, "\n{dump}"))?;
        }
        Ok(())
    }
}
