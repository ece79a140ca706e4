use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::cell::Header;
use crate::runtime::current;
use crate::runtime::losses::{Loss, LossKind};
use crate::runtime::observe::{Event, PanicReport, TaskId};
use crate::util::shim::{self, unpoison};

type Payload = Box<dyn Any + Send>;

/// The text that `panic!` was given.
pub(crate) fn message_of(payload: &(dyn Any + Send)) -> Option<&str> {
    let text = payload.downcast_ref::<&str>().copied();
    text.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}

/// Runs user code whose panic has nobody to go to. The panic hook has printed it.
#[inline]
pub(crate) fn contain(f: impl FnOnce()) {
    if let Err(payload) = shim::catch(f) {
        discard(payload);
    }
}

#[cold]
fn discard(payload: Payload) {
    report(None, &payload);
    shim::drop_payload(payload);
}

/// How a loop learns that a `JoinHandle` has yielded a panic.
struct Receipt {
    loss: Loss,
    /// For the observers, if there are any.
    taken: Option<Arc<AtomicBool>>,
}

/// Enters a panic in the running loop's ledger, and tells its observers.
fn report(task: Option<&Header>, payload: &Payload) -> Option<Receipt> {
    current::with(|core| {
        let (core, tasks) = (core?, &core?.tasks);
        let report = PanicReport {
            task: task.map(|header| tasks.describe(header)),
            message: message_of(&**payload).unwrap_or("a value that is not text").to_owned(),
            taken: Arc::default(),
        };
        let loss = core.losses().record(LossKind::Panic, describe(&report));
        tasks.observers.tell(|| Event::Panic(&report));
        Some(Receipt { loss, taken: tasks.observers.any().then_some(report.taken) })
    })
}

fn describe(PanicReport { task, message, .. }: &PanicReport) -> String {
    match task {
        Some(task) => format!(
            "the work started at {} panicked with {message:?}, and nobody took that from a \
             `JoinHandle`",
            task.site
        ),
        None => format!("a destructor or waker panicked with {message:?}"),
    }
}

/// A task's panic, on its way to the `JoinHandle`.
pub(super) struct Panic {
    /// Locked only to make the error `Sync`.
    payload: Mutex<Payload>,
    receipt: Option<Receipt>,
}

impl Panic {
    #[cold]
    pub(super) fn caught(task: &Header, payload: Payload) -> Box<Self> {
        let payload = shim::fail_model(payload);
        let receipt = report(Some(task), &payload);
        Box::new(Self { payload: Mutex::new(payload), receipt })
    }

    /// The result of a task whose future ended with `result` and then panicked when dropped.
    #[cold]
    pub(super) fn after<T>(
        result: Result<T, Box<Self>>,
        task: &Header,
        payload: Payload,
    ) -> Result<T, Box<Self>> {
        if result.is_err() {
            discard(payload);
            return result;
        }
        contain(|| drop(result));
        Err(Self::caught(task, payload))
    }
}

/// Why a task has no output: it panicked, or was cancelled by an abort or by the end of its loop.
///
/// ```
/// phaseloop::run(async {
///     let error = phaseloop::spawn(async { panic!("oops") }).await.unwrap_err();
///     assert!(error.is_panic());
///     assert_eq!(error.into_panic().downcast_ref(), Some(&"oops"));
/// });
/// ```
pub struct JoinError {
    id: TaskId,
    panic: Option<Box<Panic>>,
}

impl JoinError {
    #[cold]
    pub(super) fn new(id: TaskId, mut panic: Option<Box<Panic>>) -> Self {
        if let Some(receipt) = panic.as_mut().and_then(|panic| panic.receipt.take()) {
            receipt.loss.withdraw();
            receipt.taken.inspect(|taken| taken.store(true, Ordering::Relaxed));
        }
        Self { id, panic }
    }

    /// Whether the task was aborted, or dropped with its loop.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The panic's payload, as [`std::panic::resume_unwind`] takes it.
    ///
    /// # Panics
    /// If the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        self.try_into_panic().expect("the task did not panic; check `is_panic` first")
    }

    /// The panic's payload, or the error itself if the task was cancelled.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        match self.panic {
            Some(panic) => Ok(unpoison(panic.payload.into_inner())),
            None => Err(self),
        }
    }

    /// The task that failed.
    pub fn id(&self) -> TaskId {
        self.id
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(panic) = &self.panic else { return write!(f, "task {} was cancelled", self.id) };
        match message_of(&**unpoison(panic.payload.lock())) {
            Some(message) => write!(f, "task {} panicked with message {message:?}", self.id),
            None => write!(f, "task {} panicked", self.id),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
