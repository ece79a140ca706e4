//! Watching for another thread for a moment, in place of going to sleep.
//!
//! A sleep and its wake cost both threads microseconds. Spinning saves that when the other thread
//! has a core of its own and answers at once, and is waste otherwise. So a [`Spinner`] keeps score,
//! and after spins in vain it sits out more and more waits.

use std::time::Duration;

use crate::sys::monotonic_nanos;
use crate::util::shim;

/// The longest spin. It outlasts the waking of a thread, or two threads that both sleep could never
/// get to both spinning.
pub(crate) const SPIN_LIMIT: Duration = Duration::from_micros(20);
/// How many spins that pay make up for one in vain.
const HITS_PER_MISS: u8 = 4;
/// At worst, one wait in two to this power spins.
const MOST_DOUBLINGS: u8 = 8;
/// A short program should not pay for counting the cores.
const FIRST_WAITS_TO_SKIP: u16 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Spinner {
    /// Raised by each spin in vain, and lowered by each that pays.
    debt: u8,
    waits_to_skip: u16,
    has_several_cores: Option<bool>,
}

impl Default for Spinner {
    #[inline]
    fn default() -> Self {
        Self { debt: 0, waits_to_skip: FIRST_WAITS_TO_SKIP, has_several_cores: None }
    }
}

impl Spinner {
    /// Counts a wait, and says whether it should begin with a [`spin`].
    pub(crate) fn should_spin(&mut self) -> bool {
        if self.waits_to_skip > 0 {
            self.waits_to_skip -= 1;
            return false;
        }
        let count_cores = || std::thread::available_parallelism().is_ok_and(|n| n.get() > 1);
        !shim::MODEL && *self.has_several_cores.get_or_insert_with(count_cores)
    }

    pub(crate) fn record(&mut self, has_paid: bool) {
        if has_paid {
            self.debt = self.debt.saturating_sub(1);
        } else {
            self.debt = (self.debt + HITS_PER_MISS).min(HITS_PER_MISS * MOST_DOUBLINGS);
            self.waits_to_skip = (1 << (self.debt / HITS_PER_MISS)) - 1;
        }
    }
}

/// Asks `has_come` after each `gap`, for up to [`SPIN_LIMIT`]. Returns whether it came in time,
/// which it did not if this thread lost its core meanwhile.
pub(crate) fn spin(gap: Duration, has_come: impl Fn() -> bool) -> bool {
    let began = monotonic_nanos();
    let mut next_check = gap;
    loop {
        std::hint::spin_loop();
        let elapsed = Duration::from_nanos((monotonic_nanos() - began) as u64);
        if elapsed > SPIN_LIMIT {
            return false;
        }
        if elapsed >= next_check {
            if has_come() {
                return true;
            }
            next_check = elapsed + gap;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100,000 waits spin, if the spin of wait number `n` pays when `pays(n)`.
    fn spins(has_several_cores: bool, pays: fn(usize) -> bool) -> usize {
        let mut spinner = Spinner { has_several_cores: Some(has_several_cores), ..<_>::default() };
        let mut wait = |n| spinner.should_spin().then(|| spinner.record(pays(n)));
        (0..100_000).filter_map(&mut wait).count()
    }

    #[test]
    fn spinning_goes_on_only_while_it_mostly_pays() {
        assert!(spins(true, |n| n % 100 != 0) > 98_000);
        assert!(spins(true, |_| false) < 400);
        assert!(spins(true, |n| n % 2 == 0) < 800);
        assert!(spins(true, |n| n > 50_000) > 49_000);
    }

    #[test]
    fn one_core_never_spins() {
        assert_eq!(spins(false, |_| true), 0);
    }

    #[test]
    fn a_spin_ends_though_nothing_comes() {
        assert!(!spin(Duration::ZERO, || false));
    }
}
