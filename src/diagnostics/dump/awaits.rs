//! The `.await` at which a task is stuck: its lines, and the kind of thing that it waits for.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use crate::diagnostics::stack::{Frame, Owner, Stack};
use crate::runtime::observe::Site;
use crate::runtime::task::TaskKey;
use crate::runtime::{Core, current};

/// The awaits that are recorded for one task, and the frames that are shown for one await.
const MOST_AWAITS: usize = 32;
const MOST_FRAMES: usize = 8;
/// Further out, a library's frames are those of its dispatcher and of the runtime.
const MOST_LIBRARY_FRAMES: usize = 3;

/// What is awaited, by the name of the module that it is in. Libraries agree on these names.
const KINDS: &[(&[&str], &str)] = &[
    (&["mutex"], "a `Mutex`"),
    (&["rwlock"], "an `RwLock`"),
    (&["semaphore", "batch_semaphore"], "a `Semaphore`"),
    (&["permits"], "a lock or a `Semaphore`"),
    (&["notify"], "a `Notify`"),
    (&["barrier"], "a `Barrier`"),
    (&["once_cell", "set_once"], "a once cell"),
    (&["cancellation_token"], "a `CancellationToken`"),
    (&["oneshot"], "a `oneshot` channel"),
    (&["mpsc"], "an `mpsc` channel"),
    (&["broadcast"], "a `broadcast` channel"),
    (&["fs"], "a file"),
    (&["watch"], "a `watch` channel"),
    (&["join_set"], "a `JoinSet`"),
    (&["futures_unordered"], "a set of futures that hides its members"),
    (&["sleep", "interval"], "a timer"),
    (&["net"], "a socket"),
    (&["process"], "a child process"),
    (&["signal"], "a signal"),
    (&["readiness"], "I/O"),
    (&["channel", "async_channel", "flume", "kanal"], "a channel"),
];

/// What polling a stuck task once more showed.
#[derive(Clone)]
pub(super) enum Probe {
    /// The stack at each clone of the task's waker.
    Pending(Vec<Stack>),
    /// The task could go on, though nothing had woken it.
    Ended,
}

impl Probe {
    pub(super) fn of(core: &Core, task: TaskKey) -> Self {
        let stacks = Rc::new(RefCell::new(Vec::new()));
        let found = stacks.clone();
        let record = move || {
            if found.borrow().len() < MOST_AWAITS {
                found.borrow_mut().push(Stack::capture());
            }
        };
        match current::enter(core, || core.tasks.probe(task, record)) {
            true => Self::Pending(stacks.take()),
            false => Self::Ended,
        }
    }

    /// The distinct awaits. This looks up debug information, which is slow.
    pub(super) fn awaits(&self, sites: &[Site]) -> Vec<Await> {
        let mut awaits = Vec::new();
        if let Self::Pending(stacks) = self {
            for found in stacks.iter().map(|stack| Await::from(stack.frames(sites))) {
                if !awaits.contains(&found) {
                    awaits.push(found);
                }
            }
        }
        awaits
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Await {
    pub(super) kind: String,
    /// Whether the loop knows of the awaited thing as a wait or a task, and so can say more than `kind` does.
    pub(super) is_known_to_loop: bool,
    /// The user's lines, innermost first. A task with no code of the user's has a library's.
    pub(super) frames: Vec<String>,
    pub(super) has_lines: bool,
}

impl From<Vec<Frame>> for Await {
    fn from(mut frames: Vec<Frame>) -> Self {
        let has_frames = !frames.is_empty();
        // Up to the waker's `clone`, the frames are those of the probe itself.
        let is_probe = |frame: &Frame| {
            frame.owner == Owner::Phaseloop && (frame.is_in("waker") || frame.is_in("scoped"))
        };
        frames.drain(..frames.iter().position(is_probe).unwrap_or(0));
        frames.retain(|frame| frame.owner != Owner::Std && !is_probe(frame));

        let is_users = |frame: &Frame| frame.owner == Owner::User;
        let inside = &frames[..frames.iter().position(is_users).unwrap_or(frames.len())];
        let is_runtime = |frame: &Frame| frame.owner == Owner::Phaseloop && frame.is_in("runtime");
        let is_known_to_loop = inside.first().is_some_and(is_runtime);
        // The outermost name is the one that the user knows: a `Mutex` waits on a semaphore.
        let named = inside.iter().rev().find_map(|frame| {
            KINDS.iter().find(|(modules, _)| modules.iter().any(|module| frame.is_in(module)))
        });
        let kind = match (named, inside.first()) {
            (Some((_, kind)), _) => (*kind).to_owned(),
            _ if inside.iter().any(|frame| is_runtime(frame) && frame.is_in("join")) => {
                "a `JoinHandle`".to_owned()
            }
            _ if is_known_to_loop => "the loop".to_owned(),
            (None, Some(frame)) => format!("a future of a library ({})", frame.label()),
            (None, None) => "a future that keeps its waker".to_owned(),
        };

        let owner = if frames.iter().any(is_users) { Owner::User } else { Owner::Library };
        frames.retain(|frame| frame.owner == owner);
        if owner == Owner::Library {
            // The inside of the lock or channel says less than the library that uses it.
            let is_caller = |frame: &Frame| frame.package() != frames[0].package();
            frames.drain(
                ..frames.iter().position(is_caller).unwrap_or(frames.len().saturating_sub(1)),
            );
            frames.truncate(MOST_LIBRARY_FRAMES);
        }
        let has_lines = has_frames && frames.iter().all(|frame| frame.line.is_some());
        let mut frames = Vec::from_iter(frames.iter().map(|frame| frame.label().to_owned()));
        frames.dedup();
        Self { kind, is_known_to_loop, frames, has_lines }
    }
}

impl fmt::Display for Await {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "awaits {}", self.kind)?;
        for (index, frame) in self.frames.iter().enumerate().take(MOST_FRAMES) {
            match index {
                0 => write!(f, " {} {frame}", if self.has_lines { "at" } else { "in" })?,
                _ => write!(f, "\n      from {frame}")?,
            }
        }
        match self.frames.len().saturating_sub(MOST_FRAMES) {
            0 => Ok(()),
            more => write!(f, "\n      and {more} more"),
        }
    }
}
