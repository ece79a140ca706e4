//! The answer to "why is my program still running?".

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::hash::Hash;
use std::ptr;

use super::words::Named;
use crate::clock::{self, Tick};
use crate::runtime::observe::{Cause, TaskId, TaskInfo};
use crate::runtime::task::Queue;
use crate::runtime::{Core, WaitInfo, WaitKey};

/// The lines of each list. A longer list is folded, and then cut.
const MOST_LINES: usize = 100;
/// The waits shown for one task.
const MOST_WAITS: usize = 8;

/// What holds a loop and what each of its tasks waits for, with where each was created.
///
/// It prints as two lists. In a list of over 100, entries that are alike share a line.
///
/// ```
/// phaseloop::block_on(async {
///     let _held = phaseloop::keep_alive();
///     let dump = phaseloop::health::dump();
///     assert_eq!((dump.holders(), dump.tasks()), (2, 1));
///     assert!(dump.to_string().contains("a `keep_alive` guard"));
/// });
/// ```
#[derive(Clone)]
pub struct Dump {
    holders: List,
    tasks: List,
}

impl Dump {
    pub(crate) fn of(core: &Core) -> Self {
        Self::while_running(core, core.tasks.running_id())
    }

    /// For an observer, which is told of a poll before the task counts as running.
    pub(crate) fn while_running(core: &Core, running: Option<TaskId>) -> Self {
        let scene = Scene::of(core);
        Self { holders: scene.holders(), tasks: scene.tasks(running) }
    }

    /// How many things hold the loop.
    pub fn holders(&self) -> usize {
        self.holders.count
    }

    /// How many tasks are unfinished, the main future included.
    pub fn tasks(&self) -> usize {
        self.tasks.count
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.holders.count {
            0 => f.write_str("Nothing holds the loop.")?,
            1 => write!(f, "1 thing holds the loop:{}", self.holders.text)?,
            count => write!(f, "{count} things hold the loop:{}", self.holders.text)?,
        }
        match self.tasks.count {
            0 => f.write_str("\nNo task is unfinished."),
            1 => write!(f, "\n1 task is unfinished:{}", self.tasks.text),
            count => write!(f, "\n{count} tasks are unfinished:{}", self.tasks.text),
        }
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone)]
struct List {
    count: usize,
    /// Each line follows a newline.
    text: String,
}

impl List {
    /// If there are too many `items`, those of one `kind` are shown by the first.
    fn new<T, K: Hash + Eq>(
        items: &[T],
        kind: impl Fn(&T) -> K,
        describe: impl Fn(&T) -> String,
    ) -> Self {
        let mut lines: Vec<(&T, usize)> = Vec::new();
        let mut known = HashMap::new();
        for item in items {
            let mut line = lines.len();
            if items.len() > MOST_LINES {
                line = *known.entry(kind(item)).or_insert(line);
            }
            match lines.get_mut(line) {
                Some((_, alike)) => *alike += 1,
                None => lines.push((item, 0)),
            }
        }
        let (mut text, mut left) = (String::new(), items.len());
        for (item, alike) in lines.into_iter().take(MOST_LINES) {
            let _ = write!(text, "\n  {}", describe(item));
            if alike > 0 {
                let _ = write!(text, "\n    and {alike} more like it");
            }
            left -= alike + 1;
        }
        if left > 0 {
            let _ = write!(text, "\n  and {left} others");
        }
        Self { count: items.len(), text }
    }
}

enum Holder<'a> {
    Main(&'a TaskInfo),
    Queued(&'a TaskInfo, Queue),
    Wait(Option<TaskId>, &'a WaitInfo),
    Mail,
}

/// A loop's tasks and waits at one moment.
struct Scene<'a> {
    core: &'a Core,
    now: Tick,
    tasks: Vec<(TaskInfo, Option<Queue>)>,
    /// Sorted by the task that waits, as `joins` is.
    waits: Vec<(Option<TaskId>, WaitInfo)>,
    joins: Vec<(Option<TaskId>, TaskId)>,
    /// Sorted by key.
    deadlines: Vec<(Tick, WaitKey)>,
}

/// The part of a list, sorted by task, that is about `task`.
fn about<T>(list: &[(Option<TaskId>, T)], task: TaskId) -> &[(Option<TaskId>, T)] {
    let rest = &list[list.partition_point(|(owner, _)| *owner < Some(task))..];
    &rest[..rest.partition_point(|(owner, _)| *owner == Some(task))]
}

fn place(queue: Queue) -> &'static str {
    match queue {
        Queue::NextTick => "is queued as a next tick",
        Queue::Microtask => "is queued as a microtask",
        Queue::Immediate => "is queued as an immediate",
        Queue::Deferred => "is queued for the check phase, after many wakes in one checkpoint",
        Queue::RunNow => "is about to run",
    }
}

