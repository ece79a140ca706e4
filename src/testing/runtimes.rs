//! Checks on a tokio `Runtime` that a test builds for itself, whose loops no runner has made.
//!
//! Built inside an async test, it reports to that test. Built in a plain `#[test]` under
//! `cargo phaseloop test`, it fails the test itself, from `block_on` or from its drop.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{env, thread};

use super::failure::{Failures, Kind};
use super::monitor::ALLOW_PANICS;
use super::watchdog::ActiveInstant;
use super::{Leaks, Outcome, Runner, progress};
use crate::diagnostics::Dump;
use crate::runtime::current;
use crate::runtime::observe::{Event, Observer, PanicReport, Site, Span};
use crate::runtime::remote::Message;
use crate::util::Defer;
use crate::util::shim::unpoison;
use crate::{EventLoop, Handle};

const TICK: Duration = Duration::from_millis(100);

thread_local! {
    static CURRENT: RefCell<Option<TestRun>> = const { RefCell::new(None) };
    static HAS_BUILT: Cell<bool> = const { Cell::new(false) };
}

/// One run of an async test, as the owner of the runtimes that it builds.
#[derive(Clone, Debug, Default)]
pub struct TestRun(Arc<Mutex<Vec<RuntimeChecks>>>);

impl TestRun {
    /// The run on this thread.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|run| run.borrow().clone()).ok().flatten()
    }

    pub(super) fn enter(&self) -> impl Sized + use<> {
        let outer = CURRENT.replace(Some(self.clone()));
        Defer(move || CURRENT.set(outer.clone()))
    }

    /// What has gone wrong in the runtimes, now that the body has ended.
    pub(super) fn failures(&self, options: &Runner) -> Failures {
        let mut failures = Failures::default();
        for runtime in unpoison(self.0.lock()).drain(..) {
            HAS_BUILT.set(true);
            if !options.allows_task_panics {
                runtime.take_panics(|_| true).for_each(|text| failures.add(Kind::Panic, text));
            }
            if options.leaks == Leaks::Deny && !runtime.state().has_shut_down {
                let text = format!("the test leaked the `Runtime` built at {}", runtime.0.site);
                failures.add(Kind::Leak, text);
            }
        }
        failures
    }
}

/// Whether a run on this thread has built a runtime since the last call.
pub(super) fn take_has_built() -> bool {
    HAS_BUILT.take()
}

impl<T> Outcome<T> {
    /// For the exploration of a test that has built a runtime.
    pub(super) fn after_own_runtime(&mut self) {
        if self.passed() {
            self.withdraw_coverage("The tasks of the `Runtime` that it builds were not explored");
        } else if self.finding.obstacle.is_some() {
            self.finding.obstacle = Some("it builds a `Runtime`, whose threads run on real time");
        }
    }
}

/// Watches the loops of one runtime.
#[derive(Clone, Debug)]
pub struct RuntimeChecks(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    site: Site,
    /// The options of a runtime that no async test owns.
    alone: Option<Runner>,
    has_thread: OnceLock<()>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    panics: Vec<PanicReport>,
    /// The jobs under way, and the loops that are not asleep with nothing to hold them.
    busy: usize,
    /// How often something has become busy.
    changes: u64,
    /// The calls of `block_on` to wake if there is a stall.
    blocked: Vec<Waker>,
    stalls: u64,
    has_shut_down: bool,
}

impl RuntimeChecks {
    /// For a runtime that the caller is building. `None` outside tests.
    #[track_caller]
    pub fn new(owner: Option<&TestRun>) -> Option<Self> {
        // A program that a test starts inherits the variable, but is no test.
        static IS_TEST: LazyLock<bool> = LazyLock::new(|| {
            env::var_os("PHASELOOP_TEST_PROGRAM")
                .is_some_and(|it| Some(it) == env::args_os().next())
        });
        if owner.is_none() && !*IS_TEST {
            return None;
        }
        let (site, alone) = (Location::caller(), owner.is_none().then(Runner::from_environment));
        if alone.as_ref().is_some_and(|it| it.runs.is_some())
            && !HAS_BUILT.replace(true)
            && is_test_thread()
        {
            let why = "it builds its own `Runtime`, so its body cannot be run again: make it a \
                       `#[tokio::test]`";
            progress::leave(site, &[("result", "unexplored".into()), ("why", why.into())]);
        }
        let checks = Self(Arc::new(Shared {
            site,
            alone,
            has_thread: OnceLock::new(),
            state: Mutex::default(),
        }));
        owner.inspect(|owner| unpoison(owner.0.lock()).push(checks.clone()));
        Some(checks)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        unpoison(self.0.state.lock())
    }

    /// Adds one of the runtime's loops.
    pub fn watch(&self, event_loop: &EventLoop) {
        let observer = LoopObserver { checks: self.clone(), busy: Cell::new(None) };
        event_loop.core.tasks.observers.add(Rc::new(observer));
    }

    /// Counts as work that will end a wait, until it is dropped.
    pub fn busy(&self) -> Busy {
        let mut state = self.state();
        (state.busy, state.changes) = (state.busy + 1, state.changes + 1);
        Busy(self.clone())
    }

