//! Walks every schedule once, those with the fewest departures first.
//!
//! A schedule's children have one more departure, at a point after its last.

use std::collections::VecDeque;

use super::schedule::{Action, Departure};
use super::session::{Plan, Run, Session};
use crate::util;

/// A departure that a run could have made after its last.
#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub(super) departure: Departure,
    /// See [`Menu::extras`](super::schedule::Menu::extras).
    pub(super) is_extra: bool,
}

/// An overtaking moves one step, where a hold or a delay may move many.
fn is_small(departure: &Departure) -> bool {
    matches!(departure.action, Action::Overtake(_))
}

pub(super) struct Tree {
    /// Each schedule that is yet to be run, and whether to go on to its children.
    queue: VecDeque<(Vec<Departure>, bool)>,
    /// How many more schedules are worth queueing.
    room: usize,
    /// Extras are tried in schedules of up to this many departures.
    extras_until: usize,
    most_departures: usize,
    /// The schedules whose children have been queued, and how many those were.
    parents: usize,
    branches: usize,
    walked: usize,
    /// Whether some schedule has been left out.
    is_partial: bool,
}

impl Tree {
    /// For coverage, starting from the default order.
    pub(super) fn whole(runs: usize) -> Self {
        Self { extras_until: 1, most_departures: usize::MAX, ..Self::below(&[], 0, runs) }
    }

    /// `root`, and the schedules that add up to `depth` departures of any kind to it.
    pub(super) fn below(root: &[Departure], depth: usize, runs: usize) -> Self {
        Self {
            queue: [(root.to_vec(), true)].into(),
            room: runs.saturating_sub(1),
            extras_until: usize::MAX,
            most_departures: root.len() + depth,
            parents: 0,
            branches: 0,
            walked: 0,
            is_partial: false,
        }
    }

    /// Whether running out of schedules would mean that all have been tried.
    pub(super) fn may_cover(&self) -> bool {
        !self.is_partial
    }

    /// Whether there is good hope of trying every schedule. Those that are queued will bring more.
    pub(super) fn looks_small(&self) -> bool {
        let fertility = self.branches as f64 / self.parents.max(1) as f64;
        !self.is_partial && self.queue.len() as f64 * fertility * fertility <= self.room as f64
    }

    /// Whether the next schedule is a single departure of a kind that reaches far.
    pub(super) fn is_promising(&self) -> bool {
        matches!(self.queue.front(), Some((schedule, _)) if schedule.len() == 1 && !is_small(&schedule[0]))
    }

    /// How many schedules have been run.
    pub(super) fn walked(&self) -> usize {
        self.walked
    }

    pub(super) fn has_covered(&self) -> bool {
        !self.is_partial && self.queue.is_empty()
    }

    pub(super) fn run_next(&mut self, session: &mut Session<'_>) -> Option<Run> {
        let (schedule, is_parent) = self.queue.pop_front()?;
        let is_parent = is_parent && schedule.len() < self.most_departures;
        let with_extras = schedule.len() < self.extras_until;
        // One more than there is room for shows that some were left out.
        let branches = if is_parent { self.room.saturating_add(1) } else { 0 };
        let mut run = session.run(Plan { branches, with_extras, ..Plan::script(&schedule) });
        self.is_partial |= run.has_unlisted_choices || run.departures != schedule;
        self.is_partial |= run.branches.len() > self.room;
        util::sort_by_key(&mut run.branches, |branch| is_small(&branch.departure));
        for branch in run.branches.iter().take(self.room) {
            let child = schedule.iter().copied().chain([branch.departure]).collect();
            self.queue
                .push_back((child, !branch.is_extra || schedule.len() + 1 < self.extras_until));
        }
        self.walked += 1;
        self.parents += usize::from(is_parent);
        self.branches += run.branches.len();
        self.room = self.room.saturating_sub(run.branches.len());
        Some(run)
    }
}
