//! What the poll phase delivers, and when.
//!
//! By default an event is delivered as soon as it is seen, and a job when the loop has nothing else
//! to do, in the order of starting. A task that is held back waits here too.

use std::sync::Arc;

use super::State;
use super::delays::ticks;
use super::jobs::Gate;
use super::origins::Located;
use super::turns::{MOST_OVERTAKINGS, Next};
use crate::clock::Tick;
use crate::runtime::Core;
use crate::runtime::observe::{Cause, Site, TaskId};
use crate::runtime::pool::Job;
use crate::runtime::remote::Message;
use crate::runtime::task::TaskKey;
use crate::testing::explore::schedule::{Action, Question, Tag};
use crate::testing::explore::steps::Act;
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

    pub(super) fn offer_starts(&mut self) {
        let waiting = self.arrivals.list.iter().filter(|arrival| arrival.gate.is_some());
        waiting.take(MOST_RIVALS).for_each(|job| self.choices.menu.offer(Action::Start(job.tag)));
    }

    fn describe(&mut self, at: usize) -> impl Fn() -> String + use<> {
        let Arrival { source, site, owner, .. } = self.arrivals.list[at];
        let site = self.locate(site, owner);
        move || match source {
            Source::Event(cause) => format!("{} ({site})", cause.noun()),
            Source::Job => format!("the pool job at {site}"),
            Source::Wake => format!("another thread's wake of the task at {site}"),
            Source::Mail => "a call from another thread".to_owned(),
            Source::Task(_) => format!("the task at {site}"),
        }
    }

    fn position(&self, tag: Tag) -> usize {
        let position = self.arrivals.list.iter().position(|arrival| arrival.tag == tag);
        position.expect("the menu has only arrivals that are waiting")
    }

    /// Returns where the job was started.
    pub(super) fn start_job(&mut self, core: &Core, tag: Tag) -> Located {
        let at = self.position(tag);
        self.run_job(core, at);
        self.locate(self.arrivals.list[at].site, self.arrivals.list[at].owner)
    }

    fn run_job(&mut self, core: &Core, at: usize) {
        let arrival = &mut self.arrivals.list[at];
        if let Some(recorder) =
            self.choices.recorder.as_ref().filter(|_| arrival.source == Source::Job)
        {
            recorder.note(Act::Job(arrival.site));
        }
        let Some(gate) = arrival.gate.take() else { return };
        self.progress.note();
        if !gate.run() {
            self.history.free_jobs.push(arrival.site);
            self.choices.run.has_unlisted_choices = true;
            // Others from the same place may be what it is waiting for.
            let site = arrival.site;
            let alike = self.arrivals.list.iter_mut().filter(|other| other.site == site);
            alike.filter_map(|other| other.gate.take()).for_each(|gate| _ = gate.open());
        }
        core.remote.collect(|message| self.arrivals.list[at].messages.push(message));
    }

    fn deliver(&mut self, core: &Core, at: usize) {
        self.run_job(core, at);
        core.poll_queue.extend(self.arrivals.list.remove(at).messages);
    }

    /// Delivers the events that a `timeout` that is due would otherwise beat.
    pub(super) fn deliver_before_timeouts(&mut self, core: &Core) {
        if self.timers.first_timeout().is_some_and(|deadline| deadline <= core.clock.latest()) {
            let events =
                self.arrivals.list.extract_if(.., |it| matches!(it.source, Source::Event(_)));
            core.poll_queue.extend(events.flat_map(|arrival| arrival.messages));
        }
    }

    pub(super) fn release_all(&mut self, core: &Core) {
        for arrival in self.arrivals.list.drain(..) {
            arrival.gate.inspect(|gate| _ = gate.open());
            core.poll_queue.extend(arrival.messages);
        }
    }

    /// Delivers arrivals one by one, until the strategy or the default says to stop. Returns early
    /// if one is held back for the sake of a thread.
    pub(super) fn choose_deliveries(&mut self, core: &Core) {
        while !self.arrivals.is_empty() {
            let (point, loop_site) = self.task_table.next_point();
            let next = self.offer_deliveries(core);
            let subject = next.map(|at| &self.arrivals.list[at]);
            let (tag, site) = subject.map_or((Tag::default(), loop_site), |it| (it.tag, it.site));
            match (self.ask(|| point, Question::Arrival, site, tag), next) {
                (None, None) => return,
                (None, Some(at)) => self.deliver(core, at),
                (Some(Action::Start(job)), _) => {
                    let site = self.start_job(core, job);
                    self.choices.tell(move || format!("the pool job at {site} did its work early"));
                }
                (Some(Action::Overtake(rival)), _) => {
                    let at = self.position(rival);
                    let (first, usual) = (self.describe(at), next.map(|at| self.describe(at)));
                    self.choices.tell(move || match &usual {
                        Some(usual) => format!("{} overtook {}", first(), usual()),
                        None => {
                            format!("{} came early, and overtook the loop's other work", first())
                        }
                    });
                    self.deliver(core, at);
                }
                (Some(action), next) => {
                    let at = next.expect("only what is next can be kept back");
                    let what = self.describe(at);
                    let mut arrival = self.arrivals.list.remove(at);
                    arrival.keep(core.clock.latest(), action);
                    arrival.lingers = action == Action::Hold && self.expects_more_from_outside();
                    let lingers = arrival.lingers;
                    self.arrivals.list.push(arrival);
                    self.choices.tell(move || format!("{} was held back", what()));
                    self.tell_lateness(core, action);
                    self.name_who_gains(None);
                    if lingers {
                        return;
                    }
                }
            }
        }
    }

    fn expects_more_from_outside(&self) -> bool {
        let seen = self.arrivals.from_outside;
        seen > 0 && (self.history.is_replay || seen < self.history.from_outside)
    }

    /// Makes the menu, and returns the position of what is delivered next by default.
    fn offer_deliveries(&mut self, core: &Core) -> Option<usize> {
        let (now, is_busy) = (core.clock.latest(), super::idle::is_busy(core));
        let expects_more = self.expects_more_from_outside() || self.history.usual_polls.is_none();
        let list = &self.arrivals.list;
        let first_mail = list.iter().position(|arrival| arrival.source == Source::Mail);
        let deliverable = (list.iter().enumerate()).filter(|(at, arrival)| {
            arrival.time <= now && (arrival.source != Source::Mail || Some(*at) == first_mail)
        });
        let first = |accepts: fn(&Arrival) -> bool| deliverable.clone().find(|(_, it)| accepts(it));
        let when_idle = || first(|it| !it.is_kept).or(first(|_| true)).filter(|_| !is_busy);
        let next = first(|it| it.is_prompt).or_else(when_idle);

        let menu = self.choices.new_menu();
        let rivals = deliverable.clone().filter(|(at, _)| Some(*at) != next.map(|(next, _)| next));
        // Held tasks get their chance to overtake at each poll.
        for (_, rival) in
            rivals.filter(|(_, it)| !matches!(it.source, Source::Task(_))).take(MOST_RIVALS)
        {
            menu.offer(Action::Overtake(rival.tag));
        }
        self.choices.run.has_unlisted_choices |= list.len() > MOST_RIVALS;
        let has_company = is_busy || list.len() > 1;
        let next = next.map(|(at, it)| (at, it.source, it.is_kept, it.is_prompt));
        if has_company || self.timers.is_any_pending() {
            self.offer_starts();
        }
        let (at, source, is_kept, is_prompt) = next?;
        if !is_kept && source != Source::Mail {
            if is_prompt && (has_company || expects_more && self.arrivals.from_outside > 0) {
                self.choices.menu.offer(Action::Hold);
            }
            match source {
                Source::Event(_) => {
                    self.offer_lateness(core, self.timers.room(), self.timers.first_timeout())
                }
                _ => self.offer_lateness(core, self.timers.room_for_work(), None),
            }
        }
        Some(at)
    }
}
