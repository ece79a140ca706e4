//! Steers one run: finds the points at which it could go another way, and carries out what the
//! strategy chooses there.

mod arrivals;
mod buffer_pool;
mod choices;
mod delays;
mod draws;
mod history;
mod idle;
mod jobs;
mod origins;
mod ports;
mod preemption;
mod signals;
mod task_table;
mod timers;
mod turns;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

pub(super) use history::{ClockMode, RunHistory};

use super::schedule::Tag;
use super::session::{Plan, Run};
use crate::clock::Tick;
use crate::runtime::observe::{Event, HaltCheck, Observer, Site, Span, TaskId};
use crate::runtime::pool::Job;
use crate::runtime::task::TaskKey;
use crate::runtime::{self, Choice, Core, WaitKey};
use crate::sys::overrides;
use crate::testing::Order;
use crate::testing::monitor::Monitor;
use crate::testing::trial::{Test, Trial};
use crate::util::Map;

pub(super) struct Controller {
    /// The controller passes events on to the monitor, so that the loop has only one observer to tell.
    monitor: Rc<Monitor>,
    state: RefCell<State>,
}

/// The state is never borrowed while the code under test runs.
struct State {
    order: Order,
    stall: Duration,
    is_imposed: bool,
    monitor: Rc<Monitor>,
    history: Box<RunHistory>,
    choices: choices::Choices,
    task_table: task_table::TaskTable,
    timers: timers::Timers,
    delays: delays::Delays,
    preemption: preemption::Preemption,
    origins: origins::Origins,
    /// How many choices of each name there have been.
    choice_counts: Map<Tag, u32>,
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
        let delay = history.delay(&test.options);
        let (core, buffer_pool) = (trial.core(), &mut history.buffer_pool);
        let controller = Rc::new(Self {
            monitor: trial.monitor.clone(),
            state: RefCell::new(State {
                order: test.options.order,
                stall: test.options.stall,
                is_imposed: test.options.is_imposed(),
                monitor: trial.monitor.clone(),
                choices: choices::Choices::new(core, plan, buffer_pool),
                task_table: task_table::TaskTable::new(test.site, buffer_pool),
                delays: Default::default(),
                preemption: Default::default(),
                origins: Default::default(),
                choice_counts: Map::default(),
                timers: timers::Timers::new(core.clock.now(), delay),
                arrivals: Default::default(),
                idle: Default::default(),
                turns: turns::Turns::new(buffer_pool),
                progress: Default::default(),
                history,
                is_over: false,
            }),
        });
        // Faults, splits and latencies are only ever sampled.
        controller.state.borrow_mut().choices.run.has_unlisted_choices |=
            core.simulation().is_some();
        core.tasks.observers.add(controller.clone());
        core.set_schedule_hook(controller.clone());
        controller
    }

    /// Hands back to the loop all that is being kept back.
    pub(super) fn finish(&self, core: &Core) {
        let mut state = self.state.borrow_mut();
        state.is_over = true;
        state.release_all(core);
        state.choices.run.signals = core.signals.get().unwrap_or(0);
        if let Some(timeline) = state.choices.timeline.take() {
            state.choices.run.timeline = timeline.borrow().to_string();
        }
    }

    /// Returns the record of the run, and puts the history back in place of its stand-in.
    pub(super) fn take_results(&self, history: &mut Box<RunHistory>) -> Run {
        let state = &mut *self.state.borrow_mut();
        let mut run = std::mem::take(&mut state.choices.run);
        run.polls = state.task_table.polls;
        run.steps = state.choices.recorder.take().map(|recorder| recorder.take());
        state.history.signals = state.history.signals.max(run.signals);
        run.passed_over
            .extend(state.task_table.records.iter_mut().filter_map(|it| it.take_passed_over()));
        if state.history.usual_polls.is_none() {
            let lifetimes = &mut state.history.lifetimes;
            lifetimes.extend(state.task_table.records.iter().map(|it| (it.tag, it.polls)));
        }
        state.history.end_run(run.polls, state.arrivals.from_outside);
        std::mem::swap(&mut state.history, history);
        history.buffer_pool.actions = std::mem::take(&mut state.choices.menu.actions);
        history.buffer_pool.records = std::mem::take(&mut state.task_table.records);
        history.buffer_pool.rivals = std::mem::take(&mut state.turns.rivals);
        run
    }

    /// `None` once the body has ended, and for what the loop does on the controller's behalf.
    fn active(&self) -> Option<RefMut<'_, State>> {
        self.state.try_borrow_mut().ok().filter(|state| !state.is_over)
    }
}

impl runtime::ScheduleHook for Controller {
    fn before_task(&self, core: &Core, id: TaskId, key: TaskKey) -> bool {
        self.monitor.consider_halt(Some(id));
        if let Some(simulation) = core.simulation()
            && let Some(site) = self.active().map(|mut state| state.task_table.get(Some(id)).site)
        {
            simulation.before_task(core, key, site);
        }
        loop {
            let Some(mut state) = self.active() else { return true };
            match state.decide_turn(core, turns::Next { id, key }) {
                turns::Decision::Run => return true,
                turns::Decision::Wait => return false,
                turns::Decision::After(other) => {
                    drop(state);
                    core.run_out_of_turn(other);
                    self.state.borrow_mut().turns.chosen = None;
                    if core.tasks.id_at(key).is_none() {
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
        self.state.borrow_mut().draw(core, most, site)
    }

    fn choose(&self, core: &Core, choice: &Choice<'_>) -> u64 {
        self.active().map_or(0, |mut state| state.choose(core, choice))
    }

    #[cfg(feature = "sim")]
    fn choose_fault(&self, point: runtime::FaultPoint) -> Option<(usize, u32)> {
        self.active()?.choose_fault(point)
    }

    #[cfg(feature = "sim")]
    fn describe_fault(&self, words: &dyn Fn() -> String) {
        if let Some(mut state) = self.active().filter(|state| state.choices.wants_words()) {
            let words = words();
            state.choices.tell(move || words.clone());
        }
    }

    fn should_preempt(&self, core: &Core, site: Site) -> bool {
        self.active().is_some_and(|mut state| state.should_preempt(core, site))
    }

    fn begin_budgeted_poll(&self, core: &Core) -> Option<u32> {
        self.active()?.begin_budgeted_poll(core)
    }

    fn end_budgeted_poll(&self, core: &Core, used: Option<u32>, is_pending: bool) {
        if let Some(mut state) = self.active() {
            state.end_budgeted_poll(core, used, is_pending);
        }
    }

    fn note_timer(&self, core: &Core, deadline: Tick, key: WaitKey) {
        let Some(mut state) = self.active() else { return };
        state.timers.armed.push((deadline, key));
        if state.choices.is_reported()
            && let Some(wait) = core.waits.info(key)
        {
            state.note_origin(wait.site, core.tasks.running_id(), core.tasks.running_id());
        }
    }

    fn note_unexplored(&self) {
        if let Some(mut state) = self.active() {
            state.choices.run.has_unlisted_choices = true;
        }
    }

    #[cfg(feature = "net")]
    fn choose_port(&self, listen: &mut dyn FnMut(u16) -> Option<u16>) {
        if let Some(mut state) = self.active() {
            state.history.ports.choose(listen);
            // The new socket could not say so itself, as the state was borrowed.
            state.choices.run.has_unlisted_choices = true;
        }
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
            Event::Wake(task) => state().note_wake(task),
            Event::Finish(task) if task.serial == 0 => state().note_end_of_body(),
            _ => {}
        }
    }
}
