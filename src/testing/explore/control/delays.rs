//! How much time the loop loses, and when.
//!
//! The clock stands still inside a poll. It may move before one, and before a timers phase, by
//! amounts that are aimed so that one deadline just passes another. Each timer allows only so
//! much to be lost while it is pending: a close race can go either way, and a generous timeout
//! never fires.

use std::time::Duration;

use super::State;
use super::turns::Next;
use crate::clock::{self, Tick};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Core, WaitKey};
use crate::testing::explore::schedule::{Action, Micros, Question};

const MICROSECOND: Tick = 1_000;
/// A long timer allows a tenth of its duration, up to this.
const LONGEST_SLACK: Tick = 1_000_000_000;
/// How many times the usual delay a job may take.
const JOB_FACTOR: Tick = 10;
/// The deadlines that one point aims at.
const MOST_AIMS: usize = 8;
/// Keeping track costs a step for each timer at each point. After so many, no more time is lost.
const MOST_EFFORT: usize = 4_000_000;

struct Pending {
    key: WaitKey,
    deadline: Tick,
    cause: Cause,
    site: Site,
    /// What `Timers::lost` may reach while this is pending.
    allowance: Tick,
}

pub(super) struct Timers {
    origin: Tick,
    slack: Tick,
    /// By deadline.
    pending: Vec<Pending>,
    newest: Option<WaitKey>,
    /// All the time lost in this run.
    lost: Tick,
    /// The count of polls when `pending` was last brought up to date.
    polls: u64,
    /// The departure that delayed the last poll, and by how much.
    last_delay: Option<(usize, Tick)>,
    effort: usize,
}

fn micros_to_reach(gap: Tick) -> Micros {
    (gap as u64).div_ceil(MICROSECOND as u64)
}

pub(super) fn ticks(micros: Micros) -> Tick {
    clock::after(0, Duration::from_micros(micros))
}

impl Timers {
    pub(super) fn new(origin: Tick, slack: Duration) -> Self {
        let (slack, pending) = (clock::after(0, slack).min(Tick::MAX >> 8), Vec::new());
        Self {
            origin,
            slack,
            pending,
            newest: None,
            lost: 0,
            polls: 0,
            last_delay: None,
            effort: 0,
        }
    }

    fn room_with(&self, extra: Tick) -> Micros {
        if self.slack == 0 || self.effort > MOST_EFFORT {
            return 0;
        }
        let allowance = self.pending.iter().map(|timer| timer.allowance - self.lost).min();
        // One more, to get past a deadline that is just within reach.
        ((allowance.unwrap_or(self.slack) + extra + MICROSECOND).max(0) / MICROSECOND) as Micros
    }

    /// How much more time may be lost now.
    pub(super) fn room(&self) -> Micros {
        self.room_with(0)
    }

    /// How long a job or a thread may take from now.
    pub(super) fn room_for_work(&self) -> Micros {
        self.room_with(self.slack * (JOB_FACTOR - 1))
    }

    pub(super) fn lose(&mut self, time: Tick) {
        self.lost = self.lost.saturating_add(time);
    }

    pub(super) fn is_any_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The deadline of the first `timeout`.
    pub(super) fn first_timeout(&self) -> Option<Tick> {
        if self.effort > MOST_EFFORT {
            return Some(Tick::MIN);
        }
        self.pending.iter().find(|timer| timer.cause == Cause::Timeout).map(|timer| timer.deadline)
    }

    /// The pending deadlines from `from` on.
    fn deadlines(&self, from: Tick) -> impl Iterator<Item = Tick> {
        let start = self.pending.partition_point(|timer| timer.deadline < from);
        self.pending[start..].iter().map(|timer| timer.deadline)
    }

    /// The delays of up to `room` that each just reach a deadline.
    fn aims(&self, now: Tick, room: Micros) -> impl Iterator<Item = Micros> {
        let mut last = 0;
        (self.deadlines(now + 1).map(move |deadline| micros_to_reach(deadline - now)))
            .take_while(move |delay| *delay <= room)
            .filter(move |delay| std::mem::replace(&mut last, *delay) != *delay)
            .take(MOST_AIMS)
    }

    /// The last timer that falls due after `from`, up to `to`.
    fn last_between(&self, from: Tick, to: Tick) -> Option<(&'static str, Site)> {
        let timer =
            self.pending.iter().rfind(|timer| from < timer.deadline && timer.deadline <= to)?;
        Some((timer.cause.noun(), timer.site))
    }
}

impl State {
    /// Takes note of the timers that the last task set or dropped.
    #[inline]
    pub(super) fn refresh_timers(&mut self, core: &Core) {
        if core.timers.len() > 0 || self.timers.is_any_pending() {
            self.read_timers(core);
        } else {
            self.timers.last_delay = None;
        }
    }

