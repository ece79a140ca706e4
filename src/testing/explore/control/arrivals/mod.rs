//! What the poll phase delivers, and when.
//!
//! By default an event is delivered as soon as it is seen, and a job when the loop has nothing else
//! to do, in the order of starting. A task that is held back waits here too.

mod delivery;

use std::sync::Arc;

use super::State;
use super::delays::ticks;
use super::jobs::Gate;
use super::turns::{MOST_OVERTAKINGS, Next};
use crate::clock::Tick;
use crate::runtime::Core;
use crate::runtime::observe::{Cause, Site, TaskId};
use crate::runtime::pool::Job;
use crate::runtime::remote::Message;
use crate::runtime::task::TaskKey;
use crate::testing::explore::schedule::{Action, Tag};
use crate::testing::random::mix;

/// A loop that is never idle must not keep an arrival waiting for more turns than this.
const MOST_TURNS: u32 = 64;
/// How many of the arrivals that are waiting may overtake at one point.
const MOST_RIVALS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// A descriptor or the like, whose data has arrived and so must beat a `timeout`.
    Event(Cause),
    Job,
    /// A wake from another thread.
    Wake,
    /// Anything else from another thread, such as a spawn. These keep their order.
    Mail,
    Task(TaskKey),
}

struct Arrival {
    tag: Tag,
    source: Source,
    site: Site,
    /// The task that waits for the arrival, or that started the job.
    owner: Option<TaskId>,
    messages: Vec<Message>,
    /// The gate of a job that has yet to run.
    gate: Option<Arc<Gate>>,
    /// Whether the arrival is delivered even if the loop is busy.
    is_prompt: bool,
    /// Whether a departure has kept the arrival back, which happens only once.
    is_kept: bool,
    /// Whether other threads get a moment to overtake the arrival.
    lingers: bool,
    /// When the arrival was seen, or until when it is kept.
    time: Tick,
    turns: u32,
    polls: u64,
}

impl Arrival {
    fn keep(&mut self, now: Tick, action: Action) {
        (self.is_prompt, self.is_kept) = (false, true);
        self.time = now.saturating_add(ticks(action.amount().unwrap_or(0)));
    }
}

#[derive(Default)]
pub(super) struct Arrivals {
    list: Vec<Arrival>,
    /// How many have come at a moment that the schedule does not decide.
    pub(super) from_outside: u64,
}

impl Arrivals {
    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn held_tasks(&self) -> impl Iterator<Item = TaskKey> {
        self.list.iter().filter_map(|arrival| match arrival.source {
            Source::Task(task) => Some(task),
            _ => None,
        })
    }

    pub(super) fn holds(&self, task: TaskKey) -> bool {
        self.held_tasks().any(|held| held == task)
    }

    pub(super) fn forget_task(&mut self, task: TaskKey) {
        self.list.retain(|arrival| arrival.source != Source::Task(task));
    }

    /// When the first of those that are kept for a time may be delivered.
    pub(super) fn next_time(&self) -> Option<Tick> {
        self.list.iter().map(|arrival| arrival.time).min()
    }

    /// Has all but jobs delivered in the next poll phase. Returns whether there are any.
    pub(super) fn hurry(&mut self) -> bool {
        let ready = self.list.iter_mut().filter(|arrival| arrival.source != Source::Job);
        ready.map(|arrival| (arrival.is_prompt, arrival.time) = (true, Tick::MIN)).count() > 0
    }

    /// Returns true once for each arrival that was held back for another thread's sake.
    pub(super) fn take_lingering(&mut self) -> bool {
        self.list.iter_mut().any(|arrival| std::mem::take(&mut arrival.lingers))
    }

    pub(super) fn note_turn(&mut self, now: Tick) {
        for arrival in &mut self.list {
            arrival.turns += 1;
            // Time has passed, in which a job would have run.
            let has_had_time = !arrival.is_kept && arrival.time < now;
            arrival.is_prompt |= arrival.turns > MOST_TURNS || has_had_time;
        }
    }
}

