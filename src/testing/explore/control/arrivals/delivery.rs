//! Chooses which arrival is delivered next, and when each job does its work.

use super::{Arrival, MOST_RIVALS, Source};
use crate::runtime::Core;
use crate::testing::explore::control::origins::Located;
use crate::testing::explore::control::{State, idle};
use crate::testing::explore::schedule::{Action, Question, Tag};
use crate::testing::explore::steps::Act;

impl State {
    pub(in crate::testing::explore::control) fn offer_starts(&mut self) {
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
    pub(in crate::testing::explore::control) fn start_job(
        &mut self,
        core: &Core,
        tag: Tag,
    ) -> Located {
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
    pub(in crate::testing::explore::control) fn deliver_before_timeouts(&mut self, core: &Core) {
        if self.timers.first_timeout().is_some_and(|deadline| deadline <= core.clock.latest()) {
            let events =
                self.arrivals.list.extract_if(.., |it| matches!(it.source, Source::Event(_)));
            core.poll_queue.extend(events.flat_map(|arrival| arrival.messages));
        }
    }

    pub(in crate::testing::explore::control) fn release_all(&mut self, core: &Core) {
        for arrival in self.arrivals.list.drain(..) {
            arrival.gate.inspect(|gate| _ = gate.open());
            core.poll_queue.extend(arrival.messages);
        }
    }

    /// Delivers arrivals one by one, until the strategy or the default says to stop. Returns early
    /// if one is held back for the sake of a thread.
    pub(in crate::testing::explore::control) fn choose_deliveries(&mut self, core: &Core) {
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
        let (now, is_busy) = (core.clock.latest(), idle::is_busy(core));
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
