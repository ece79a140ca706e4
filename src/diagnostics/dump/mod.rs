//! The answer to "why is my program still running?": the facts here, and their text in `text`.

mod awaits;
mod locks;
mod text;

use std::panic::Location;
use std::ptr;
use std::time::Duration;

use awaits::{Await, Probe};

use crate::clock;
use crate::runtime::Core;
use crate::runtime::observe::{Cause, Site, TaskId, TaskInfo};
use crate::runtime::task::Queue;
use crate::util::shim::MODEL;
use crate::util::{Map, Set, sort_by_key};

/// How many tasks of one dump are polled to see where they wait.
const MOST_PROBES: usize = 1_000;

/// What holds a loop and what each of its tasks waits for, with where each was created.
///
/// It prints as two lists. In a list of over 100, entries that are alike share a line. Tasks
/// that are deadlocked on [`sync`](crate::sync)'s locks follow, as a cycle.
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
    /// In the order of spawning.
    tasks: Vec<Task>,
    /// The waits that no task has polled, such as guards.
    other_waits: Vec<Wait>,
    has_events: bool,
    lock_holders: locks::Holders,
}

#[derive(Clone)]
struct Task {
    info: TaskInfo,
    is_main: bool,
    state: State,
    waits: Vec<Wait>,
    sync_waits: Vec<locks::SyncWait>,
    /// The tasks whose handles it awaits.
    joins: Vec<TaskId>,
    probe: Option<Probe>,
}

