//! The seeded random source.

use std::cell::Cell;
use std::ops::{Bound, RangeBounds};
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use super::notes;
use crate::runtime::{Choice, current};
use crate::util::Defer;
pub(super) use crate::util::{Rng, mix};

/// Hashes text, alike in every build.
pub(super) fn hash(text: &str) -> u64 {
    text.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

thread_local!(static SOURCE: Cell<Rng> = const { Cell::new(Rng(0)) });

/// Restarts this thread's source, until the guard is dropped.
pub(super) fn seed_this_thread(seed: u64) -> impl Sized {
    let outer = SOURCE.replace(Rng(seed));
    Defer(move || SOURCE.set(outer))
}

#[inline]
#[track_caller]
fn draw(most: u64) -> u64 {
    let site = Location::caller();
    current::with(|core| core.and_then(|core| Some(core.schedule_hook()?.draw(core, most, site))))
        .unwrap_or_else(|| {
            notes::current().inspect(|notes| notes.has_unsteered_draw.store(true, Relaxed));
            let mut source = SOURCE.get();
            let number = source.up_to(most);
            SOURCE.set(source);
            number
        })
}

/// A number from 0 to `bound - 1`, from the source that [`random`] describes.
///
/// ```
/// assert!(phaseloop::testing::below(6) < 6);
/// ```
///
/// # Panics
/// If `bound` is zero.
#[inline]
#[track_caller]
pub fn below(bound: u32) -> u32 {
    assert!(bound > 0, "`below` needs a bound of at least 1: no number is below zero");
    draw(u64::from(bound) - 1) as u32
}

/// A number that follows from the test's seed. An exploration varies, shrinks and replays the
/// draws made on its loop.
///
/// It works outside tests and loops too, where every thread gets the same sequence. So it is no
/// source of secrets.
///
/// ```
/// use phaseloop::testing::{Runner, random};
///
/// let draw = |seed| Runner::new().seed(seed).run(|| async { random() });
/// assert_eq!(draw(1), draw(1));
/// assert_ne!(draw(1), draw(2));
/// ```
#[track_caller]
pub fn random() -> u64 {
    draw(u64::MAX)
}

/// A number in `range`, from the source that [`random`] describes.
///
/// ```
/// let jitter = std::time::Duration::from_millis(phaseloop::testing::random_range(10..=20));
/// assert!(jitter.as_millis() >= 10);
/// ```
///
/// # Panics
/// If the range is empty.
#[track_caller]
pub fn random_range(range: impl RangeBounds<u64>) -> u64 {
    let least = match range.start_bound() {
        Bound::Included(start) => Some(*start),
        Bound::Excluded(start) => start.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let most = match range.end_bound() {
        Bound::Included(end) => Some(*end),
        Bound::Excluded(end) => end.checked_sub(1),
        Bound::Unbounded => Some(u64::MAX),
    };
    match least.zip(most) {
        Some((least, most)) if least <= most => least + draw(most - least),
        _ => panic!("`random_range` needs a range with a number in it"),
    }
}

/// Whether to take a rare path here, such as failing a request or making a buffer tiny.
///
/// It is false unless an exploration departs to make it true, so always outside one and in its
/// default run. Shrinking turns off each that the failure does not need.
///
/// ```
/// use phaseloop::testing::{Runner, buggify};
///
/// assert!(!buggify());
/// let outcome = Runner::new().explore(100).check(|| async {
///     let is_sent = (0..2).any(|_attempt| !buggify());
///     assert!(is_sent);
/// });
/// assert_eq!(outcome.departures().len(), 2);
/// ```
#[track_caller]
pub fn buggify() -> bool {
    let (site, words) = (Location::caller(), &|_| "`buggify` gave true".to_owned());
    let choice = Choice { kind: "buggify", subject: None, count: 2, site, words };
    current::with(|core| core.is_some_and(|core| core.choose(&choice) == 1))
}
