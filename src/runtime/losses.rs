//! A loop's ledger of lost work: what failed with nobody told.
//!
//! Whoever learns of a failure [records](Losses::record) it at once, on any thread, and
//! [withdraws](Loss::withdraw) the entry if a call later hands the failure to the program.
//! `#[phaseloop::main]` and the test runner read what is left once the loop has closed.

use std::sync::{Arc, Mutex};

use super::Core;
use crate::util::shim::unpoison;
use crate::util::{Map, Set, ascending};

/// How many losses keep their text. A server may lose work for months, so the rest are counted.
const MOST_LISTED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LossKind {
    /// A panic that no `JoinHandle` has yielded.
    Panic,
    /// A write that was accepted and then failed.
    #[allow(dead_code, reason = "which writers exist depends on the features")]
    Write,
}

impl LossKind {
    fn plural(self) -> &'static str {
        match self {
            Self::Panic => "panics",
            Self::Write => "failed writes",
        }
    }
}

/// A handle to a loop's ledger, which works on any thread and outlives the loop.
#[derive(Clone, Debug, Default)]
pub(crate) struct Losses(Arc<Mutex<[Entries; 2]>>);

/// The losses of one kind.
#[derive(Debug, Default)]
struct Entries {
    texts: Map<u64, String>,
    /// Which of the texts have been printed.
    printed: Set<u64>,
    next_number: u64,
    /// The losses that can no longer be withdrawn.
    settled: usize,
}

/// An entry of the ledger. Dropping it leaves the loss there for good.
#[derive(Debug)]
pub(crate) struct Loss {
    ledger: Losses,
    kind: LossKind,
    number: u64,
}

impl Losses {
    fn with_entries<R>(&self, kind: LossKind, f: impl FnOnce(&mut Entries) -> R) -> R {
        f(&mut unpoison(self.0.lock())[kind as usize])
    }

    /// `text` is a clause for the user, which names what was lost, where and why.
    pub(crate) fn record(&self, kind: LossKind, text: String) -> Loss {
        let number = self.with_entries(kind, |entries| {
            entries.next_number += 1;
            entries.texts.insert(entries.next_number, text);
            entries.next_number
        });
        Loss { ledger: self.clone(), kind, number }
    }

    /// A line for each loss of this kind, oldest first. Those past the first few share a line.
    pub(crate) fn lines(&self, kind: LossKind) -> Vec<String> {
        self.with_entries(kind, |entries| {
            let mut lines = entries.oldest_first(|_| true);
            lines.truncate(MOST_LISTED);
            let all = entries.texts.len() + entries.settled.saturating_sub(MOST_LISTED);
            if all > lines.len() {
                lines.push(format!("and {} more {}", all - lines.len(), kind.plural()));
            }
            lines
        })
    }

    /// The failed writes that their owners have yet to print, which the caller now has to.
    #[cfg_attr(not(feature = "macros"), allow(dead_code, reason = "`#[main]` reports these"))]
    pub(crate) fn take_unprinted_writes(&self) -> Vec<String> {
        self.with_entries(LossKind::Write, |entries| {
            let unprinted = entries.oldest_first(|number| !entries.printed.contains(number));
            entries.printed.extend(entries.texts.keys());
            unprinted
        })
    }
}

impl Entries {
    fn oldest_first(&self, is_wanted: impl Fn(&u64) -> bool) -> Vec<String> {
        let numbers = ascending(self.texts.keys().filter(|number| is_wanted(number)));
        numbers.iter().map(|number| self.texts[number].clone()).collect()
    }

    fn forget(&mut self, number: u64) {
        self.texts.remove(&number);
        self.printed.remove(&number);
    }
}

impl Loss {
    /// Returns whether the loss had yet to be printed, which the caller now has to.
    #[allow(dead_code, reason = "which writers exist depends on the features")]
    pub(crate) fn mark_printed(&self) -> bool {
        self.ledger.with_entries(self.kind, |entries| entries.printed.insert(self.number))
    }

    /// The program has been given the failure, so nothing was lost.
    pub(crate) fn withdraw(self) {
        self.ledger.with_entries(self.kind, |entries| entries.forget(self.number));
    }
}

impl Drop for Loss {
    fn drop(&mut self) {
        self.ledger.with_entries(self.kind, |entries| {
            if entries.texts.contains_key(&self.number) {
                entries.settled += 1;
                if entries.settled > MOST_LISTED {
                    entries.forget(self.number);
                }
            }
        });
    }
}

impl Core {
    /// The loop's ledger, which is allocated on first use. Clone it to record from elsewhere.
    pub(crate) fn losses(&self) -> &Losses {
        self.remote.losses()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_counts_until_it_is_withdrawn() {
        let ledger = Losses::default();
        let [first, _kept, third] =
            ["a", "b", "c"].map(|text| ledger.record(LossKind::Write, text.into()));
        first.withdraw();
        drop(third);
        assert_eq!(ledger.lines(LossKind::Write), ["b", "c"]);
        assert!(ledger.lines(LossKind::Panic).is_empty());
    }

    #[test]
    fn endless_losses_are_counted_and_not_stored() {
        let ledger = Losses::default();
        (0..1000).for_each(|number| drop(ledger.record(LossKind::Panic, number.to_string())));
        let lines = ledger.lines(LossKind::Panic);
        assert_eq!([&*lines[0], &*lines[MOST_LISTED]], ["0", "and 990 more panics"]);
        assert_eq!(ledger.with_entries(LossKind::Panic, |all| all.texts.len()), MOST_LISTED);
    }
}
