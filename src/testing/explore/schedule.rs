//! A schedule is the default order and a list of departures from it.

use crate::runtime::observe::Site;
use crate::testing::random::Rng;

/// Names a task, an arrival or a point of choice by its own history: a task by who spawned it, a
/// point by a task's count of polls. So it keeps its name when earlier departures are taken out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Tag(pub(super) u32);

impl Tag {
    #[inline]
    pub(super) fn with(self, number: u32) -> Self {
        Self(Rng(u64::from(self.0) << 32 | u64::from(number)).next() as u32)
    }
}

/// Delays are counted in these.
pub(super) type Micros = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// The clock moves on, as if the last callback had been slow.
    Delay(Micros),
    /// This task or arrival goes next.
    Overtake(Tag),
    /// What was next waits until the loop has nothing else to do.
    Hold,
    /// What was next waits for so long.
    Late(Micros),
    /// This pool job does its work now, and is delivered later.
    Start(Tag),
    Draw(u64),
    /// A choice has this outcome, and not zero.
    Choose(u64),
    /// The running task is stopped after so many more operations on locks and channels.
    Preempt(u64),
    /// A simulation inflicts the fault of this kind, with these details.
    Fault {
        kind: u8,
        detail: u32,
    },
}

impl Action {
    pub(super) fn amount(self) -> Option<u64> {
        match self {
            Self::Delay(amount)
            | Self::Late(amount)
            | Self::Draw(amount)
            | Self::Choose(amount)
            | Self::Preempt(amount) => Some(amount),
            _ => None,
        }
    }

    /// By how much it delays something.
    pub(super) fn delay(self) -> Micros {
        match self {
            Self::Delay(micros) | Self::Late(micros) => micros,
            _ => 0,
        }
    }

    pub(super) fn with_amount(self, amount: u64) -> Self {
        match self {
            Self::Delay(_) => Self::Delay(amount),
            Self::Late(_) => Self::Late(amount),
            Self::Draw(_) => Self::Draw(amount),
            Self::Choose(_) => Self::Choose(amount),
            Self::Preempt(_) => Self::Preempt(amount),
            other => other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Departure {
    pub(super) point: Tag,
    pub(super) action: Action,
}

/// All the time by which these departures delay something.
pub(super) fn lost_time(departures: &[Departure]) -> Micros {
    departures.iter().map(|departure| departure.action.delay()).fold(0, u64::saturating_add)
}

/// What is decided at a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    /// How late is the loop?
    Delay,
    /// Which task runs?
    Task,
    /// What does the poll phase deliver?
    Arrival,
    Draw,
    /// Does something go wrong?
    Choice,
    /// Is the running task stopped at a lock or channel?
    Preemption,
}

impl Question {
    pub(super) const COUNT: usize = 6;
}

/// A moment at which a run may depart from the default.
pub(super) struct Point<'a> {
    pub(super) question: Question,
    /// The source line that the point is about.
    pub(super) site: Site,
    /// What goes next by default. For a choice, the group that a random run turns on or off.
    pub(super) subject: Tag,
    pub(super) menu: &'a Menu,
}

/// The departures on offer at a point.
#[derive(Default)]
pub(super) struct Menu {
    pub(super) actions: Vec<Action>,
    /// How many actions, at the end, are shortcuts or long shots that coverage can do without.
    pub(super) extras: usize,
    /// Whether there are too many actions to list.
    pub(super) is_sample: bool,
    /// Whether some aimed delays were left out, as there were too many.
    pub(super) is_cut: bool,
    /// Whether the next task ended with this poll in the default run.
    pub(super) is_last_step: bool,
    /// An action that allows its like with any amount up to its own.
    pub(super) most: Option<Action>,
}

impl Menu {
    pub(super) fn clear(&mut self) {
        self.actions.clear();
        (self.extras, self.is_sample, self.is_cut, self.most) = (0, false, false, None);
    }

    pub(super) fn offer(&mut self, action: Action) {
        if !self.actions.contains(&action) {
            self.actions.insert(self.actions.len() - self.extras, action);
        }
    }

    /// For an action that is not on the menu yet.
    #[inline(always)]
    pub(super) fn push(&mut self, action: Action, is_extra: bool) {
        debug_assert!(self.extras == 0 && !self.actions.contains(&action));
        self.actions.push(action);
        self.extras += usize::from(is_extra);
    }

    #[inline(always)]
    pub(super) fn offer_extra(&mut self, action: Action) {
        if !self.actions.contains(&action) {
            self.actions.push(action);
            self.extras += 1;
        }
    }

    pub(super) fn allows(&self, action: Action) -> bool {
        match (action.amount(), self.most) {
            (Some(amount), Some(most)) => {
                most.with_amount(amount) == action && Some(amount) <= most.amount()
            }
            _ => self.actions.contains(&action),
        }
    }
}
