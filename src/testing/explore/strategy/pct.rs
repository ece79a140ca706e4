//! The search by random priorities.

use super::{any_action, any_action_or_none, let_go_first, rivals};
use crate::testing::explore::point_counts::{PointCounts, Share};
use crate::testing::explore::schedule::{Action, Point, Question, Tag};
use crate::testing::random::{Rng, mix};

const MOST_CHANGES: usize = 3;

/// Probabilistic concurrency testing: of the tasks or arrivals that are ready, the one with the
/// highest random priority goes next, and at a few random steps that one drops to the bottom.
/// Time has no priority, so a step chosen among the delays is simply delayed.
pub(in crate::testing::explore) struct Pct {
    pub(super) rng: Rng,
    salt: u64,
    /// For each question, the steps so far and those at which to make a change.
    steps: [(u64, [u64; MOST_CHANGES]); Question::COUNT],
    /// Those that have dropped, the lowest last.
    dropped: Vec<Tag>,
}

impl Pct {
    pub(in crate::testing::explore) fn new(mut rng: Rng, point_counts: &PointCounts) -> Self {
        let mut steps = [(0, [u64::MAX; MOST_CHANGES]); Question::COUNT];
        let counts = steps.iter_mut().zip(point_counts.usual_counts());
        for ((_, changes), usual) in counts.filter(|(_, usual)| *usual > 0.0) {
            let count = rng.pick(&[0, 1, 1, 2, 2, MOST_CHANGES]);
            changes[..count].iter_mut().for_each(|step| *step = rng.up_to(usual as u64));
        }
        Self { salt: rng.next(), rng, steps, dropped: Vec::new() }
    }

    fn highest(&self, point: &Point<'_>) -> Tag {
        let priority = |tag: Tag| match self.dropped.iter().rev().position(|low| *low == tag) {
            Some(rank) => rank as u64,
            None => mix(self.salt, tag.0.into()) | 1 << 63,
        };
        let mut highest = (priority(point.subject), point.subject);
        for rival in rivals(point) {
            highest = highest.max((priority(rival), rival));
        }
        highest.1
    }

    pub(super) fn choose(&mut self, point: &Point<'_>, share: Share) -> Option<Action> {
        let (step, changes) = &mut self.steps[point.question as usize];
        let is_change = changes.contains(step);
        *step += 1;
        match point.question {
            Question::Draw if share.may_be_dense => {
                return any_action_or_none(&mut self.rng, point);
            }
            Question::Delay | Question::Draw | Question::Choice | Question::Preemption => {
                return is_change.then(|| any_action(&mut self.rng, point));
            }
            Question::Task | Question::Arrival => {}
        }
        if is_change {
            self.dropped.push(self.highest(point));
            // Priorities order only what is ready together. The other actions reach further.
            match any_action(&mut self.rng, point) {
                Action::Overtake(_) => {}
                Action::Hold if self.dropped.last() != Some(&point.subject) => {}
                action => return Some(action),
            }
        }
        rivals(point)
            .next()
            .filter(|_| share.may_be_dense)
            .and_then(|_| let_go_first(self.highest(point), point))
    }
}
