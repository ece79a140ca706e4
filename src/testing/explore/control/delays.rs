//! How much time the loop loses, and when.
//!
//! The clock stands still inside a poll. It may move before one, and before a timers phase, by
//! amounts that are aimed so that one deadline just passes another. Each timer allows only so
//! much to be lost while it is pending: a close race can go either way, and a generous timeout
//! never fires.

use std::time::Duration;

use super::State;
use super::origins::Located;
use super::timers::MOST_AIMS;
use super::turns::Next;
use crate::clock::{self, MICROSECOND, Tick};
use crate::runtime::{Core, WaitKey};
use crate::testing::explore::schedule::{Action, Micros, Question};
use crate::util;

#[derive(Default)]
pub(super) struct Delays {
    /// The count of polls when new timers were last taken note of.
    polls: u64,
    /// The departure that delayed the last poll, and by how much, if it is to be put in words.
    last: Option<(usize, Tick)>,
}

pub(super) fn ticks(micros: Micros) -> Tick {
    clock::after(0, Duration::from_micros(micros))
}

impl State {
    /// Takes note of the timers that the last task set or dropped.
    #[inline]
    pub(super) fn refresh_timers(&mut self, core: &Core) {
        if !self.timers.armed.is_empty() || self.timers.is_any_pending() {
            self.read_timers(core);
        } else {
            self.delays.last = None;
        }
    }

    #[inline(never)]
    fn read_timers(&mut self, core: &Core) {
        let polls = self.task_table.polls;
        if std::mem::replace(&mut self.delays.polls, polls) != polls {
            let mut armed = std::mem::take(&mut self.timers.armed);
            armed.retain(|(_, key)| core.waits.is_live(*key));
            util::sort_by(&mut armed, Ord::cmp);
            if let Some((departure, delay)) = self.delays.last.take() {
                self.tell_of_late_timer(core, &armed, departure, delay);
            }
            let task = self.task_table.get(self.task_table.last);
            for (deadline, key) in armed.drain(..) {
                let duration = deadline.saturating_sub(core.clock.latest()).max(0);
                let since_start = deadline.saturating_sub(self.timers.origin);
                self.history.note_timer((task.tag, task.polls), duration, since_start);
                self.timers.add(core, key, deadline, duration);
            }
            self.timers.armed = armed;
        }
        self.timers.update(core);
    }

    /// Says which timer overtook one of those that a delayed task has `armed`.
    fn tell_of_late_timer(
        &mut self,
        core: &Core,
        armed: &[(Tick, WaitKey)],
        departure: usize,
        delay: Tick,
    ) {
        let pair = armed.iter().find_map(|&(deadline, own)| {
            let other = self.timer_between(core, deadline - delay - 1, deadline)?;
            Some((self.describe_wait(core, own)?, other))
        });
        if let Some(((own, own_site), (other, site))) = pair {
            self.choices.add_words(departure, move || {
                format!(", so {other} ({site}) overtook {own} that it set ({own_site})")
            });
        }
    }

    fn describe_wait(&mut self, core: &Core, key: WaitKey) -> Option<(&'static str, Located)> {
        let wait = core.waits.info(key)?;
        Some((wait.cause.noun(), self.locate(wait.site, core.tasks.id_at(wait.task))))
    }

    /// For the words of a departure, the last timer that falls due after `from`, up to `to`.
    fn timer_between(
        &mut self,
        core: &Core,
        from: Tick,
        to: Tick,
    ) -> Option<(&'static str, Located)> {
        let key =
            self.choices.wants_words().then(|| self.timers.last_between(core, from, to))??;
        self.describe_wait(core, key)
    }

    fn start_delay_menu(&mut self, core: &Core) -> Option<Micros> {
        let room = Some(self.timers.room()).filter(|room| *room > 0 && core.clock.is_paused())?;
        self.choices.new_menu().most = Some(Action::Delay(room));
        Some(room)
    }

    fn lose(&mut self, core: &Core, delay: Micros) {
        core.clock.jump_to(core.clock.latest().saturating_add(ticks(delay)));
        self.timers.lose(ticks(delay));
    }