    /// The panics that nobody has taken and that `is_due` picks, in words.
    fn take_panics(&self, is_due: fn(&PanicReport) -> bool) -> impl Iterator<Item = String> {
        let due = Vec::from_iter(self.state().panics.extract_if(.., |panic| is_due(panic)));
        due.into_iter().filter(|panic| !panic.taken.load(Ordering::SeqCst)).map(|panic| {
            let culprit = panic.task.map_or("a destructor".to_owned(), |task| task.to_string());
            format!(
                "{culprit} panicked, on the `Runtime` built at {}:\n{}\n{ALLOW_PANICS}",
                self.0.site, panic.message
            )
        })
    }

    /// Fails a plain test if a task has panicked whose handle is gone.
    #[track_caller]
    pub fn check_panics(&self) {
        if self.0.alone.as_ref().is_some_and(|it| !it.allows_task_panics) && !thread::panicking() {
            let lost = Vec::from_iter(self.take_panics(|it| Arc::strong_count(&it.taken) == 1));
            assert!(lost.is_empty(), "{}", lost.join("\n\n"));
        }
    }

    /// Notes that the runtime has ended.
    pub fn shut_down(&self) {
        self.state().has_shut_down = true;
    }

    /// Runs the future of a `block_on`, and fails a plain test if that stalls. `worker` is the loop
    /// of the runtime's tasks, if it is on another thread.
    pub async fn guard<F: Future>(&self, future: F, worker: Option<Handle>) -> F::Output {
        let Some(stall) = self.0.alone.as_ref().map(|options| options.stall) else {
            return future.await;
        };
        self.0.has_thread.get_or_init(|| self.start_timing(stall));
        let earlier_stalls = self.state().stalls;
        let stalled = async {
            poll_fn(|_| {
                let is_stalled = self.state().stalls > earlier_stalls;
                // A helper thread may well wait for ever, as a server does.
                if is_stalled && is_test_thread() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            let mut tasks = dump_stalled_loop(false).await;
            if let Some(worker) = worker {
                tasks =
                    tasks + "\n" + &worker.spawn(dump_stalled_loop(true)).await.unwrap_or_default();
            }
            let panics = String::from_iter(self.take_panics(|_| true).map(|text| text + "\n\n"));
            panic!(
                "{panics}the test stalled: for {stall:?} nothing held the `Runtime` built at {}, and \
                 nothing woke it. If it waits that long for a thread, raise PHASELOOP_STALL_MS.\n{tasks}",
                self.0.site
            )
        };
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        self.state().blocked.push(waker.clone());
        let _leave = Defer(|| self.state().blocked.retain(|other| !other.will_wake(&waker)));
        futures_lite::future::or(future, stalled).await
    }

    fn start_timing(&self, stall: Duration) {
        let checks = Arc::downgrade(&self.0);
        let mut last_change = (0, ActiveInstant::now());
        let keep_time = move || {
            while let Some(checks) = checks.upgrade().map(Self) {
                let mut state = checks.state();
                let is_idle = state.busy == 0 && state.changes == last_change.0;
                if !is_idle || state.blocked.is_empty() {
                    last_change = (state.changes, ActiveInstant::now());
                }
                let is_stalled = is_idle && last_change.1.elapsed() >= stall.max(TICK);
                state.stalls += u64::from(is_stalled);
                let woken = if is_stalled { state.blocked.clone() } else { Vec::new() };
                drop(state);
                woken.into_iter().for_each(Waker::wake);
                drop(checks);
                thread::sleep(TICK);
            }
        };
        let thread = crate::util::spawn_thread("phaseloop-test", None, Box::new(keep_time));
        thread.expect("phaseloop could not start the thread that times tests");
    }
}

/// Whether the test harness started this thread. It is slow, but a name would not tell.
fn is_test_thread() -> bool {
    thread_local! {
        static IS_IT: bool = thread::current().name().is_some()
            && Backtrace::force_capture().to_string().contains("test::run_test");
    }
    IS_IT.with(|is_it| *is_it)
}

/// The guard of [`RuntimeChecks::busy`].
#[derive(Debug)]
pub struct Busy(RuntimeChecks);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.state().busy -= 1;
    }
}

struct LoopObserver {
    checks: RuntimeChecks,
    busy: Cell<Option<Busy>>,
}

impl Observer for LoopObserver {
    fn wants_details(&self) -> bool {
        false
    }

    fn observe(&self, event: Event<'_>) {
        let is_held = || current::with(|core| core.is_some_and(|core| core.is_alive()));
        match event {
            Event::Enter(Span::Call) | Event::Exit(Span::Sleep) => {
                self.busy.set(Some(self.checks.busy()))
            }
            Event::Enter(Span::Sleep) if is_held() => {}
            Event::Enter(Span::Sleep) | Event::Exit(Span::Call) => self.busy.set(None),
            Event::Panic(panic) => self.checks.state().panics.push(panic.clone()),
            _ => {}
        }
    }
}

/// The running loop's dump with its awaits, which can be found only while no task is running.
/// `is_helper` says that the calling task has no await of the user's.
async fn dump_stalled_loop(is_helper: bool) -> String {
    let (text, waker) =
        (Arc::new(OnceLock::new()), poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
    let result = text.clone();
    current::expect("a dump", |core| {
        let helper = core.tasks.running_id().filter(|_| is_helper);
        core.remote.post(Message::Call(Box::new(move |core| {
            result.get_or_init(|| Dump::after_failure(core, helper).to_string());
            waker.wake();
        })));
    });
    poll_fn(|_| text.get().cloned().map_or(Poll::Pending, Poll::Ready)).await
}
