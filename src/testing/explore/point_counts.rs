//! About how many points of choice a run has, so that its departures can be spread over it.

use std::ptr;

use super::schedule::{Point, Question};
use crate::runtime::observe::Site;
use crate::testing::random::Rng;

/// A run may depart all the time for only so many points of one question. In a long run that
/// stretch lies anywhere, or else it would use up the run's departures at the start.
const DENSE_POINTS: u32 = 3_000;

#[derive(Default)]
pub(super) struct PointCounts {
    questions: [Tally; Question::COUNT],
    /// For each question, the points of each source line.
    sites: [Vec<(Site, Tally)>; Question::COUNT],
    /// For each question, the point at which the next run's dense stretch begins.
    dense_from: [u32; Question::COUNT],
    rng: Rng,
    #[cfg(feature = "sim")]
    pub(super) faults: super::faults::FaultCounts,
}

/// An amount that each run has, and its moving average.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    usual: f64,
    in_this_run: f64,
}

impl Tally {
    #[inline(always)]
    pub(super) fn add(&mut self, amount: f64) {
        self.in_this_run += amount;
    }

    pub(super) fn usual(&self) -> f64 {
        self.usual
    }

    /// Ends a run that may raise the average, but says nothing against it.
    #[cfg(feature = "sim")]
    pub(super) fn end_partial_run(&mut self) {
        self.in_this_run = self.in_this_run.max(self.usual);
        self.end_run();
    }

    pub(super) fn end_run(&mut self) {
        let count = std::mem::take(&mut self.in_this_run);
        if self.usual == 0.0 {
            self.usual = count;
        } else if count > 0.0 {
            // One run that spins must not drown the others.
            self.usual += (count.min(self.usual * 2.0) - self.usual) / 8.0;
        }
    }
}

/// Among how many points a run's departures are shared, by two ways of dividing them.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub(super) by_point: f64,
    /// Each source line gets as many, so that a busy heartbeat does not hide a rare step.
    pub(super) by_site: f64,
    /// Whether the point is within the dense stretch.
    pub(super) may_be_dense: bool,
}

impl PointCounts {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Rng(seed), ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn count(&mut self, point: &Point<'_>) -> Share {
        let question = point.question as usize;
        let (all, sites) = (&mut self.questions[question], &mut self.sites[question]);
        let at = sites
            .iter()
            .position(|(site, _)| ptr::eq(*site, point.site) || *site == point.site)
            .unwrap_or_else(|| {
                sites.push((point.site, Tally::default()));
                sites.len() - 1
            });
        let may_be_dense =
            (all.in_this_run as u32).wrapping_sub(self.dense_from[question]) < DENSE_POINTS;
        all.add(1.0);
        sites[at].1.add(1.0);
        let by_site = sites[at].1.usual.max(1.0) * sites.len() as f64;
        Share { by_point: all.usual.max(1.0), by_site, may_be_dense }
    }

    /// How many points of each question a run usually has.
    pub(super) fn usual_counts(&self) -> impl Iterator<Item = f64> {
        self.questions.iter().map(Tally::usual)
    }

    /// Whether the test is a simulation that lets faults be inflicted.
    pub(super) fn has_chaos(&self) -> bool {
        #[cfg(feature = "sim")]
        return self.faults.has_chaos();
        #[cfg(not(feature = "sim"))]
        false
    }

    pub(super) fn end_run(&mut self) {
        #[cfg(feature = "sim")]
        self.faults.end_run();
        let questions = self.questions.iter_mut().zip(&mut self.sites).zip(&mut self.dense_from);
        for ((all, sites), dense_from) in questions.filter(|((all, _), _)| all.in_this_run > 0.0) {
            all.end_run();
            sites.iter_mut().for_each(|(_, tally)| tally.end_run());
            let (usual, dense) = (all.usual as u64, u64::from(DENSE_POINTS));
            *dense_from = match usual.checked_sub(dense) {
                // The two ends are as likely to be covered as the middle.
                Some(last) => self.rng.up_to(usual + dense).saturating_sub(dense).min(last) as u32,
                None => 0,
            };
        }
    }
}