impl State {
    fn arrive(
        &mut self,
        core: &Core,
        tag: Tag,
        source: Source,
        (site, owner): (Site, Option<TaskId>),
    ) -> &mut Arrival {
        let list = &mut self.arrivals.list;
        // A task may wait for several things.
        let is_taken =
            |tag: &Tag| list.iter().rev().take(MOST_RIVALS).any(|other| other.tag == *tag);
        let tag =
            std::iter::successors(Some(tag), |tag| Some(tag.with(0))).find(|tag| !is_taken(tag));
        list.push(Arrival {
            tag: tag.unwrap_or_default(),
            source,
            site,
            owner,
            messages: Vec::new(),
            gate: None,
            is_prompt: source != Source::Job,
            is_kept: false,
            lingers: false,
            time: core.clock.latest(),
            turns: 0,
            polls: self.task_table.polls,
        });
        list.last_mut().expect("it was pushed just now")
    }

    pub(super) fn wrap_job(&mut self, core: &Core, job: Job) -> Job {
        let (owner, site) = (core.tasks.running_id(), job.site);
        let tag = self.task_table.next_child(owner);
        self.note_origin(site, owner, owner);
        let (gate, job) =
            Gate::guard(job, mix(self.history.seed, tag.0.into()), &mut self.progress);
        self.choices.run.real_waits += 1;
        if !core.clock.is_paused() || self.history.free_jobs.contains(&site) {
            gate.open();
        } else {
            self.arrive(core, tag, Source::Job, (site, owner)).gate = Some(gate);
        }
        job
    }

    pub(super) fn hold_task(&mut self, core: &Core, task: Next, action: Action) {
        let record = self.task_table.get(Some(task.id));
        let (tag, site) = (record.tag, record.site);
        let arrival = self.arrive(core, tag, Source::Task(task.key), (site, Some(task.id)));
        arrival.messages.push(Message::Wake(task.key));
        arrival.keep(core.clock.latest(), action);
    }

    /// Queues the held tasks that have waited too long, or `all` of them.
    pub(super) fn release_starved(&mut self, core: &Core, all: bool) {
        let polls = self.task_table.polls;
        self.arrivals.list.retain(|arrival| match arrival.source {
            Source::Task(task) if all || polls - arrival.polls > MOST_OVERTAKINGS.into() => {
                core.tasks.promote(task);
                self.choices.run.has_unlisted_choices |= !all;
                false
            }
            _ => true,
        });
    }

    /// Takes all but mere housekeeping out of the poll queue. Returns whether
    /// there was anything.
    pub(super) fn collect_arrivals(&mut self, core: &Core, has_waited: bool) -> bool {
        let found = core.poll_queue.len();
        for _ in 0..found {
            let Some(message) = core.poll_queue.pop() else { break };
            let (source, task, site) = match &message {
                Message::Fire(key) => match core.waits.info(*key) {
                    Some(wait) if wait.cause == Cause::Budget => (None, wait.task, None),
                    Some(wait) => (Some(Source::Event(wait.cause)), wait.task, Some(wait.site)),
                    None => continue,
                },
                Message::Wake(task) => (Some(Source::Wake), *task, None),
                Message::Free(_) | Message::Release(_) => (None, TaskKey::NONE, None),
                _ => (Some(Source::Mail), TaskKey::NONE, None),
            };
            let Some(source) = source else {
                core.poll_queue.push(message);
                continue;
            };
            if has_waited || !matches!(source, Source::Event(_)) {
                self.arrivals.from_outside += 1;
                self.choices.run.real_waits += 1;
            }
            // How long the outside takes, and how it splits its data, is never varied.
            self.choices.run.has_unlisted_choices = true;
            let owner = core.tasks.id_at(task);
            let waiter = self.task_table.get(owner);
            let (tag, site) = (waiter.arrival(), site.unwrap_or(waiter.site));
            self.arrive(core, tag, source, (site, owner)).messages.push(message);
        }
        found > 0
    }

    /// Whether anything that is no rival of the next task may run before the clock next moves.
    #[inline(always)]
    pub(super) fn may_yet_be_woken(&self, core: &Core) -> bool {
        self.arrivals.list.iter().any(|arrival| !matches!(arrival.source, Source::Task(_)))
            || core.readiness.is_watching()
            || core.simulation().is_some()
            || core.has_other_callbacks()
    }
}
