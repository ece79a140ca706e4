//! The search in which each choice is made at random.

use super::{any_action, any_action_or_none, let_go_first, rivals};
#[cfg(feature = "sim")]
use crate::testing::explore::faults::FaultPlan;
use crate::testing::explore::point_counts::{PointCounts, Share};
use crate::testing::explore::schedule::{Action, Point, Question, Tag};
use crate::testing::random::{Rng, mix};

/// How one run answers one question.
#[derive(Clone, Copy)]
enum Policy {
    /// About so many departures in all.
    Few(f64),
    /// A departure at this share of the points.
    Rate(f64),
    /// An even choice at every point.
    Even,
    /// Each step of a task draws a priority, keeps that until it has run, and the highest goes next.
    /// So a step is often left far behind, however many other tasks are busy.
    Priorities,
    /// Half the tasks are held back before their last step, which mostly undoes or completes what
    /// they began. So many are in the middle of their work at once.
    LastSteps,
}

/// Each run has its own policy for each question. Most bugs need a few departures and are hidden by
/// many, and some are the other way round.
pub(in crate::testing::explore) struct Random {
    pub(super) rng: Rng,
    policies: [Policy; Question::COUNT],
    /// Decides how departures are shared out, and which groups of choices are turned on.
    salt: u64,
    priorities: Vec<(Tag, u64)>,
    #[cfg(feature = "sim")]
    pub(super) faults: Option<FaultPlan>,
}

impl Random {
    pub(in crate::testing::explore) fn new(mut rng: Rng) -> Self {
        use Policy::{Even, Few, LastSteps, Priorities, Rate};
        let policies = [
            Few(rng.pick(&[0.0, 1.0, 1.0, 1.5, 2.0, 3.0, 6.0])),
            rng.pick(&[
                Few(0.0),
                Few(1.5),
                Few(3.0),
                Few(5.0),
                Even,
                LastSteps,
                Priorities,
                Priorities,
                Priorities,
                Priorities,
            ]),
            rng.pick(&[Few(0.0), Few(1.0), Few(2.0), Few(4.0), Even, Even]),
            rng.pick(&[Few(1.0), Few(2.0), Even, Even]),
            rng.pick(&[Few(0.0), Few(1.0), Few(2.0), Few(4.0), Rate(0.25), Rate(0.6)]),
            rng.pick(&[Few(0.0), Few(1.0), Few(1.0), Few(2.0), Few(4.0), Rate(0.3)]),
        ];
        Self {
            policies,
            salt: rng.next(),
            rng,
            priorities: Vec::new(),
            #[cfg(feature = "sim")]
            faults: None,
        }
    }

    /// For a run with few departures, whatever its policies.
    pub(in crate::testing::explore) fn sparing(rng: Rng) -> Self {
        let mut random = Self::new(rng);
        for policy in random.policies.iter_mut().filter(|policy| !matches!(policy, Policy::Few(_)))
        {
            *policy = Policy::Few(3.0);
        }
        random
    }

    /// In a test with chaos, gives this share of the runs faults alone, with random draws of their
    /// own. Any other departure would have to be shrunk away, and may rename the faults' points.
    pub(in crate::testing::explore) fn unless_faults_suffice(
        mut self,
        point_counts: &PointCounts,
        share: f64,
    ) -> Self {
        if point_counts.has_chaos() && self.rng.chance(share) {
            self.policies = [Policy::Few(0.0); Question::COUNT];
            self.policies[Question::Draw as usize] = Policy::Few(self.rng.pick(&[0.0, 0.0, 1.0]));
        }
        self
    }

    /// A point without a share has nothing on offer.
    pub(super) fn choose(&mut self, point: &Point<'_>, share: Option<Share>) -> Option<Action> {
        // One kind of fault can hide another, so a run leaves a third of the groups alone.
        if point.question == Question::Choice
            && mix(self.salt, point.subject.0.into()).is_multiple_of(3)
        {
            return None;
        }
        let (expected, share) = match self.policies[point.question as usize] {
            Policy::Few(expected) => (expected, share?),
            _ if share.is_some_and(|share| !share.may_be_dense) => (2.0, share?),
            Policy::Rate(rate) => {
                let departs = share.is_some() && self.rng.chance(rate);
                return departs.then(|| any_action(&mut self.rng, point));
            }
            Policy::LastSteps if point.menu.is_last_step && point.menu.allows(Action::Hold) => {
                return self.rng.chance(0.5).then_some(Action::Hold);
            }
            Policy::LastSteps => (0.5, share?),
            Policy::Priorities => return self.choose_by_priority(point, share),
            Policy::Even => return share.and_then(|_| any_action_or_none(&mut self.rng, point)),
        };
        let share = 1.0 / if self.salt & 1 == 1 { share.by_site } else { share.by_point };
        self.rng.chance((expected * share).min(0.6)).then(|| any_action(&mut self.rng, point))
    }

    fn choose_by_priority(&mut self, point: &Point<'_>, share: Option<Share>) -> Option<Action> {
        // Priorities order only the tasks that are ready together. The other actions reach further.
        if share.is_some_and(|share| self.rng.chance(share.by_point.recip().min(0.3)))
            && let action @ (Action::Start(_) | Action::Late(_) | Action::Hold) =
                any_action(&mut self.rng, point)
        {
            return Some(action);
        }
        let (priorities, rng) = (&mut self.priorities, &mut self.rng);
        let draw = |tag| {
            let at =
                priorities.iter().position(|(holder, _)| *holder == tag).unwrap_or_else(|| {
                    priorities.push((tag, rng.next()));
                    priorities.len() - 1
                });
            (priorities[at].1, at)
        };
        let (_, highest) = rivals(point).chain([point.subject]).map(draw).max()?;
        let_go_first(self.priorities.swap_remove(highest).0, point)
    }
}
