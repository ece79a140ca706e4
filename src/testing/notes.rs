//! What the code under test tells an exploration, from the loop's thread or from a job's.

use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::panic_capture::PanicLog;
use crate::diagnostics::{At, Quoted};
use crate::runtime::observe::Site;
use crate::util::shim::unpoison;
use crate::util::{Defer, Map, sort_by};

#[derive(Default)]
pub(super) struct Notes {
    pub(super) panics: PanicLog,
    /// Whether a random draw was made where the explorer cannot vary it, as in a job.
    pub(super) has_unsteered_draw: AtomicBool,
    /// Each name that [`sometimes`] was given, with its first site until it has been true.
    sometimes: Mutex<Map<String, Option<Site>>>,
}

thread_local!(static CURRENT: RefCell<Option<Arc<Notes>>> = const { RefCell::new(None) });

/// The notes of the exploration that this thread works for.
pub(super) fn current() -> Option<Arc<Notes>> {
    CURRENT.try_with(|notes| notes.borrow().clone()).ok()?
}

/// Has this thread write to `notes` until the guard is dropped.
pub(super) fn set(notes: Option<Arc<Notes>>) -> impl Sized {
    let mut outer = CURRENT.replace(notes);
    Defer(move || CURRENT.set(outer.take()))
}

impl Notes {
    /// A line for each condition that was reached and never true.
    pub(super) fn never_seen(&self) -> Vec<String> {
        let line = |(name, site): (&String, &Option<Site>)| {
            Some(format!("{} ({})", Quoted(name), At((*site)?)))
        };
        let mut lines = Vec::from_iter(unpoison(self.sometimes.lock()).iter().filter_map(line));
        sort_by(&mut lines, Ord::cmp);
        lines
    }
}

/// Asserts that `seen` is true at least once in an exploration, if this is reached at all. That
/// shows that the search got to the cases that the test is about. Calls with one `name` count as one.
///
/// It does nothing in a replay or outside an exploration.
///
/// ```
/// use phaseloop::testing::{Runner, buggify, sometimes};
///
/// let outcome = Runner::new().explore(10).check(|| async {
///     sometimes("the cache misses", buggify());
///     sometimes("the disk is full", false);
/// });
/// assert!(!outcome.passed());
/// assert!(outcome.report().contains("the disk is full") && !outcome.report().contains("cache"));
/// ```
#[track_caller]
pub fn sometimes(name: &str, seen: bool) {
    let Some(notes) = current() else { return };
    let mut known = unpoison(notes.sometimes.lock());
    match known.get_mut(name) {
        Some(site) => *site = site.filter(|_| !seen),
        None => _ = known.insert(name.to_owned(), Some(Location::caller()).filter(|_| !seen)),
    }
}