    #[inline(never)]
    fn read_timers(&mut self, core: &Core) {
        let timers = &mut self.timers;
        timers.effort += timers.pending.len();
        if timers.effort > MOST_EFFORT {
            self.choices.run.has_unlisted_choices = true;
            return timers.pending.clear();
        }
        timers.pending.retain(|timer| core.waits.is_live(timer.key));
        if std::mem::replace(&mut timers.polls, self.task_table.polls) == self.task_table.polls {
            return;
        }
        let (now, delay, known) = (core.clock.latest(), timers.last_delay.take(), timers.newest);
        let task = self.task_table.get(self.task_table.last);
        let mut new = core.timers.deadlines(core);
        new.retain(|(_, key)| Some(*key) > known);
        new.sort_unstable();
        if let Some((departure, delay)) = delay
            && let Some((own, (noun, site))) = new.iter().find_map(|&(deadline, key)| {
                Some((core.waits.info(key)?, timers.last_between(deadline - delay - 1, deadline)?))
            })
        {
            self.choices.add_words(departure, move || {
                format!(
                    ", so {noun} ({site}) overtook {} that it set ({})",
                    own.cause.noun(),
                    own.site
                )
            });
        }
        for &(deadline, key) in &new {
            let Some(wait) = core.waits.info(key) else { continue };
            let duration = deadline.saturating_sub(now).max(0);
            let since_start = deadline.saturating_sub(timers.origin);
            self.history.note_timer((task.tag, task.polls), duration, since_start);
            let allowance = timers.lost + timers.slack.max((duration / 10).min(LONGEST_SLACK));
            timers.pending.push(Pending {
                key,
                deadline,
                cause: wait.cause,
                site: wait.site,
                allowance,
            });
            timers.newest = timers.newest.max(Some(key));
        }
        if !new.is_empty() {
            timers.pending.sort_by_key(|timer| timer.deadline);
        }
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

    /// A task that runs late sets its timers late, behind deadlines that they would have beaten.
    pub(super) fn delay_poll(&mut self, core: &Core, task: Next) {
        let Some(room) = self.start_delay_menu(core) else { return };
        let (member, menu) = (self.task_table.get(Some(task.id)), &mut self.choices.menu);
        let (now, origin) = (core.clock.latest(), self.timers.origin);
        for duration in self.history.durations(member.tag, member.polls.wrapping_add(1)) {
            let own = now.saturating_add(*duration);
            // Those of the default run stand for the timers that other tasks have yet to set.
            let usual = self.history.deadlines.range(own - origin..).take(MOST_AIMS);
            let usual = usual.filter(|(_, setter)| **setter != member.tag);
            let usual = usual.map(|(deadline, _)| deadline.saturating_add(origin));
            for deadline in self.timers.deadlines(own).take(MOST_AIMS).chain(usual) {
                let delay = ((deadline - own) / MICROSECOND) as Micros + 1;
                if delay <= room {
                    menu.offer(Action::Delay(delay));
                }
            }
        }
        // For code that reads the clock and compares it with a time that is no timer's.
        if self.history.has_timers() && self.timers.lost == 0 && self.task_table.polls > 0 {
            menu.offer_extra(Action::Delay(room));
        }
        let member = self.task_table.get(Some(task.id));
        let (point, site, subject) = (member.point(0), member.site, member.tag);
        if let Some(Action::Delay(delay)) = self.ask(|| point, Question::Delay, site, subject) {
            self.lose(core, delay);
            self.timers.last_delay = Some((self.choices.last(), ticks(delay)));
            let delay = Duration::from_micros(delay);
            self.tell_of(core, task, None, move |task| format!("{task} was {delay:?} late"));
        }
    }

    /// A slow turn lets timers fall due ahead of the work that is waiting.
    pub(super) fn delay_timers(&mut self, core: &Core) {
        self.refresh_timers(core);
        let (point, site) = self.task_table.next_point();
        let Some(room) = self.start_delay_menu(core) else { return };
        let now = core.clock.latest();
        // With nothing to get ahead of, it would only do what the loop's sleep does.
        if core.has_work() || self.may_yet_be_woken(core) {
            self.timers
                .aims(now, room)
                .for_each(|delay| self.choices.menu.offer(Action::Delay(delay)));
        }
        if let Some(Action::Delay(delay)) = self.ask(|| point, Question::Delay, site, point) {
            self.lose(core, delay);
            let passed = self.timers.last_between(now, core.clock.latest());
            let task = self.task_table.last.map_or(0, |task| task.serial);
            self.choices.tell(move || {
                let delay = Duration::from_micros(delay);
                let text = format!("the loop lost {delay:?} after running task {task} ({site})");
                passed.map_or(text.clone(), |(noun, site)| {
                    format!("{text}, so {noun} ({site}) fell due and overtook what was waiting")
                })
            });
        }
    }

    /// Offers to keep what is next waiting past each deadline within `room` and before `limit`.
    pub(super) fn offer_lateness(&mut self, core: &Core, mut room: Micros, limit: Option<Tick>) {
        let now = core.clock.latest();
        if let Some(limit) = limit {
            room = room.min((limit.saturating_sub(now + 1).max(0) / MICROSECOND) as Micros);
        }
        if core.clock.is_paused() {
            self.choices.menu.most = Some(Action::Late(room));
            self.timers
                .aims(now, room)
                .for_each(|delay| self.choices.menu.offer(Action::Late(delay)));
        }
    }

    /// Adds to the words for a departure that keeps something waiting.
    pub(super) fn tell_lateness(&mut self, core: &Core, action: Action) {
        let Action::Late(delay) = action else { return };
        let now = core.clock.latest();
        let passed = self.timers.last_between(now, now.saturating_add(ticks(delay)));
        self.choices.tell(move || {
            let text = format!(" for {:?}", Duration::from_micros(delay));
            passed
                .map_or(text.clone(), |(noun, site)| format!("{text}, until after {noun} ({site})"))
        });
    }
}