impl Task {
    fn awaits(&self, sites: &[Site]) -> Vec<Await> {
        self.probe.as_ref().map_or(Vec::new(), |probe| probe.awaits(sites))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Running,
    Queued(Queue),
    Waiting,
}

#[derive(Clone, Copy)]
struct Wait {
    cause: Cause,
    site: Site,
    holds_loop: bool,
    due_in: Option<Duration>,
}

enum Holder<'a> {
    Main(&'a Task),
    Wait(Option<&'a Task>, &'a Wait),
    Queued(&'a Task, Queue),
    Events,
}

impl Dump {
    pub(crate) fn of(core: &Core) -> Self {
        Self::while_running(core, core.tasks.running_id())
    }

    /// Also finds the `.await` of each waiting task, by polling it once more. That runs the user's
    /// code, so this is for a loop that has failed. No task may be running, and `next` is one that
    /// was about to.
    pub(crate) fn after_failure(core: &Core, next: Option<TaskId>) -> Self {
        Self::while_running(core, next).with_awaits(core, next)
    }

    /// The dump of only these tasks, which are sorted.
    #[cfg(feature = "macros")]
    pub(crate) fn of_tasks(core: &Core, tasks: &[TaskId]) -> Self {
        let mut dump = Self::of(core);
        let is_listed = |id: &TaskId| tasks.binary_search(id).is_ok();
        dump.tasks.retain(|task| is_listed(&task.info.id));
        dump.tasks.iter_mut().for_each(|task| task.joins.retain(is_listed));
        dump
    }

    /// Adds what [`Self::after_failure`] does.
    pub(crate) fn with_awaits(mut self, core: &Core, next: Option<TaskId>) -> Self {
        // Tasks of each spawn site take turns, so that a crowd leaves probes for the others.
        let (mut keys, mut seen) = (Vec::new(), Map::<_, usize>::default());
        for key in core.tasks.idle_tasks().into_iter().filter(|_| !MODEL) {
            let Some(task) = core.tasks.info(key).filter(|task| Some(task.id) != next) else {
                continue;
            };
            let rank = seen.entry(ptr::from_ref(task.site)).or_default();
            *rank += 1;
            keys.push((*rank, task.id, key));
        }
        sort_by_key(&mut keys, |(rank, id, _)| (*rank, *id));
        for (_, id, key) in keys.into_iter().take(MOST_PROBES) {
            if let Some(task) = self.task_mut(Some(id)) {
                task.probe = Some(Probe::of(core, key));
            }
        }
        self
    }

    fn while_running(core: &Core, running: Option<TaskId>) -> Self {
        let new_task = |(info, queue): (TaskInfo, Option<Queue>)| Task {
            is_main: core.tasks.is_main(info.id),
            state: match queue {
                _ if running == Some(info.id) => State::Running,
                Some(queue) => State::Queued(queue),
                None => State::Waiting,
            },
            info,
            waits: Vec::new(),
            sync_waits: Vec::new(),
            joins: Vec::new(),
            probe: None,
        };
        let mut dump = Self {
            tasks: core.tasks.list().into_iter().map(new_task).collect(),
            other_waits: Vec::new(),
            lock_holders: locks::Holders::default(),
            has_events: core.remote.has_mail() || !core.poll_queue.is_empty(),
        };
        let (now, mut deadlines) = (core.clock.now(), core.timers.deadlines(core));
        sort_by_key(&mut deadlines, |(_, key)| *key);
        for info in core.waits.list() {
            let timer = deadlines.binary_search_by_key(&info.key, |(_, key)| *key).ok();
            let due_in = timer.map(|at| clock::between(now, deadlines[at].0));
            let wait =
                Wait { cause: info.cause, site: info.site, holds_loop: info.holds_loop, due_in };
            match dump.task_mut(core.tasks.id_at(info.task)) {
                Some(task) => task.waits.push(wait),
                None => dump.other_waits.push(wait),
            }
        }
        for (joiner, joined) in core.tasks.joins() {
            dump.task_mut(Some(joiner)).into_iter().for_each(|task| task.joins.push(joined));
        }
        dump.add_sync_waits(core);
        remove_inner_descriptors(&mut dump.other_waits);
        dump.tasks.iter_mut().for_each(|task| remove_inner_descriptors(&mut task.waits));
        dump.remove_awaited_children();
        dump
    }

    /// A child that is awaited where it was started is listed once, under the task that awaits it.
    fn remove_awaited_children(&mut self) {
        let mut awaited = Map::<_, usize>::default();
        let waits = self.tasks.iter().flat_map(|task| &task.waits);
        for wait in waits.filter(|wait| wait.cause == Cause::Child && wait.holds_loop) {
            *awaited.entry(ptr::from_ref(wait.site)).or_default() += 1;
        }
        remove_counted(&mut self.other_waits, Cause::RunningChild, awaited);
    }

    fn position(&self, id: TaskId) -> Option<usize> {
        self.tasks.binary_search_by_key(&id, |task| task.info.id).ok()
    }

    fn task_mut(&mut self, id: Option<TaskId>) -> Option<&mut Task> {
        self.position(id?).map(|at| &mut self.tasks[at])
    }

    /// How many things hold the loop.
    pub fn holders(&self) -> usize {
        self.each_holder().count()
    }

    /// How many tasks are unfinished, the main future included.
    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn each_holder(&self) -> impl Iterator<Item = Holder<'_>> {
        let owned = self.tasks.iter().flat_map(|it| it.waits.iter().map(move |w| (Some(it), w)));
        let waits = self.other_waits.iter().map(|wait| (None, wait)).chain(owned);
        let queued = self.tasks.iter().filter_map(|task| match task.state {
            State::Queued(queue) => Some(Holder::Queued(task, queue)),
            _ => None,
        });
        (self.tasks.iter().filter(|task| task.is_main).map(Holder::Main))
            .chain(waits.filter(|(_, it)| it.holds_loop).map(|(task, it)| Holder::Wait(task, it)))
            .chain(queued)
            .chain(self.has_events.then_some(Holder::Events))
    }

    /// Where the tasks, or only the main future, are stuck. This tells one hang from another.
    #[cfg(feature = "testing")]
    pub(crate) fn places(&self, only_main: bool) -> Set<String> {
        let (sites, mut places) = (self.sample_sites(), Set::default());
        for task in self.tasks.iter().filter(|task| task.is_main || !only_main) {
            let awaits = task.awaits(&sites);
            places.extend(awaits.iter().map(Await::to_string));
            if awaits.is_empty() && !only_main {
                places.insert(task.info.site.to_string());
            }
        }
        places
    }

    /// A spawn site in each file that has one, from which a stack learns where the user's paths start.
    fn sample_sites(&self) -> Vec<Site> {
        let mut sites = Vec::from_iter(self.tasks.iter().map(|task| task.info.site));
        sort_by_key(&mut sites, |site| site.file());
        sites.dedup_by_key(|site| site.file());
        sites
    }
}

/// A signal, a child or a watch also waits for the descriptor that tells of it, which is not the
/// user's. That wait has the same task and site.
fn remove_inner_descriptors(waits: &mut Vec<Wait>) {
    let mut inner = Map::<_, usize>::default();
    for wait in waits.iter().filter(|wait| wait.cause.describe().has_inner_descriptor) {
        *inner.entry(ptr::from_ref(wait.site)).or_default() += 1;
    }
    remove_counted(waits, Cause::Readable, inner);
}

/// Removes so many waits of this cause from each site.
fn remove_counted(
    waits: &mut Vec<Wait>,
    cause: Cause,
    mut counts: Map<*const Location<'static>, usize>,
) {
    waits.retain(|wait| match counts.get_mut(&ptr::from_ref(wait.site)) {
        Some(left) if *left > 0 && wait.cause == cause => {
            *left -= 1;
            false
        }
        _ => true,
    });
}
