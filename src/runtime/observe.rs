//! The one seam through which traces, metrics and the test runner watch a loop.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::util::shim;

/// Where in the user's code something was created.
pub(crate) type Site = &'static Location<'static>;

/// A part of a turn of the loop, in the order in which they run.
///
/// ```
/// use phaseloop::{Phase, current_phase, yield_now};
///
/// phaseloop::run(async {
///     yield_now().await;
///     assert_eq!(current_phase(), Some(Phase::Check));
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Timers that are due. Ends each turn, and also runs once before the first.
    Timers,
    /// Operations that failed at once. Starts each turn, and runs again after poll.
    Pending,
    /// [Idle hooks](crate::hooks::idle).
    Idle,
    /// [Prepare hooks](crate::hooks::prepare).
    Prepare,
    /// I/O, pool jobs and wakes from other threads. The loop sleeps here.
    Poll,
    /// Immediates, then [check hooks](crate::hooks::check).
    Check,
    /// What follows [`close`](crate::close), newest first.
    Close,
}

/// Tells a task from every other task of the loops that are alive.
///
/// ```
/// phaseloop::run(async {
///     let task = phaseloop::spawn(async { phaseloop::current_task() });
///     assert_eq!(Some(task.id()), task.await.unwrap());
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub(crate) loop_index: u16,
    /// Counts up in the order of spawning.
    pub(crate) serial: u64,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serial.fmt(f)
    }
}

/// What a report says of a task.
#[derive(Clone, Debug)]
pub(crate) struct TaskInfo {
    pub(crate) id: TaskId,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) site: Site,
    /// Its simulated host. The span of a poll leaves this out.
    pub(crate) host: Option<Arc<str>>,
}

/// A simulated host. It is the context of the scope around the host's tasks.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "sim"), allow(dead_code, reason = "only a simulation has hosts"))]
pub(crate) struct HostName {
    pub(crate) number: u32,
    pub(crate) name: Arc<str>,
}

/// Something that has happened to a simulated host.
#[derive(Debug)]
#[cfg_attr(not(feature = "sim"), allow(dead_code, reason = "only a simulation has hosts"))]
pub(crate) struct HostEvent<'a> {
    pub(crate) host: HostName,
    pub(crate) kind: HostEventKind,
    /// Since the simulation began.
    pub(crate) time: Duration,
    pub(crate) text: fmt::Arguments<'a>,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "sim"), allow(dead_code, reason = "only a simulation has hosts"))]
pub(crate) enum HostEventKind {
    Moment,
    Message {
        from: HostName,
        sent: Duration,
    },
    /// The two ends of a fault have the same number, host and text.
    FaultBegins(u64),
    FaultEnds(u64),
}

/// What a wait is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(dead_code, reason = "which causes occur depends on the features and the system")]
pub(crate) enum Cause {
    Timer,
    /// A timer that may fire only after a poll for I/O at or past its deadline.
    Timeout,
    NextTick,
    Microtask,
    Immediate,
    Hook,
    Close,
    Pending,
    Readable,
    Writable,
    /// I/O that has used up its budget.
    Budget,
    Job,
    /// A request to the disk of a simulated host.
    Disk,
    Child,
    /// A child that holds the loop, awaited or not.
    RunningChild,
    Signal,
    Wakeup,
    FileChange,
    KeepAlive,
    Hold,
    /// A call of `time::advance` that is under way.
    Advance,
}

/// All that the loop and its reports need to know of a [`Cause`].
pub(crate) struct Description {
    /// Completes "the task waits for".
    noun: &'static str,
    /// Whether a paused clock must wait for the event in real time. For a descriptor that depends on
    /// its peer.
    is_real_work: bool,
    /// Whether the wait comes with one for a descriptor that is not the user's, which a dump hides.
    pub(crate) has_inner_descriptor: bool,
}

