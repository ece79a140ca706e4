//! Which task runs next.

use super::State;
use super::roster::Actor;
use crate::driver::{Core, Ready};
use crate::observe::{Cause, Site, TaskId, TaskInfo};
use crate::task::Address;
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

#[derive(Clone, Copy)]
struct Rival {
    tag: Tag,
    task: Address,
    ready: Ready,
    source: Option<(Cause, Site)>,
}

#[derive(Default)]
pub(super) struct Turns {
    /// The task that is overtaking.
    pub(super) chosen: Option<Address>,
    rivals: Vec<Rival>,
    /// The departures that held a task or an arrival back, and have yet to say who gained by it.
    unanswered: Vec<(usize, Option<TaskId>)>,
    pub(super) has_body_ended: bool,
}

impl State {
    pub(super) fn decide_turn(&mut self, core: &Core, address: Address) -> Decision {
        let Some(task) = core.tasks.info(address) else { return Decision::Wait };
        self.check_length(core, task.id);
        self.refresh_timers(core);
        self.release_starved(core, false);
        if self.turns.chosen.take() != Some(address) {
            if self.arrivals.holds(address) {
                return Decision::Wait;
            }
            if let Some(decision) = self.consider_others(core, address, &task) {
                return decision;
            }
        }
        self.arrivals.forget_task(address);
        self.delay_poll(core, &task);
        self.roster.note_turn(task.id);
        Decision::Run
    }

    /// Returns `None` if the task is to run now.
    fn consider_others(
        &mut self,
        core: &Core,
        address: Address,
        task: &TaskInfo,
    ) -> Option<Decision> {
        loop {
            let member = self.roster.get(Some(task.id));
            let (subject, was_held) = (member.tag, member.was_held || member.keeps_its_turn);
            let point = member.point(2 * member.overtaken + u32::from(was_held) + 1);
            if member.overtaken >= MOST_OVERTAKINGS {
                self.choices.run.has_unlisted_choices = true;
                return None;
            }
            self.choices.new_menu();
            self.offer_starts();
            if self.order == Order::Any {
                self.offer_rivals(core, address);
                if !was_held && !self.turns.has_body_ended {
                    self.offer_waiting(core);
                }
            }
            let action = self.ask(point, Question::Task, task.site, subject)?;
            self.roster.get(Some(task.id)).overtaken += 1;
            let next = self.roster.actor(task.clone(), None);
            match action {
                Action::Start(job) => {
                    let site = self.start_job(core, job);
                    self.choices
                        .tell(move || format!("the pool job at {site} did its work before {next}"));
                }
                Action::Overtake(rival) => return self.overtake(core, rival, next),
                action => {
                    self.roster.get(Some(task.id)).was_held = true;
                    self.hold_task(core, address, task, action);
                    self.choices.tell(move || format!("{next} was held back"));
                    self.tell_lateness(core, action);
                    self.name_who_gains(Some(task.id));
                    return Some(Decision::Wait);
                }
            }
        }
    }

    fn offer_rivals(&mut self, core: &Core, next: Address) {
        let (rivals, roster) = (&mut self.turns.rivals, &mut self.roster);
        rivals.clear();
        let mut add = |ready| {
            let found = match ready {
                Ready::Task(task) => Some((task, None)),
                Ready::Wait(key) => {
                    core.waits.info(key).map(|it| (it.task, Some((it.cause, it.site))))
                }
            };
            if let Some((task, source)) = found
                && task != next
                && rivals.iter().all(|rival| rival.task != task)
                && let Some(id) = core.tasks.id_at(task)
                && !roster.get(Some(id)).keeps_its_turn
            {
                rivals.push(Rival { tag: roster.get(Some(id)).tag, task, ready, source });
            }
            rivals.len() < MOST_RIVALS
        };
        self.arrivals
            .held_tasks()
            .take(MOST_RIVALS / 2)
            .for_each(|task| _ = add(Ready::Task(task)));
        core.visit_ready(add);
        self.choices.run.has_unlisted_choices |= rivals.len() == MOST_RIVALS;
        self.choices.menu.actions.extend(rivals.iter().map(|rival| Action::Overtake(rival.tag)));
    }

    /// Offers to hold the next task back. Among its rivals that is only a shortcut for being
    /// overtaken many times; nothing else lets it fall behind I/O and timers.
    fn offer_waiting(&mut self, core: &Core) {
        if self.may_yet_be_woken(core) {
            self.choices.menu.offer(Action::Hold);
        } else if !self.turns.rivals.is_empty() {
            self.choices.menu.offer_extra(Action::Hold);
        }
        self.offer_lateness(core, self.timers.room(), None);
    }

    fn overtake(&mut self, core: &Core, tag: Tag, next: Actor) -> Option<Decision> {
        let rival = *self.turns.rivals.iter().find(|rival| rival.tag == tag)?;
        let first = self.roster.actor(core.tasks.info(rival.task)?, rival.source);
        self.choices.tell(move || format!("{first} overtook {next}"));
        self.turns.chosen = Some(rival.task);
        Some(Decision::After(rival.ready))
    }

    /// Has the words for the last departure go on to name the next task to run, unless that is `held`.
    pub(super) fn name_who_gains(&mut self, held: Option<TaskId>) {
        self.turns.unanswered.push((self.choices.last(), held));
    }

    pub(super) fn note_poll(&mut self, task: &TaskInfo) {
        if self.is_over {
            return;
        }
        for (departure, _) in
            self.turns.unanswered.drain(..).filter(|(_, held)| *held != Some(task.id))
        {
            let first = self.roster.actor(task.clone(), None);
            self.choices.add_words(departure, move || format!(", so {first} overtook it"));
        }
        self.choices.course = self.choices.course.with(self.roster.get(Some(task.id)).tag.0);
        self.roster.note_poll(task.id);
        self.progress.note();
    }
}