    /// Offers each delay of up to `room` that just reaches a deadline.
    fn offer_aims(&mut self, core: &Core, room: Micros, action: fn(Micros) -> Action) {
        let from = core.clock.latest() + 1;
        self.timers.aim_past(core, (from, room), action, &mut self.choices.menu);
    }

    /// A task that runs late sets its timers late, behind deadlines that they would have beaten.
    pub(super) fn delay_poll(&mut self, core: &Core, task: Next) {
        let Some(room) = self.start_delay_menu(core) else { return };
        let (record, menu) = (self.task_table.get(Some(task.id)), &mut self.choices.menu);
        let (now, origin) = (core.clock.latest(), self.timers.origin);
        for duration in self.history.durations(record.tag, record.polls.wrapping_add(1)) {
            let own = now.saturating_add(*duration);
            self.timers.aim_past(core, (own, room), Action::Delay, menu);
            // Those of the default run stand for the timers that other tasks have yet to set.
            let usual = self.history.deadlines.range(own - origin..).take(MOST_AIMS);
            for (deadline, _) in usual.filter(|(_, setter)| **setter != record.tag) {
                let delay = ((deadline.saturating_add(origin) - own) / MICROSECOND) as Micros + 1;
                if delay > room {
                    break;
                }
                menu.offer(Action::Delay(delay));
            }
        }
        // For code that reads the clock and compares it with a time that is no timer's.
        if self.history.has_timers() && !self.timers.has_lost_time() && self.task_table.polls > 0 {
            menu.offer_extra(Action::Delay(room));
        }
        let record = self.task_table.get(Some(task.id));
        let (point, site, subject) = (record.point(0), record.site, record.tag);
        if let Some(Action::Delay(delay)) = self.ask(|| point, Question::Delay, site, subject) {
            self.lose(core, delay);
            self.delays.last = Some((self.choices.last(), ticks(delay)));
            let delay = Duration::from_micros(delay);
            self.tell_of(core, task.key, None, move |task| format!("{task} was {delay:?} late"));
        }
    }

    /// A slow turn lets timers fall due ahead of the work that is waiting.
    pub(super) fn delay_timers(&mut self, core: &Core) {
        self.refresh_timers(core);
        let (point, site) = self.task_table.next_point();
        let Some(room) = self.start_delay_menu(core) else { return };
        let now = core.clock.latest();
        // With nothing to get ahead of, a delay would only do what the loop's sleep does.
        if self.timers.is_any_pending() && (core.has_work() || self.may_yet_be_woken(core)) {
            self.offer_aims(core, room, Action::Delay);
        }
        if let Some(Action::Delay(delay)) = self.ask(|| point, Question::Delay, site, point) {
            self.lose(core, delay);
            let passed = self.timer_between(core, now, core.clock.latest());
            let task = self.task_table.last.map_or(0, |task| task.serial);
            let (site, delay) =
                (self.locate_task(self.task_table.last), Duration::from_micros(delay));
            self.choices.tell(move || {
                format!("the loop lost {delay:?} after running task {task} ({site})")
            });
            if let Some((noun, site)) = passed {
                self.choices.tell(move || {
                    format!(", so {noun} ({site}) fell due and overtook what was waiting")
                });
            }
        }
    }

    /// Offers to keep what is next waiting past each deadline within `room` and before `limit`.
    pub(super) fn offer_lateness(&mut self, core: &Core, mut room: Micros, limit: Option<Tick>) {
        if let Some(limit) = limit {
            let left = limit.saturating_sub(core.clock.latest() + 1).max(0);
            room = room.min((left / MICROSECOND) as Micros);
        }
        if core.clock.is_paused() {
            self.choices.menu.most = Some(Action::Late(room));
            self.offer_aims(core, room, Action::Late);
        }
    }

    /// Adds to the words for a departure that keeps something waiting.
    pub(super) fn tell_lateness(&mut self, core: &Core, action: Action) {
        let Action::Late(delay) = action else { return };
        let now = core.clock.latest();
        self.choices.tell(move || format!(" for {:?}", Duration::from_micros(delay)));
        if let Some((noun, site)) = self.timer_between(core, now, now.saturating_add(ticks(delay)))
        {
            self.choices.tell(move || format!(", until after {noun} ({site})"));
        }
    }
}