/// A signal, a child or a watch also waits for the descriptor that tells of it, which is not the
/// user's. That wait has the same task and site.
fn remove_inner_descriptors(waits: &mut Vec<(Option<TaskId>, WaitInfo)>) {
    let origin = |task: &Option<TaskId>, wait: &WaitInfo| (*task, ptr::from_ref(wait.site));
    let mut inner = HashMap::<_, usize>::new();
    for (task, wait) in waits.iter() {
        if matches!(wait.cause, Cause::Signal | Cause::Child | Cause::FileChange) {
            *inner.entry(origin(task, wait)).or_default() += 1;
        }
    }
    waits.retain(|(task, wait)| match inner.get_mut(&origin(task, wait)) {
        Some(left) if *left > 0 && wait.cause == Cause::Readable => {
            *left -= 1;
            false
        }
        _ => true,
    });
}

impl<'a> Scene<'a> {
    fn of(core: &'a Core) -> Self {
        let with_owner = |wait: WaitInfo| (core.tasks.id_at(wait.task), wait);
        let mut waits: Vec<_> = core.waits.list().into_iter().map(with_owner).collect();
        remove_inner_descriptors(&mut waits);
        waits.sort_unstable_by_key(|(owner, wait)| (*owner, wait.key));
        let mut joins: Vec<_> = core.tasks.joins().iter().map(|&(by, on)| (Some(by), on)).collect();
        joins.sort_unstable();
        let mut deadlines = core.timers.deadlines(core);
        deadlines.sort_unstable_by_key(|(_, key)| *key);
        Self { core, now: core.clock.now(), tasks: core.tasks.list(), waits, joins, deadlines }
    }

    fn holders(&self) -> List {
        let main = self.tasks.iter().filter(|(task, _)| self.core.tasks.is_main(task.id));
        let waits = self.waits.iter().filter(|(_, wait)| wait.holds_loop);
        let queued = self.tasks.iter().filter_map(|(task, queue)| Some((task, (*queue)?)));
        let has_mail = self.core.remote.has_mail() || !self.core.poll_queue.is_empty();
        let holders: Vec<_> = (main.map(|(task, _)| Holder::Main(task)))
            .chain(waits.map(|(owner, wait)| Holder::Wait(*owner, wait)))
            .chain(queued.map(|(task, queue)| Holder::Queued(task, queue)))
            .chain(has_mail.then_some(Holder::Mail))
            .collect();
        let kind = |holder: &Holder<'_>| match holder {
            Holder::Main(task) => (Some(ptr::from_ref(task.site)), None, None),
            Holder::Queued(task, queue) => (Some(ptr::from_ref(task.site)), Some(*queue), None),
            Holder::Wait(_, wait) => (Some(ptr::from_ref(wait.site)), None, Some(wait.cause)),
            Holder::Mail => (None, None, None),
        };
        List::new(&holders, kind, |holder| match holder {
            Holder::Main(task) => format!("the main future ({})", task.site),
            Holder::Queued(task, queue) => format!("{task}, which {}", place(*queue)),
            Holder::Wait(None, wait) => self.wait(wait),
            Holder::Wait(Some(id), wait) => format!("{}, for {}", self.wait(wait), self.task(*id)),
            Holder::Mail => "events that the poll phase has yet to deliver".to_owned(),
        })
    }

    fn tasks(&self, running: Option<TaskId>) -> List {
        let kind = |(task, queue): &(TaskInfo, Option<Queue>)| {
            let wait = about(&self.waits, task.id).first();
            let wait = wait.map(|(_, wait)| (wait.cause, ptr::from_ref(wait.site)));
            let joins = about(&self.joins, task.id).is_empty();
            (ptr::from_ref(task.site), *queue, wait, joins, running == Some(task.id))
        };
        List::new(&self.tasks, kind, |(task, queue)| match queue {
            _ if running == Some(task.id) => format!("{task} is running"),
            Some(queue) => format!("{task} {}", place(*queue)),
            None => format!("{task} waits for {}", self.awaited_by(task.id)),
        })
    }

    fn awaited_by(&self, task: TaskId) -> String {
        let (waits, joins) = (about(&self.waits, task), about(&self.joins, task));
        let mut parts: Vec<_> = (waits.iter().map(|(_, wait)| self.wait(wait)))
            .chain(joins.iter().map(|(_, other)| self.task(*other)))
            .take(MOST_WAITS)
            .collect();
        match waits.len() + joins.len() - parts.len() {
            0 if parts.is_empty() => {
                return "a waker, such as a channel's, a lock's or a job's".into();
            }
            0 => {}
            more => parts.push(format!("{more} more")),
        }
        parts.join(" and ")
    }

    fn task(&self, id: TaskId) -> String {
        Named(id, self.core.tasks.name(id).as_deref()).to_string()
    }

    fn wait(&self, wait: &WaitInfo) -> String {
        let mut text = format!("{} ({}", wait.cause.noun(), wait.site);
        if matches!(wait.cause, Cause::Timer | Cause::Timeout)
            && let Ok(index) = self.deadlines.binary_search_by_key(&wait.key, |(_, key)| *key)
        {
            let _ =
                write!(text, ", due in {:.1?}", clock::between(self.now, self.deadlines[index].0));
        }
        text + if wait.holds_loop { ")" } else { ", unref)" }
    }
}
