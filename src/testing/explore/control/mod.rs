//! Steers one run: finds the points at which it could go another way, and carries out what the
//! strategy chooses there.

mod arrivals;
mod buffer_pool;
mod choices;
mod delays;
mod history;
mod idle;
mod jobs;
mod task_table;
mod turns;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

pub(super) use history::RunHistory;

use super::schedule::{Action, Question};
use super::session::{Plan, Run};
use crate::runtime::observe::{Event, HaltCheck, Observer, Site, Span, TaskId};
use crate::runtime::pool::Job;
use crate::runtime::task::TaskKey;
use crate::runtime::{self, Core};
use crate::sys::overrides;
use crate::testing::Order;
use crate::testing::monitor::Monitor;
use crate::testing::random::{Rng, mix};
use crate::testing::trial::{Test, Trial};

/// A draw with at most this many outcomes has each of them on its menu.
const LISTED_DRAWS: u64 = 16;

pub(super) struct Controller {
    /// It hears of events through this, so that the loop has only one observer to tell.
    monitor: Rc<Monitor>,
    state: RefCell<State>,
}

/// It is never borrowed while the code under test runs.
struct State {
    order: Order,
    stall: Duration,
    monitor: Rc<Monitor>,
    history: Box<RunHistory>,
    choices: choices::Choices,
    task_table: task_table::TaskTable,
    timers: delays::Timers,
    arrivals: arrivals::Arrivals,
    idle: idle::Idle,
    turns: turns::Turns,
    progress: jobs::Progress,
    /// Whether the body has ended, so that the loop is left to itself.
    is_over: bool,
}

impl Controller {
    pub(super) fn attach(
        trial: &Trial<'_>,
        test: &Test,
        plan: Plan,
        mut history: Box<RunHistory>,
    ) -> Rc<Self> {
        let (core, buffer_pool) = (trial.core(), &mut history.buffer_pool);
        let controller = Rc::new(Self {
            monitor: trial.monitor.clone(),
            state: RefCell::new(State {
                order: test.options.order,
                stall: test.options.stall,
                monitor: trial.monitor.clone(),
                choices: choices::Choices::new(plan, buffer_pool),
                task_table: task_table::TaskTable::new(test.site, buffer_pool),
                timers: delays::Timers::new(core.clock.now(), test.options.delay),
                arrivals: Default::default(),
                idle: Default::default(),
                turns: turns::Turns::new(buffer_pool),
                progress: Default::default(),
                history,
                is_over: false,
            }),
        });
        core.tasks.observers.add(controller.clone());
        core.set_schedule_hook(controller.clone());
        controller
    }

    /// Hands back to the loop all that is being kept from it.
    pub(super) fn finish(&self, core: &Core) {
        let mut state = self.state.borrow_mut();
        state.is_over = true;
        state.let_go(core);
    }

    /// Gives back what was learnt, in exchange for whatever stood in for it.
    pub(super) fn take_results(&self, history: &mut Box<RunHistory>) -> Run {
        let state = &mut *self.state.borrow_mut();
        let mut run = std::mem::take(&mut state.choices.run);
        run.polls = state.task_table.polls;
        run.passed_over
            .extend(state.task_table.members.iter_mut().filter_map(|it| it.take_passed_over()));
        state.history.end_run(run.polls, state.arrivals.from_outside);
        std::mem::swap(&mut state.history, history);
        history.buffer_pool.actions = std::mem::take(&mut state.choices.menu.actions);
        history.buffer_pool.members = std::mem::take(&mut state.task_table.members);
        history.buffer_pool.rivals = std::mem::take(&mut state.turns.rivals);
        run
    }

    fn active(&self) -> Option<RefMut<'_, State>> {
        Some(self.state.borrow_mut()).filter(|state| !state.is_over)
    }
}

impl runtime::ScheduleHook for Controller {
    fn before_task(&self, core: &Core, id: TaskId, address: TaskKey) -> bool {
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

    fn poll_events(&self, core: &Core) -> bool {
        // The explorer's own waits take no time on a hermetic run's clocks.
        overrides::suspended(|| self.active().is_some_and(|mut state| state.poll_events(core)))
    }

    fn before_timers(&self, core: &Core) {
        if let Some(mut state) = self.active() {
            state.delay_timers(core);
        }
    }

    fn wrap_job(&self, core: &Core, job: Job) -> Job {
        match self.active() {
            Some(mut state) => state.wrap_job(core, job),
            None => job,
        }
    }

    fn draw(&self, core: &Core, most: u64, site: Site) -> u64 {
        let state = &mut *self.state.borrow_mut();
        let tag = state.task_table.next_draw(core);
        let usual = Rng(mix(state.history.seed, tag.0.into())).up_to(most);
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
        state.task_table.get(core.tasks.running_id()).keeps_its_turn = true;
        state.arrivals.hurry()
    }
}

impl Observer for Controller {
    /// What woke a task matters only to the words for a departure.
    fn wants_details(&self) -> bool {
        self.state.borrow().choices.wants_words()
    }

    #[inline(always)]
    fn observe(&self, event: Event<'_>) {
        self.monitor.observe(event);
        // The loop sleeps while the state is borrowed, so it is borrowed here only when needed.
        let state = || self.state.borrow_mut();
        match event {
            Event::Spawn(task) => state().note_spawn(task),
            Event::Enter(Span::Poll(task)) => state().note_poll(task),
            Event::Fire(cause, site) => state().task_table.firing = Some((cause, site)),
            Event::Wake(task) => state().task_table.note_wake(task),
            Event::Finish(task) if task.serial == 0 => state().note_end_of_body(),
            _ => {}
        }
    }
}
