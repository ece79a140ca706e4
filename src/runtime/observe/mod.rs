//! The one seam through which traces, metrics and the test runner watch a loop.

mod cause;
mod observers;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub(crate) use cause::Cause;
pub(crate) use observers::{HaltCheck, Observer, Observers};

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
                | Self::Exit(Span::Checkpoint | Span::Phase(_) | Span::Turn)
        )
    }
}
