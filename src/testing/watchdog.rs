//! One thread that keeps real time for all the tests of a process.
//!
//! It raises an alarm, on which the test's own thread halts the run. It deals itself only with a
//! thread that never gets back to its loop.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use super::trial::Test;
use crate::diagnostics::ActiveClock;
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
/// How many tasks can take turns without taking the scene's lock.
const SEATS: usize = 8;

/// Stands in for `Instant` in every limit on real time, so that time at a breakpoint does not count.
/// It keeps time while a run is under way, since the watchdog then reads it at each tick.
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

/// What the two threads share.
struct Watch {
    thread: Thread,
    site: Site,
    rescue: Option<Rescue>,
    remote: Arc<Remote>,
    began: Duration,
    timeout: Duration,
    stall_ms: AtomicU64,
    /// Odd while only the body holds the loop. It changes whenever that does.
    spell: AtomicU64,
    alarm: AtomicU8,
    /// How many polls are under way, one inside the other, and the seat of the outermost.
    depth: AtomicUsize,
    seat: AtomicUsize,
    scene: Mutex<Scene>,
}

#[derive(Default)]
struct Scene {
    /// Tasks that the loop has polled lately, each in the seat that its serial number gives it.
    seated: [Option<TaskInfo>; SEATS],
    /// The first `depth - 1` are being polled inside another task, innermost last.
    nested: Vec<TaskInfo>,
    /// The task that was being polled when the time ran out.
    culprit: Option<TaskInfo>,
    /// How the run has failed already.
    failures: String,
}

/// A run that the watchdog watches until this is dropped.
pub(super) struct Watched {
    watch: Arc<Watch>,
    is_unheld: Cell<bool>,
    /// The serial number of the task in each of the scene's seats.
    seated: [Cell<u64>; SEATS],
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
            began: ActiveInstant::now().0,
            timeout: test.options.timeout,
            stall_ms: AtomicU64::new(millis(stall)),
            spell: AtomicU64::new(0),
            alarm: AtomicU8::new(0),
            depth: AtomicUsize::new(0),
            seat: AtomicUsize::new(0),
            scene: Mutex::default(),
        });
        // A model's loop cannot be reached from a real thread, and loom finds its hangs.
        if !MODEL {
            enlist(watch.clone());
        }
        Self { watch, is_unheld: Cell::new(false), seated: [const { Cell::new(u64::MAX) }; SEATS] }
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
        if self.is_unheld.replace(is_unheld) != is_unheld {
            self.watch.spell.store(self.watch.spell.load(Relaxed) + 1, Relaxed);
        }
    }

    #[inline]
    pub(super) fn enter(&self, task: &TaskInfo) {
        let depth = self.watch.depth.load(Relaxed);
        if depth == 0 {
            let seat = task.id.serial as usize % SEATS;
            if self.seated[seat].replace(task.id.serial) != task.id.serial {
                self.watch.give_seat(seat, task);
            }
            self.watch.seat.store(seat, Relaxed);
        } else {
            self.watch.nest(depth - 1, task);
        }
        self.watch.depth.store(depth + 1, Relaxed);
    }

    pub(super) fn leave(&self) {
        self.watch.depth.store(self.watch.depth.load(Relaxed).saturating_sub(1), Relaxed);
    }

    /// The loop has returned, perhaps by unwinding.
    pub(super) fn leave_all(&self) {
        self.set_unheld(false);
        self.watch.depth.store(0, Relaxed);
    }

    pub(super) fn culprit(&self) -> Option<TaskInfo> {
        self.watch.with_scene(|scene| scene.culprit.clone())
    }

    pub(super) fn remember(&self, failures: String) {
        self.watch.with_scene(|scene| scene.failures = failures);
    }

    pub(super) fn end(&self) {
        unpoison(ROLL.lock()).entries.retain(|entry| !Arc::ptr_eq(&entry.watch, &self.watch));
    }

    /// Takes back the message that woke the loop for an alarm, so that no report shows it.
    pub(super) fn withdraw_nudge(&self, core: &Core) {
        // The watchdog holds this from before it raises an alarm until it has posted.
        drop(unpoison(ROLL.lock()));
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

    fn with_scene<R>(&self, f: impl FnOnce(&mut Scene) -> R) -> R {
        let mut scene = unpoison(self.scene.lock());
        f(&mut scene)
    }

    #[inline(never)]
    fn give_seat(&self, seat: usize, task: &TaskInfo) {
        self.with_scene(|scene| scene.seated[seat] = Some(task.clone()));
    }

    #[inline(never)]
    fn nest(&self, level: usize, task: &TaskInfo) {
        self.with_scene(|scene| {
            scene.nested.truncate(level);
            scene.nested.push(task.clone());
        });
    }

    fn running(&self) -> Option<TaskInfo> {
        self.with_scene(|scene| match self.depth.load(Relaxed) {
            0 => None,
            1 => scene.seated[self.seat.load(Relaxed)].clone(),
            depth => scene.nested.get(depth - 2).cloned(),
        })
    }

    fn raise(&self, alarm: Alarm) {
        self.alarm.store(alarm as u8, Relaxed);
        self.remote.post(Message::Wake(TaskKey::NONE));
    }

    fn report_stuck(&self) -> String {
        let whereabouts = match self.running() {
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
            self.with_scene(|scene| scene.failures.clone())
        )
    }
}

