//! Puts a point to the strategy, and keeps the record of the run.

use super::State;
use super::buffer_pool::{BufferPool, reuse};
use crate::runtime::observe::Site;
use crate::testing::explore::schedule::{Action, Departure, Menu, Point, Question, Tag};
use crate::testing::explore::session::{Plan, Run};
use crate::testing::explore::strategy::Strategy;
use crate::testing::explore::tree::Branch;

/// After so many a run keeps to the default order, which bounds its memory.
const MOST_DEPARTURES: usize = 10_000;

pub(super) struct Choices {
    plan: Plan,
    pub(super) menu: Menu,
    /// A hash of the order of polls so far.
    pub(super) course: Tag,
    pub(super) run: Run,
}

impl Choices {
    #[inline]
    pub(super) fn new(plan: Plan, buffer_pool: &mut BufferPool) -> Self {
        let menu = Menu { actions: reuse(&mut buffer_pool.actions), ..Menu::default() };
        let (departures, passed_over) =
            (reuse(&mut buffer_pool.departures), reuse(&mut buffer_pool.passed_over));
        Self {
            plan,
            menu,
            course: Tag::default(),
            run: Run { departures, passed_over, ..Run::default() },
        }
    }

    pub(super) fn new_menu(&mut self) -> &mut Menu {
        self.menu.clear();
        &mut self.menu
    }

    /// A random run departs all the time, and if it fails it is run again as a script.
    #[inline]
    pub(super) fn wants_words(&self) -> bool {
        matches!(self.plan.strategy, Strategy::Script(_))
    }

    /// Puts the last departure in words.
    pub(super) fn tell(&mut self, words: impl Fn() -> String + Send + 'static) {
        self.add_words(self.last(), words);
    }

    /// The index of the last departure.
    pub(super) fn last(&self) -> usize {
        self.run.departures.len() - 1
    }

    pub(super) fn add_words(
        &mut self,
        departure: usize,
        words: impl Fn() -> String + Send + 'static,
    ) {
        if let Some(all) = self.run.words.get_mut(departure) {
            all.push(Box::new(words));
        }
    }

    fn note_branches(&mut self, point: Tag) {
        let is_past_script = matches!(&self.plan.strategy,
            Strategy::Script(script) if script.len() == self.run.departures.len());
        if !is_past_script {
            return;
        }
        let essential = self.menu.actions.len() - self.menu.extras;
        let count = if self.plan.with_extras { self.menu.actions.len() } else { essential };
        let room = self.plan.branches - self.run.branches.len();
        for (index, &action) in self.menu.actions[..count.min(room)].iter().enumerate() {
            let is_extra = index >= essential;
            self.run.branches.push(Branch { departure: Departure { point, action }, is_extra });
        }
    }
}

impl State {
    /// Offers the menu at the point that `tag` names.
    /// The caller carries out the action and [tells](Choices::tell) of it.
    #[inline(always)]
    pub(super) fn ask(
        &mut self,
        tag: impl Fn() -> Tag,
        question: Question,
        site: Site,
        subject: Tag,
    ) -> Option<Action> {
        let choices = &mut self.choices;
        let is_full = choices.run.departures.len() == MOST_DEPARTURES;
        choices.run.has_unlisted_choices |= is_full || choices.menu.is_sample;
        if is_full {
            return None;
        }
        let point = Point { question, site, subject, menu: &choices.menu };
        let action = choices.plan.strategy.choose(&point, &tag, &mut self.history.census);
        let Some(action) = action.filter(|it| !matches!(it, Action::Delay(0) | Action::Late(0)))
        else {
            if choices.plan.branches > 0 {
                choices.note_branches(tag());
            }
            return None;
        };
        choices.run.departures.push(Departure { point: tag(), action });
        if choices.wants_words() {
            choices.run.words.push(Vec::new());
        }
        choices.run.fit = choices.course.0;
        Some(action)
    }
}
