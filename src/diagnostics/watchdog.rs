//! A thread that notices a loop that does not turn.
//!
//! The loop only counts its polls and turns, and reads no clock. The thread looks at the counts
//! four times in each threshold, and rests while the loop does.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use std::{fmt, io, thread};

use super::attachment::Attachment;
use super::words::Quoted;
use super::{ActiveClock, PolledTask, StallTracker, print_line};
use crate::runtime::Core;
use crate::runtime::observe::{Event, Observer, Site, Span, TaskId, TaskInfo};
use crate::util::shim::unpoison;

const SHORTEST_THRESHOLD: Duration = Duration::from_millis(1);

/// Watches a loop until it is dropped. See [`watchdog`](crate::health::watchdog) for an example.
#[derive(Debug)]
#[must_use = "it watches only until it is dropped"]
pub struct Watchdog {
    _attachment: Attachment,
}

impl Watchdog {
    /// For a loop that is running.
    pub(crate) fn start(
        core: &Core,
        threshold: Duration,
        report: Box<dyn FnMut(Blocked) + Send>,
    ) -> io::Result<Self> {
        let state = Mutex::new(State { is_busy: true, ..State::default() });
        let shared = Arc::new(Shared { state, ..Shared::default() });
        shared.task.sync_with_loop();
        let counter = Counter(shared.clone());
        let (threshold, watched) = (threshold.max(SHORTEST_THRESHOLD), thread::current());
        let watch = move || shared.watch(threshold, &watched, report);
        crate::util::spawn_thread("phaseloop-watchdog", None, Box::new(watch))?;
        Ok(Self { _attachment: Attachment::new(core, counter) })
    }
}

/// A watchdog's report. See [`watchdog_with`](crate::health::watchdog_with) for an example.
#[derive(Clone, Debug)]
pub struct Blocked {
    thread: thread::Thread,
    task: Option<TaskInfo>,
    duration: Duration,
    is_one_poll: bool,
}

impl Blocked {
    /// The task that is running. It is `None` in code outside any task, such as a checkpoint hook.
    pub fn task(&self) -> Option<TaskId> {
        Some(self.task.as_ref()?.id)
    }

    /// That task's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.task.as_ref()?.name.as_deref()
    }

    /// Where that task was spawned.
    pub fn location(&self) -> Option<Site> {
        Some(self.task.as_ref()?.site)
    }

    /// For how long, at least, the loop has been blocked.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether one poll is blocking the loop. If not, many are keeping it from its next turn, as
    /// an endless chain of ticks or microtasks does.
    pub fn is_one_poll(&self) -> bool {
        self.is_one_poll
    }

    pub(crate) fn print(self) {
        print_line(format_args!("phaseloop: {self}\n"));
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (thread, duration) = (Quoted(self.thread.name().unwrap_or("unnamed")), self.duration);
        write!(f, "the loop on thread {thread} has been blocked for {duration:.0?} by ")?;
        match (&self.task, self.is_one_poll) {
            (Some(task), true) => write!(f, "{task}"),
            (Some(task), false) => write!(f, "many polls in one turn, the latest of {task}"),
            (None, _) => f.write_str("code outside any task"),
        }
    }
}

#[derive(Default)]
struct State {
    is_busy: bool,
    /// Counts turns and sleeps.
    stretch: u64,
    /// Counts those, and the starts and ends of polls.
    step: u64,
    is_thread_resting: bool,
    is_over: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    task: PolledTask,
}

impl Shared {
    fn watch(&self, threshold: Duration, thread: &thread::Thread, mut report: impl FnMut(Blocked)) {
        let (mut stretch, mut step) = (StallTracker::default(), StallTracker::default());
        let (mut reported_stretch, mut reported_step) = (None, None);
        let mut clock = ActiveClock::new(threshold / 4);
        let mut state = unpoison(self.state.lock());
        while !state.is_over {
            if !state.is_busy {
                state.is_thread_resting = true;
                state = unpoison(self.changed.wait(state));
            }
            let now = clock.read();
            let blocked = match (stretch.age(state.stretch, now), step.age(state.step, now)) {
                (_, Some(age)) if reported_step != Some(state.step) => Some((age, true)),
                (Some(age), None) if reported_stretch != Some(state.stretch) => Some((age, false)),
                _ => None,
            };
            if let Some((duration, is_one_poll)) =
                blocked.filter(|(age, _)| state.is_busy && *age >= threshold)
            {
                (reported_stretch, reported_step) =
                    (Some(state.stretch), is_one_poll.then_some(state.step));
                let task = if is_one_poll { self.task.running() } else { self.task.latest() };
                drop(state);
                let blocked = Blocked { thread: thread.clone(), task, duration, is_one_poll };
                crate::runtime::task::contain(|| report(blocked));
                state = unpoison(self.state.lock());
            }
            state =
                unpoison(self.changed.wait_timeout_while(state, threshold / 4, |s| !s.is_over)).0;
        }
    }
}

/// The loop's side of the watchdog.
struct Counter(Arc<Shared>);

impl Observer for Counter {
    fn observe(&self, event: Event<'_>) {
        let stretch = event.starts_stretch();
        if stretch.is_none() && !matches!(event, Event::Enter(_) | Event::Exit(Span::Poll(_))) {
            return;
        }
        let mut state = unpoison(self.0.state.lock());
        state.step += 1;
        match event {
            Event::Enter(Span::Poll(_)) => self.0.task.observe(event),
            // Also at other steps, as the poll in which the watchdog was started ends unannounced.
            _ => self.0.task.sync_with_loop(),
        }
        if let Some(is_busy) = stretch {
            state.stretch += 1;
            state.is_busy = is_busy;
            if is_busy && std::mem::take(&mut state.is_thread_resting) {
                self.0.changed.notify_one();
            }
        }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        unpoison(self.0.state.lock()).is_over = true;
        self.0.changed.notify_one();
    }
}
