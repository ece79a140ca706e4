//! Puts a point to the strategy, and keeps the record of the run.

use std::cell::RefCell;
use std::rc::Rc;

use super::State;
use super::buffer_pool::{BufferPool, reuse};
use crate::diagnostics::Excerpt;
use crate::runtime::Core;
use crate::runtime::observe::Site;
use crate::testing::explore::schedule::{Action, Departure, Menu, Point, Question, Tag};
use crate::testing::explore::session::{Plan, Run};
use crate::testing::explore::steps::Recorder;
use crate::testing::explore::strategy::Strategy;
use crate::testing::explore::tree::Branch;

/// After so many departures a run keeps to the default order, which bounds its memory.
const MOST_DEPARTURES: usize = 10_000;

pub(super) struct Choices {
    plan: Plan,
    pub(super) menu: Menu,
    /// A hash of the order of polls so far.
    pub(super) course: Tag,
    pub(super) run: Run,
    pub(super) recorder: Option<Rc<Recorder>>,
    pub(super) timeline: Option<Rc<RefCell<Excerpt>>>,
}

impl Choices {
    #[inline]
    pub(super) fn new(core: &Rc<Core>, plan: Plan, buffer_pool: &mut BufferPool) -> Self {
        let menu = Menu { actions: reuse(&mut buffer_pool.actions), ..Menu::default() };
        let (departures, passed_over) =
            (reuse(&mut buffer_pool.departures), reuse(&mut buffer_pool.passed_over));
        Self {
            timeline: plan.is_reported.then(|| Excerpt::attach(core)),
            recorder: plan.records_steps.then(|| Recorder::attach(core)),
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

    pub(super) fn resumes_at(&self, point: Tag) -> bool {
        self.plan.resumes_at == Some(point)
    }

    /// Whether this is the run that a report shows, which is worth any detail.
    #[inline]
    pub(super) fn is_reported(&self) -> bool {
        self.timeline.is_some()
    }

    #[inline(always)]
    pub(super) fn record(&mut self, point: Tag, action: Action) {
        self.run.departures.push(Departure { point, action });
        self.run.fit = self.course.0;
        if self.wants_words() {
            self.begin_words();
        }
    }

    fn begin_words(&mut self) {
        self.run.words.push(Vec::new());
        if let Some(timeline) = &self.timeline {
            timeline.borrow_mut().mark(format_args!("departure {}", self.run.departures.len()));
        }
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

    #[inline]
    pub(super) fn wants_branches(&self) -> bool {
        self.run.branches.len() < self.plan.branches
    }

    /// Notes the menu's actions as the departures that the run could have made at `point`.
    #[inline]
    pub(super) fn note_branches(&mut self, point: impl Fn() -> Tag) {
        if self.wants_branches()
            && matches!(&self.plan.strategy,
                Strategy::Script(script) if script.len() == self.run.departures.len())
        {
            self.add_branches(point());
        }
    }

    fn add_branches(&mut self, point: Tag) {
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
        let action = self.consult(&tag, question, site, subject);
        match action {
            Some(action) => self.choices.record(tag(), action),
            None => self.choices.note_branches(tag),
        }
        action
    }

    #[cfg(feature = "sim")]
    pub(super) fn choose_fault(
        &mut self,
        point: crate::runtime::FaultPoint,
    ) -> Option<(usize, u32)> {
        let (tag, point_counts) = (Tag(point.name as u32), &mut self.history.point_counts.faults);
        let (kind, detail) = self.choices.plan.strategy.choose_fault(point, tag, point_counts)?;
        self.choices.record(tag, Action::Fault { kind, detail });
        Some((kind.into(), detail))
    }

    /// Like [`Self::ask`], but leaves the run's record to the caller.
    #[inline(always)]
    pub(super) fn consult(
        &mut self,
        tag: impl Fn() -> Tag,
        question: Question,
        site: Site,
        subject: Tag,
    ) -> Option<Action> {
        let Choices { run, menu, plan, .. } = &mut self.choices;
        let is_full = run.departures.len() >= MOST_DEPARTURES;
        run.has_unlisted_choices |= is_full | menu.is_sample | menu.is_cut;
        if is_full {
            return None;
        }
        let point = Point { question, site, subject, menu };
        let action = plan.strategy.choose(&point, tag, &mut self.history.point_counts)?;
        (!matches!(action, Action::Delay(0) | Action::Late(0) | Action::Choose(0)))
            .then_some(action)
    }
}
