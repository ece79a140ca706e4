//! Which task runs next.

use super::State;
use super::buffer_pool::{BufferPool, reuse};
use super::task_table::TaskLabel;
use crate::runtime::observe::{Cause, Site, TaskId, TaskInfo};
use crate::runtime::task::TaskKey;
use crate::runtime::{Core, Ready, current};
use crate::testing::Order;
use crate::testing::explore::schedule::{Action, Question, Tag};

/// How many of the tasks that are ready may overtake at one point.
const MOST_RIVALS: usize = 32;
/// No runtime keeps a task waiting for ever, and code may spin until another task has run.
pub(super) const MOST_OVERTAKINGS: u32 = 256;

pub(super) enum Decision {
    Run,
    Wait,
    /// Ask again once this has run.
    After(Ready),
}

/// A task that may be the next to run.
#[derive(Clone, Copy)]
pub(super) struct Next {
    pub(super) id: TaskId,
    pub(super) key: TaskKey,
}

#[derive(Clone, Copy)]
pub(super) struct Rival {
    tag: Tag,
    task: Next,
    ready: Ready,
}

#[derive(Default)]
pub(super) struct Turns {
    /// The task that is overtaking.
    pub(super) chosen: Option<TaskKey>,
    /// The preempted task that is to go on before any other runs.
    pub(super) resuming: Option<TaskKey>,
    pub(super) rivals: Vec<Rival>,
    /// How often rivals have been listed.
    listings: u64,
    /// The departures that held a task or an arrival back, and have yet to say who gained by it.
    unanswered: Vec<(usize, Option<TaskId>)>,
    has_body_ended: bool,
    /// The most polls that other tasks may have spent spinning while one was kept waiting.
    pub(super) wasted_polls: u64,
}

impl Turns {
    pub(super) fn new(buffer_pool: &mut BufferPool) -> Self {
        Self { rivals: reuse(&mut buffer_pool.rivals), ..Self::default() }
    }
}

impl State {
    pub(super) fn decide_turn(&mut self, core: &Core, task: Next) -> Decision {
        let Next { id, key } = task;
        self.check_length(core, id);
        self.refresh_timers(core);
        if let Some(first) = self.turns.resuming.take() {
            self.turns.chosen = Some(first);
            if first != key {
                return Decision::After(Ready::Task(first));
            }
        }
        let is_chosen = self.turns.chosen.take() == Some(key);
        if !self.arrivals.is_empty() {
            self.release_starved(core, false);
            if !is_chosen && self.arrivals.holds(key) {
                return Decision::Wait;
            }
            self.arrivals.forget_task(key);
        }
        if !is_chosen && let Some(decision) = self.consider_others(core, task) {
            return decision;
        }
        if self.history.has_timers() || self.history.is_replay {
            self.delay_poll(core, task);
        }
        if id.serial == 0 && (is_chosen || self.arrivals.held_tasks().next().is_some()) {
            let source = self.task_table.get(Some(id)).source;
            self.choices.run.has_early_yield |= matches!(source, Some((Cause::Immediate, _)));
        }
        self.task_table.note_turn(id);
        Decision::Run
    }

    /// Returns `None` if the task is to run now.
    fn consider_others(&mut self, core: &Core, task: Next) -> Option<Decision> {
        loop {
            let record = self.task_table.get(Some(task.id));
            let (point, subject, site) = (record.turn(), record.tag, record.site);
            let may_wait = !(record.was_held || record.keeps_its_turn || self.turns.has_body_ended);
            if record.overtaken >= MOST_OVERTAKINGS {
                self.choices.run.has_unlisted_choices = true;
                return None;
            }
            self.choices.new_menu().is_last_step =
                record.polls.wrapping_add(1) == record.usual_polls;
            if self.order == Order::Any {
                if record.is_preempted && may_wait {
                    return Some(self.hold(core, task, Action::Hold));
                }
                self.offer_rivals(core, task.key);
                if may_wait {
                    self.offer_waiting(core);
                }
            }
            if !self.arrivals.is_empty() {
                self.offer_starts();
            }
            let action = self.ask(point, Question::Task, site, subject)?;
            self.task_table.get(Some(task.id)).overtaken += 1;
            match action {
                Action::Start(job) => {
                    let site = self.start_job(core, job);
                    self.tell_of(core, task.key, None, move |next| {
                        format!("the pool job at {site} did its work before {next}")
                    });
                }
                Action::Overtake(rival) => return self.overtake(core, rival, task),
                action => {
                    self.tell_of(core, task.key, None, |next| format!("{next} was held back"));
                    self.tell_lateness(core, action);
                    self.name_who_gains(Some(task.id));
                    return Some(self.hold(core, task, action));
                }
            }
        }
    }

    fn hold(&mut self, core: &Core, task: Next, action: Action) -> Decision {
        self.task_table.get(Some(task.id)).was_held = true;
        self.turns.wasted_polls += u64::from(MOST_OVERTAKINGS);
        self.hold_task(core, task, action);
        Decision::Wait
    }