struct Entry {
    watch: Arc<Watch>,
    /// The last spell seen, and when it was first seen.
    spell: (u64, Duration),
    timed_out_at: Option<Duration>,
    is_stuck: bool,
}

impl Entry {
    fn inspect(&mut self, now: Duration) {
        let watch = &self.watch;
        let spell = watch.spell.load(Relaxed);
        if spell != self.spell.0 {
            self.spell = (spell, now);
        }
        let is_stalled = spell % 2 == 1 && now - self.spell.1 >= watch.stall().max(TICK);
        match self.timed_out_at {
            None if now - watch.began >= watch.timeout => {
                self.timed_out_at = Some(now);
                let culprit = watch.running();
                watch.with_scene(|scene| scene.culprit = culprit);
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

struct Roll {
    entries: Vec<Entry>,
    has_thread: bool,
    is_parked: bool,
    /// When a run that is not stuck was last known to be under way.
    busy_at: Option<Duration>,
}

static ROLL: Mutex<Roll> =
    Mutex::new(Roll { entries: Vec::new(), has_thread: false, is_parked: false, busy_at: None });
static ENLISTED: Condvar = Condvar::new();

fn enlist(watch: Arc<Watch>) {
    let mut roll = unpoison(ROLL.lock());
    if !roll.has_thread {
        thread::Builder::new()
            .name("phaseloop-test".into())
            .spawn(keep_watch)
            .expect("phaseloop could not start the thread that times tests");
        roll.has_thread = true;
    }
    roll.busy_at = Some(watch.began);
    let spell = (0, watch.began);
    roll.entries.push(Entry { watch, spell, timed_out_at: None, is_stuck: false });
    if std::mem::take(&mut roll.is_parked) {
        ENLISTED.notify_one();
    }
}

fn keep_watch() {
    let mut roll = unpoison(ROLL.lock());
    loop {
        roll = unpoison(ENLISTED.wait_timeout(roll, TICK)).0;
        let now = ActiveInstant::now().0;
        roll.entries.iter_mut().for_each(|entry| entry.inspect(now));
        if roll.entries.iter().any(|entry| !entry.is_stuck) {
            roll.busy_at = Some(now);
        }
        let is_lost =
            roll.entries.iter().any(|entry| entry.is_stuck && entry.watch.rescue.is_none());
        if is_lost && roll.busy_at.is_some_and(|then| now - then >= LAST_CALL) {
            say("phaseloop: ending the process, since a stuck test cannot be stopped");
            std::process::exit(101);
        }
        // Runs that follow each other closely should not each pay for waking this thread.
        if roll.entries.is_empty() && roll.busy_at.is_some_and(|then| now - then >= TICK) {
            roll.is_parked = true;
            roll = unpoison(ENLISTED.wait_while(roll, |roll| roll.is_parked));
        }
    }
}
