//! One thread that keeps real time for all the tests of a process.
//!
//! The watchdog raises an alarm, on which the test's own thread halts the run. It reports a failure
//! itself only for a thread that never gets back to its loop.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use super::failure::Failures;
use super::trial::Test;
use crate::diagnostics::{ActiveClock, PolledTask, StallTracker};
use crate::runtime::Core;
use crate::runtime::observe::{Site, TaskInfo};
use crate::runtime::remote::{Message, Remote};
use crate::runtime::task::TaskKey;
use crate::util::shim::{MODEL, unpoison};

const TICK: Duration = Duration::from_millis(10);
/// How long a thread has to answer a timeout.
const GRACE: Duration = Duration::from_millis(1500);
/// How long there must be no other async test before a stuck one ends the process.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Stands in for `Instant` in every limit on real time, so that time at a breakpoint does not count.
/// The clock keeps time while a run is under way, since the watchdog then reads it at each tick.
#[derive(Clone, Copy)]
pub(super) struct ActiveInstant(Duration);

impl ActiveInstant {
    pub(super) fn now() -> Self {
        static CLOCK: Mutex<ActiveClock> = Mutex::new(ActiveClock::new(TICK));
        Self(unpoison(CLOCK.lock()).read())
    }

    pub(super) fn elapsed(self) -> Duration {
        Self::now().0 - self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alarm {
    Stall = 1,
    Timeout = 2,
}

/// Fails a test whose thread is stuck, given the report.
#[derive(Clone)]
pub(super) struct Rescue(Arc<dyn Fn(String) + Send + Sync>);

impl Rescue {
    pub(super) fn new(fail: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self(Arc::new(fail))
    }
}

/// What the watchdog and a run's thread share.
struct Watch {
    thread: Thread,
    site: Site,
    rescue: Option<Rescue>,
    remote: Arc<Remote>,
    timeout: Duration,
    stall_ms: AtomicU64,
    /// Odd while only the body holds the loop. It counts each change of that.
    unheld: AtomicU64,
    alarm: AtomicU8,
    task: PolledTask,
    /// The task that was being polled when the time ran out.
    culprit: OnceLock<TaskInfo>,
    /// How the run had failed before its loop was dropped.
    failures: OnceLock<Failures>,
}

/// A run that the watchdog watches until this is dropped.
pub(super) struct Watched {
    watch: Arc<Watch>,
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Watched {
    #[inline]
    pub(super) fn new(core: &Core, test: &Test, stall: Duration) -> Self {
        let watch = Arc::new(Watch {
            thread: thread::current(),
            site: test.site,
            rescue: test.rescue.clone(),
            remote: core.remote.clone(),
            timeout: test.options.timeout,
            stall_ms: AtomicU64::new(millis(stall)),
            unheld: AtomicU64::new(0),
            alarm: AtomicU8::new(0),
            task: PolledTask::default(),
            culprit: OnceLock::new(),
            failures: OnceLock::new(),
        });
        // A model's loop cannot be reached from a real thread, and loom finds its hangs.
        if !MODEL {
            register(watch.clone());
        }
        Self { watch }
    }

    #[inline]
    pub(super) fn alarm(&self) -> Option<Alarm> {
        let raised = self.watch.alarm.load(Relaxed);
        [Alarm::Stall, Alarm::Timeout].into_iter().find(|alarm| *alarm as u8 == raised)
    }

    pub(super) fn stall(&self) -> Duration {
        self.watch.stall()
    }

    pub(super) fn set_stall(&self, stall: Duration) {
        self.watch.stall_ms.store(millis(stall), Relaxed);
    }

    /// Says whether only the body holds the loop.
    pub(super) fn set_unheld(&self, is_unheld: bool) {
        let count = self.watch.unheld.load(Relaxed);
        self.watch.unheld.store(count + u64::from((count % 2 == 1) != is_unheld), Relaxed);
    }

    pub(super) fn task(&self) -> &PolledTask {
        &self.watch.task
    }

    pub(super) fn culprit(&self) -> Option<&TaskInfo> {
        self.watch.culprit.get()
    }

    pub(super) fn remember(&self, failures: Failures) {
        let _ = self.watch.failures.set(failures);
    }

    pub(super) fn end(&self) {
        unpoison(REGISTRY.lock()).entries.retain(|entry| !Arc::ptr_eq(&entry.watch, &self.watch));
    }

    /// Takes back the message that woke the loop for an alarm, so that no report shows it.
    pub(super) fn withdraw_nudge(&self, core: &Core) {
        // The watchdog holds the lock from before it raises an alarm until it has posted.
        drop(unpoison(REGISTRY.lock()));
        core.remote.collect(|message| core.poll_queue.push(message));
        core.poll_queue.retain(|message| !matches!(message, Message::Wake(TaskKey::NONE)));
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.end();
    }
}

impl Watch {
    fn stall(&self) -> Duration {
        Duration::from_millis(self.stall_ms.load(Relaxed))
    }

    fn raise(&self, alarm: Alarm) {
        self.alarm.store(alarm as u8, Relaxed);
        self.remote.post(Message::Wake(TaskKey::NONE));
    }

    fn report_stuck(&self) -> String {
        let whereabouts = match self.task.running() {
            Some(task) => format!(
                "{task} has not returned from `poll`. It spins or blocks the thread, so nothing \
                 else can run"
            ),
            None => "its loop cannot be dropped: a pool job or a destructor does not end".into(),
        };
        format!(
            "the test timed out after {:?} (`timeout_ms`), and is stuck: {}.\n{}",
            self.timeout,
            whereabouts,
            self.failures.get().map_or(String::new(), Failures::to_string)
        )
    }
}

struct Entry {
    watch: Arc<Watch>,
    /// When the watchdog first saw the run.
    began: Option<Duration>,
    unheld: StallTracker,
    timed_out_at: Option<Duration>,
    is_stuck: bool,
}

impl Entry {
    fn inspect(&mut self, now: Duration) {
        let watch = &self.watch;
        let unheld = watch.unheld.load(Relaxed);
        let age = self.unheld.age(unheld, now).filter(|_| unheld % 2 == 1);
        let is_stalled = age.is_some_and(|age| age >= watch.stall());
        match self.timed_out_at {
            None if now - *self.began.get_or_insert(now) >= watch.timeout => {
                self.timed_out_at = Some(now);
                if let Some(task) = watch.task.running() {
                    let _ = watch.culprit.set(task);
                }
                watch.raise(Alarm::Timeout);
            }
            None if is_stalled && watch.alarm.load(Relaxed) == 0 => watch.raise(Alarm::Stall),
            Some(then) if !self.is_stuck && now - then >= GRACE => {
                self.is_stuck = true;
                match &watch.rescue {
                    Some(Rescue(fail)) => fail(watch.report_stuck()),
                    None => say(&format!(
                        "\ntest {} ({}) FAILED: {}",
                        watch.thread.name().unwrap_or("without a name"),
                        watch.site,
                        watch.report_stuck()
                    )),
                }
            }
            _ => {}
        }
    }
}

/// Goes round the harness's capture, which prints only when a test ends.
pub(super) fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

struct Registry {
    entries: Vec<Entry>,
    has_thread: bool,
    is_parked: bool,
    /// When a run that is not stuck was last seen, or `None` if one began since the last tick.
    busy_at: Option<Duration>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    entries: Vec::new(),
    has_thread: false,
    is_parked: false,
    busy_at: None,
});
static REGISTERED: Condvar = Condvar::new();

fn register(watch: Arc<Watch>) {
    let mut registry = unpoison(REGISTRY.lock());
    if !registry.has_thread {
        crate::util::spawn_thread("phaseloop-test", None, Box::new(keep_watch))
            .expect("phaseloop could not start the thread that times tests");
        registry.has_thread = true;
    }
    registry.busy_at = None;
    let unheld = StallTracker::default();
    registry.entries.push(Entry {
        watch,
        began: None,
        unheld,
        timed_out_at: None,
        is_stuck: false,
    });
    if std::mem::take(&mut registry.is_parked) {
        REGISTERED.notify_one();
    }
}

fn keep_watch() {
    let mut registry = unpoison(REGISTRY.lock());
    loop {
        registry = unpoison(REGISTERED.wait_timeout(registry, TICK)).0;
        let now = ActiveInstant::now().0;
        registry.entries.iter_mut().for_each(|entry| entry.inspect(now));
        if registry.busy_at.is_none() || registry.entries.iter().any(|entry| !entry.is_stuck) {
            registry.busy_at = Some(now);
        }
        let is_lost =
            registry.entries.iter().any(|entry| entry.is_stuck && entry.watch.rescue.is_none());
        if is_lost && registry.busy_at.is_some_and(|then| now - then >= LAST_CALL) {
            say("phaseloop: ending the process, since a stuck test cannot be stopped");
            std::process::exit(101);
        }
        // Runs that follow each other closely should not each pay for waking this thread.
        if registry.entries.is_empty() && registry.busy_at.is_some_and(|then| now - then >= TICK) {
            registry.is_parked = true;
            registry = unpoison(REGISTERED.wait_while(registry, |registry| registry.is_parked));
        }
    }
}