    /// Adds words about a task to those for the last departure. For `source` see [`Self::label_task`].
    #[inline]
    pub(super) fn tell_of(
        &mut self,
        core: &Core,
        task: TaskKey,
        source: Option<(Cause, Site)>,
        words: impl Fn(&TaskLabel) -> String + Send + 'static,
    ) {
        if self.choices.wants_words()
            && let Some(task) = core.tasks.info(task)
        {
            let label = self.label_task(task, source);
            self.choices.tell(move || words(&label));
        }
    }

    #[inline(always)]
    fn offer_rivals(&mut self, core: &Core, next: TaskKey) {
        self.turns.listings += 1;
        let listing = self.turns.listings;
        let (rivals, task_table, menu) =
            (&mut self.turns.rivals, &mut self.task_table, &mut self.choices.menu);
        rivals.clear();
        let mut add = |ready, id, key| {
            if key != next
                && let record = task_table.get(Some(id))
                && !record.keeps_its_turn
                && std::mem::replace(&mut record.listed_in, listing) != listing
            {
                rivals.push(Rival { tag: record.tag, task: Next { id, key }, ready });
                menu.actions.push(Action::Overtake(record.tag));
            }
            rivals.len() < MOST_RIVALS
        };
        for task in self.arrivals.held_tasks().take(MOST_RIVALS / 2) {
            core.visit_one(Ready::Task(task), &mut add);
        }
        core.visit_ready(&mut add);
        self.choices.run.has_unlisted_choices |= rivals.len() == MOST_RIVALS;
    }

    /// Offers to hold the next task back. Among its rivals that is only a shortcut for being
    /// overtaken many times; nothing else lets it fall behind I/O and timers.
    fn offer_waiting(&mut self, core: &Core) {
        let has_rivals = !self.turns.rivals.is_empty();
        // Only a search for coverage tells the two apart.
        let is_essential =
            (!has_rivals || self.choices.wants_branches()) && self.may_yet_be_woken(core);
        if is_essential || has_rivals {
            self.choices.menu.push(Action::Hold, !is_essential);
        }
        if self.timers.is_any_pending() {
            self.offer_lateness(core, self.timers.room(), None);
        }
    }

    fn overtake(&mut self, core: &Core, tag: Tag, next: Next) -> Option<Decision> {
        let rival = *self.turns.rivals.iter().find(|rival| rival.tag == tag)?;
        let others = self.turns.rivals.iter().filter(|other| other.tag != tag);
        others.for_each(|other| self.task_table.get(Some(other.task.id)).passed_over += 1);
        self.task_table.get(Some(next.id)).passed_over += 1;
        let source = match rival.ready {
            Ready::Task(_) => None,
            Ready::Wait(key) => core.waits.info(key).map(|wait| (wait.cause, wait.site)),
        };
        self.tell_of(core, rival.task.key, source, |first| format!("{first} overtook "));
        self.tell_of(core, next.key, None, TaskLabel::to_string);
        self.turns.chosen = Some(rival.task.key);
        self.turns.wasted_polls += 1;
        Some(Decision::After(rival.ready))
    }

    /// Has the words for the last departure go on to name the next task to run, unless that is `held`.
    pub(super) fn name_who_gains(&mut self, held: Option<TaskId>) {
        if self.choices.wants_words() {
            self.turns.unanswered.push((self.choices.last(), held));
        }
    }

    /// Completes the words that [`Self::name_who_gains`] left open.
    #[cold]
    fn name_as_gainer(&mut self, task: &TaskInfo) {
        let unanswered = std::mem::take(&mut self.turns.unanswered).into_iter();
        for (departure, _) in unanswered.filter(|(_, held)| *held != Some(task.id)) {
            let first = self.label_task(task.clone(), None);
            self.choices.add_words(departure, move || format!(", so {first} overtook it"));
        }
    }

    #[inline(never)]
    pub(super) fn note_spawn(&mut self, task: &TaskInfo) {
        let parent = current::with(|core| core?.tasks.running_id());
        self.task_table.add(task, parent, &self.history.lifetimes);
        self.note_origin(task.site, parent, Some(task.id));
    }

    #[inline(never)]
    pub(super) fn note_wake(&mut self, task: TaskId) {
        self.task_table.note_wake(task);
        if self.choices.is_reported() {
            current::with(|core| core.map(|core| self.note_wake_in_poll(core, task)));
        }
    }

    /// The tasks that are held back get the body's last checkpoint, as they would have.
    #[inline(never)]
    pub(super) fn note_end_of_body(&mut self) {
        self.turns.has_body_ended = true;
        current::with(|core| core.map(|core| self.release_starved(core, true)));
    }

    #[inline]
    pub(super) fn note_poll(&mut self, task: &TaskInfo) {
        if self.is_over {
            return;
        }
        if !self.turns.unanswered.is_empty() {
            self.name_as_gainer(task);
        }
        let record = self.task_table.get(Some(task.id));
        self.choices.course = self.choices.course.with(record.tag.0);
        if let Some(step) = record.take_passed_over() {
            self.choices.run.passed_over.push(step);
        }
        self.task_table.note_poll(task.id);
        self.progress.note();
    }
}
