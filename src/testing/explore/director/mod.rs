//! Steers one run: finds the points at which it could go another way, and carries out what the
//! strategy chooses there.

mod arrivals;
mod choices;
mod delays;
mod idle;
mod jobs;
mod knowledge;
mod roster;
mod spares;
mod turns;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

pub(super) use knowledge::Knowledge;

use super::schedule::{Action, Question};
use super::session::{Plan, Run};
use crate::driver::{self, Core, Look};
use crate::observe::{Event, Observer, Site, Span, TaskId};
use crate::pool::Job;
use crate::task::Address;
use crate::testing::Order;
use crate::testing::monitor::Monitor;
use crate::testing::random::{Rng, mix};
use crate::testing::trial::{Test, Trial};

/// A draw with at most this many outcomes has each of them on its menu.
const LISTED_DRAWS: u64 = 16;

pub(super) struct Director {
    /// It hears of events through this, so that the loop has only one observer to tell.
    monitor: Rc<Monitor>,
    state: RefCell<State>,
}

/// It is never borrowed while the code under test runs.
struct State {
    order: Order,
    stall: Duration,
    monitor: Rc<Monitor>,
    knowledge: Box<Knowledge>,
    choices: choices::Choices,
    roster: roster::Roster,
    timers: delays::Timers,
    arrivals: arrivals::Arrivals,
    idle: idle::Idle,
    turns: turns::Turns,
    progress: jobs::Progress,
    /// Whether the body has ended, so that the loop is left to itself.
    is_over: bool,
}

impl Director {
    pub(super) fn attach(
        trial: &Trial<'_>,
        test: &Test,
        plan: Plan,
        mut knowledge: Box<Knowledge>,
    ) -> Rc<Self> {
        let (core, spares) = (trial.core(), &mut knowledge.spares);
        let director = Rc::new(Self {
            monitor: trial.monitor.clone(),
            state: RefCell::new(State {
                order: test.options.order,
                stall: test.options.stall,
                monitor: trial.monitor.clone(),
                choices: choices::Choices::new(plan, spares),
                roster: roster::Roster::new(test.site, spares),
                timers: delays::Timers::new(core.clock.now(), test.options.delay),
                arrivals: Default::default(),
                idle: Default::default(),
                turns: turns::Turns::new(spares),
                progress: Default::default(),
                knowledge,
                is_over: false,
            }),
        });
        core.tasks.observers.add(director.clone());
        core.set_director(director.clone());
        director
    }

    /// Hands back to the loop all that is being kept from it.
    pub(super) fn finish(&self, core: &Core) {
        let mut state = self.state.borrow_mut();
        state.is_over = true;
        state.let_go(core);
    }

    /// Gives back what was learnt, in exchange for whatever stood in for it.
    pub(super) fn take_results(&self, knowledge: &mut Box<Knowledge>) -> Run {
        let state = &mut *self.state.borrow_mut();
        let mut run = std::mem::take(&mut state.choices.run);
        run.polls = state.roster.polls;
        run.passed_over
            .extend(state.roster.members.iter_mut().filter_map(|it| it.take_passed_over()));
        state.knowledge.end_run(run.polls, state.arrivals.from_outside);
        std::mem::swap(&mut state.knowledge, knowledge);
        knowledge.spares.actions = std::mem::take(&mut state.choices.menu.actions);
        knowledge.spares.members = std::mem::take(&mut state.roster.members);
        knowledge.spares.rivals = std::mem::take(&mut state.turns.rivals);
        run
    }

    fn active(&self) -> Option<RefMut<'_, State>> {
        Some(self.state.borrow_mut()).filter(|state| !state.is_over)
    }
}

impl driver::Director for Director {
    fn admit(&self, core: &Core, id: TaskId, address: Address) -> bool {
        self.monitor.consider_halt(Some(id));
        loop {
            let Some(mut state) = self.active() else { return true };
            match state.decide_turn(core, turns::Next { id, address }) {
                turns::Decision::Run => return true,
                turns::Decision::Wait => return false,
                turns::Decision::After(other) => {
                    drop(state);
                    core.run_out_of_turn(other);
                    self.state.borrow_mut().turns.chosen = None;
                    if core.tasks.id_at(address).is_none() {
                        return false;
                    }
                }
            }
        }
    }

    fn gather(&self, core: &Core, look: Look<'_>) -> bool {
        self.active().is_some_and(|mut state| state.gather(core, look))
    }

    fn before_timers(&self, core: &Core) {
        if let Some(mut state) = self.active() {
            state.delay_timers(core);
        }
    }

    fn adopt(&self, core: &Core, job: Job) -> Job {
        match self.active() {
            Some(mut state) => state.adopt(core, job),
            None => job,
        }
    }

    fn draw(&self, core: &Core, most: u64, site: Site) -> u64 {
        let state = &mut *self.state.borrow_mut();
        let tag = state.roster.next_draw(core);
        let usual = Rng(mix(state.knowledge.seed, tag.0.into())).up_to(most);
        if state.is_over {
            return usual;
        }
        let menu = state.choices.new_menu();
        (menu.most, menu.is_sample) = (Some(Action::Draw(most)), most >= LISTED_DRAWS);
        let listed = (0..=most).take(if menu.is_sample { 2 } else { usize::MAX });
        for number in listed.chain([most / 2, most]).filter(|number| *number != usual) {
            menu.offer(Action::Draw(number));
        }
        let Some(Action::Draw(number)) = state.ask(|| tag, Question::Draw, site, tag) else {
            return usual;
        };
        state.choices.tell(move || {
            format!("the random draw at {site} gave {number} instead of {usual} (of 0 to {most})")
        });
        number
    }

    fn settle(&self, core: &Core) -> bool {
        let mut state = self.state.borrow_mut();
        state.roster.get(core.tasks.running_id()).keeps_its_turn = true;
        state.arrivals.hurry()
    }
}

impl Observer for Director {
    /// What woke a task matters only to the words for a departure.
    fn wants_details(&self) -> bool {
        self.state.borrow().choices.wants_words()
    }

    fn consider_halt(&self, next: Option<TaskId>) {
        self.monitor.consider_halt(next);
    }

    #[inline(always)]
    fn observe(&self, event: Event<'_>) {
        self.monitor.observe(event);
        // The loop sleeps while the state is borrowed, so it is borrowed here only when needed.
        let state = || self.state.borrow_mut();
        match event {
            Event::Spawn(task) => state().note_spawn(task),
            Event::Enter(Span::Poll(task)) => state().note_poll(task),
            Event::Fire(cause, site) => state().roster.firing = Some((cause, site)),
            Event::Wake(task) => state().roster.note_wake(task),
            Event::Finish(task) if task.serial == 0 => state().note_end_of_body(),
            _ => {}
        }
    }
}