impl Cause {
    #[inline(always)]
    pub(crate) const fn describe(self) -> Description {
        const fn plain(noun: &'static str) -> Description {
            Description { noun, is_real_work: false, has_inner_descriptor: false }
        }
        const fn real_work(noun: &'static str) -> Description {
            Description { is_real_work: true, ..plain(noun) }
        }
        const fn over_a_descriptor(description: Description) -> Description {
            Description { has_inner_descriptor: true, ..description }
        }
        match self {
            Self::Timer => plain("a timer"),
            Self::Timeout => plain("a timeout"),
            Self::NextTick => plain("a next tick"),
            Self::Microtask => plain("a microtask"),
            Self::Immediate => plain("an immediate"),
            Self::Hook => plain("a hook"),
            Self::Close => plain("a close"),
            Self::Pending => plain("a failure to be reported"),
            Self::Readable => plain("a readable descriptor"),
            Self::Writable => plain("a writable descriptor"),
            Self::Budget => plain("a new I/O budget"),
            Self::Job => real_work("a pool job"),
            Self::Disk => plain("a disk request"),
            Self::Child => over_a_descriptor(real_work("a child process")),
            Self::RunningChild => over_a_descriptor(plain("a running child process")),
            Self::Signal => over_a_descriptor(plain("a signal")),
            Self::Wakeup => plain("a wakeup"),
            Self::FileChange => over_a_descriptor(plain("a file change")),
            Self::KeepAlive => plain("a `keep_alive` guard"),
            Self::Hold => real_work("a `time::hold` guard"),
            Self::Advance => plain("a `time::advance`"),
        }
    }

    #[inline(always)]
    pub(crate) fn is_timer(self) -> bool {
        matches!(self, Self::Timer | Self::Timeout)
    }

    pub(crate) fn noun(self) -> &'static str {
        self.describe().noun
    }

    #[inline(always)]
    pub(crate) fn is_real_work(self) -> bool {
        self.describe().is_real_work
    }
}

/// A stretch of the loop's work. Spans nest.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Span<'a> {
    /// A call of `run`, `block_on`, `enter` or `turn`. It ends even if it panics, and with it the
    /// spans that the panic cut short.
    Call,
    Turn,
    /// Reported only if the phase has something to do.
    Phase(Phase),
    /// Reported only if the checkpoint has something to do.
    Checkpoint,
    /// The thread is blocked in the operating system.
    Sleep,
    /// One poll of a task, or the dropping of a cancelled one, and telling its `JoinHandle`.
    Poll(&'a TaskInfo),
}

/// A panic that the loop caught.
#[derive(Clone, Debug)]
pub(crate) struct PanicReport {
    /// `None` for a waker or destructor that ran outside any task.
    pub(crate) task: Option<TaskInfo>,
    pub(crate) message: String,
    /// Set once a `JoinHandle` has yielded the panic.
    pub(crate) taken: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    Enter(Span<'a>),
    Exit(Span<'a>),
    Spawn(&'a TaskInfo),
    /// The running task, or else the source that fired last, has made this task runnable.
    Wake(TaskId),
    Finish(TaskId),
    Fire(Cause, Site),
    Panic(&'a PanicReport),
    #[cfg_attr(not(feature = "sim"), allow(dead_code, reason = "only a simulation has hosts"))]
    Host(&'a HostEvent<'a>),
}

impl Event<'_> {
    /// Whether the event only explains why and where tasks run.
    #[inline(always)]
    fn is_detail(&self) -> bool {
        matches!(
            self,
            Self::Wake(_)
                | Self::Fire(..)
                | Self::Enter(Span::Checkpoint)
                | Self::Exit(Span::Checkpoint)
        )
    }
}

/// Is told what a loop does, on the loop's thread. It may run users' code, such as a tracing
/// subscriber, so it may wake tasks. Its panic is printed and goes no further.
/// One that joins a running loop may hear of the end of spans whose start it missed.
pub(crate) trait Observer {
    fn observe(&self, event: Event<'_>);

    /// Asked when the observer is added. With false, wakes, firings and checkpoints may be left out.
    fn wants_details(&self) -> bool {
        true
    }

    /// How the loop calls [`Self::observe`]. Copying an event that has only just been written
    /// stalls the processor, and here the compiler can leave the copy out.
    fn observe_in_place(&self, event: &Event<'_>) {
        self.observe(*event);
    }
}

/// Lets a test runner end the call of an observed loop, which no observer can.
pub(crate) trait HaltCheck {
    /// May unwind. It is called between turns, around a sleep, and before the poll of `next`.
    fn consider_halt(&self, next: Option<TaskId>);
}

type ObserverList = Rc<[Rc<dyn Observer>]>;

/// A loop's observers. With none, each report costs one predictable branch.
#[derive(Default)]
pub(crate) struct Observers {
    any: Cell<bool>,
    wants_details: Cell<bool>,
    /// Replaced and never changed, since an observer may add or remove one while it is told.
    list: RefCell<Option<ObserverList>>,
    is_notifying: Cell<bool>,
    halt_check: OnceCell<Rc<dyn HaltCheck>>,
}

impl Observers {
    pub(crate) fn add(&self, observer: Rc<dyn Observer>) {
        self.wants_details.set(self.wants_details.get() || observer.wants_details());
        self.edit(|list| list.push(observer));
    }

    /// Takes off the observer at this address.
    pub(crate) fn remove(&self, address: usize) {
        self.edit(|list| list.retain(|observer| Rc::as_ptr(observer).addr() != address));
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Rc<dyn Observer>>)) {
        let mut list = self.list.borrow().as_deref().unwrap_or_default().to_vec();
        change(&mut list);
        self.any.set(!list.is_empty());
        drop(self.list.replace(self.any().then(|| list.into())));
    }

    /// Whether an observer is running. The scheduler may then be in the middle of moving a task,
    /// so no task may be run.
    pub(crate) fn is_notifying(&self) -> bool {
        self.is_notifying.get()
    }

    #[cfg(feature = "sim")]
    #[inline(always)]
    pub(crate) fn wants_details(&self) -> bool {
        self.wants_details.get()
    }

    #[inline(always)]
    pub(crate) fn any(&self) -> bool {
        self.any.get()
    }

    #[inline(always)]
    pub(crate) fn tell<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.any() {
            let event = event();
            if !event.is_detail() || self.wants_details.get() {
                self.notify_all(&event);
            }
            if matches!(event, Event::Enter(Span::Turn | Span::Sleep) | Event::Exit(Span::Sleep)) {
                self.offer_halt(None);
            }
        }
    }

    /// Runs `f` as a span. If `f` panics, the span never ends.
    #[inline(always)]
    pub(crate) fn during<R>(&self, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        self.tell(|| Event::Enter(span));
        let result = f();
        self.tell(|| Event::Exit(span));
        result
    }

    #[cold]
    #[inline(never)]
    fn notify_all(&self, event: &Event<'_>) {
        // The scheduler tells of a task in the middle of moving it, and must not unwind there.
        fn shield(f: impl FnOnce()) {
            shim::catch(f).unwrap_or_else(shim::drop_payload);
        }
        let Some(list) = self.list.borrow().clone() else { return };
        let outer = self.is_notifying.replace(true);
        list.iter().for_each(|observer| shield(|| observer.observe_in_place(event)));
        shield(|| drop(list));
        self.is_notifying.set(outer);
    }

    pub(crate) fn offer_halt(&self, next: Option<TaskId>) {
        if let Some(check) = self.halt_check.get() {
            check.consider_halt(next);
        }
    }

    pub(crate) fn set_halt_check(&self, check: Rc<dyn HaltCheck>) {
        assert!(self.halt_check.set(check).is_ok(), "a loop has one test runner");
    }

    /// Runs `f` as if the loop had no observers.
    pub(crate) fn muted(&self, f: impl FnOnce()) {
        self.any.set(false);
        let _restore = crate::util::Defer(|| self.any.set(self.list.borrow().is_some()));
        f();
    }
}
